"""Building an exported node, running its example on a log, and comparing that with replay."""

import io
import shutil
import subprocess

import numpy as np
import pytest
from table import MESH, REGRESSION

import fadenet
from fadenet.verbs.export.node import ExportedNode
from fadenet.verbs.export.outcome import c_files
from fadenet.verbs.export.sources import Sources
from fadenet.verbs.live.runtime import kind_of, pass_plans

needs_compiler = pytest.mark.skipif(
    not (shutil.which("cc") and shutil.which("c++")), reason="needs compilers of C and C++"
)
WARNINGS = "-Wall", "-Wextra", "-pedantic", "-Werror"
C99 = "cc", "-std=c99", *WARNINGS
CPP = "c++", "-x", "c++", "-std=c++11", *WARNINGS
SANITIZERS = "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"


def of_a_user(algorithm, model=REGRESSION):
    return fadenet.Scenario(network=MESH, model=model, estimators={"0": {"algorithm": algorithm}})


def write(case, folder, **options):
    """The C of a scenario's estimator, without the simulations and the sizes of a whole export."""
    sources = Sources(ExportedNode.of(case, **options))
    for name, text in c_files(sources).items():
        (folder / name).write_text(text)
    return sources


def run(*command, given=None, folder=None, status=0):
    done = subprocess.run(command, input=given, cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stderr[:3000] + done.stdout[-300:]
    return done


def build(folder, *command, files=("example.c", "fadenet.c", "fadenet_check.c")):
    run(*(command or C99), *files, "-lm", "-o", "program", folder=folder)
    return folder / "program"


def random_log(case, steps=25):
    """A fifth of the values are missing. A model that moves has gaps and repeated times."""
    rng, model = np.random.default_rng(3), ExportedNode.of(case).program.plan.model
    shape = steps, case.network.count
    values = rng.standard_normal((*shape, model.width))
    regressors = rng.standard_normal((*shape, model.regressor_count)) / np.sqrt(model.size)
    values[rng.random(values.shape) < 0.2] = np.nan
    if model.complex:
        values, regressors = values * (1 + 2j), regressors + 1j * regressors[::-1]
    times = np.cumsum(rng.integers(0, 3, steps)) if case.model.timed else None
    return fadenet.Log.of(values, regressors if model.regressor_count else None, times=times)


def lines(log):
    steps = log.rows if log.regressors is None else np.dstack([log.values, log.regressors])
    rows = [
        (time, node, numbers)
        for time, step in zip(log.times.stamps, steps, strict=True)
        for node, numbers in enumerate(step.tolist())
    ]
    rows += [(time, "inputs", x.tolist()) for time, x in zip(*log.inputs or (), strict=True)]
    return "".join(
        f"{time},{node},{','.join(str(x).strip('()') for x in numbers)}\n"
        for time, node, numbers in sorted(rows, key=lambda row: row[0])
    )


def estimates(program, text, nodes):
    """By time, node and component."""
    done = run(program, given=text)
    assert not done.stderr
    table = np.loadtxt(io.StringIO(done.stdout), complex, delimiter=",", ndmin=2)
    assert (table[:, 1] == np.arange(len(table)) % nodes).all()
    return table[:, 2:].reshape(-1, nodes, table.shape[1] - 2)


def is_lost(use, salt):
    """About two in seven of a link's uses, in no short cycle."""
    return (use * use + use // 3 + salt) % 7 < 2


class Patterned(fadenet.Effect):
    """Loses the messages that the C can be told of."""

    salt: fadenet.Real

    @property
    def remembers_values(self):
        return False  # so that all of a link's exchanges share the count

    def start(self, x, rng):
        return 0.0

    def apply(self, signal, use, rng):
        return signal._replace(arrived=signal.arrived & ~is_lost(use, self.salt)), use + 1


def _is_used(plan, name, link, step):
    hold, epochs, links = plan.wiring.cycle[0] if plan.wiring.cycle else (1, 1, 0)
    return not any(
        route.stage.among == "from server"  # which simulation takes to be ideal
        or (route.used and not route.used[link + step // hold % epochs * links])
        for route in plan.routes
        if route.name == name
    )


def _uses(plan, steps, link, sender, receiver):
    """The step, the kind and the slot of each message that replay would send over a link."""
    for step in range(steps):
        for item in pass_plans(plan):
            for name, slot in item.hears if (step + 1) % item.every == 0 else ():
                if name == "belief":
                    yield from ((step, kind_of(name), k) for k in sorted((sender, receiver)))
                elif name == "token":
                    yield step - (receiver == 0), kind_of(name), 0
                elif _is_used(plan, name, link, step):
                    yield step, kind_of(name), slot


def with_losses(case, node, steps, folder):
    """The scenario with `Patterned` links. `lost.h` in the folder has the example lose the same."""
    plan = node.program.plan
    links = [(k, index) for index in range(node.count) for k in node.neighbours(index)]
    lost = [
        f"{{{step}, {kind}, {slot}, {sender}, {receiver}}},"
        for salt, (sender, receiver) in enumerate(links)
        for use, (step, kind, slot) in enumerate(_uses(plan, steps, salt, sender, receiver))
        if is_lost(use, salt)
    ]
    (folder / "lost.h").write_text(
        f"""#include "fadenet.h"
        static const int lost[][5] = {{{" ".join(lost)}}};
        static inline bool is_lost(const fadenet_message *m, int receiver) {{
            for (const int *x = lost[0], (*row)[5] = lost; row < lost + {len(lost)}; x = *++row)
                if (x[0] == m->step && x[1] == m->kind && x[2] == m->slot && x[3] == m->sender &&
                    x[4] == receiver) return true;
            return false;
        }}
        #define LOST_ON_THE_WAY is_lost
        """
    )
    salts = {"per_link": [[*link, salt] for salt, link in enumerate(links)]}
    return case.replace({"links.effects": [Patterned(salt=salts)]})


def assert_equals_replay(case, folder, *command, log=None, losing=True, rtol=1e-9, by=None):
    """The example gives replay's estimates, by default while both lose the same messages."""
    log, node = log or random_log(case), write(case, folder).node
    losing = losing and bool(node.sending) and node.count > 1
    program = folder / "program"
    replayed = with_losses(case, node, len(log.times), folder) if losing else case
    build(folder, *(command or C99), *(("-include", "lost.h") if losing else ()))
    assert run(program, "--check").stdout == "all vectors pass\n"
    expected = (by or fadenet.replay)(replayed, log).estimate.values[0]
    assert np.isfinite(expected).all()
    found = estimates(program, lines(log), case.network.count)
    np.testing.assert_allclose(found, expected, rtol=0, atol=rtol * abs(expected).max())
