"""The stages that a step is made of. Each names methods of its algorithm, which do the work."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from fadenet.engine import TreeNode
from fadenet.errors import InputError, require_choice
from fadenet.links import Codec
from fadenet.network import Weights

Pattern = Literal["neighbours", "next", "partner", "flood", "centre"]
# What a stage does to the estimates, as far as the exact theory needs to know.
Meaning = Literal[
    "unknown",
    "nothing",
    "adapt",
    "combine",
    "combine and adapt",
    "learn weights",
    "pool unweighted",
    "sum shares",
]
Among = Literal["cluster", "other clusters", "to server", "from server"]
MOST_ROUNDS = 100_000
_ALWAYS = ("rng", "step", "node")
_READING = ("reading", "weight", "readings")


@dataclass
class Call(TreeNode):
    """A method of an algorithm, and the arguments that it names after the state."""

    method: str
    wants: tuple[str, ...]

    @property
    def reads(self) -> bool:
        return "reading" in self.wants or "readings" in self.wants


@dataclass
class Local(TreeNode):
    """A node works alone: `method(state, …)` returns its new state.

    A method that names `reading` is called only if the node has one. One that names `motion` is
    called once for each move of the model since the last step.
    """

    method: Any
    does: Meaning = field(default="unknown", kw_only=True)


@dataclass
class Exchange(TreeNode):
    """Every node sends `send(state)`, and then `receive(state, inbox)` returns its new state.

    A message is any tree of arrays. With `send=None` it is the node's reading, and `receive` names
    `reading` in place of `inbox`, to be called for each one that the node then has.

    | `pattern` | A node hears |
    |---|---|
    | "neighbours" | Every node that has a link to it |
    | "next" | The node before it on a ring, which sends when its own step has ended |
    | "partner" | A neighbour that it chose at random, and each one that chose it |
    | "flood" | The readings of all nodes within `rounds` hops, by default the diameter |
    | "centre" | All readings. The nodes then share one state, which is the centre's |

    | `among` | Of the links between neighbours, it uses |
    |---|---|
    | "cluster", "other clusters" | Those within a cluster, or those between two |
    | "to server" | One from each node to the estimator's `server`, and only that node receives |
    | "from server" | Those back, which are ideal |
    """

    send: Any
    receive: Any
    pattern: Pattern = "neighbours"
    weights: Any = None  # a name or a matrix, in place of the estimator's
    codec: Codec | None = None
    # It arrives whole or not at all, so links can lose it but not distort it. By default,
    # readings do and messages do not.
    packet: bool | None = None
    memory: Any = None  # a method that gives what `inbox.fold` first remembers of each link
    rounds: int | None = None
    among: Among | None = field(default=None, kw_only=True)
    speaks: Any = field(default=None, kw_only=True)  # a method that tells whether to send now
    does: Meaning = field(default="unknown", kw_only=True)

    @property
    def of_readings(self) -> bool:
        return self.send is None

    @property
    def analogue(self) -> bool:
        return not (self.of_readings if self.packet is None else self.packet)

    @property
    def can_be_coded(self) -> bool:
        """Whether `links.entries` and `links.codec` act on its messages."""
        between = self.pattern in ("neighbours", "next") and self.among != "from server"
        return between and self.analogue and not self.of_readings

    @property
    def with_server(self) -> bool:
        return self.among in ("to server", "from server")


@dataclass
class Repeat(TreeNode):
    """Some stages, so many `times` in a row, on `every` n-th step. None times is the diameter."""

    times: int | None
    stages: Sequence[Local | Exchange]
    every: int = 1


Stage = Local | Exchange | Repeat


def repeated(exchange: Exchange, times: int, every: int) -> Stage:
    """A `Repeat` of it, unless that is once in each step."""
    return exchange if times == every == 1 else Repeat(times, [exchange], every)


def flattened(stages: Iterable[Stage]) -> list[Local | Exchange]:
    """Each stage once, in order, with those that repeat."""
    return [x for stage in stages for x in (stage.stages if isinstance(stage, Repeat) else [stage])]


@functools.lru_cache(maxsize=256)
def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    """The names of a method's arguments after `self` and the first, less those with defaults."""
    _, *given = inspect.signature(function).parameters.values()
    return tuple(x.name for x in given[1:] if x.default is x.empty)


def _name_in(kind: type, function: Any) -> str | None:
    """The attribute under which a class has this function. It need not be the function's name."""
    return next((k for base in kind.__mro__ for k, x in vars(base).items() if x is function), None)


