"""The two headers that make the C in `c/` one estimator's: its sizes, and its kernel."""

import functools
from collections.abc import Iterator, Mapping
from importlib import metadata

import numpy as np

from fadenet.engine import Accumulator, Table, leaves
from fadenet.engine.kernel import buffers
from fadenet.engine.tree import named_leaves
from fadenet.logs import Data
from fadenet.logs.log import UNITS
from fadenet.models import StateSpace
from fadenet.models.state_space.clock import MOST_MOVES, OFF_GRID
from fadenet.models.state_space.inputs import Spans
from fadenet.verbs.export.expressions import HELPERS, identifier
from fadenet.verbs.export.literals import (
    Field,
    compact,
    constant_array,
    initialiser,
    number,
    quoted,
    type_name,
)
from fadenet.verbs.export.llvm import traced_step
from fadenet.verbs.export.node import SPANS, ExportedNode
from fadenet.verbs.export.printer import Printer
from fadenet.verbs.export.program import SHARE_DRAWS, START
from fadenet.verbs.live.kernel import CATCH_UP, TAKE_SWAP
from fadenet.verbs.live.runtime import kind_of
from fadenet.verbs.replay.labels import components
from fadenet.verbs.replay.preparing import arrival_nodes

_LEG_BYTES, _PORT_BYTES = 16, 20
_SCALARS = {  # of a node, which c/fadenet.c keeps
    np.float64: "start seconds period",
    np.int64: "step reached moves",
    np.int32: "index leg port slot receiver partner awaited",
    np.bool: "unfinished",
}


def _defines(values: Mapping[str, object], prefix: str = "") -> str:
    """A name may have a comment after a colon."""

    def define(title: str, value: object) -> str:
        name, _, comment = title.partition(": ")
        text = value if isinstance(value, str) else number(np.ravel(np.array(value))[0])
        line = f"#define {prefix}{name} {f'({text})' if text[0] == '-' else text}"
        return f"{line} /* {comment} */" if comment else line

    return "\n".join(define(*item) for item in values.items())


def _numbers(buffer: Table | Accumulator) -> int:
    if isinstance(buffer, Table):
        return buffer.values.size * (1 + np.iscomplexobj(buffer.values))
    return buffer.shape[0] * buffer.shape[1]


