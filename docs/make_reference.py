"""Writes the key tables of docs/reference.md from the JSON Schema: python docs/make_reference.py"""

import json
from pathlib import Path

import fadenet

PAGE = Path(__file__).with_name("reference.md")
HEAD = """# Scenario reference

Generated from the JSON Schema by `docs/make_reference.py`. [Scenarios](scenarios.md) shows how to
write values. A *profile* is one number, a list with one a node, a [Range](#range) or, on links, a
[PerLink](#perlink) table. A table with a `kind` and nothing else can be written as just its name.
"""


def tables_in(field):
    """The names of the tables that a key can hold."""
    if "$ref" in field:
        return [field["$ref"].rpartition("/")[2]]
    inner = [*field.get("anyOf", []), field.get("items"), field.get("additionalProperties")]
    names = [name for option in inner if isinstance(option, dict) for name in tables_in(option)]
    return list(dict.fromkeys(names))


def takes(field, definitions):
    options = field.get("anyOf", [field])
    comment = next(
        (o["$comment"] for o in [field, *options, *options[0].get("anyOf", [])] if "$comment" in o),
        "",
    )
    words = [f"profile: {comment}"] if comment else []
    for name in tables_in(field):
        if name not in ("Range", "PerLink", "Reference"):
            kind = definitions[name].get("properties", {}).get("kind", {}).get("const")
            words.append(f"[{f'`{kind}`' if kind else name}](#{name.lower()})")
    if not words:
        words = [f"`{choice}`" for option in options for choice in option.get("enum", [])]
    plain = [option["type"] for option in options if option.get("type", "null") != "null"]
    return ", ".join(words or dict.fromkeys(map(str, plain))) or "any"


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
        lines.append(f"| `{key}` | {takes(field, definitions)} | {shown} | {meaning} |")
    return "\n".join(lines).rstrip() + "\n"


def page():
    schema = fadenet.json_schema()
    definitions, order = {"Scenario": schema, **schema["$defs"]}, []

    def visit(name):
        if name not in order:
            order.append(name)
            for field in definitions[name].get("properties", {}).values():
                for inner in tables_in(field):
                    if inner not in ("Range", "PerLink", "Reference"):
                        visit(inner)

    for name in ("Scenario", "Range", "PerLink", "Reference"):
        visit(name)
    return "\n".join([HEAD, *(section(name, definitions[name], definitions) for name in order)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
