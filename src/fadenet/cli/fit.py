"""`fadenet fit`."""

import sys
from typing import Annotated

from typer import Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import parse_settings, read_scenario, referenced_files
from fadenet.cli.presenting import present
from fadenet.cli.replay import Logs

What = Annotated[
    str | None,
    Option(
        "--what",
        metavar="A,B",
        help="Any of profiles, sensor-law, motion-noise, sensor-noise; or, from a log of messages, "
        "loss, bursts, fading, or links for all three. By default, all that the log can show.",
    ),
]
By = Annotated[
    str | None,
    Option(
        "--by",
        metavar="truth|readings",
        help="Whose likelihood the noise maximises. By default the truth's, if there is one.",
    ),
]
LinkLog = Annotated[
    list[str] | None,
    Option(
        "--link-log",
        metavar="KEY=VALUE",
        help="Describe a log of messages, as in sender=src or wrap=256. May be repeated.",
    ),
]


def fit(
    file: options.ScenarioFile,
    logs: Logs = None,
    what: What = None,
    by: By = None,
    link_log: LinkLog = None,
    json: options.Json = False,
    out: options.Out = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """Calibrate a scenario on a log. With --out, write it as fitted.toml."""
    from fadenet.report.text import listed
    from fadenet.verbs.fit import Fit, fit
    from fadenet.verbs.fit.report import SCENARIO_NAME, fit_report

    def work() -> Fit:
        columns = parse_settings(link_log, "--link-log")
        found = fit(scenario, logs or None, what=what, by=by, link_log=columns)
        if out and (sources := referenced_files(file, settings)):
            found.notes.append(
                f"{SCENARIO_NAME} holds values in place of the references to "
                f"{listed(sources)}, so it does not follow later edits there."
            )
        return found

    with reporting(file):
        scenario = read_scenario(file, settings, plugins)
        present(fit_report(out), file, scenario, work, json, out)
        if not out:
            print(f"To write the scenario as DIR/{SCENARIO_NAME}, add --out DIR", file=sys.stderr)
