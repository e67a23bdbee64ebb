"""`fadenet stream`."""

import io
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.node import Estimator

Wait = Annotated[
    float, Option("--wait", metavar="S", help="Hold each time so many seconds for late readings.")
]
State = Annotated[
    Path | None, Option("--state", metavar="FILE", help="Save the tracks here, and resume from it.")
]
Stamp = Annotated[
    bool, Option("--stamp", help="The lines have no time: give them this computer's, as they come.")
]


def _write(text: str) -> bool:
    """Whether the output still has a reader."""
    print(text, end="", flush=True)
    return not getattr(sys.stdout, "failure", None)


def stream(
    file: options.ScenarioFile,
    estimator: Estimator = None,
    wait: Wait = 0.0,
    state: State = None,
    stamp: Stamp = False,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """An estimator on a log's lines from standard input, with its estimates out as JSON lines."""
    from fadenet.verbs.stream.serving import serve

    with reporting(file):
        scenario = read_scenario(file, settings, plugins)
        lines = sys.stdin.buffer if sys.stdin else io.BytesIO()
        serve(scenario, estimator, lines, _write, wait, state, stamp)
