"""What predict, simulate and run print. `files` adds what they write."""

import dataclasses
from typing import TYPE_CHECKING, NamedTuple

from fadenet.report.report import Report
from fadenet.results import Results, sides_of, single, to_dataset
from fadenet.verbs.run.document import document
from fadenet.verbs.run.given import with_given
from fadenet.verbs.run.ranking import ranking
from fadenet.verbs.run.summary import summary
from fadenet.verbs.run.tables import tables
from fadenet.verbs.run.verdicts import Verdicts, judge
from fadenet.verbs.sweep.tables import confidence_remarks

if TYPE_CHECKING:
    import xarray


class Judged(NamedTuple):
    """Results, and what they mean."""

    results: Results
    verdicts: Verdicts

    @classmethod
    def of(cls, results: Results) -> "Judged":
        return cls(results, judge(results))

    def document(self) -> dict[str, object]:
        ranks = [rank._asdict() for rank in ranking(sides_of(self.results))]
        return document(*self) | {"ranking": ranks}

    def dataset(self) -> "xarray.Dataset":
        """With a `verdict` for each estimator."""
        estimators = {}
        for name, found in self.results.estimators.items():
            texts = [verdict.text for verdict in self.verdicts.network + self.verdicts.on(name)]
            estimators[name] = found | {"verdict": single(" ".join(texts))}
        return to_dataset(with_given(dataclasses.replace(self.results, estimators=estimators)))


RUN_REPORT = Report[Judged](
    "run",
    tables=lambda judged: [*summary(*judged), *confidence_remarks(judged.results)],
    document=Judged.document,
    details=lambda judged: tables(*judged),
)
