"""Results: in memory, as datasets, and on disk."""

from fadenet.results.dataset import to_dataset
from fadenet.results.findings import Findings, Quantities, Quantity, by_node, single
