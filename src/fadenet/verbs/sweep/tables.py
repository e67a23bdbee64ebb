"""A sweep as a table, a few sentences and JSON."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.report.sources import assumptions
from fadenet.report.statistics import HEAVY_TAILS
from fadenet.report.strict_json import FORMAT
from fadenet.report.text import (
    cause,
    counted,
    decibels,
    evenly,
    fixed,
    listed,
    sentences,
    stderr_in_decibels,
    table,
)
from fadenet.results import Results, Sides, sides_of, swept, without_curves
from fadenet.results.assumptions import tolerance_db
from fadenet.scenario.sweep import text_of

if TYPE_CHECKING:
    from rich.console import RenderableType

_MOST_ROWS = 120
_FAR = 4  # standard errors, which chance seldom passes even over hundreds of points
_NEAR = 2  # standard errors, within which two simulated points are not ranked
_WIDEST_INTERVAL = 3  # dB, beyond which an interval is far from symmetric
_ROUNDING = 1e-9  # relative, within which two levels are the same


def short_names(keys: Sequence[str]) -> dict[str, str]:
    """As little of the end of each key as tells it from the others."""

    def end(key: str, steps: int) -> str:
        return ".".join(key.split(".")[-steps:])

    def shortest(key: str) -> str:
        lengths = range(
            1 + key.endswith((".mean", ".low", ".high", ".kind", ".*")), key.count(".") + 1
        )
        unique = (n for n in lengths if sum(end(k, n) == end(key, n) for k in keys) == 1)
        return end(key, next(unique, 0))

    return {key: shortest(key) for key in keys}


def unstable(sides: Sides) -> np.ndarray:
    """Where theory says so. Where there is none, it says nothing."""
    return np.asarray(sides.theory.get("stable", np.nan) == 0)


def diverged(sides: Sides) -> np.ndarray:
    return np.asarray(sides.simulation.get("diverged", 0) > 0)


def _apart(sides: Sides) -> np.ndarray:
    """Where simulation and theory both have a level, and it is not the same."""
    if not all(sides):
        return np.asarray(False)
    exact, mean = (side["network_msd"] for side in sides)
    tolerance = np.vectorize(tolerance_db, [float])(sides.theory.get("assumes", ""))
    with np.errstate(invalid="ignore"):
        allowed = (10 ** (tolerance / 10) - 1 + _ROUNDING) * exact
        far = abs(mean - exact) > _FAR * sides.simulation["network_msd_stderr"] + allowed
    return np.asarray(far & ~diverged(sides))


def crossings(values: np.ndarray, sides: Sides) -> list[tuple[float, float]]:
    """The neighbouring values of one key between which theory's stability changes."""
    if values.dtype.kind in "UO":  # nothing lies between two names
        return []
    order = np.argsort(values)
    stable = np.broadcast_to(sides.theory.get("stable", np.nan), values.shape)[order].astype(float)
    return [
        (values[order[k]], values[order[k + 1]]) for k in np.flatnonzero(abs(np.diff(stable)) == 1)
    ]


def _axes(results: Results) -> dict[str, Any]:
    return {key: results.coordinates[key] for key in swept(results.coordinates)}


def _cells(sides: Sides, at: tuple[int, ...]) -> dict[str, str]:
    theory, simulation = ({name: x[at] for name, x in side.items()} for side in sides)
    cells, remarks = {}, ["apart"] if _apart(Sides(theory, simulation)) else []
    if theory:
        cells["Theory"] = fixed(exact := decibels(theory["network_msd"]))
        remarks += ["approx."] * bool(theory.get("assumes"))
        remarks += ["unstable"] * bool(theory.get("stable") == 0)
    if simulation:
        mean = np.nan if simulation["diverged"] else simulation["network_msd"]
        with np.errstate(all="ignore"):
            cells["Simulation"] = fixed(decibels(mean))
            cells["s.e."] = fixed(stderr_in_decibels(simulation["network_msd_stderr"], mean))
            if theory:
                cells["Diff."] = fixed(decibels(mean) - exact, "+z.2f")
        if "runs_used" in simulation:
            cells["Runs"] = f"{simulation['runs_used']:,}"
        if simulation["diverged"]:
            remarks.append(f"{simulation['diverged']:,} diverged")
        elif simulation.get("widening", 1) >= HEAVY_TAILS:
            remarks.append("heavy tails")
        elif not simulation.get("confidence_reached", True):
            remarks.append("at the cap")
    return cells | {"": ", ".join(remarks)}


def _rivals(msd: np.ndarray, stderr: np.ndarray, best: tuple[np.intp, ...]) -> str:
    """How many other points a simulation cannot tell from its best one."""
    with np.errstate(invalid="ignore"):
        close = np.isfinite(msd) & ~(msd - msd[best] > _NEAR * np.hypot(stderr, stderr[best]))
    if (count := int(close.sum()) - 1) < 1:
        return ""
    others = counted(count, "other point")
    return f", but that may be chance: {_NEAR} standard errors reach {others}"


def _levels(sides: Sides) -> tuple[str, np.ndarray, np.ndarray]:
    """The better source, its MSD with NaN where there is no steady state, and standard errors."""
    exact = bool(sides.theory) and (
        not sides.simulation or (sides.theory["applies"].all() and not assumptions(sides.theory))
    )
    msd = (sides.theory if exact else sides.simulation)["network_msd"]
    msd = np.where(unstable(sides) | (diverged(sides) & (not exact)), np.nan, msd)
    if exact:
        source = "approximate theory" if assumptions(sides.theory) else "theory"
        return source, msd, np.zeros_like(msd)
    return "simulation", msd, sides.simulation["network_msd_stderr"]


