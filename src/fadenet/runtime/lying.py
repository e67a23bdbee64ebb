"""What attackers put in place of their messages and their samples."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.engine import Variable, when
from fadenet.errors import InputError
from fadenet.network import Attack
from fadenet.network.attacks import Target

if TYPE_CHECKING:
    from fadenet.runtime.executor import Executor

Lie = Callable[[np.ndarray], np.ndarray]


def _checked(attack: Attack, executor: "Executor", x: np.ndarray) -> np.ndarray:
    false = attack.falsify(x, executor.attack_rng)
    if np.shape(false) not in ((), x.shape) or (np.iscomplexobj(false) and not np.iscomplexobj(x)):
        raise InputError(
            f"the attack {attack.kind} gave shape {np.shape(false)}; "
            f"expected {x.shape}, and complex numbers only for complex ones",
            "network.attackers",
        )
    return false + np.zeros_like(x)


def falsified(
    executor: "Executor", node: int, target: Target, honest: Any, tell: Callable[[Lie], Any]
) -> Any:
    """The honest tree or, at a node that attacks this target, `tell(lie)`."""
    attacks = executor.plan.attackers.on(target) if executor.plan.attackers else []
    if not attacks:
        return honest
    told = Variable(honest)
    for flags, attack in attacks:
        for _ in when(flags[node], rarely=True):
            told.value = tell(functools.partial(_checked, attack.at(node), executor))
    return told.value


def false_sample(executor: "Executor", node: int, sample: Any) -> Any:
    """The sample, with any lie in place of its values. Its regressors stay."""
    if not (executor.plan.attackers and executor.plan.attackers.on("readings")):
        return sample
    model = executor.plan.model
    values, regressors = model.as_row(sample)
    values = falsified(executor, node, "readings", values, lambda lie: lie(values))
    return model.with_row(sample, values, regressors)
