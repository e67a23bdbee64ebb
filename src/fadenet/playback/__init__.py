"""Running a scenario's estimators on recorded data."""

from fadenet.playback.replay import as_log, prepare, replay
from fadenet.playback.stream import Stream
