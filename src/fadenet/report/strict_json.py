"""JSON that any parser accepts."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = 1  # of what --json prints


def plain(value: object) -> Any:
    """Python's own types. NaN and infinities become None, and a complex number becomes text."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f":
            return np.where(np.isfinite(value), value.astype(object), np.array(None)).tolist()
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, complex):
        return str(value).strip("()")
    return None if isinstance(value, float) and not math.isfinite(value) else value


def dumps(document: object) -> str:
    return json.dumps(plain(document), allow_nan=False)


def write_json(path: Path, document: object) -> None:
    path.write_text(dumps(document), encoding="utf-8")
