"""Exporting an estimator: its files, and what they will cost."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources

import numpy as np

from fadenet.errors import within
from fadenet.logs import InputWarning
from fadenet.scenario import Scenario, with_settings
from fadenet.verbs.export.footprint import Footprint, measure
from fadenet.verbs.export.node import ExportedNode
from fadenet.verbs.export.precision import Precision, judge
from fadenet.verbs.export.sources import Sources
from fadenet.verbs.export.vectors import vectors_header

_COPIED = "fadenet.h", "fadenet.c", "fadenet_check.c", "example.c"
_GENERATED = "fadenet_sizes.h", "fadenet_kernel.h", "fadenet_vectors.h"
FILES = *_COPIED, *_GENERATED
_MOST_RUNS = 32  # in each precision, unless more are asked for


@dataclass
class Export:
    sources: Sources
    files: dict[str, str]  # the text of each
    precision: Precision
    footprint: Footprint


def c_files(sources: Sources) -> dict[str, str]:
    folder = resources.files("fadenet.verbs.export") / "c"
    copies = [(folder / name).read_text(encoding="ascii") for name in _COPIED]
    vectors = vectors_header(sources.node, float(np.finfo(sources.printer.narrowest).eps))
    return dict(zip(FILES, [*copies, sources.sizes(), sources.kernel(), vectors], strict=True))


def export_estimator(
    scenario: Scenario,
    estimator: str | None = None,
    *,
    runs: int | None = None,
    taps: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Export:
    runs = min(scenario.simulation.runs, _MOST_RUNS) if runs is None else runs
    settled = with_settings(scenario.model_copy(update={"sweep": None}), runs=runs)
    node = ExportedNode.of(settled, estimator, taps)
    with within(f"estimators.{node.estimator}"):
        files = c_files(sources := Sources(node))
    precision = judge(node.scenario, progress or (lambda share: None))
    if precision.verdict == "spoils" and node.real == np.float32:
        warnings.warn(precision.sentence, InputWarning, stacklevel=3)
    return Export(sources, files, precision, measure(files))