class Sources:
    """Each table and output of the program is a constant, or lies in a member of the node."""

    def __init__(self, node: ExportedNode) -> None:
        self.node, self._program = node, node.program
        self._buffers = buffers(node.program)
        self._places: dict[int, str] = {id(node.program.order): "order[{}]"}  # by a buffer's id
        self._offsets: dict[int, int] = {}  # within a member that several share
        self._members = list(self._lay_out())
        self._constants: dict[str, tuple[str, np.ndarray]] = {}  # a comment, and the values
        self._add_links()
        settings = node.scenario.simulation
        step = traced_step(node.program, node.stages, settings.precision, settings.seed)
        self.printer = Printer(step, node.real, self._element)

    def _lay_out(self) -> Iterator[Field]:
        program, real, ports = self._program, self.node.real, self._program.ports.values()
        members: dict[str, list[Table | Accumulator]] = {
            "estimate": [program.estimate],
            "covariance": [program.covariance],
            "inbox": [port.inbox for port in ports],
            "outbox": [port.outbox for port in ports],
            "chosen": [program.by_link] if "belief" in program.ports else [],
            "heard": [port.heard for port in ports],
        }
        for name, parts in members.items():
            length = 0
            for part in parts:
                self._offsets[id(part)] = length
                self._places[id(part)] = f"node->{name}[{f'{length} + ' if length else ''}{{}}]"
                length += _numbers(part)
            yield Field(name, np.dtype(np.uint8) if name == "heard" else real, length)
        yield self._lay_out_reading()
        if clock := self.node.clock:
            tables = clock.times, clock.elapsed, clock.reached, clock.moves
            for table, name in zip(tables, ("time", "elapsed", "reached", "moves"), strict=True):
                self._places[id(table)] = f"node->{name}"
            yield from self._lay_out_inputs(clock.spans) if clock.spans else ()
        yield from (Field("time", real), Field("elapsed", real))
        yield Field("lacking", np.dtype(bool), program.room)
        for kind, names in _SCALARS.items():
            yield from (Field(name, np.dtype(kind)) for name in names.split())

    def _lay_out_inputs(self, spans: Spans) -> Iterator[Field]:
        real = self.node.real
        unit = np.dtype(np.int64) if spans.count_moves else real
        for name, table, kind in (
            ("span_starts", spans.starts, unit),
            ("span_lengths", spans.lengths, unit),
            ("inputs", spans.values, real),
        ):
            self._places[id(table)] = f"node->{name}[{{}}]"
            yield Field(name, kind, _numbers(table))
        self._places[id(spans.stop)] = "node->spans"
        yield Field("changes", np.dtype(np.float64), SPANS)
        yield from (Field(name, np.dtype(np.int32)) for name in ("spans", "newest"))

    def _lay_out_reading(self) -> Field:
        """Each sensor's values and regressors lie side by side, although their tables do not."""
        tables, first = leaves(self._program.readings), 0
        sensors = len(tables[0].values)
        row = sum(map(_numbers, tables)) // sensors
        for table in tables:
            width = _numbers(table) // sensors
            skipped = f"(int32_t)({{0}}) / {width} * {row - width} + " if sensors > 1 else ""
            self._places[id(table)] = f"node->reading[{skipped}{first} + {{0}}]"
            first += width
        return Field("reading", self.node.real, sensors * row)

    def _add_links(self) -> None:
        wiring, central = self._program.plan.wiring, self._program.plan.central
        for name, table in (("link_starts", wiring.starts), ("link_senders", wiring.senders)):
            values = np.zeros(2, int) if central else table.values
            self._constants[name] = "the links, by receiver", compact(values, self.node.real)
            if not central:
                self._places[id(table)] = f"{name}[{{}}]"

    @functools.cached_property
    def _paths(self) -> dict[int, str]:
        return {id(x): path[1:] for path, x in named_leaves(self._program.plan, "").items()}

    def _element(self, k: int, index: str) -> str:
        table, plan = self._buffers[k], self._program.plan
        if id(table) not in self._places and isinstance(table, Table):
            name, values = f"table_{len(self._constants)}", compact(table.stored, self.node.real)
            self._constants[name] = quoted(self._paths[id(table)]), values
            by_node = not (plan.central or table.uniform) and table in leaves(plan.channel)
            first = f"node->index * {len(values) // plan.nodes} + " if by_node else ""
            self._places[id(table)] = f"{name}[{first}{{}}]"
        return self._places[id(table)].format(index)

    @property
    def fields(self) -> list[Field]:
        """The widest first, so that there is no padding between them."""
        return sorted(
            [*self._members, *self.printer.fields.values()], key=lambda x: -x.dtype.itemsize
        )

    @property
    def state_bytes(self) -> int:
        """The size of a `fadenet_node`."""
        return -(-sum(field.nbytes for field in self.fields) // 8) * 8

    @property
    def table_bytes(self) -> int:
        arrays = [x for _, x in self._constants.values()] + [*self.printer.constants.values()]
        schedule = _LEG_BYTES * len(self.node.legs) + _PORT_BYTES * len(self._program.ports)
        return schedule + sum(array.nbytes for array in arrays)

    @property
    def _banner(self) -> str:
        name, version = quoted(self.node.estimator), metadata.version("fadenet")
        return f"/* The estimator {name}, as fadenet {version} wrote it. */"

    def _components(self) -> str:
        scenario = self.node.scenario
        if not isinstance(scenario.model, StateSpace):
            return "the taps"
        labels = components(scenario, self._program.estimate.shape[1])
        names = [quoted(name) + f" in {quoted(unit)[1:-1]}" * bool(unit) for name, unit in labels]
        return ", ".join(names) + ". Angles are not wrapped" * any(x == "rad" for _, x in labels)

    def sizes(self) -> str:
        node, program, plan = self.node, self._program, self._program.plan
        row = sum(map(_numbers, leaves(program.readings))) * node.count // plan.nodes
        data, prior = node.scenario.data or Data(), getattr(node.scenario.model, "prior", None)
        motion = getattr(node.scenario.model, "motion", None)
        sizes = {
            "NODES: that run it; a centre is one": node.count,
            "SENSORS: a centre's reading is all of theirs, one after the other": plan.nodes,
            "READING": sum(map(_numbers, leaves(program.readings))),
            f"INPUTS: {quoted(motion.input_meaning)[1:-1] if motion else 'none'}": node.input_count,
            "SPANS: rows of them that it keeps between two steps": SPANS,
            f"ESTIMATE: {self._components()}": program.estimate.shape[1],
            "COVARIANCE": program.covariance.shape[1],
            "COMPLEX: if 1, readings and estimates are pairs of a real and an imaginary part": (
                plan.model.complex
            ),
            "NEIGHBOURS: the most that a node hears": 0 if plan.central else program.room,
            "MESSAGES: the most that it sends in a step": sum(
                map(node.most_messages, node.sending)
            ),
            "PAYLOAD: the most bytes in one": node.largest_payload or 8,
            "TIMED: if 0, the model does not look at the time": node.clock is not None,
            "DISCRETE: if 1, it moves once a period": node.discrete,
            "PERIOD: in seconds, as node.period begins; with 0, a step is a period": float(
                node.period or 0
            ),
            "NAMES": initialiser(map(quoted, node.names)).replace("\n", " \\\n"),
        }
        example = {
            "TIME_UNIT": float(UNITS[data.time_unit]) if data.time_unit else 0.0,
            "PRIOR_TIME": np.nan if prior is None or prior.time is None else float(prior.time),
            "INTERCEPT": bool(data.intercept),
            "LEAST_READING": 0 if node.clock else row,
            "ARRIVALS: the sensors that read times of arrival, up to a -1": initialiser(
                map(str, [*arrival_nodes(node.scenario), -1])
            ).replace("\n", " \\\n"),
        }
        members = "".join(f"    {field.declaration}\n" for field in self.fields)
        sections = [
            f"{self._banner}\n#ifndef FADENET_SIZES_H\n#define FADENET_SIZES_H",
            f"typedef {type_name(node.real)} fadenet_real;",
            _defines(sizes, "FADENET_"),
            f"/* For the input of example.c. */\n{_defines(example, 'FADENET_')}",
            f"/* {self.state_bytes} bytes. Read its estimate and its covariance. */\n"
            f"typedef struct {{\n{members}}} fadenet_node;",
            "#endif\n",
        ]
        return "\n\n".join(sections)

    def _schedule(self) -> str:
        ports, names = self._program.ports, list(self._program.ports)
        rows = [
            (kind_of(name), x.outbox.shape[1], *(self._offsets[id(y)] for y in parts))
            for name, x in ports.items()
            for parts in [(x.outbox, x.inbox, x.heard)]
        ]
        legs = [
            (leg.action, names.index(leg.port) if leg.port else 0, *leg[2:])
            for leg in self.node.legs
        ]
        return "\n".join(
            f"static const {kind}[] = {{\n"
            + "".join(f"    {{{', '.join(map(str, item))}}},\n" for item in items)
            + "};"
            for kind, items in (("Port ports", rows or [(0,) * 5]), ("Leg legs", legs))
        )

    def kernel(self) -> str:
        node, ports, single = self.node, list(self._program.ports), self.node.real == np.float32
        facts = {
            "START": START,
            "SHARE_DRAWS": SHARE_DRAWS,
            "CATCH_UP": CATCH_UP,
            "TAKE_SWAP": TAKE_SWAP,
            "LEGS": len(node.legs),
            "EACH_PORT(DO)": " ".join(f"DO({k})" for k in range(len(ports) or 1)),
            "ROOM: for so many links": self._program.room,
            "RING": "token" in ports,
            "SWAPS": "belief" in ports,
            "FLOOD": "bundle" in ports,
            "FLOODED: the port of its readings": ports.index("sample") if "bundle" in ports else 0,
            "SELDOM: some legs skip steps": any(leg.every > 1 for leg in node.legs),
            "MOST_MOVES": float(MOST_MOVES),
            "OFF_GRID": OFF_GRID,
            "LARGEST_REAL": np.finfo(node.real).max,
            "ABSOLUTE": "fabsf" if single else "fabs",
            "READING_LIMIT": node.limit,
            "MESSAGE_LIMIT": node.message_limit,
        }
        tables = [f"/* {x} */\n{constant_array(k, y)}" for k, (x, y) in self._constants.items()]
        tables += [constant_array(name, x) for name, x in self.printer.constants.items()]
        sections = [
            self._banner,
            _defines(facts),
            self._schedule(),
            "\n".join(tables),
            *(text for name, text in HELPERS.items() if f" {name}(" in self.printer.body),
            "/* One pass of the algorithm, or another stage. It is printed from the trace. */\n"
            "static void perform(fadenet_node *node, int32_t stage, int64_t argument)\n{\n"
            "    const int64_t order[] = {node->index, node->step, argument};\n"
            f"    const uint64_t {identifier('%stage')} = (uint64_t)stage;\n"
            "    (void)order;\n"
            f"{self.printer.body}\n}}\n",
        ]
        return "\n\n".join(sections)
