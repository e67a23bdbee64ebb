"""What `replay` shows."""

from fadenet.report.report import Report
from fadenet.results import Results, to_dataset
from fadenet.scenario import Scenario
from fadenet.verbs.replay.figures import pages
from fadenet.verbs.replay.sheets import track_files, write_scores
from fadenet.verbs.replay.tables import document, tables


def replay_report(scenario: Scenario) -> Report[Results]:
    files = track_files("estimate", "deviation", "spread") | {"scores.csv": write_scores}
    return Report("replay", tables, document, to_dataset, files, pages(scenario))
