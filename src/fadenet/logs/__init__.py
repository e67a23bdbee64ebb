"""Reading recordings. Polars is imported only once a file is read."""

from fadenet.logs.account import Account, InputWarning
from fadenet.logs.data import Data
from fadenet.logs.log import Log, Times
from fadenet.logs.reading import read_log
