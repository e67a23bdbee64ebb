"""A sweep as a table, a few sentences and JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fadenet.report.text import counted, decibels, fixed, listed, table
from fadenet.results import Findings, Sides, sides_of, swept

_MOST_ROWS = 120
_FAR = 4  # standard errors, which chance seldom passes even over hundreds of points


def short_names(keys: Sequence[str]) -> dict[str, str]:
    """As little of the end of each key as tells it from the others."""

    def end(key: str, steps: int) -> str:
        return ".".join(key.split(".")[-steps:])

    def shortest(key: str) -> str:
        lengths = range(1 + key.endswith((".mean", ".low", ".high")), key.count(".") + 1)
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
    with np.errstate(invalid="ignore"):
        far = abs(mean - exact) > _FAR * sides.simulation["network_msd_stderr"]
    return np.asarray(far & ~diverged(sides))


def crossings(values: np.ndarray, sides: Sides) -> list[tuple[float, float]]:
    """The neighbouring values of one key between which theory's stability changes."""
    order = np.argsort(values)
    stable = np.broadcast_to(sides.theory.get("stable", np.nan), values.shape)[order].astype(float)
    return [
        (values[order[k]], values[order[k + 1]]) for k in np.flatnonzero(abs(np.diff(stable)) == 1)
    ]


def _axes(findings: Findings) -> dict[str, Any]:
    return {key: findings.coordinates[key] for key in swept(findings.coordinates)}


def _cells(sides: Sides, at: tuple[int, ...]) -> dict[str, str]:
    theory, simulation = ({name: x[at] for name, x in side.items()} for side in sides)
    cells, remarks = {}, ["apart"] if _apart(Sides(theory, simulation)) else []
    if theory:
        cells["Theory"] = fixed(exact := decibels(theory["network_msd"]))
        remarks += ["unstable"] * bool(theory.get("stable") == 0)
    if simulation:
        mean = np.nan if simulation["diverged"] else simulation["network_msd"]
        with np.errstate(all="ignore"):
            cells["Simulation"] = fixed(decibels(mean))
            cells["s.e."] = fixed(10 / np.log(10) * simulation["network_msd_stderr"] / mean)
            if theory:
                cells["Diff."] = fixed(decibels(mean) - exact, "+z.2f")
        if "runs_used" in simulation:
            cells["Runs"] = f"{simulation['runs_used']:,}"
        if simulation["diverged"]:
            remarks.append(f"{simulation['diverged']:,} diverged")
        elif not simulation.get("confidence_reached", True):
            remarks.append("at the cap")
    return cells | {"": ", ".join(remarks)}


def _remarks(name: str, sides: Sides, axes: dict[str, Any]) -> Iterator[str]:
    theory, names = sides.theory, short_names(list(axes))
    exact = bool(theory) and (theory["applies"].all() or not sides.simulation)
    msd = (theory if exact else sides.simulation)["network_msd"]
    msd = np.where(unstable(sides) | (diverged(sides) & (not exact)), np.nan, msd)
    if np.isfinite(msd).any():
        best = np.unravel_index(np.nanargmin(msd), msd.shape)
        where = ", ".join(
            f"{names[key]} = {axes[key][k]:g}" for key, k in zip(axes, best, strict=True)
        )
        source = "theory" if exact else "simulation"
        yield f"{name}: the least MSD by {source} is {fixed(decibels(msd[best]))} dB, at {where}."
    if count := int(unstable(sides).sum()):
        text = f"{name}: unstable at {count:,} of {counted(msd.size, 'point')}"
        (key, values), *others = axes.items()
        if not others and (pairs := crossings(np.asarray(values), sides)):
            between = listed([f"{low:g} and {high:g}" for low, high in pairs])
            text += f"; the boundary is between {names[key]} = {between}"
        yield f"{text}."
        if sides.simulation and (unstable(sides) & ~diverged(sides)).any():
            yield f"{name}: where theory says unstable, do not trust a simulated level."
    if count := int(_apart(sides).sum()):
        yield (
            f"{name}: simulation and theory are over {_FAR} standard errors apart at "
            f"{counted(count, 'point')}. A slow one may need more iterations; "
            "run it alone for a verdict."
        )
    if theory and not theory["applies"].all():
        reasons = theory["reason"][~theory["applies"]]
        where = counted(len(reasons), "point")
        yield f"{name}: no exact theory at {where}: {reasons[0].rstrip('.')}."


def tables(findings: Findings) -> Iterator[Any]:
    """What to print. A long sweep shows evenly spaced rows."""
    axes, everyone = _axes(findings), sides_of(findings)
    places = list(np.ndindex(*map(len, axes.values())))
    count = min(len(places), max(_MOST_ROWS // len(everyone), 10))
    shown = [places[k] for k in np.linspace(0, len(places) - 1, count).round().astype(int)]
    for name, sides in everyone.items():
        cells = [_cells(sides, at) for at in shown]
        rows = (
            [*(f"{x[k]:g}" for x, k in zip(axes.values(), at, strict=True)), *row.values()]
            for at, row in zip(shown, cells, strict=True)
        )
        headers = [*short_names(list(axes)).values(), *cells[0]]
        yield table(f"{name}: the network's MSD (dB)", headers, rows, labels=len(axes))
    if count < len(places):
        yield f"These are {count} of {len(places):,} points; --json and --out hold them all."
    for name, sides in everyone.items():
        yield from _remarks(name, sides, axes)


def confidence_remarks(findings: Findings) -> Iterator[str]:
    """What came of running until a confidence, if that was asked for."""
    for name, (_, found) in sides_of(findings).items():
        if "runs_used" not in found:
            continue
        reached, runs = np.asarray(found["confidence_reached"]), int(np.sum(found["runs_used"]))
        if reached.ndim:
            outcome = f"reached at {reached.sum():,} of {counted(reached.size, 'point')}"
            yield f"{name}: the confidence was {outcome}, with {runs:,} runs in all."
            continue
        width = found["half_width_db"]
        detail = "some diverged" if np.isnan(width) else f"the MSD is within {width:.2g} dB (95%)"
        outcome = "reached" if reached else "not reached"
        yield f"{name}: the confidence was {outcome} after {runs:,} runs: {detail}."


def document(findings: Findings) -> dict[str, Any]:
    """Each value is nested by the keys of `sweep`, in their order."""
    estimators = {
        name: {
            side: {key: x for key, x in values.items() if "_curve" not in key}
            for side, values in sides._asdict().items()
            if values
        }
        for name, sides in sides_of(findings).items()
    }
    head = {"format": 1, "sweep": _axes(findings), "nodes": findings.coordinates["node"]}
    if findings.verb != "theory":
        settings = findings.scenario.simulation.model_dump(exclude_none=True)
        head["settings"] = {
            key: value
            for key, value in settings.items()
            if f"simulation.{key}" not in head["sweep"]
        }
    return head | {"estimators": estimators}
