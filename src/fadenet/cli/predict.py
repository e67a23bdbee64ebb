"""`fadenet predict`."""

from typing import TYPE_CHECKING

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.presenting import present
from fadenet.cli.progress import progress_bar

if TYPE_CHECKING:
    from fadenet.results import Findings


def predict(
    file: options.ScenarioFile,
    json: options.Json = False,
    out: options.Out = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """Each node's error by exact theory."""
    with reporting(file):
        from fadenet import theory

        def find(curves: bool) -> "Findings":
            with progress_bar("Predicting"):
                return theory.predict(scenario, curves=curves)

        scenario = read_scenario(file, settings, plugins)
        present(scenario, find, json, out)
