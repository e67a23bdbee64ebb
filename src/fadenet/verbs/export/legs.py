"""A step as the list of things that an exported node does, which is a table in its C."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from fadenet.verbs.export.program import NodeProgram
from fadenet.verbs.live.runtime import pass_plans

# c/fadenet.c says what each means.
Action = Literal["PERFORM", "KEEP_SAMPLE", "EXCHANGE", "AWAIT_TOKEN", "PASS_TOKEN", "SWAP"]


class Leg(NamedTuple):
    action: Action
    port: str = ""  # the name of the message
    stage: int = 0  # the pass to perform
    slot: int = 0  # of the message, or the round of the pass
    every: int = 1  # it is done on each n-th step


def legs_of(program: NodeProgram) -> Iterator[Leg]:
    """In a live node's order, but that each message is awaited as soon as the own has gone."""
    if program.plan.central:
        yield Leg("PERFORM")
        return
    for leg in pass_plans(program.plan):
        heard = [name for name, _ in leg.hears]
        if "token" in heard:
            yield Leg("AWAIT_TOKEN", "token")
        yield Leg("PERFORM", stage=leg.stage, slot=leg.round, every=leg.every)
        if "belief" in heard:
            yield Leg("SWAP", "belief")
        if "bundle" in program.ports and not leg.stage:
            yield Leg("KEEP_SAMPLE", "sample")
        for name, slot in leg.posts:
            action: Action = "PASS_TOKEN" if name == "token" else "EXCHANGE"
            yield Leg(action, name, slot=slot, every=leg.every)
