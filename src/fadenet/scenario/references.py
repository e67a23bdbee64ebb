"""Values that a scenario takes from other files. They become plain values before it is checked."""

import functools
from collections.abc import Mapping
from os import PathLike
from typing import Any

from pydantic.json_schema import JsonSchemaValue

from fadenet.errors import join_keys, within
from fadenet.logs.formats import Reference
from fadenet.network import Graph, Network, Nodes

_OF_LOGS = ("Data", "Truth", "Term", "InputTable", "SettingTable", "Condition")


def _is_reference(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get("file"), str | PathLike)


class _Resolver:
    """The network comes first, since other files' ids must match its nodes and links."""

    def __init__(self, network: object, origin: object) -> None:
        self.network, self.origin = network, origin
        if isinstance(network, Mapping):
            if _is_reference(network.get("nodes")):
                self.network = {**network, "nodes": self.replace(network["nodes"], "network.nodes")}
            self.network = self.replace(self.network, "network")

    @functools.cached_property
    def nodes(self) -> Nodes:
        if not isinstance(self.network, Mapping):
            return self.graph.nodes
        with within("network"):
            return Network.parse({"nodes": self.network.get("nodes"), "edges": []}).graph().nodes

    @functools.cached_property
    def graph(self) -> Graph:
        with within("network"):
            return Network.parse(self.network).graph()

    def replace(self, value: Any, key: str) -> object:
        if _is_reference(value):
            return self._read(value, key)
        if isinstance(value, Mapping):
            return {name: self.replace(x, join_keys(key, str(name))) for name, x in value.items()}
        if isinstance(value, list) and value and isinstance(value[0], Mapping):
            return [self.replace(item, f"{key}[{k}]") for k, item in enumerate(value)]
        return value

    def _read(self, table: Any, key: str) -> object:
        from fadenet.logs import lookups

        with within(key):
            reference = Reference.parse({"origin": self.origin, **table})
        read: Any = lookups.array
        if key == "network.nodes":
            read = lookups.names
        elif key == "network.edges":
            read = functools.partial(lookups.edges, nodes=self.nodes)
        elif reference.sender and not key.startswith("network"):
            read = functools.partial(lookups.per_link, graph=self.graph)
        elif reference.node:
            read = functools.partial(
                lookups.per_node, nodes=self.nodes, flat=key != "network.positions"
            )
        with within(key):
            return read(reference)


def resolve(scenario: object) -> object:
    """A scenario's tables, with each `{ file = … }` outside `[data]` replaced by what it holds."""
    if not isinstance(scenario, Mapping) or "network" not in scenario:
        return scenario
    data = scenario.get("data")
    origin = data.get("origin") if isinstance(data, Mapping) else getattr(data, "origin", None)
    resolver = _Resolver(network := scenario["network"], origin)
    if (
        isinstance(network, Mapping)
        and _is_reference(network.get("positions"))
        and "data" in scenario
    ):
        from fadenet.logs.positions import with_positions

        scenario = {**scenario, "data": with_positions(scenario["data"], network["positions"])}
    return {
        key: value if key == "data" else resolver.replace(value, str(key))
        for key, value in {**scenario, "network": resolver.network}.items()
    }


def files_in(tables: Mapping[str, object]) -> list[str]:
    """The files that `resolve` reads. Keys may be dotted."""

    def named(value: Any) -> list[str]:
        if _is_reference(value):
            return [str(value["file"])]
        items = value.values() if isinstance(value, Mapping) else value
        return [x for item in items for x in named(item)] if isinstance(value, dict | list) else []

    return sorted(set(named([x for key, x in tables.items() if key.partition(".")[0] != "data"])))


def _takes_array(schema: JsonSchemaValue) -> bool:
    return schema.get("type") == "array" or any(map(_takes_array, schema.get("anyOf", ())))


def allow_references(schema: JsonSchemaValue) -> JsonSchemaValue:
    """A scenario's JSON Schema, in which a file can stand for any array."""
    for name, definition in schema["$defs"].items():
        properties = {} if name in _OF_LOGS else definition.get("properties", {})
        for key, field in properties.items():
            if _takes_array(field):
                notes = {k: field.pop(k) for k in ("title", "description", "default") if k in field}
                options = [*field.get("anyOf", [field]), {"$ref": "#/$defs/Reference"}]
                properties[key] = notes | {"anyOf": options}
    schema["$defs"]["Reference"] = Reference.model_json_schema()
    return schema
