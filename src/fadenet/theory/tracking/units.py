"""Units of the state that come from the model, so that nothing depends on those of its user.

Whether a direction is seen, or excited by noise, is a question of rank, which rounding makes a
matter of thresholds. Those only make sense once all components are of a like size.
"""

import numpy as np


def reciprocal(sizes: np.ndarray) -> np.ndarray:
    """A size of 0 stands for one that is not known, and stays so."""
    return 1 / np.where(sizes > 0, sizes, np.inf)


def couplings(transitions: np.ndarray) -> np.ndarray:
    """How much each component can move each other in a step, with any growth taken out."""
    sizes = abs(transitions).max(axis=0)
    return np.asarray(sizes / max(abs(np.linalg.eigvals(sizes)).max(), 1))


def reach(coupling: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The most that each component gets of these sizes, along any chain of couplings."""
    for _ in range(len(coupling)):
        further = np.maximum(sizes, (coupling * sizes[..., None, :]).max(axis=-1))
        if (further <= 1.01 * sizes).all():
            break
        sizes = further
    return sizes


def natural_units(
    transitions: np.ndarray, sensitivity: np.ndarray, noise: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """A unit for each component: a power of 2, so that dividing by it rounds nothing.

    `sensitivity` is the root of the readings' information on each, and `noise` and `prior` are
    deviations. A component that is seen, if only through others, gets the least change that the
    readings show, or its whole uncertainty if that is less. The rest are sized by what ties them
    to those, and by the prior only as a last resort, since that may be arbitrarily wide.
    """
    ahead = couplings(transitions)
    uncertainty, sensitivity = reach(ahead, np.maximum(noise, prior)), reach(ahead.T, sensitivity)
    units = reciprocal(
        reach(ahead.T, np.maximum(sensitivity, reciprocal(uncertainty)) * (sensitivity > 0))
    )
    while (unknown := units == 0).any():
        first = np.arange(len(units)) == np.argmax(unknown * (1 + (uncertainty > 0)))
        guesses = (
            reach(ahead, np.maximum(units, noise)),
            reciprocal(reach(ahead.T, reciprocal(units))),
            first * np.where(uncertainty > 0, uncertainty, 1),
        )
        units = np.where(unknown, next(x for x in guesses if x[unknown].any()), units)
    return np.asarray(2 ** np.rint(np.log2(units)).clip(-500, 500))
