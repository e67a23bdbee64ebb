"""Which rows of a table `where` selects."""

import itertools
from collections.abc import Iterator

import numpy as np
import polars as pl

from fadenet.errors import listing
from fadenet.logs.formats import Cell, Condition, Format, listed, plain
from fadenet.logs.ids import as_ids, coded
from fadenet.logs.numbers import read_numbers
from fadenet.logs.raw_table import RawTable

Rule = Cell | tuple[Cell, ...] | Condition
_MOST_TOLD = 3


def rules(format: Format) -> dict[int | str, Rule]:
    """By column. A key is always text in TOML, so digits stand for a column's number."""
    return {int(key) if key.isdecimal() and int(key) else key: x for key, x in format.where.items()}


def meets(column: pl.Series, rule: Rule, table: RawTable, format: Format) -> np.ndarray:
    """Text must be the same but for spaces around it. A number may be written in any way."""

    def numbers() -> np.ndarray:
        cells = column.cast(pl.String) if column.dtype == pl.Categorical else column
        return read_numbers(cells, table, format).values.real

    def among(cells: tuple[Cell, ...]) -> np.ndarray:
        categories = coded(column)
        distinct = categories.unique().drop_nulls()
        texts = {x for x in cells if isinstance(x, str)}
        flags = [x for x in cells if isinstance(x, bool)]
        words = {word for x in flags for word in (str(x).lower(), str(int(x)))}
        # A float would blur these.
        whole = {str(x) for x in cells if type(x) is int and abs(x) > 2**53}
        hits = [x in texts or x in whole or x.lower() in words for x in as_ids(distinct)]
        found = categories.is_in(distinct.filter(pl.Series(hits, dtype=pl.Boolean)).implode())
        matched = found.fill_null(False).to_numpy()
        values = [x for x in cells if type(x) in (int, float) and str(x) not in whole]
        return matched | np.isin(numbers(), values) if values else matched

    if not isinstance(rule, Condition):
        return among(rule if isinstance(rule, tuple) else (rule,))
    chosen = ~among(rule.other_than) if rule.other_than else np.ones(len(column), bool)
    if rule.min is not None:
        chosen = chosen & (numbers() >= rule.min)
    return chosen if rule.max is None else chosen & (numbers() <= rule.max)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, plain(text)))


def _near_misses(name: int | str, column: pl.Series, rule: Rule) -> Iterator[str]:
    """Topics and tags may differ by case or punctuation alone, so such text is only told of."""
    wanted = {_letters(x): x for x in listed(rule) if isinstance(x, str) and _letters(x)}
    for text in as_ids(coded(column).unique().drop_nulls().sort()) if wanted else ():
        if text not in listed(rule) and (like := wanted.get(_letters(text))):
            yield f"where leaves out {text!r} in {name!r}, which looks like {like!r}"


def select(table: RawTable, format: Format) -> None:
    """Leave the other rows out of the table. It then tells how many, and what they held."""
    if not format.where or not table.columns:
        return
    columns = {column: table.column(column, "where") for column in rules(format)}
    chosen = np.all(
        [meets(columns[k], rule, table, format) for k, rule in rules(format).items()], axis=0
    )
    if table.is_json and table.surplus is not None:  # nobody knows what a broken line held
        chosen |= table.surplus.is_not_null().to_numpy()
    if not chosen.any():
        held = {
            k: as_ids(x).unique(maintain_order=True).head(6).to_list() for k, x in columns.items()
        }
        table.unselected = "; ".join(f"{k!r} holds {listing(x, 5)}" for k, x in held.items())
    for k, rule in rules(format).items():
        table.notes += itertools.islice(_near_misses(k, columns[k], rule), _MOST_TOLD)
    table.keep(chosen)
