"""Running a scenario's estimators on recorded data."""

from fadenet.verbs.replay.estimators import as_log, prepare, replay_log
from fadenet.verbs.replay.stream import Stream