def as_call(method: Any, owner: object, offered: tuple[str, ...] = ()) -> Call:
    """Compiled code looks a method up by its name, on a copy that holds one node's settings."""
    name = inspect.ismethod(method) and _name_in(type(owner), method.__func__)
    if not name:
        found = getattr(method, "__name__", method)
        raise InputError(f"found {found!r}; expected a method, as in self.adapt")
    wants, offered = _parameters(method.__func__), (*offered, *_ALWAYS)
    if unknown := [want for want in wants if want not in offered]:
        raise InputError(
            f"{name} takes {unknown[0]!r}; after the state, expected any of: {', '.join(offered)}"
        )
    if "reading" in wants and {"readings", "motion"} & {*wants}:
        raise InputError(f"{name} is called for each reading, so it cannot take that as well")
    if "weight" in wants and "reading" not in wants:
        raise InputError(f"{name} takes a reading's weight, but no reading")
    return Call(name, wants)


def _checked_exchange(stage: Exchange, owner: object) -> Exchange:
    require_choice(stage.pattern, get_args(Pattern), "pattern")
    readings_only, messages_only = ("flood", "centre"), ("next", "partner")
    if stage.pattern in (messages_only if stage.of_readings else readings_only):
        what = "messages, so it needs" if stage.of_readings else "readings, so it takes None for"
        raise InputError(f'"{stage.pattern}" carries {what} a method to send', "pattern")
    if stage.among is not None:
        require_choice(stage.among, get_args(Among), "among")
    for key in ("codec", "memory", "speaks", "weights", "among"):
        for_readings = key == "weights" or (key == "among" and not stage.with_server)
        is_used = stage.pattern == "neighbours" and (for_readings or not stage.of_readings)
        if getattr(stage, key) is not None and not is_used:
            raise InputError("this is for messages between neighbours", key)
    if stage.analogue and stage.pattern in readings_only:
        raise InputError(f'"{stage.pattern}" carries readings only as packets', "packet")
    if stage.rounds is not None and stage.pattern != "flood":
        raise InputError("only a flood has them; put other exchanges in a Repeat", "rounds")
    if not isinstance(stage.codec, Codec | None):
        raise InputError(f"found {stage.codec!r:.60}; expected an instance of a Codec", "codec")
    return replace(
        stage,
        send=stage.send and as_call(stage.send, owner),
        receive=as_call(stage.receive, owner, ("inbox", "readings") if stage.send else _READING),
        memory=stage.memory and as_call(stage.memory, owner),
        speaks=stage.speaks and as_call(stage.speaks, owner),
        weights=None if stage.weights is None else Weights.named(stage.weights),
    )


def _checked_repeat(stage: Repeat, owner: object) -> Repeat:
    for key, least, count in (("times", 0, stage.times or 0), ("every", 1, stage.every)):
        if not isinstance(count, int) or not least <= count <= MOST_ROUNDS:
            raise InputError(f"found {count!r}; expected {least} to {MOST_ROUNDS:,}", key)
    inner: Any = tuple(_checked(x, owner) for x in stage.stages)
    for x in inner:
        plain = isinstance(x, Exchange) and x.pattern == "neighbours" and not x.of_readings
        if not (plain or isinstance(x, Local)):
            raise InputError("a Repeat holds only local stages, and messages between neighbours")
    return replace(stage, stages=inner)


def _checked(stage: object, owner: object) -> Stage:
    match stage:
        case Local():
            return replace(stage, method=as_call(stage.method, owner, (*_READING, "motion")))
        case Exchange():
            return _checked_exchange(stage, owner)
        case Repeat():
            return _checked_repeat(stage, owner)
    raise InputError(f"found {stage!r:.60}; expected a Local, an Exchange or a Repeat")


def checked(stages: object, owner: object) -> tuple[Stage, ...]:
    """An algorithm's stages, with a `Call` in place of each of its methods."""
    if not isinstance(stages, list | tuple) or not stages:
        raise InputError(f"found {stages!r:.60}; expected a list of stages")
    found = tuple(_checked(stage, owner) for stage in stages)
    exchanges = [x for x in flattened(found) if isinstance(x, Exchange)]
    patterns = [x.pattern for x in exchanges]
    if len(exchanges) > 1 and (alone := {"next", "centre"} & {*patterns}):
        raise InputError(f'an exchange by "{alone.pop()}" must be the only one in its step')
    if len({x.with_server for x in exchanges}) > 1:
        raise InputError("a step with a server has no exchange but those to it and from it")
    if patterns.count("partner") > 1 or sum(x.of_readings for x in exchanges) > 1:
        raise InputError("a step has at most one exchange of readings, and one with a partner")
    return found
