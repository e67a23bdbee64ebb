"""Writes the key tables of docs/reference.md from the JSON Schema: python docs/make_reference.py"""

import json
from pathlib import Path

import fadenet

PAGE = Path(__file__).with_name("reference.md")
HEAD = """# Scenario reference

Generated from the JSON Schema by `docs/make_reference.py`. [Scenarios](scenarios.md) shows how to
write values. A *profile* is one number, a list with one a node, a [Range](#range) or, on links, a
[PerLink](#perlink) table. A table with a `kind` and nothing else can be written as just its name.
Where the data may be complex, a number may be text such as `"1+2j"`.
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


def section(name, definition, definitions):
    keys = dict(definition.get("properties", {}))
    kind = keys.pop("kind", {}).get("const")
    text = " ".join(definition.get("description", "").split())
    lines = [f"## {name}", "", f'`kind = "{kind}"`. {text}' if kind else text, ""]
    lines += ["| Key | Takes | Default | Meaning |", "|---|---|---|---|"] if keys else []
    for key, field in keys.items():
        default = field.get("default")
        shown = f"`{json.dumps(default)}`" if isinstance(default, str | int | float) else ""
        shown = "required" if key in definition.get("required", []) else shown
        meaning = " ".join(field.get("description", "").split()).replace("|", "\\|")
        takes = ", ".join(forms(field, definitions)) or "any"
        lines.append(f"| `{key}` | {takes} | {shown} | {meaning} |")
    return "\n".join(lines).rstrip() + "\n"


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
    return "\n".join([HEAD, *(section(name, definitions[name], definitions) for name in order)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
