"""Ways to make one value of a neighbourhood's, which a few liars cannot carry far."""

import numpy as np

from fadenet.engine import join, tree_map
from fadenet.errors import InputError
from fadenet.parts import Part, Seed
from fadenet.strategies.inbox import Message


class Aggregate(Part):
    """What takes the place of the weighted mean."""

    def of(self, values: np.ndarray, arrived: np.ndarray) -> np.ndarray:
        """From a row for each message, the node's own first. Only those that `arrived` count."""
        raise self.lacking("of")


class Mean(Aggregate):
    """The mean by the estimator's `weights`."""

    kind = "mean"


def _middle(values: np.ndarray, arrived: np.ndarray, trim: int) -> np.ndarray:
    """Each entry's mean without its `trim` least and greatest values, or as many as leave one."""
    if np.iscomplexobj(values):
        return join(_middle(values.real, arrived, trim), _middle(values.imag, arrived, trim))
    count = np.where(arrived, 1.0, 0.0).sum()
    dropped = np.minimum(trim, np.floor((count - 1) / 2))
    ordered = np.sort(np.where(arrived[:, None], values, np.inf), axis=0)
    ranks = np.arange(len(values), dtype=float)
    kept = (ranks >= dropped) & (ranks < count - dropped)
    return np.where(kept[:, None], ordered, 0.0).sum(axis=0) * (1 / (count - 2 * dropped))


class Median(Aggregate):
    """Each entry's median, unweighted. Real and imaginary parts are taken apart."""

    kind = "median"

    def of(self, values: np.ndarray, arrived: np.ndarray) -> np.ndarray:
        return _middle(values, arrived, len(values))


class TrimmedMean(Aggregate):
    """Each entry's mean, unweighted, less `trim` values at each end, or as many as leave one."""

    kind = "trimmed-mean"
    trim: Seed = 1

    def of(self, values: np.ndarray, arrived: np.ndarray) -> np.ndarray:
        return _middle(values, arrived, self.trim)


def aggregated(aggregate: Aggregate, stack: Message, arrived: np.ndarray) -> Message:
    """Of each array of the messages, from an inbox's `stack`."""

    def of_rows(rows: np.ndarray) -> np.ndarray:
        flat = rows.reshape(len(rows), -1)
        found = aggregate.of(flat, arrived)
        if np.shape(found) != flat.shape[1:]:
            raise InputError(
                f"{aggregate.kind}.of gave shape {np.shape(found)}; expected {flat.shape[1:]}"
            )
        return found.reshape(rows.shape[1:])[()]

    return tree_map(of_rows, stack)
