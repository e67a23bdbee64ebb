"""Options that change an estimator's error, and that the theories which are derived by hand lack.

Those are of plain LMS and of Kalman filters. The general theory runs the executor's own code.
"""

from collections.abc import Iterator

from fadenet.errors import NoTheory
from fadenet.links import Partial
from fadenet.models import GenerativeRegression
from fadenet.runtime import Plan
from fadenet.runtime.plan import Rounds
from fadenet.strategies import Recipe


def _of_regression(world: GenerativeRegression) -> Iterator[str]:
    if world.offsets:
        yield "the nodes have truths of their own"
    if world.common_target:
        yield "errors are measured against the minimiser of all nodes' errors"
    if world.sensing.regressor_noise:
        yield "the regressors are seen in noise"
    if world.missing:
        yield "readings are missing at random"
    if world.sensing.features:
        yield "the regressors are features, which are not Gaussian"


def _of_plan(plan: Plan) -> Iterator[str]:
    algorithm = plan.algorithm.part
    if plan.attackers:
        yield "some nodes are attackers"
    if plan.wiring.cycle:
        yield "the network changes with time"
    if isinstance(algorithm, Recipe) and algorithm.activity is not None:
        yield "nodes adapt at random"
    if isinstance(algorithm, Recipe) and algorithm.has_measurement_weights:
        yield "readings have weights of their own"
    if any(isinstance(stage, Rounds) and stage.every > 1 for stage in plan.stages):
        yield "nodes exchange only on some steps"
    for route in plan.routes:
        stage = route.stage
        if stage.with_server:
            yield "nodes take a server's mean"
        elif stage.among:
            yield "nodes combine by cluster"
        elif stage.does == "pool unweighted":
            yield "nodes take no weighted mean of what they hear"
        if stage.does == "sum shares":
            yield "nodes divide by a mass"
        if stage.speaks:
            yield "nodes stay silent at times"
        if stage.of_readings and stage.analogue:
            yield "links distort the readings that nodes share"
        if route.codec and isinstance(route.codec.part, Partial):
            yield "nodes send only some entries"
        elif route.codec:
            yield "messages are compressed"


def require_covered(plan: Plan, world: GenerativeRegression | None = None) -> None:
    """Raises `NoTheory` if any is in use."""
    for reason in (*(_of_regression(world) if world else ()), *_of_plan(plan)):
        raise NoTheory(reason)
