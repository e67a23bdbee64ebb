"""Large studies: sweeps, runs until a confidence, checkpoints and clusters."""

from fadenet.verbs.sweep.grid import with_sweep
from fadenet.verbs.sweep.study import RunOptions, study
