"""Pickling work for another interpreter, together with the user's own code in it."""

import contextlib
import io
import pkgutil
import sys
import sysconfig
import threading
from collections.abc import Callable
from pathlib import Path
from pickle import PicklingError
from types import ModuleType

import numpy as np

from fadenet.errors import InputError
from fadenet.parts.part import Part, family

_REGISTRY = threading.Lock()  # cloudpickle has one for the whole process
# Where pydantic keeps all the variables of the function in which a class was defined.
_LOCALS = "__pydantic_parent_namespace__"


def _users_modules() -> list[ModuleType]:
    """Those from outside the installation. Elsewhere they may be absent, or in another state."""
    library = Path(sysconfig.get_path("stdlib"))
    found = []
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if file and name == module.__name__ and name.partition(".")[0] != "fadenet":
            path = Path(file)
            installed = {"site-packages", "dist-packages"} & {*path.parts}
            if path.suffix == ".py" and not installed and library not in path.parents:
                found.append(module)
    return found


def packer(receivers: str) -> Callable[[object], bytes]:
    """A function whose bytes `pickle.loads` reads. `receivers` is for the message if it fails."""
    import cloudpickle

    modules = _users_modules()
    kinds = [kind for kind in family(Part) if vars(kind).get(_LOCALS)]

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, x: object) -> object:
            """Pickle names a ufunc by the first module that has it, which may be the user's."""
            if isinstance(x, np.ufunc):
                for name, module in list(sys.modules.items()):
                    held = getattr(module, "__dict__", {}).get(own := x.__name__)
                    if held is x and module not in modules and name != "__main__":
                        return pkgutil.resolve_name, (f"{name}:{own}",)
            return super().reducer_override(x)

    def pack(work: object) -> bytes:
        with _REGISTRY, contextlib.ExitStack() as undo:
            already = cloudpickle.list_registry_pickle_by_value()
            for module in modules:
                if module.__name__ not in already:
                    cloudpickle.register_pickle_by_value(module)
                    undo.callback(cloudpickle.unregister_pickle_by_value, module)
            for kind in kinds:
                undo.callback(setattr, kind, _LOCALS, getattr(kind, _LOCALS))
                setattr(kind, _LOCALS, None)
            try:
                Pickler(packed := io.BytesIO()).dump(work)
                return packed.getvalue()
            except (PicklingError, TypeError, ValueError, RuntimeError) as error:
                raise InputError(f"cannot send your own parts to {receivers}: {error}") from None

    return pack
