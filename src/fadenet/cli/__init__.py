"""The command line: one file a command, each registered here.

A command's file imports the library inside its function, so that `--help` starts at once.
"""

from fadenet.cli import (
    design,
    examples,
    export,
    fit,
    live,
    node,
    predict,
    replay,
    schema,
    simulate,
    startup,
    stream,
    sweep,
)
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
app.command()(stream.stream)
app.command()(fit.fit)
app.command()(live.live)
app.command()(node.node)
app.command()(export.export)


def main() -> None:
    startup.begin()
    with watched_streams():
        app(prog_name="fadenet")
