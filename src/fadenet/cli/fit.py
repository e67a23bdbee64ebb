"""`fadenet fit`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import parse_settings, read_scenario
from fadenet.cli.output import output_folder, print_json, show
from fadenet.cli.replay import Logs

if TYPE_CHECKING:
    from fadenet.fitting import Fit

SCENARIO_NAME, REPORT_NAME = "fitted.toml", "fit.json"
_MOST_ROWS, _MOST_COLUMNS = 60, 3

What = Annotated[
    str | None,
    Option(
        "--what",
        metavar="A,B",
        help="Any of profiles, sensor-law, motion-noise, sensor-noise; or, from a log of messages, "
        "loss, bursts, fading, or links for all three. By default, all that the log can show.",
    ),
]
By = Annotated[
    str | None,
    Option(
        "--by",
        metavar="truth|readings",
        help="Whose likelihood the noise maximises. By default the truth's, if there is one.",
    ),
]
LinkLog = Annotated[
    list[str] | None,
    Option(
        "--link-log",
        metavar="KEY=VALUE",
        help="Describe a log of messages, as in sender=src or wrap=256. May be repeated.",
    ),
]


def _document(found: "Fit") -> dict[str, Any]:
    return {
        "format": 1,
        "log": found.account.to_dict(),
        "fitted": {key: vars(fitted) for key, fitted in found.values.items()},
        "notes": found.notes,
    }


def _rows_used(found: "Fit") -> str:
    from fadenet.report.text import counted, listed

    account = found.account
    lines = [f"Used {account.used:,} of {counted(account.rows, 'row')}."]
    lines += [f"{x.count:,} {x.action}: {x.reason}" for x in account.entries]
    lines += [f"unknown ids: {listed(account.unknown_ids)}"] if account.unknown_ids else []
    return "\n  ".join(lines + account.notes) + "\n"


def _cell(value: Any, stderr: Any) -> str:
    if isinstance(value, str):
        return value
    known = stderr is not None and stderr == stderr
    return f"{value:.5g}" + (f" +/- {stderr:.2g}" if known else "")


def _entries(key: str, value: Any, stderr: Any) -> list[tuple[str, str]]:
    """A row for each number of a list. A matrix is shown by its trace."""
    import numpy as np

    if np.ndim(value) == 0:
        return [(key, _cell(value, stderr))]
    if np.ndim(value) > 1:
        trace = np.trace(value, axis1=-2, axis2=-1).real.mean()
        error = None if stderr is None else np.trace(stderr, axis1=-2, axis2=-1).mean()
        return [(f"{key}, trace", _cell(trace, error))]
    return [(f"{key}[{k}]", _cell(*x)) for k, x in enumerate(zip(value, stderr, strict=True))]


def _tables(found: "Fit") -> Iterator[Any]:
    from fadenet.report.text import table

    shared: list[tuple[str, str]] = []
    by_places: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for key, fitted in found.values.items():
        if not fitted.places:
            shared += _entries(key, fitted.value, fitted.stderr)
            continue
        errors = [None] * len(fitted.places) if fitted.stderr is None else fitted.stderr
        rows = zip(fitted.value[:_MOST_ROWS], errors, strict=False)
        cells = [_entries(key.partition(".")[2], *row)[0] for row in rows]
        by_places.setdefault(tuple(fitted.places), {})[cells[0][0]] = [text for _, text in cells]
    if shared:
        yield table("Fitted, +/- a standard error", ["setting", "value"], shared[:_MOST_ROWS])
    place = "link" if next(iter(found.values)).startswith("links") else "node"
    for places, columns in by_places.items():
        title = f"By {place}" + (", in part (--out writes all)" if len(places) > _MOST_ROWS else "")
        for start in range(0, len(columns), _MOST_COLUMNS):
            some = list(columns)[start : start + _MOST_COLUMNS]
            yield table(title, [place, *some], zip(places, *map(columns.get, some), strict=False))


def fit(
    file: options.ScenarioFile,
    logs: Logs = None,
    what: What = None,
    by: By = None,
    link_log: LinkLog = None,
    json: options.Json = False,
    out: options.Out = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """Calibrate a scenario on a log. With --out, write it as fitted.toml."""
    from fadenet import fitting
    from fadenet.report.strict_json import dumps
    from fadenet.scenario.writing import to_toml

    with reporting(file):
        scenario = read_scenario(file, settings, plugins)
        with output_folder(out, "fit", [SCENARIO_NAME, REPORT_NAME]) as folder:
            columns = parse_settings(link_log, "--link-log")
            found = fitting.fit(scenario, logs or None, what, by, columns)
            if folder:
                text = to_toml(found.scenario, folder.path)
                (folder / SCENARIO_NAME).write_text(text, encoding="utf-8")
                (folder / REPORT_NAME).write_text(dumps(_document(found)), encoding="utf-8")
        if json:
            print_json(_document(found))
        else:
            show(_rows_used(found), *_tables(found), *found.notes)
        if not out:
            print(f"To write the scenario as DIR/{SCENARIO_NAME}, add --out DIR", file=sys.stderr)
