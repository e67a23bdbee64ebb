"""Nodes that lie: in what they send, or in what they read."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from fadenet.engine import Generator, Table, TreeNode
from fadenet.errors import InputError, within
from fadenet.network.graph import Nodes
from fadenet.parts import Binding, Bound, NonNegative, Numbers, Part, Positive
from fadenet.parts.functions import UserFunction, result_of

Target = Literal["estimates", "readings"]


class Attack(Part):
    """What some nodes put in place of the truth. Otherwise they work as the others do."""

    nodes: tuple[int | str, ...]
    """The attackers. The `network_` results leave them out."""
    on: Target = "estimates"
    """What they falsify: the estimate that they send, or the values of their own readings."""

    def falsify(self, x: np.ndarray, rng: Generator) -> np.ndarray:
        """The vector that takes the place of x."""
        raise self.lacking("falsify")


class _WithValue(Attack):
    value: Annotated[Any, Numbers(0, 1, complex_allowed=True)]
    """A vector, or one number for all its entries."""

    def _tables(self, to: Binding) -> dict[str, object]:
        if np.ndim(self.value) and len(self.value) != to.size:
            raise InputError(
                f"found {len(self.value)} numbers; expected one, or {to.size} as in the {self.on}",
                "value",
            )
        if np.iscomplexobj(self.value) and not to.model.complex:
            raise InputError("found complex entries; expected real ones, like the data", "value")
        return {"value": Table.constant(self.value)}


class ConstantAttack(_WithValue):
    """Always `value`."""

    kind = "constant"

    def falsify(self, x: np.ndarray, rng: Generator) -> np.ndarray:
        return self.value + np.zeros_like(x)


class OffsetAttack(_WithValue):
    """What it would send, plus `value`."""

    kind = "offset"

    def falsify(self, x: np.ndarray, rng: Generator) -> np.ndarray:
        return x + self.value


class NoiseAttack(Attack):
    """White Gaussian noise of this `variance`, and nothing else."""

    kind = "noise"
    profile_name = "NoiseAttack"
    variance: NonNegative

    def falsify(self, x: np.ndarray, rng: Generator) -> np.ndarray:
        return np.sqrt(self.variance) * rng.white(x.shape, np.iscomplexobj(x))


class SignFlipAttack(Attack):
    """What it would send, times −`scale`."""

    kind = "sign-flip"
    profile_name = "SignFlipAttack"
    scale: Positive = 1.0

    def falsify(self, x: np.ndarray, rng: Generator) -> np.ndarray:
        return -self.scale * x


class FunctionAttack(Attack):
    """`function(x)` of what it would send, in Python. It may name `rng` too."""

    kind = "function"
    function: UserFunction

    def falsify(self, x: np.ndarray, rng: Generator) -> np.ndarray:
        return result_of(self.function, x, rng=rng)


@dataclass
class Attackers(TreeNode):
    """The attacks on a network, each with a flag at the nodes that make it."""

    attacks: tuple[tuple[Table, Bound[Attack]], ...]
    honest: Table  # a flag at each node that makes none
    count: int  # of the others

    @classmethod
    def of(cls, attacks: Attack | tuple[Attack, ...], nodes: Nodes, model: Any) -> "Attackers":
        """`model` is the bound one, which knows how long estimates and readings are."""
        if isinstance(attacks, Attack):
            keys = {"": attacks}
        else:
            keys = {f"[{k}]": attack for k, attack in enumerate(attacks)}
        bound, honest = [], np.ones(len(nodes), bool)
        for key, attack in keys.items():
            flags = np.zeros(len(nodes), bool)
            with within(key):
                with within("nodes"):
                    flags[[nodes.number(name) for name in attack.nodes]] = True
                size = model.size if attack.on == "estimates" else model.width
                bound.append((Table(flags), attack.bind(nodes, size, model).replace(nodes=())))
            honest &= ~flags
        if not honest.any():
            raise InputError("found every node; expected an honest one, whose error is to count")
        return cls(tuple(bound), Table(honest), int((~honest).sum()))

    def on(self, target: Target) -> list[tuple[Table, Bound[Attack]]]:
        return [(flags, attack) for flags, attack in self.attacks if attack.part.on == target]
