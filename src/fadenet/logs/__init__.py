"""Reading recordings. Polars is imported only once a file is read."""

from fadenet.logs.data import Data
from fadenet.logs.log import Log, Times
from fadenet.logs.read_report import InputWarning, ReadReport
from fadenet.logs.reading import read_log
