"""The numeric arrays in a MATLAB file."""

import io

import numpy as np

from fadenet.errors import InputError, suggest


def variables(content: bytes) -> dict[str, np.ndarray]:
    """By name, with the fields of a structure as `name.field`."""
    import scipy.io
    import scipy.sparse

    def flatten(name: str, value: object) -> dict[str, np.ndarray]:
        if scipy.sparse.issparse(value):
            value = value.toarray()  # type: ignore[attr-defined]
        if isinstance(value, scipy.io.matlab.MatlabOpaque | scipy.io.matlab.MatlabFunction):
            return {}  # such as a table or a datetime, whose numbers only point into the workspace
        array = np.asarray(value)
        if array.dtype.names and array.size == 1:
            fields = (flatten(f"{name}.{key}", array[key].item()) for key in array.dtype.names)
            return {key: inner for found in fields for key, inner in found.items()}
        return {name: array} if array.dtype.kind in "biufc" and array.size else {}

    try:
        in_hdf5 = scipy.io.matlab.matfile_version(io.BytesIO(content))[0] == 2
        loaded = {} if in_hdf5 else scipy.io.loadmat(io.BytesIO(content))
    except Exception as error:  # SciPy lets many kinds through on a damaged file
        raise InputError(f"cannot read it as a MATLAB file: {error}") from None
    if in_hdf5:
        raise InputError("found version 7.3; save it again with save(…, '-v7')")
    own = (flatten(name, value) for name, value in loaded.items() if not name.startswith("__"))
    if not (arrays := {key: x for found in own for key, x in found.items()}):
        raise InputError("found no numeric array; save a table with table2array or writetable")
    return arrays


def choose(arrays: dict[str, np.ndarray], name: str | None) -> np.ndarray:
    if name is None and len(arrays) == 1:
        return next(iter(arrays.values()))
    if name is None or name not in arrays:
        found = f"it has no numeric array {name!r}" if name else "give the key variable"
        raise InputError(f"{found}; {suggest(name, arrays)}")
    return arrays[name]
