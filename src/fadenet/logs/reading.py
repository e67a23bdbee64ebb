"""Reading a log as a `[data]` table describes it."""

from typing import Any

from fadenet.errors import InputError
from fadenet.logs.data import Data
from fadenet.logs.log import Log
from fadenet.network import Nodes


def read_log(
    data: Data, nodes: Nodes, given: object = None, angles: tuple[int, ...] = (), sensor: Any = ()
) -> Log:
    """From files or data frames, by default `data.file`.

    `angles` are components of the truth. The model's `sensor`, or its tuple of one for each node,
    tells which values of a reading are angles.
    """
    from fadenet.logs.rows import read_rows
    from fadenet.logs.steps import arrange
    from fadenet.logs.truth import add_truth

    if not data.terms:
        raise InputError("expected the columns: values, or response and regressors", "data")
    if given is None or (isinstance(given, list | tuple) and not given):
        if not data.file:
            raise InputError("this key is required when no log is given", "data.file")
        given = data.file
    sensors = sensor if isinstance(sensor, tuple) else (sensor,)
    measured = [(0,) if x.kind == "bearing" else x.angles for x in sensors]
    log = arrange(read_rows(given, data, nodes), data, nodes, measured)
    if data.truth:
        add_truth(log, given, data, nodes, angles)
    return log
