"""`fadenet sweep`, and what predict, simulate and run share with it."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import parse_settings, parse_value, read_scenario
from fadenet.cli.output import output_folder, print_json, show
from fadenet.cli.presenting import present
from fadenet.cli.progress import progress_bar
from fadenet.errors import InputError, within

if TYPE_CHECKING:
    from fadenet.results import Findings
    from fadenet.scenario import Scenario
    from fadenet.studies import Means

CHECKPOINT = "checkpoint.npz"

Over = Annotated[
    list[str] | None,
    Option(
        "--over",
        metavar="KEY=VALUES",
        help="Sweep a key over 0.1,0.2,0.5 or LOW:HIGH:COUNT or LOW:HIGH:COUNT:log. "
        "Repeat it for a grid.",
    ),
]
Only = Annotated[
    str | None, Option("--only", metavar="theory|simulation", help="Leave out the other.")
]
Curves = Annotated[
    bool, Option("--curves", help="Keep the network's learning curves in results.nc.")
]


def _values(text: str) -> Any:
    """What `--over` gives a key, as a `[sweep]` would have it."""
    if text.startswith(("[", "{")):
        return parse_value(text)
    if ":" not in text:
        return [parse_value(item.strip()) for item in text.split(",")]
    low, high, *rest = text.split(":")
    if not rest or rest[1:] not in ([], ["log"]):
        raise InputError(f"found {text!r}; expected LOW:HIGH:COUNT, or LOW:HIGH:COUNT:log")
    return {"low": low, "high": high, "count": rest[0], "log": len(rest) > 1}


def _read_over(over: list[str] | None) -> dict[str, Any]:
    axes = {}
    for option in over or ():
        parse_settings([option], "--over")  # which refuses all but KEY=VALUE
        key, _, text = (part.strip() for part in option.partition("="))
        with within(f"--over {key}"):
            if key in axes:
                raise InputError("found this key twice; expected it once")
            axes[key] = _values(text)
    return axes


def conduct(
    scenario: "Scenario",
    means: "Means",
    only: str | None,
    json: bool,
    out: Path | None,
    settings: list[str] | None,
    curves: bool = False,
) -> None:
    """Find, write and print, at one point or over a sweep. The work is checkpointed under `out`."""
    from fadenet.report import sweep as report
    from fadenet.studies import study

    for key in parse_settings(settings).keys() & (scenario.sweep or {}).keys():
        raise InputError("this is swept, so it cannot be set as well", f"--set {key}")
    checkpoint = out / CHECKPOINT if out and (scenario.sweep or only != "theory") else None
    means, remarks = dataclasses.replace(means, checkpoint=checkpoint), list[str]()

    def find(curves: bool) -> "Findings":
        with progress_bar("Predicting" if only == "theory" else "Simulating") as progress:
            findings = study(scenario, means, only, curves, progress)
        remarks.extend(report.confidence_remarks(findings))
        return findings

    if scenario.sweep:
        from fadenet.report.sweep_files import FILE_NAMES, write_sweep

        with output_folder(out, "run", FILE_NAMES) as folder:
            findings = find(curves)
            if folder:
                write_sweep(findings, folder)
        if json:
            print_json(report.document(findings))
        else:
            show(*report.tables(findings))
    else:
        present(scenario, find, json, out)
    if remarks and not json:
        show(*remarks)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)


def sweep(
    file: options.ScenarioFile,
    over: Over = None,
    only: Only = None,
    curves: Curves = False,
    json: options.Json = False,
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
) -> None:
    """Theory and simulation over a grid of values."""
    with reporting(file):
        from fadenet import montecarlo, studies

        scenario = studies.with_sweep(read_scenario(file, settings, plugins), _read_over(over))
        scenario = montecarlo.with_settings(scenario, runs=runs, seed=seed, precision=precision)
        goal = studies.Confidence.of(confidence, max_runs)
        means = studies.Means(device, threads, goal, cluster=cluster)
        conduct(scenario, means, only, json, out, settings, curves)
