"""The CSV table of each link's delivery, which a scenario can take its losses from."""

from collections.abc import Iterable
from pathlib import Path

from fadenet.errors import InputError, with_remedy
from fadenet.report.spreadsheet import write_csv

DELIVERY_COLUMNS = ("sender", "receiver", "delivery", "messages", "delivered")


def claim_delivery(path: Path) -> None:
    """Refuse now a file that could not be written at the end, or that is not a node's own."""
    try:
        with path.open("a+b") as file:
            file.seek(0)
            header = file.readline(100)
    except OSError as error:
        raise InputError(f"cannot write it: {with_remedy(error)}", file=str(path)) from None
    if header and header.strip() != ",".join(DELIVERY_COLUMNS).encode():
        raise InputError("not overwritten: it is not a table of delivery", file=str(path))


def write_delivery(path: Path, links: Iterable[tuple[object, object, int, int]]) -> None:
    """From rows of sender, receiver, messages due and delivered. Unused links are left out."""
    rows = ((a, b, min(got / due, 1.0), due, got) for a, b, due, got in links if due)
    write_csv(path, DELIVERY_COLUMNS, rows)
