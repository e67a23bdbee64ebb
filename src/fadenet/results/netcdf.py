"""The calls of the NetCDF libraries, which write the same format."""

import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import xarray

NETCDF4: dict[str, Any] = {"engine": "netcdf4", "auto_complex": True}
H5NETCDF: dict[str, Any] = {"engine": "h5netcdf"}
# The one that pyproject.toml installs here.
LIBRARY = H5NETCDF if sys.platform == "darwin" and sys.version_info < (3, 15) else NETCDF4

# Hold it from opening a file to closing it. Two threads inside netCDF4 crash the interpreter, and
# xarray's own locks leave gaps.
LOCK = threading.Lock()


def _openable(path: Path) -> bool:
    """Whether netCDF4 finds a file by this name. It recodes names, and turns backslashes round."""
    name = str(path)
    return name.isascii() if sys.platform == "win32" else name.isprintable() and "\\" not in name


def open_dataset(path: Path) -> "xarray.Dataset":
    import xarray

    path = path.absolute()
    return xarray.open_dataset(path if _openable(path) else path.read_bytes(), **LIBRARY)


def write_dataset(dataset: "xarray.Dataset", path: Path) -> None:
    """By name where that works: through memory, netCDF4 needs a copy and sorts the variables."""
    path = path.absolute()
    if _openable(path):
        dataset.to_netcdf(path, **LIBRARY)
    else:
        path.write_bytes(dataset.to_netcdf(**LIBRARY))
