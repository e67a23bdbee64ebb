"""Running a scenario's estimators on recorded data."""

from fadenet.verbs.replay.estimators import replay_log
from fadenet.verbs.replay.preparing import as_log, model_for, prepare
from fadenet.verbs.replay.stream import Stream
