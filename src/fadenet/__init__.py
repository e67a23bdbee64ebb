"""Estimation over sensor networks whose links fade, add noise and lose messages."""

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, so that the command starts fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
