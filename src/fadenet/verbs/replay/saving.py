"""Saving a node or a gateway beside its steps, so that no slow disk can make it miss one."""

import json
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from fadenet.errors import InputError, within
from fadenet.verbs.replay import checkpoint

_STUCK_SECONDS = 30.0


class Saver:
    """One save at a time, each of a copy that was made between two steps."""

    def __init__(self, path: Path) -> None:
        self.path, self._thread = path, ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._began = time.monotonic()

    def is_due(self, interval: float) -> bool:
        """Raises `InputError` if the last save has failed, or does not end."""
        age = time.monotonic() - self._began
        if self._writing and self._writing.done():
            self.wait()
        if self._writing and age > _STUCK_SECONDS:
            raise InputError(f"a save has lasted over {age:.0f} s", file=str(self.path))
        return not self._writing and age > interval

    def start(self, header: dict[str, Any], state: dict[str, np.ndarray]) -> None:
        self._began = time.monotonic()
        with within(file=str(self.path)):
            checkpoint.require_sound(state)
        try:
            header = json.loads(json.dumps(header))
        except (TypeError, ValueError) as error:
            raise InputError(f"expected JSON data: {error}", "notes") from None
        arrays = {name: array.copy() for name, array in state.items()}
        self._writing = self._thread.submit(checkpoint.write, self.path, header, arrays)

    def wait(self) -> None:
        """Until the last save has ended. Raises `InputError` if it failed."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def close(self) -> None:
        self._thread.shutdown()
