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
        array = np.asarray(value)
        if array.dtype.names and array.size == 1:
            fields = (flatten(f"{name}.{key}", array[key].item()) for key in array.dtype.names)
            return {key: inner for found in fields for key, inner in found.items()}
        return {name: array} if array.dtype.kind in "biufc" and array.size else {}

    try:
        loaded = scipy.io.loadmat(io.BytesIO(content))
    except NotImplementedError:
        raise InputError("found version 7.3; save it again with save(…, '-v7')") from None
    except Exception as error:  # SciPy lets many kinds through on a damaged file
        raise InputError(f"cannot read it as a MATLAB file: {error}") from None
    return {key: x for name, value in loaded.items() for key, x in flatten(name, value).items()}


def choose(arrays: dict[str, np.ndarray], name: str | None) -> np.ndarray:
    if name is None and len(arrays) == 1:
        return next(iter(arrays.values()))
    if name is None or name not in arrays:
        found = f"it has no numeric array {name!r}" if name else "give the key variable"
        raise InputError(f"{found}; {suggest(name, arrays)}")
    return arrays[name]
