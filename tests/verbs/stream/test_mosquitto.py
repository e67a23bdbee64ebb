"""`fadenet stream` behind a real broker on loopback."""

import contextlib
import json
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from platforms import needs_unix
from tracks import SCALAR, noise, state_space, study, walk

import fadenet

PROGRAMS = "mosquitto", "mosquitto_sub", "mosquitto_pub"
PATIENCE = 90  # seconds, which only a failing test waits


@pytest.fixture
def launch():
    with contextlib.ExitStack() as stack:

        def launch(*command, **streams):
            process = stack.enter_context(subprocess.Popen(list(map(str, command)), **streams))
            stack.callback(process.kill)
            return process

        yield launch


@pytest.fixture
def broker(launch, tmp_path):
    """The options that lead a client to it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (tmp_path / "broker.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    process = launch("mosquitto", "-c", tmp_path / "broker.conf", stderr=subprocess.PIPE)
    assert any(b"running" in line for line in process.stderr)
    return "-h", "127.0.0.1", "-p", str(port), "-q", "1"


@needs_unix
@pytest.mark.skipif(not all(map(shutil.which, PROGRAMS)), reason="needs Mosquitto and its clients")
def test_estimates_come_while_the_anchors_publish(broker, launch, tmp_path):
    data = {"node": "topic", "ids": {"site/a": 0, "site/b": 1}, "values": "payload.level"}
    model, network = state_space(walk(1), SCALAR, [0], 1), {"nodes": 2, "topology": "line"}
    case = study(model, "kalman", "centralized", network, data=data)
    fadenet.dump(case, tmp_path / "site.toml")
    session = *broker, "-c", "-i", "gateway", "-t", "site/#"  # for which the broker keeps messages
    subprocess.run(["mosquitto_sub", *session, "-E"], check=True, timeout=PATIENCE)
    lines = launch("mosquitto_sub", *session, "-v", stdout=subprocess.PIPE).stdout
    command = sys.executable, "-m", "fadenet", "stream", tmp_path / "site.toml"
    stream = launch(*command, stdin=lines, stdout=subprocess.PIPE)

    log = pd.DataFrame({"time": range(8), "topic": [*data["ids"]] * 4, "payload.level": noise(8)})
    expected, found = fadenet.replay(case, log).estimate.values[0, :, 0], []
    for second, topic, level in log.itertuples(index=False):
        message = json.dumps({"time": second, "payload": {"level": level}})
        subprocess.run(["mosquitto_pub", *broker, "-t", topic, "-m", message], check=True)
        if second:  # which ends the time before
            found.append(stream.stdout.readline())
    stream.send_signal(signal.SIGTERM)
    found += stream.stdout
    assert stream.wait(PATIENCE) == 0
    np.testing.assert_allclose([json.loads(x)["estimate"] for x in found], expected, atol=1e-12)
