"""The strategies that a scenario can name. A new one needs a line here."""

from collections.abc import Callable
from typing import Literal

from fadenet.strategies.consensus import InformationConsensus
from fadenet.strategies.diffusion import AdaptThenCombine, CombineThenAdapt, GradientConsensus
from fadenet.strategies.exact import ExactDiffusion, GradientTracking
from fadenet.strategies.federated import Federated
from fadenet.strategies.gathering import Centralized, Flooding, Isolated
from fadenet.strategies.multitask import Multitask
from fadenet.strategies.push_sum import PushSum
from fadenet.strategies.recipe import Choices, Recipe
from fadenet.strategies.relaying import Incremental, RandomExchange


def _consensus(choices: Choices) -> Recipe:
    """The field has this one name for two methods."""
    return (InformationConsensus if choices.rule.has_covariance else GradientConsensus).of(choices)


STRATEGIES: dict[str, Callable[[Choices], Recipe]] = {
    "incremental": Incremental.of,
    "atc": AdaptThenCombine.of,
    "cta": CombineThenAdapt.of,
    "consensus": _consensus,
    "centralized": Centralized.of,
    "isolated": Isolated.of,
    "flooding": Flooding.of,
    "random-exchange": RandomExchange.of,
    "exact-diffusion": ExactDiffusion.of,
    "gradient-tracking": GradientTracking.of,
    "push-sum": PushSum.of,
    "multitask": Multitask.of,
    "federated": Federated.of,
}
Strategy = Literal[*STRATEGIES]  # type: ignore[valid-type]
