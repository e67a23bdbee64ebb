"""Where the reference cases and the real recordings are."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"
SHARED = ROOT.parent / "shared"

needs_recordings = pytest.mark.skipif(
    not (SHARED / "data").is_dir(),
    reason="the real recordings are other people's work, and are not in ../shared/data",
)
