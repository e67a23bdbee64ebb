"""`fadenet sweep`."""

from typing import Annotated, Any

from typer import Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import key_and_text, parse_value, read_scenario
from fadenet.cli.studying import Output, conduct
from fadenet.errors import InputError, within

Over = Annotated[
    list[str] | None,
    Option(
        "--over",
        metavar="KEY=VALUES",
        help="Sweep a key over 0.1,0.2,0.5 or atc,cta or LOW:HIGH:COUNT or LOW:HIGH:COUNT:log. "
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
        listed: Any = parse_value(f"[{text}]")  # so that lists too may stand between commas
        return listed[0] if len(listed) == 1 else listed
    if ":" not in text:
        return [parse_value(item.strip()) for item in text.split(",")]
    low, high, *rest = text.split(":")
    if not rest or not rest[0].strip().isdecimal() or rest[1:] not in ([], ["log"]):
        raise InputError(
            f"found {text!r}; expected LOW:HIGH:COUNT, or LOW:HIGH:COUNT:log. "
            "COUNT is how many values, not a step: 0:0.8:5 gives 0, 0.2, 0.4, 0.6 and 0.8"
        )
    return {"low": low, "high": high, "count": rest[0], "log": len(rest) > 1}


def _read_over(over: list[str] | None) -> dict[str, Any]:
    axes = {}
    for option in over or ():
        key, text = key_and_text(option, "--over")
        with within(f"--over {key}"):
            if key in axes:
                raise InputError("found this key twice; expected it once")
            axes[key] = _values(text)
    return axes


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
    formula: options.Formula = None,
    columns: options.Columns = None,
    labels: options.Labels = None,
) -> None:
    """Theory and simulation over a grid of values."""
    with reporting(file):
        from fadenet.scenario import with_settings
        from fadenet.verbs.sweep import RunOptions, with_sweep

        scenario = with_sweep(read_scenario(file, settings, plugins), _read_over(over))
        scenario = with_settings(scenario, runs=runs, seed=seed, precision=precision)
        run_options = RunOptions(device, threads, confidence, max_runs, cluster=cluster)
        output = Output(file, json, out, formula, columns, None, labels)
        conduct(scenario, run_options, only, output, settings, plugins, curves)
