"""What `design` prints."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fadenet.report.text import counted, decibels, fixed, listed, sentences, table
from fadenet.results import Results
from fadenet.verbs.design.document import summary

_LARGEST_SHARES = 3
_UNSTABLE = "unstable as it is, and with none"
_CHANGES = {
    "order": "ring order",
    "threshold": "threshold",
    "step": "common step",
    "node-steps": "a step a node",
    "weights": "weights",
}
_MATCH_HEADERS = (
    *("Estimator", "Step", "Halfway", "MSD"),
    *("Simul.\nhalfway", "Simul.\nMSD", "Over\nfirst", "s.e."),
)

Entry = dict[str, Any]
Row = tuple[str, str]


def _msd(power: float) -> str:
    return "unbounded" if power == np.inf else f"{fixed(decibels(power))} dB"


def _span(values: np.ndarray) -> str:
    return " to ".join(dict.fromkeys(f"{x:.4g}" for x in (values.min(), values.max())))


def _limits(entry: Entry) -> Iterator[Row]:
    if not np.isnan(entry["max_step"]):
        yield "Stable steps", f"{entry['min_step']:.4g} to {entry['max_step']:.4g}"
    if not np.isnan(entry["best_step"]):
        best = f"{entry['best_step']:.4g}, with {_msd(entry['best_step_msd'])}"
        yield "Best common step", best + " at your threshold" * ("improved_threshold" in entry)
    if entry["reason"]:
        lacks_most, lacks_best = np.isnan([entry["max_step"], entry["best_step"]])
        label = "No largest step" if lacks_most else "No best step"
        yield "Steps" if lacks_most == lacks_best else label, entry["reason"]
    if "max_loss" in entry:
        most = entry["max_loss"]
        text = "any increase" if most == 1 else f"up to {most:.2%}"
        yield "Survives loss", _UNSTABLE if np.isnan(most) else text
    if "max_fading" in entry:
        most = entry["max_fading"]
        text = _UNSTABLE if np.isnan(most) else "any" if most == np.inf else f"up to {most:.4g}"
        yield "Survives fading", f"{text} (variance / mean^2; now {entry['fading']:.3g})"
    if rates := entry.get("mixing_rate"):
        now = f"; now {entry['given_mixing_rate']:.4f}" if "given_mixing_rate" in entry else ""
        positive = f"{rates['fastest-non-negative']:.4f} with no negative weight"
        yield "Fastest mixing", f"{rates['fastest']:.4f}, or {positive}{now}"
    if "ring_order" in entry:
        yield "Good ring order", listed(entry["ring_order"], 24)


def _shares(entry: Entry, names: Any) -> Iterator[Row]:
    if "node_share" not in entry:
        return
    causes = {
        "Measurement noise": dict(zip(names, entry["node_share"], strict=True)),
        "Link noise": entry.get("link_noise_share", {}),
        "Link gains": entry.get("link_gain_share", {}),
    }
    for cause, shares in causes.items():
        if any(shares.values()):
            largest = sorted(shares, key=shares.__getitem__, reverse=True)[:_LARGEST_SHARES]
            places = ", ".join(f"{str(x).replace(' → ', '->')} ({shares[x]:.1%})" for x in largest)
            yield cause, f"{sum(shares.values()):.1%} of the MSD; most at {places}"
    if entry["drift_share"]:
        yield "Drift", f"{entry['drift_share']:.1%} of the MSD"


def _sources(entry: Entry) -> str:
    """A search by simulation overstates its own gain, so only theory's are itemised."""
    gains, labels = entry["search_gain_db"], dict(_CHANGES)
    if "improved_forgetting" in entry:
        labels["step"] = "forgetting"
    if "node-steps" in entry["changed"] and "node-steps" not in gains:
        labels["weights"] = "weights with a step a node"
    itemised = entry["method"] == "theory" and np.isfinite(entry["gain_db"])
    itemised = itemised and "given_tail_msd" not in entry  # their parts are of the steady state
    return ", ".join(
        labels[search] + (f" {gain:z.2f} dB" if itemised else "") for search, gain in gains.items()
    )


