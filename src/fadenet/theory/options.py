"""Options that change an estimator's error, which a theory must either take in or refuse."""

from collections.abc import Collection, Iterator

from fadenet.errors import NoTheory
from fadenet.models import GenerativeModel, GenerativeRegression
from fadenet.runtime import Plan


def _of_regression(world: GenerativeRegression) -> Iterator[tuple[str, str]]:
    if world.offsets:
        yield "own truths", "the nodes have truths of their own"
    if world.sensing.regressor_noise:
        yield "regressor noise", "the regressors are seen in noise"
    if world.missing:
        yield "missing", "readings are missing at random"
    if world.sensing.features:
        yield "features", "the regressors are features, which are not Gaussian"


def options_of(plan: Plan, world: GenerativeModel | None = None) -> dict[str, str]:
    """Those in use, by name, each with words for the reason why there is no theory."""
    return dict(_of_regression(world)) if isinstance(world, GenerativeRegression) else {}


def require_covered(
    plan: Plan, world: GenerativeModel | None = None, covered: Collection[str] = ()
) -> None:
    """Raises `NoTheory` for an option that is not one of the `covered` ones."""
    for name, reason in options_of(plan, world).items():
        if name not in covered:
            raise NoTheory(reason)
