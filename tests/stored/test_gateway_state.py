"""A frozen state of `fadenet stream`, with two tags and with readings and inputs that wait."""

import json
import shutil
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

from fadenet.cli import app

HERE, SAVED_AFTER, STEPS = Path(__file__).parent, 10, 20


def stream(steps, *options):
    """By time, tag and node."""
    rows = "".join(
        f"{k},wheels,{tag},,,0.1,0.01\n{k}.5,range,{tag},{'abc'[k % 3]},{6 + np.sin(k) + shift},,\n"
        for k in steps
        for shift, tag in enumerate("xy")
    )
    command = ["stream", str(HERE / "gateway.toml"), *map(str, options)]
    done = CliRunner().invoke(
        app, command, input="time,topic,tag,node,range,distance,turn\n" + rows
    )
    assert done.exit_code == 0, done.output
    lines = map(json.loads, done.stdout.splitlines())
    return {(x["time"], x["track"], x["node"]): x["estimate"] for x in lines}


def test_a_gateway_goes_on_as_if_unbroken(tmp_path):
    state = shutil.copy(HERE / "gateway_2.npz", tmp_path)
    resumed, unbroken = stream(range(SAVED_AFTER, STEPS), "--state", state), stream(range(STEPS))
    assert len(resumed) == (STEPS - SAVED_AFTER) * 2 * 3
    np.testing.assert_allclose(list(resumed.values()), [unbroken[x] for x in resumed], rtol=1e-9)