def _improvement(entry: Entry) -> Iterator[Row]:
    for key in ("step", "forgetting", "threshold"):
        if f"improved_{key}" in entry:
            yield f"New {key}", _span(np.asarray(entry[f"improved_{key}"]))
    if np.isfinite(delivery := entry.get("improved_delivery", np.nan)):
        was = entry["given_delivery"]
        yield "Delivery", f"{delivery:.1%} of the messages pass the threshold; was {was:.1%}"
    if kind := entry.get("improved_weights_kind"):
        yield "New weights", "a designed matrix" if kind == "matrix" else kind
    if not entry["changed"]:
        yield "Gain", "none; the settings are kept"
    else:
        size = "" if entry["gain_db"] == np.inf else f"{entry['gain_db']:z.2f} dB, "
        steady = f"from {_msd(entry['given_msd'])} to {_msd(entry['improved_msd'])}"
        if "given_tail_msd" in entry:
            tail = f"from {_msd(entry['given_tail_msd'])} to {_msd(entry['improved_tail_msd'])}"
            yield "Gain", f"{size}{tail} in the simulation's tail"
            yield "Steady state", steady
        else:
            yield "Gain", size + steady + " in the steady state" * entry["steady"]
        yield "From", _sources(entry)
    if "simulated_gain_db" in entry:
        gain, stderr = entry["simulated_gain_db"], entry["simulated_gain_db_stderr"]
        ends = (
            f"from {_msd(entry['simulated_given_msd'])} to {_msd(entry['simulated_improved_msd'])}"
        )
        size = f"{gain:z.2f} dB (s.e. {stderr:.2f})" if np.isfinite(stderr) else ends
        yield "Simulated gain", f"{size}, {'confirmed' if entry['confirmed'] else 'not confirmed'}"
    if entry["changed"] and np.isfinite(entry.get("improved_settling", np.nan)):
        before, after = (np.ceil(entry[f"{key}_settling"]) for key in ("given", "improved"))
        was = "" if before == np.inf else f"; was {before:,.0f}"
        yield "Settles in", counted(max(int(after), 1), "iteration") + was


def _matched_row(name: str, entry: Entry, first: bool) -> list[str]:
    setting = "-"
    if "improved_step" in entry:
        setting = _span(entry["improved_step"])
    elif "improved_forgetting" in entry:
        setting = f"forgetting {entry['improved_forgetting'].mean():.6g}"

    def pair(prefix: str) -> list[str]:
        time, msd = (entry.get(prefix + key, np.nan) for key in ("halfway", "improved_msd"))
        level = "none" if msd == np.inf else fixed(decibels(msd))
        return ["never" if time == np.inf else fixed(time, ",.1f"), level]

    time, msd = pair("")
    gap = [fixed(entry.get("paired_db"), "+z.2f"), fixed(entry.get("paired_db_stderr"))]
    marked = "~" * bool(entry["assumes"]) + msd
    return [name, setting, time, marked, *pair("simulated_"), *(["", ""] if first else gap)]


def _matches(results: Results) -> Iterator[Any]:
    entries = {name: summary(results, found) for name, found in results.estimators.items()}
    rows = [_matched_row(*pair, first=not k) for k, pair in enumerate(entries.items())]
    what = results.attributes["match"].replace("-", " ")
    headers = _MATCH_HEADERS[: len(_MATCH_HEADERS) if "paired_db" in entries[rows[0][0]] else 4]
    title = f"At the {what} of {rows[0][0]}: iterations to get halfway, and steady MSD in dB"
    yield table(title, headers, (row[: len(headers)] for row in rows))
    texts = {
        "reason": "Not matched, and kept as given: {}.",
        "assumes": "~ The theory is approximate. It assumes that {}.",
        "note": "Note: {}.",
    }
    said = [
        (name, "By simulation, for want of a theory.")
        for name, entry in entries.items()
        if entry["method"] == "simulation"
    ]
    for key, text in texts.items():
        said += [(name, text.format(entry[key])) for name, entry in entries.items() if entry[key]]
    yield from sentences(said)


def tables(results: Results, written: bool) -> list[Any]:
    hint = [] if written else ["Add --out DIR to write the improved scenario."]
    if "match" in results.attributes:
        return [*_matches(results), *hint]
    shown: list[Any] = []
    changed = False
    for name, quantities in results.estimators.items():
        entry = summary(results, quantities)
        remarks = [(f"Skipped {search}", why) for search, why in entry["skipped"].items()]
        remarks += [("Note", note) for note in entry["note"].split("; ") if note]
        method = entry["method"]
        if entry["assumes"]:
            method = "approximate theory"
            remarks.insert(0, ("Assumes", entry["assumes"]))
        groups = _limits(entry), _shares(entry, results.coordinates["node"]), _improvement(entry)
        rows = [row for group in (*groups, remarks) for row in group]
        shown.append(table(f"{name}, by {method}", ["", ""], rows, labels=2))
        shown[-1].show_header = False
        changed = changed or bool(entry["changed"])
    return shown + hint if changed else shown
