"""JSON Lines, as programs write them and as `mosquitto_sub` prints them."""

import io
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from fadenet.errors import InputError

_SAMPLE_LINES = 50
# Words may come first, as the topic does with `mosquitto_sub -v`. A table would have separators.
_RECORD = re.compile(rb'[^{,;|"]*\{\s*"')
_SPACE = re.compile(r"(?:[\s,]++|(?:#|//|```).*+)*+")  # with comments, and a pasted block's fence
# An array, or objects of several lines.
_DOCUMENT = re.compile(_SPACE.pattern.encode() + rb'(\[\s*\{|\{[ \t]*\n\s*")')


def is_json(text: bytes) -> bool:
    lines = [line for line in itertools.islice(io.BytesIO(text), _SAMPLE_LINES) if line.strip()]
    records = sum(bool(_RECORD.match(line)) for line in lines)
    return records > sum(b"," in line or b";" in line for line in lines) / 2 or bool(
        _DOCUMENT.match(text)
    )


def _with_prefix(words: list[str], record: dict[str, Any]) -> dict[str, Any]:
    """The words before a record are its topic, after any that are a time."""
    timed = list(itertools.takewhile(lambda word: re.fullmatch(r"\d[-\d:.+TZ]*", word), words))
    named = {"time": " ".join(timed), "topic": " ".join(words[len(timed) :])}
    return {key: x for key, x in named.items() if x} | record


def _documents(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise InputError(f"it is not JSON: {error.msg}", f"line {error.lineno}") from None
        except (RecursionError, ValueError):
            raise InputError("it is nested too deeply, or has too long a number") from None
        yield from document if isinstance(document, list) else [document]


def is_document(text: bytes) -> bool:
    """Whether its records are laid out freely, and not one a line."""
    return bool(_DOCUMENT.match(text))


def records(text: bytes, garbled: list[int]) -> Iterator[Any]:
    """One for each line, which is None if it has no object. Broken ones are added to `garbled`."""
    if is_document(text):
        yield from _documents(text.decode())
        return
    for number, line in enumerate(io.BytesIO(text)):
        if (start := line.find(b"{")) < 0 or line.lstrip().startswith((b"#", b"//")):
            yield None
            continue
        try:
            record = from_json(line[start:].rstrip(b", \t\n"))
        except ValueError:
            record = None
            if line.endswith(b"\n"):  # else the logger was stopped in the midst of its last line
                garbled.append(number)
        yield _with_prefix(line[:start].decode().split(), record) if start and record else record
