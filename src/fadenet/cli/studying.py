"""What predict, simulate, run and sweep share: one study, at a point or over a sweep."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from fadenet.cli.loading import load_formula, parse_settings
from fadenet.cli.presenting import present, read_page, require_out
from fadenet.cli.progress import progress_bar
from fadenet.errors import InputError, within

if TYPE_CHECKING:
    from fadenet.report.renderers import Renderers
    from fadenet.results import Results
    from fadenet.scenario import Scenario
    from fadenet.verbs.sweep import RunOptions

CHECKPOINT = "checkpoint.npz"


@dataclasses.dataclass
class Output:
    """The options that say how a study is shown."""

    file: Path  # of the scenario
    json: bool
    out: Path | None
    formula: Path | None
    columns: int | None
    first_node: int | None
    labels: list[str] | None
    inset: bool = False
    details: bool = False
    renderers: "Renderers | None" = None

    @contextlib.contextmanager
    def started(self, threads: int | None = None) -> Iterator[None]:
        """Enter this before any heavy import, so that the renderers make theirs meanwhile."""
        if not self.out:
            yield
            return
        from fadenet.report.renderers import Renderers

        with Renderers.started(threads) as self.renderers:
            yield


def conduct(
    scenario: "Scenario",
    run_options: "RunOptions",
    only: str | None,
    output: Output,
    settings: list[str] | None,
    plugins: list[Path] | None,
    curves: bool = False,
) -> None:
    """Do the study and present it. The work is checkpointed under `--out`.

    `only` is "theory" or "simulation", or None for both. `settings` and `plugins` are as given.
    """
    from fadenet.scenario.sweep import coordinate_of
    from fadenet.verbs.sweep import study

    for key in parse_settings(settings).keys() & (scenario.sweep or {}).keys():
        raise InputError("this is swept, so it cannot be set as well", f"--set {key}")
    out = output.out
    require_out(out, "--inset", output.inset)
    if output.inset and scenario.sweep:
        raise InputError("a sweep's figures have no learning curves to magnify", "--inset")
    checkpoint = out / CHECKPOINT if out and (scenario.sweep or only != "theory") else None
    run_options = dataclasses.replace(run_options, checkpoint=checkpoint)
    formula = None
    if output.formula:  # before the work, since a mistake in it is likely
        from fadenet.verbs.run.formula.api import beside
        from fadenet.verbs.run.formula.report import showing_formula
        from fadenet.verbs.run.formula.values import evaluate

        with within(file=str(output.formula)):
            formula = evaluate(load_formula(output.formula, plugins), scenario)
    if output.renderers and (scenario.sweep or "matplotlib" in sys.modules):
        output.renderers.stop()  # a sweep has few figures, and a plugin may have set their style
    names = [*scenario.estimators]
    for key, values in (scenario.sweep or {}).items():
        names += [key, *(x for x in coordinate_of(values) if isinstance(x, str))]
    page = read_page(out, names, output.columns, output.first_node, output.labels)

    def work(curves: bool) -> "Results":
        with progress_bar("Predicting" if only == "theory" else "Simulating") as progress:
            results = study(scenario, run_options, only, curves, progress)
        return beside(results, formula) if formula else results

    shown = output.json, out, checkpoint, page, output.renderers, output.details
    if scenario.sweep:
        from fadenet.verbs.sweep.report import SWEEP_REPORT

        of_sweep = showing_formula(SWEEP_REPORT, lambda x: x) if formula else SWEEP_REPORT
        if out:
            from fadenet.verbs.run.files import with_table

            of_sweep = with_table(of_sweep, scenario, page)
        present(of_sweep, output.file, scenario, lambda: work(curves), *shown)
    else:
        from fadenet.verbs.run.report import RUN_REPORT, Judged

        report = showing_formula(RUN_REPORT, lambda x: x.results) if formula else RUN_REPORT
        if out:
            from fadenet.verbs.run.files import with_files

            report = with_files(report, scenario, page, output.inset)
        present(report, output.file, scenario, lambda: Judged.of(work(bool(out))), *shown)
