"""What `replay` shows."""

from fadenet.report.report import Report
from fadenet.scenario import Scenario
from fadenet.verbs.replay.estimators import Replay
from fadenet.verbs.replay.figures import pages
from fadenet.verbs.replay.sheets import track_files, write_scores
from fadenet.verbs.replay.tables import document, tables
from fadenet.verbs.replay.tags import as_dataset


def replay_report(scenario: Scenario) -> Report[Replay]:
    files = track_files("estimate", "deviation", "spread", "covariance") | {
        "scores.csv": write_scores
    }
    return Report("replay", tables, document, as_dataset, files, pages(scenario))
