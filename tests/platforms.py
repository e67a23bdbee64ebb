"""What only some operating systems can run."""

import sys

import pytest

needs_unix = pytest.mark.skipif(sys.platform == "win32", reason="live nodes need Linux or macOS")
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need a privilege")
