"""Settings that suit a short-lived process of fadenet's own, and that a library must not make."""

import atexit
import gc
import os


def begin() -> None:
    """Imports make many objects and no garbage, so cycles are not looked for until `end`."""
    gc.disable()
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)  # or the last search would take a fifth of a short run
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would scan every package for them


def end() -> None:
    """Call this before the work. What was made so far is never searched."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
