"""Large studies: sweeps, runs until a confidence, checkpoints and clusters."""

from fadenet.studies.grid import with_sweep
from fadenet.studies.study import Means, study
