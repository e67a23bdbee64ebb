"""`fadenet predict`."""

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.studying import Output, conduct


def predict(
    file: options.ScenarioFile,
    json: options.Json = False,
    details: options.Details = False,
    out: options.Out = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
    formula: options.Formula = None,
    columns: options.Columns = None,
    first_node: options.FirstNode = None,
    labels: options.Labels = None,
    inset: options.Inset = False,
) -> None:
    """Each node's error by theory."""
    output = Output(file, json, out, formula, columns, first_node, labels, inset, details)
    with reporting(file), output.started():
        from fadenet.verbs.sweep import RunOptions

        scenario = read_scenario(file, settings, plugins)
        conduct(scenario, RunOptions(), "theory", output, settings, plugins)
