"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ScenarioFile = Annotated[Path, Argument(metavar="SCENARIO", help="A scenario file, in TOML.")]
Json = Annotated[bool, Option("--json", help="Print JSON in place of tables.")]
Details = Annotated[
    bool, Option("--details", help="Also print each node's errors, and every verdict in full.")
]
Out = Annotated[
    Path | None, Option("--out", metavar="DIR", help="Write the results and figures to a folder.")
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Give or replace a value of the scenario, such as links.loss=0.2. May be repeated.",
    ),
]
Plugins = Annotated[
    list[Path] | None,
    Option(
        "--plugin",
        metavar="FILE.py",
        help="Run a Python file that defines your own parts. May be repeated.",
    ),
]
Formula = Annotated[
    Path | None,
    Option(
        "--formula",
        metavar="FILE.py",
        help="Judge this file's function formula(given) against the simulation, and draw it.",
    ),
]
Columns = Annotated[
    int | None, Option("--columns", metavar="1|2", help="Draw figures as wide as a journal's.")
]
FirstNode = Annotated[
    int | None, Option("--first-node", metavar="0|1", help="Count nodes from this in figures.")
]
Labels = Annotated[
    list[str] | None,
    Option(
        "--label",
        metavar="NAME=TEXT",
        help="Show an estimator, or a swept key or value, so in figures and table.tex, "
        "with any $maths$. May be repeated.",
    ),
]
Inset = Annotated[bool, Option("--inset", help="Magnify the steady state of learning curves.")]
Runs = Annotated[int | None, Option("--runs", metavar="N", help="Replace simulation.runs.")]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="Replace simulation.seed.")]
Precision = Annotated[
    str | None,
    Option("--precision", metavar="float64|float32", help="Replace simulation.precision."),
]
Threads = Annotated[
    int | None, Option("--threads", metavar="N", help="How many to use. By default, one a core.")
]
Device = Annotated[
    str, Option("--device", metavar="cpu|cuda|numpy", help="Where to run. numpy is for debugging.")
]
Confidence = Annotated[
    float | None,
    Option(
        "--confidence",
        metavar="DB",
        help="Add runs until the 95% interval of the network's MSD is this many dB each way.",
    ),
]
MaxRuns = Annotated[
    int | None, Option("--max-runs", metavar="N", help="The cap for --confidence: 100000.")
]
Cluster = Annotated[
    str | None, Option("--cluster", metavar="ADDRESS", help="Run through this Dask scheduler.")
]
