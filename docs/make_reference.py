"""Writes docs/reference.md from the JSON Schema: python docs/make_reference.py"""

import json
from pathlib import Path

import fadenet

PAGE = Path(__file__).with_name("reference.md")
HEAD = """# Scenario reference

Generated from the JSON Schema by `docs/make_reference.py`. [Scenarios](scenarios.md) shows how to
write values. A *profile* is one number, a list with one a node, a [Range](#range) or, on links, a
[PerLink](#perlink) table. A table with a `kind` and nothing else can be written as just its name.
Where the data may be complex, a number may be text such as `"1+2j"`. Keys in **bold** are required.
"""
GENERAL = ("Range", "PerLink", "Reference")
LISTS = {
    "": "list",
    "list": "list of lists",
    "integer": "list of integers",
    "string": "list of strings",
    "number": "list of numbers",
    "list of numbers": "matrix",
    "matrix": "list of matrices",
    "list of matrices": "list of lists of matrices",
}


def table_name(field):
    return field.get("$ref", "").rpartition("/")[2]


def tables_in(field):
    """The names of the tables that a key can hold."""
    if "$ref" in field:
        return [table_name(field)]
    inner = [*field.get("anyOf", []), field.get("items"), field.get("additionalProperties")]
    names = [name for option in inner if isinstance(option, dict) for name in tables_in(option)]
    return list(dict.fromkeys(names))


def forms(field, definitions):
    """The ways to write a value, in words."""
    if "anyOf" in field:
        words = [word for option in field["anyOf"] for word in forms(option, definitions)]
        if "Range" in map(table_name, field["anyOf"]):
            rest = [word for word in words if word not in ("number", "list of numbers")]
            words = [": ".join(filter(None, ["profile", field.get("$comment")])), *rest]
        if any(word.startswith("list of ([`") for word in words):  # of the kinds just named
            words = [*(x for x in words if not x.startswith("list of")), "or a list of these"]
        return list(dict.fromkeys(words))
    if name := table_name(field):
        kind = definitions[name].get("properties", {}).get("kind", {}).get("const")
        return [] if name in GENERAL else [f"[{f'`{kind}`' if kind else name}](#{name.lower()})"]
    if "enum" in field:  # the names of kinds are listed with their tables
        return [f"`{choice}`" for choice in field["enum"] if "type" in field]
    kind = field.get("type", "null")
    if kind in ("array", "object"):
        inner = field.get("items") or field.get("additionalProperties")
        held = forms(inner, definitions) if isinstance(inner, dict) else []
        item = f"({' or '.join(held)})" if len(held) > 1 else "".join(held)
        if kind == "object":
            return [f"table of names, each with {item}" if item else "table"]
        return [LISTS.get(item, f"list of {item}")]
    return [] if kind == "null" else [kind if isinstance(kind, str) else "number"]


def written(key, field, required, definitions):
    """A key with its forms and its default, and its meaning."""
    default = field.get("default")
    shown = f"; default `{json.dumps(default)}`" if isinstance(default, str | int | float) else ""
    takes = ", ".join(forms(field, definitions)) or "any"
    name = f"**`{key}`**" if required else f"`{key}`"
    return f"{name} ({takes}{shown})", " ".join(field.get("description", "").split())


def section(name, definitions, explained):
    """`explained` has the table under which each key was first explained, and gains this one's."""
    definition = definitions[name]
    keys = dict(definition.get("properties", {}))
    kind = keys.pop("kind", {}).get("const")
    text = " ".join(definition.get("description", "").split())
    lines, plain, shared = [], [], {}
    for key, field in keys.items():
        entry = written(key, field, key in definition.get("required", []), definitions)
        if not entry[1]:
            plain.append(entry[0])
        elif (first := explained.setdefault(entry, name)) != name:
            shared.setdefault(first, []).append(entry[0].partition(" ")[0])
        else:
            lines.append("- {}: {}".format(*entry))
    lines += [f"- {', '.join(plain)}"] if plain else []
    lines += [f"- As in [{x}](#{x.lower()}): {', '.join(names)}" for x, names in shared.items()]
    head = f"### {name}\n\n`{kind}`: {text}" if kind else f"## {name}\n\n{text}"
    return "\n".join([head, "", *lines]).rstrip() + "\n"


def page():
    schema = fadenet.json_schema()
    definitions, order = {"Scenario": schema, **schema["$defs"]}, []

    def visit(name):
        if name not in order:
            order.append(name)
            for field in definitions[name].get("properties", {}).values():
                for inner in tables_in(field):
                    if inner not in GENERAL:
                        visit(inner)

    for name in ("Scenario", *GENERAL):
        visit(name)
    explained = {}
    return "\n".join([HEAD, *(section(name, definitions, explained) for name in order)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
