"""`fadenet simulate`."""

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.output import output_folder, print_json
from fadenet.cli.progress import progress_bar


def simulate(
    file: options.ScenarioFile,
    json: options.Json = False,
    out: options.Out = None,
    runs: options.Runs = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """Each node's error by Monte Carlo, with standard errors."""
    with reporting(file):
        from fadenet import montecarlo

        scenario = read_scenario(file, settings, plugins, runs=runs)
        with output_folder(out, "simulate", ["summary.json"]), progress_bar("Simulating") as tick:
            findings = montecarlo.simulate(scenario, curves=False, progress=tick)
            print_json({name: found["msd"].values for name, found in findings.estimators.items()})
