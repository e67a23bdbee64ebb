"""Reading recordings."""

from fadenet.logs.data import Data