def _ranking(levels: dict[str, tuple[np.ndarray, np.ndarray]]) -> str:
    """The estimators at one point, from their MSDs and standard errors."""
    ranked = sorted((*level, name) for name, level in levels.items() if np.isfinite(level[0]))
    text = ranked[0][2] if ranked else "-"
    for (low, spread, _), (high, other, name) in itertools.pairwise(ranked):
        clear = high - low > _NEAR * np.hypot(spread, other) + _ROUNDING * high
        text += f" {'<' if clear else '~'} {name}"
    lacking = [name for name, (msd, _) in levels.items() if not np.isfinite(msd)]
    return text + f" (no level: {listed(lacking)})" * bool(lacking)


def _remarks(sides: Sides, axes: dict[str, Any]) -> Iterator[str]:
    theory, names = sides.theory, short_names(list(axes))
    source, msd, stderr = _levels(sides)
    if msd.size > 1 and np.isfinite(msd).all() and np.ptp(msd) <= _ROUNDING * msd.max():
        yield f"the MSD by {source} is {fixed(decibels(msd.max()))} dB at every point."
    elif np.isfinite(msd).any():
        best = np.unravel_index(np.nanargmin(msd), msd.shape)
        where = ", ".join(
            f"{names[key]} = {text_of(axes[key][k])}" for key, k in zip(axes, best, strict=True)
        )
        doubt = _rivals(msd, stderr, best) if source == "simulation" else ""
        yield f"the least MSD by {source} is {fixed(decibels(msd[best]))} dB, at {where}{doubt}."
    if count := int(unstable(sides).sum()):
        text = f"unstable at {count:,} of {counted(msd.size, 'point')}"
        (key, values), *others = axes.items()
        if not others and (pairs := crossings(np.asarray(values), sides)):
            between = listed([f"{low:g} and {high:g}" for low, high in pairs])
            text += f"; the boundary is between {names[key]} = {between}"
        yield f"{text}."
        if sides.simulation and (unstable(sides) & ~diverged(sides)).any():
            yield "where theory says unstable, do not trust a simulated level."
    if count := int(_apart(sides).sum()):
        yield (
            f"simulation and theory are over {_FAR} standard errors apart at "
            f"{counted(count, 'point')}. A slow one may need more iterations; "
            "run it alone for a verdict."
        )
    for text in assumptions(theory):
        yield f"the theory is approximate. It assumes that {text}."
    if theory and not theory["applies"].all():
        reasons = theory["reason"][~theory["applies"]]
        where = counted(len(reasons), "point")
        yield f"no theory at {where}: {cause(reasons[0])}."


def tables(results: Results) -> Iterator["RenderableType"]:
    """What to print. A long sweep shows evenly spaced rows."""
    axes, everyone = _axes(results), sides_of(results)
    places = list(np.ndindex(*map(len, axes.values())))
    count = min(len(places), max(_MOST_ROWS // len(everyone), 10))
    shown = [places[k] for k in evenly(len(places), count)]
    labels = [[text_of(x[k]) for x, k in zip(axes.values(), at, strict=True)] for at in shown]
    for name, sides in everyone.items():
        cells = [_cells(sides, at) for at in shown]
        keys = list(cells[0])
        if sides.simulation and all(row.get("Theory") == "-" for row in cells):
            keys = [key for key in keys if key not in ("Theory", "Diff.")]
        rows = ([*at, *(row[key] for key in keys)] for at, row in zip(labels, cells, strict=True))
        headers = [*short_names(list(axes)).values(), *keys]
        yield table(f"{name}: the network's MSD (dB)", headers, rows, labels=len(axes))
    if len(everyone) > 1:
        levels = {name: _levels(sides) for name, sides in everyone.items()}
        rows = (
            [*label, _ranking({name: (x[at], s[at]) for name, (_, x, s) in levels.items()})]
            for label, at in zip(labels, shown, strict=True)
        )
        headers = [*short_names(list(axes)).values(), "Least MSD first"]
        title = f"Which estimator wins (~ is within {_NEAR} standard errors)"
        yield table(title, headers, rows, labels=len(headers))
    if count < len(places):
        yield f"These are {count} of {len(places):,} points; --json and --out hold them all."
    yield from sentences(
        (name, text) for name, sides in everyone.items() for text in _remarks(sides, axes)
    )


def confidence_remarks(results: Results) -> Iterator[str]:
    """What came of running until a confidence, if that was asked for."""
    for name, (_, found) in sides_of(results).items():
        if "runs_used" not in found:
            continue
        reached, runs = np.asarray(found["confidence_reached"]), int(np.sum(found["runs_used"]))
        if reached.ndim:
            outcome = f"reached at {reached.sum():,} of {counted(reached.size, 'point')}"
            yield f"{name}: the confidence was {outcome}, with {runs:,} runs in all."
            continue
        width = found["half_width_db"]
        detail = f"the MSD of the tail is within {width:.2g} dB (95%)"
        if found["diverged"]:
            detail = "some diverged"
        elif not width < _WIDEST_INTERVAL:
            detail = "they scatter too much for an interval"
        outcome = "reached" if reached else "not reached"
        yield f"{name}: the confidence was {outcome} after {runs:,} runs: {detail}."


def document(results: Results) -> dict[str, object]:
    """Each value is nested by the keys of `sweep`, in their order."""
    estimators = {
        name: {side: without_curves(values) for side, values in sides._asdict().items() if values}
        for name, sides in sides_of(results).items()
    }
    head = {"format": FORMAT, "sweep": _axes(results), "nodes": results.coordinates["node"]}
    if results.verb != "theory":
        settings = results.scenario.simulation.model_dump(exclude_none=True)
        head["settings"] = {
            key: value
            for key, value in settings.items()
            if f"simulation.{key}" not in head["sweep"]
        }
    return head | {"estimators": estimators}
