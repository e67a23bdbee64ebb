"""Results: in memory, as datasets, and on disk."""

from fadenet.results.comparison import (
    FORMULA,
    GIVEN,
    Sides,
    formulas_in,
    formulas_of,
    is_unstable,
    side_by_side,
    sides_at_a_point,
    sides_in,
    sides_of,
    swept,
    values_in,
    values_of,
    with_prefix,
)
from fadenet.results.dataset import to_dataset
from fadenet.results.quantities import (
    METRICS,
    Quantities,
    Quantity,
    Results,
    by_node,
    single,
    without_curves,
)
from fadenet.results.storage import open_results, save, scenario_of
