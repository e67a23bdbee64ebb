"""A user's code, pickled for an interpreter that cannot import it."""

import subprocess
import sys

PLUGIN = """
from scipy.special import expit

def half():
    return expit(0.0)
"""
PACK = """
import sys, mine
from fadenet.parts.packing import packer
sys.stdout.buffer.write(packer("it")(mine.half))
"""


def test_a_ufunc_that_the_user_imported_by_name(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    packed = subprocess.check_output([sys.executable, "-c", PACK], cwd=tmp_path)
    load = "import pickle, sys; print(pickle.load(sys.stdin.buffer)())"
    assert float(subprocess.check_output([sys.executable, "-c", load], input=packed)) == 0.5
