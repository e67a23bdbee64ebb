"""`fadenet simulate` and `fadenet run`, which takes the same options and adds the theory."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.presenting import present
from fadenet.cli.progress import progress_bar

if TYPE_CHECKING:
    from fadenet.results import Findings


def _command(name: str, summary: str, with_theory: bool) -> Callable[..., None]:
    def command(
        file: options.ScenarioFile,
        json: options.Json = False,
        out: options.Out = None,
        runs: options.Runs = None,
        seed: options.Seed = None,
        settings: options.Settings = None,
        plugins: options.Plugins = None,
        threads: options.Threads = None,
        device: options.Device = "cpu",
        precision: options.Precision = None,
    ) -> None:
        def find(curves: bool) -> "Findings":
            from fadenet import montecarlo

            with progress_bar("Simulating") as progress:
                simulated = montecarlo.simulate(
                    scenario, device=device, threads=threads, curves=curves, progress=progress
                )
            if not with_theory:
                return simulated
            from fadenet import results, theory

            with progress_bar("Predicting"):
                return results.side_by_side(theory.predict(scenario, curves=curves), simulated)

        with reporting(file):
            scenario = read_scenario(
                file, settings, plugins, runs=runs, seed=seed, precision=precision
            )
            present(scenario, find, json, out)

    command.__name__, command.__doc__ = name, summary
    return command


simulate = _command("simulate", "Each node's error by Monte Carlo.", with_theory=False)
run = _command("run", "Theory beside simulation, with a verdict.", with_theory=True)
