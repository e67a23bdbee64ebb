"""`fadenet simulate` and `fadenet run`, which takes the same options and adds the theory."""

from collections.abc import Callable

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.studying import Output, conduct


def _command(name: str, summary: str, with_theory: bool) -> Callable[..., None]:
    def command(
        file: options.ScenarioFile,
        json: options.Json = False,
        details: options.Details = False,
        out: options.Out = None,
        runs: options.Runs = None,
        seed: options.Seed = None,
        settings: options.Settings = None,
        plugins: options.Plugins = None,
        threads: options.Threads = None,
        device: options.Device = "cpu",
        precision: options.Precision = None,
        confidence: options.Confidence = None,
        max_runs: options.MaxRuns = None,
        cluster: options.Cluster = None,
        formula: options.Formula = None,
        columns: options.Columns = None,
        first_node: options.FirstNode = None,
        labels: options.Labels = None,
        inset: options.Inset = False,
    ) -> None:
        output = Output(file, json, out, formula, columns, first_node, labels, inset, details)
        with reporting(file), output.started(threads):
            from fadenet.verbs.sweep import RunOptions

            scenario = read_scenario(
                file, settings, plugins, runs=runs, seed=seed, precision=precision
            )
            run_options = RunOptions(device, threads, confidence, max_runs, cluster=cluster)
            conduct(
                scenario,
                run_options,
                None if with_theory else "simulation",
                output,
                settings,
                plugins,
            )

    command.__name__, command.__doc__ = name, summary
    return command


simulate = _command("simulate", "Each node's error by Monte Carlo.", with_theory=False)
run = _command("run", "Theory beside simulation, with a verdict.", with_theory=True)
