"""Loading PTX onto an NVIDIA card, through CuPy."""

import functools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from fadenet.errors import InputError


@functools.lru_cache(maxsize=64)
def _load(cupy: Any, ptx: str, device: int) -> Any:
    with tempfile.TemporaryDirectory() as folder:  # CuPy loads PTX from files only
        path = Path(folder, "kernel.ptx")
        path.write_text(ptx, encoding="utf-8")
        return cupy.RawModule(path=str(path)).get_function("kernel")


class CudaDevice:
    """The current CUDA device, with one kernel loaded."""

    def __init__(self, ptx: str) -> None:
        try:
            import cupy

            device = cupy.cuda.Device().id
        except ImportError:
            raise InputError(
                'the device "cuda" needs CuPy; in a clone of fadenet, run pip install ".[cuda13]", '
                'or ".[cuda12]" for CUDA 12'
            ) from None
        except RuntimeError as error:
            raise InputError(
                f'the device "cuda" needs an NVIDIA GPU and its driver ({error})'
            ) from None
        self._cupy, self._kernel = cupy, _load(cupy, ptx, device)

    def free_bytes(self) -> int:
        pooled = self._cupy.get_default_memory_pool().free_bytes()
        return int(self._cupy.cuda.Device().mem_info[0] + pooled)

    def zeros(self, size: int) -> Any:
        return self._cupy.zeros(max(size, 8), np.uint8)

    def upload(self, array: np.ndarray) -> Any:
        return self._cupy.asarray(array)

    def download(self, array: Any) -> np.ndarray:
        return np.asarray(array.get())

    def call(self, grid: tuple[int, int], threads: int, *arguments: Any) -> None:
        self._kernel(grid, (threads,), arguments)
        self._cupy.cuda.get_current_stream().synchronize()
