"""The command line: one file a command, each registered here.

A command's file imports the library inside its function, so that `--help` starts at once.
"""

import atexit
import gc

from fadenet.cli import design, examples, fit, live, node, predict, replay, schema, simulate, sweep
from fadenet.cli.app import app
from fadenet.cli.streams import watched_streams

app.command()(examples.examples)
app.command()(schema.schema)
app.command()(predict.predict)
app.command()(simulate.simulate)
app.command()(simulate.run)
app.command()(design.design)
app.command()(sweep.sweep)
app.command()(replay.replay)
app.command()(fit.fit)
app.command()(live.live)
app.command()(node.node)


def main() -> None:
    # Searching the libraries' objects for cycles, above all on exit, takes a fifth of a short run.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    with watched_streams():
        app(prog_name="fadenet")
