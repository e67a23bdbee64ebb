"""What became of a log's rows."""

from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from fadenet.errors import printable

Action = Literal["dropped", "reordered", "merged", "kept"]
Say = Callable[[Hashable, str], None]  # takes a trouble's cause, and its message
LONGEST_LINE = 1 << 20  # of an input that comes a line at a time
_MOST_TOLD = 10  # of its lines that cannot be read


class InputWarning(UserWarning):
    """An input was usable, but parts of it were left out. The message names them."""

    def __str__(self) -> str:
        return printable(super().__str__())


def tell_ignored(say: Say, line: int, problem: object, count: int) -> None:
    """Of the `count`-th line that could not be read. From the tenth on, they are one trouble."""
    more = "; more of them are only counted" if count >= _MOST_TOLD else ""
    say(min(count, _MOST_TOLD), f"line {line} of the input is ignored: {problem}{more}")


@dataclass
class Entry:
    action: Action
    reason: str
    count: int
    examples: list[str]  # where the first few are


@dataclass
class ReadReport:
    """Each row is either used or dropped. In a wide log, each node's part of a row is a row."""

    rows: int = 0
    entries: list[Entry] = field(default_factory=list)
    unknown_ids: list[str] = field(default_factory=list)  # in the log, but not in the network
    silent_nodes: list[str] = field(default_factory=list)  # in the network, with no reading
    notes: list[str] = field(default_factory=list)
    packed_dates: str = ""  # their format, if the times are numbers such as 20240131

    def add(self, entry: Entry) -> None:
        """One that is there already, as from another track, grows by it."""
        for old in self.entries:
            if (old.action, old.reason) == (entry.action, entry.reason):
                old.count += entry.count
                return
        self.entries.append(entry)

    def count(self, action: Action) -> int:
        return sum(entry.count for entry in self.entries if entry.action == action)

    @property
    def used(self) -> int:
        return self.rows - self.count("dropped")

    def to_dict(self) -> dict[str, Any]:
        actions: tuple[Action, ...] = ("dropped", "reordered", "merged")
        counts = {str(action): self.count(action) for action in actions}
        return {"rows": self.rows, "used": self.used, **counts, **asdict(self)}
