"""From an algorithm's stages to passes over the nodes.

A node can receive a message only once its sender has sent it, so each exchange ends a pass. All
that lies between two exchanges is done in one, while the node's state is in registers. ATC becomes

    each node: sense, forecast, adapt, send        each node: receive, finish, score
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, takewhile

from fadenet.errors import InputError
from fadenet.runtime.flood import ReceiveBundles, SendBundle, StartFlood
from fadenet.runtime.messages import Receive, ReceiveToken, Send, SendToken, Swap
from fadenet.runtime.operations import Forecast, Operation, Pass, RunLocal, ScoreState, Sense
from fadenet.runtime.plan import BoundStage, Rounds, Route, each_once
from fadenet.runtime.readings import TakeReadings
from fadenet.strategies import Local

Item = Operation | Rounds | None  # None is a barrier, which all nodes reach before any goes on


def _items(stage: BoundStage, nodes: int) -> Iterator[Item]:
    if isinstance(stage, Local):
        yield RunLocal(stage.method)
    elif isinstance(stage, Rounds):
        inner = [item for x in stage.items for item in _items(x, nodes)]
        yield stage._replace(items=_passes(inner, central=False))
    elif stage.stage.pattern == "flood":
        assert stage.rounds
        yield Rounds(stage.rounds, 1, (Pass((SendBundle(),)), Pass((ReceiveBundles(),))))
        yield TakeReadings(stage)
    elif stage.stage.of_readings:
        yield TakeReadings(stage)
    elif stage.stage.pattern == "neighbours":
        yield from (Send(stage), None, Receive(stage))
    elif stage.stage.pattern == "partner":
        yield from (None, Swap(stage), None)
    elif nodes > 1:  # a ring of one node has nobody to hear
        yield ReceiveToken(stage)


def _passes(items: list[Item], central: bool) -> tuple[Pass | Rounds, ...]:
    def kind(item: Item) -> str:
        if not isinstance(item, Operation):
            return "between"
        return "centre" if central and item.changes_state else "nodes"

    found: list[Pass | Rounds] = []
    for who, group in groupby(items, kind):
        if who == "between":
            found += [item for item in group if isinstance(item, Rounds)]
        else:
            found.append(Pass(tuple(group), centre=who == "centre"))  # type: ignore[arg-type]
    return tuple(found)


def _sensing_place(items: list[Item], posting: bool) -> int:
    """As late as it can be, so that a sample need not be stored, but before the state changes."""
    moving = len(
        [*takewhile(lambda x: isinstance(x, RunLocal) and "motion" in x.call.wants, items)]
    )
    sending = isinstance(items[moving], Send) and not posting
    return moving + 2 * sending  # past the post and its barrier


def _with_samples_kept(
    passes: tuple[Pass | Rounds, ...], posting: bool
) -> tuple[Pass | Rounds, ...]:
    """If any other pass reads the samples, the one that takes them must store them."""
    sensing: Pass = next(
        x for x in each_once(passes) if any(type(op) is Sense for op in x.operations)
    )
    others = [op for x in each_once(passes) if x is not sensing for op in x.operations]
    sense = Sense(keep=posting or any(op.reads for op in others), post=posting)
    operations = tuple(sense if type(op) is Sense else op for op in sensing.operations)
    return tuple(replace(sensing, operations=operations) if x is sensing else x for x in passes)


def schedule(stages: tuple[BoundStage, ...], nodes: int) -> tuple[Pass | Rounds, ...]:
    routes = {x.stage.pattern: x for x in each_once(stages) if isinstance(x, Route)}
    posting = any(isinstance(x, Route) and x.stage.of_readings for x in stages)
    items = [*(item for stage in stages for item in _items(stage, nodes)), ScoreState()]
    place = _sensing_place(items, posting)
    following = items[place]
    sensing: list[Item] = [
        Sense(),
        Forecast(following if isinstance(following, ReceiveToken) else None),
        *([StartFlood()] if "flood" in routes else []),
    ]
    taking = next((k for k, x in enumerate(items) if isinstance(x, TakeReadings)), None)
    if taking is not None and all(isinstance(x, Operation) for x in items[place:taking]):
        items.insert(taking, None)  # no other exchange waits for all samples to be posted
    items[place:place] = sensing
    if "next" in routes and nodes > 1:
        if not all(isinstance(item, Operation) for item in items):
            raise InputError("a ring takes its nodes in turn, so nothing can repeat", "stages")
        items.append(SendToken(routes["next"]))
    return _with_samples_kept(_passes(items, "centre" in routes), posting)
