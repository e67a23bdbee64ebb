"""`fadenet predict`."""

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.studying import conduct


def predict(
    file: options.ScenarioFile,
    json: options.Json = False,
    out: options.Out = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """Each node's error by exact theory."""
    with reporting(file):
        from fadenet.verbs.sweep import RunOptions

        conduct(read_scenario(file, settings, plugins), RunOptions(), "theory", json, out, settings)
