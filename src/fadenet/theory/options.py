"""Options that change an estimator's error, which a theory must either take in or refuse."""

from collections.abc import Collection, Iterator

from fadenet.errors import NoTheory
from fadenet.links import Partial
from fadenet.models import GenerativeModel, GenerativeRegression
from fadenet.runtime import Plan
from fadenet.runtime.plan import Rounds
from fadenet.strategies import Recipe


def _of_regression(world: GenerativeRegression) -> Iterator[tuple[str, str]]:
    if world.offsets:
        yield "own truths", "the nodes have truths of their own"
    if world.common_target:
        yield "common target", "errors are measured against the minimiser of all nodes' errors"
    if world.sensing.regressor_noise:
        yield "regressor noise", "the regressors are seen in noise"
    if world.missing:
        yield "missing", "readings are missing at random"
    if world.sensing.features:
        yield "features", "the regressors are features, which are not Gaussian"


def _of_plan(plan: Plan) -> Iterator[tuple[str, str]]:
    algorithm = plan.algorithm.part
    if plan.attackers:
        yield "attackers", "some nodes are attackers"
    if plan.wiring.cycle:
        yield "changing graph", "the network changes with time"
    if isinstance(algorithm, Recipe) and algorithm.activity is not None:
        yield "activity", "nodes adapt at random"
    if isinstance(algorithm, Recipe) and algorithm.has_measurement_weights:
        yield "measurement weights", "readings have weights of their own"
    if any(isinstance(stage, Rounds) and stage.every > 1 for stage in plan.stages):
        yield "every", "nodes exchange only on some steps"
    for route in plan.routes:
        stage = route.stage
        if stage.with_server:
            yield "server", "nodes take a server's mean"
        elif stage.among:
            yield "clusters", "nodes combine by cluster"
        elif stage.does == "pool unweighted":
            yield "aggregate", "nodes take no weighted mean of what they hear"
        if stage.does == "sum shares":
            yield "push-sum", "nodes divide by a mass"
        if stage.speaks:
            yield "participation", "nodes stay silent at times"
        if stage.of_readings and stage.analogue:
            yield "analogue readings", "links distort the readings that nodes share"
        if route.codec and isinstance(route.codec.part, Partial):
            yield "entries", "nodes send only some entries"
        elif route.codec:
            yield "codec", "messages are compressed"


def options_of(plan: Plan, world: GenerativeModel | None = None) -> dict[str, str]:
    """Those in use, by name, each with words for the reason why there is no theory."""
    of_model = _of_regression(world) if isinstance(world, GenerativeRegression) else ()
    return dict([*of_model, *_of_plan(plan)])


def require_covered(
    plan: Plan, world: GenerativeModel | None = None, covered: Collection[str] = ()
) -> None:
    """Raises `NoTheory` for an option that is not one of the `covered` ones."""
    for name, reason in options_of(plan, world).items():
        if name not in covered:
            raise NoTheory(reason)
