"""What a replay's innovations, and its true errors if it has a truth, say of the noise settings."""

import numpy as np

from fadenet.models.state_space.bound import GATE

Sums = dict[str, np.ndarray]  # by node

_MANY_SURPRISES = 0.01  # Gaussian innovations give under 0.003
_FEWEST_READINGS = 30
_LEAST_NEES, _MOST_NEES = 0.5, 4  # per value, between which the uncertainty is taken to be honest
OF_ARRIVALS = (
    "Every innovation holds the unknown time of sending, so the one-step error and the NIS say "
    "nothing of the noise settings."
)
NOT_A_COVARIANCE = (
    "Its covariance has negative variances, so the deviations, the NIS and the NEES mean nothing. "
    "Check its updates."
)
_CALIBRATE = "fadenet fit can calibrate it."


def _sides(sums: Sums) -> np.ndarray:
    """Whether innovations are too large (1), too small (−1) or neither, leaving outliers aside."""
    calm, share = sums["calm_nis"] / sums["calm_dof"], sums["surprising"] / sums["scored"]
    # Without the surprising ones, a variance that is set 2 times too low gives about 1.7.
    large = (calm > 1.5 + 3 * np.sqrt(2 / sums["nis_dof"])) | (share > 0.25)
    small = calm < 0.5 - np.sqrt(2 / sums["calm_dof"])
    return np.where(large, 1, np.where(small, -1, 0)) * (sums["scored"] >= _FEWEST_READINGS)


def _too_small(innovations: str, nees: float) -> str:
    smaller = f"{innovations} are smaller than the filter expects"
    if nees > _MOST_NEES:
        return (
            f"{smaller}, but the true errors are {nees**0.5:.3g} times what it expects. Check the "
            "truth's frame and clock, and the sensors' bias."
        )
    if nees >= _LEAST_NEES:
        return (
            f"{smaller}, but the true errors are not, as when the readings' errors last from step "
            "to step. The filter's uncertainty is honest, so keep the noise settings."
        )
    unless = ", unless the readings' errors last from step to step" if np.isnan(nees) else ""
    return f"{smaller}. The sensor or motion noise is set too high{unless}: {_CALIBRATE}"


def _fitting(innovations: str, nodes: np.ndarray, nees: float) -> str:
    """Of innovations that fit in the network as a whole. `nodes` are the `_sides` of each."""
    text, doubts = f"{innovations} agree with the noise settings", []
    for side, size in {1: "larger", -1: "smaller"}.items():
        if count := int((nodes == side).sum()):
            doubts.append(f"they are {size} than expected at {count:,} of {len(nodes):,} nodes")
    if doubts:
        text += " on average"
    if not (_LEAST_NEES / 2 <= nees <= _MOST_NEES or np.isnan(nees)):
        doubts.append(f"the true errors are {nees**0.5:.3g} times what the filter expects")
    if not doubts:
        return f"{text}."
    remedy = "Check the truth, or the sensors' bias" if nees > _MOST_NEES else "Check each noise"
    return f"{text}, but {', and '.join(doubts)}. {remedy}: {_CALIBRATE}"


def verdict(sums: Sums, nees: float, handles_outliers: bool, could_handle: bool) -> str:
    """`nees` is NaN without a truth."""
    whole = {name: values.sum() for name, values in sums.items()}
    if whole["scored"] < _FEWEST_READINGS:
        return "There are too few readings to check the noise settings."
    if (side := _sides(whole)) > 0:
        return (
            "The innovations are larger than the filter expects. It has lost the target, or the "
            f"sensor or motion noise is set too low: {_CALIBRATE}"
        )

    def judged(innovations: str) -> str:
        return _too_small(innovations, nees) if side else _fitting(innovations, _sides(sums), nees)

    share, calm = whole["surprising"] / whole["scored"], whole["calm_nis"] / whole["calm_dof"]
    many = share > _MANY_SURPRISES and whole["surprising"] > 5
    if not (many or whole["nis"] / whole["nis_dof"] > 2 * max(calm, 1)):
        return judged("The innovations")
    surprises = f"{share:.1%} of the readings are over {GATE:g} standard deviations off"
    rest = judged(f"The other innovations, with an NIS of {calm:.2g},")
    if handles_outliers:
        return (
            f"{surprises}. The rule discounts such outliers, but the one-step error and the NIS "
            f"count them. {rest}"
        )
    if not could_handle:
        return f"{surprises}. The rule discounts them only if the noise law has heavy tails. {rest}"
    return (
        f"{surprises}. If they are outliers, give the rule outliers = true, or the column a valid "
        f"range. If that gains nothing, the model lacks something, such as a bias. {rest}"
    )
