"""`fadenet predict`."""

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.presenting import conduct


def predict(
    file: options.ScenarioFile,
    json: options.Json = False,
    out: options.Out = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """Each node's error by exact theory."""
    with reporting(file):
        from fadenet.studies import Means

        conduct(read_scenario(file, settings, plugins), Means(), "theory", json, out, settings)
