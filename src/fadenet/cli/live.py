"""`fadenet live`."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.output import output_folder, print_json, show
from fadenet.cli.replay import Logs

if TYPE_CHECKING:
    from fadenet.deployment import Snapshot
    from fadenet.report.folder import OutputFolder
    from fadenet.results import Findings

DELIVERY_COLUMNS = ("sender", "receiver", "delivery", "messages", "delivered")
_TRACKS = {"estimates.csv": "estimate", "uncertainties.csv": "deviation"}
_MOST_NODES, _MOST_COMPONENTS, _MOST_LINKS = 40, 4, 8  # in a table; the links of one node

Pace = Annotated[
    float | None,
    Option(
        "--pace",
        metavar="FACTOR",
        help="Go at so many times the recorded speed, with deadlines. By default, in lockstep.",
    ),
]


def write_delivery(path: Path, links: Iterable[tuple[Any, Any, int, int]]) -> None:
    """From rows of sender, receiver, messages due and delivered. Unused links are left out."""
    from fadenet.report.spreadsheet import write_csv

    rows = ((a, b, min(got / due, 1.0), due, got) for a, b, due, got in links if due)
    write_csv(path, DELIVERY_COLUMNS, rows)


def _table(title: str, names: Any, steps: Any, estimates: Any, links: Iterable[Any]) -> Any:
    from fadenet.deployment import disagreement
    from fadenet.report.text import fixed, listed, table

    heard: dict[str, list[tuple[float, str]]] = {}
    for sender, receiver, due, got in links:
        if due:
            heard.setdefault(str(receiver), []).append((got / due, f"{sender}:{got / due:.0%}"))
    shown = min(estimates.shape[1], _MOST_COMPONENTS // (2 if estimates.dtype.kind == "c" else 1))
    if len(names) > _MOST_NODES or shown < estimates.shape[1]:
        title += ", in part (--out writes all)"
    rows = (
        [
            str(name),
            listed([text for _, text in sorted(heard.get(str(name), []))], _MOST_LINKS) or "-",
            f"{steps[k]:,}",
            *(fixed(x, ".5g") for x in estimates[k, :shown]),
            fixed(apart, ".2g"),
        ]
        for k, (name, apart) in enumerate(
            zip(names[:_MOST_NODES], disagreement(estimates), strict=False)
        )
    )
    headers = ["node", "delivery from", "steps", *(f"x{k}" for k in range(shown)), "off mean"]
    return table(title, headers, rows, labels=2)


@contextlib.contextmanager
def _watching() -> Iterator["Callable[[Snapshot], None] | None"]:
    """What keeps a table up to date on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.live import Live

    def watch(now: "Snapshot") -> None:
        names, graph = now.links.nodes.names, now.links
        ends = zip(graph.senders, graph.receivers, now.counts, strict=True)
        links = [(names[a], names[b], *counts) for a, b, counts in ends]
        title = f"{now.estimator}: step {now.steps.max():,} of {now.total:,}"
        display.update(_table(title, names, now.steps, now.estimates, links), refresh=True)

    console = Console(stderr=True)
    with Live(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False
    ) as display:
        yield watch


def _links(findings: "Findings", *names: str) -> list[tuple[Any, Any, int, int]]:
    """With the messages of these estimators together."""
    ends = [findings.coordinates[key] for key in ("sender", "receiver")]
    counts: list[Any] = [
        sum(findings.estimators[name][key].values for name in names)
        for key in ("messages", "delivered")
    ]
    return list(zip(*(column.tolist() for column in ends + counts), strict=True))


def _refused(findings: "Findings", name: str) -> dict[str, int]:
    totals = findings.estimators[name]["refused"].values.sum(axis=0).tolist()
    return dict(zip(findings.coordinates["reason"], totals, strict=True))


def _tables(findings: "Findings") -> Iterator[Any]:
    from fadenet.report.replay import account

    yield account(findings) + "\n"
    for name, found in findings.estimators.items():
        steps, last = found["steps"].values, found["estimate"].values[-1]
        nodes, links = findings.coordinates["node"], _links(findings, name)
        yield _table(f"{name}: the last estimates", nodes, steps, last, links)
        refused = [f"{n:,} {reason}" for reason, n in _refused(findings, name).items() if n]
        yield (
            f"{found['steps_a_second'].values:,.0f} steps a second, and a median of "
            f"{1000 * found['latency'].values:.2g} ms for a node's step. "
            f"Datagrams ignored: {', '.join(refused) or 'none'}.\n"
        )


def _document(findings: "Findings") -> dict[str, Any]:
    import json

    attributes, estimators = findings.attributes, dict[str, Any]()
    for name, found in findings.estimators.items():
        last = ("estimate", "deviation", "disagreement")
        links = [link for link in _links(findings, name) if link[2]]
        entry = {key: found[key].values for key in ("steps", "steps_a_second", "latency")}
        entry |= {f"last_{key}": found[key].values[-1] for key in last if key in found}
        entry["loss"] = {"per_link": [(a, b, max(1 - got / due, 0)) for a, b, due, got in links]}
        estimators[name] = {"live": entry | {"refused": _refused(findings, name)}}
    for name in json.loads(attributes["skipped"]):
        estimators[name] = {"live": None, "reason": "live nodes have no centre"}
    return {
        "format": 1,
        "nodes": findings.coordinates["node"],
        "settings": {"seed": attributes["seed"], "pace": attributes["pace"] or None},
        "log": json.loads(attributes["log"]) | {"times": len(findings.coordinates["time"])},
        "estimators": estimators,
    }


def _write(findings: "Findings", folder: "OutputFolder") -> None:
    from fadenet.api.live import as_dataset
    from fadenet.report.replay_figures import PAGES
    from fadenet.report.replay_files import write_tracks
    from fadenet.report.strict_json import dumps
    from fadenet.report.style import save_figure
    from fadenet.results import save

    write_tracks(findings, folder)
    write_delivery(folder / "delivery.csv", _links(findings, *findings.estimators))
    (folder / "summary.json").write_text(dumps(_document(findings)), encoding="utf-8")
    save(dataset := as_dataset(findings), folder / "results.nc")
    for stem, draw in PAGES.items():
        if figure := draw(findings.scenario, dataset):
            save_figure(figure, folder, stem)


def live(
    file: options.ScenarioFile,
    logs: Logs = None,
    json: options.Json = False,
    out: options.Out = None,
    pace: Pace = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """The estimators on a recorded log, as one local process a node."""
    from fadenet import deployment
    from fadenet.report.replay_figures import PAGES
    from fadenet.report.style import figure_files

    with reporting(file):
        scenario = read_scenario(file, settings, plugins, seed=seed)
        names = [*_TRACKS, "delivery.csv", "summary.json", "results.nc", *figure_files(*PAGES)]
        with output_folder(out, "live", names) as folder:
            try:
                with _watching() as watch:
                    findings = deployment.live(scenario, logs, pace=pace, watch=watch)
            except deployment.NodeFailure as failure:
                print(f"fadenet: {failure}", file=sys.stderr)
                raise Exit(1) from None
            if folder:
                _write(findings, folder)
        if json:
            print_json(_document(findings))
        else:
            show(*_tables(findings))
