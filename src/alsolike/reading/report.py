"""What reading found out, kept for notices and for `inspect`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from operator import length_hint
from typing import TypeVar

import msgspec

T = TypeVar("T")
SHOWN = 5  # examples in a message


class Skipped(msgspec.Struct, frozen=True):
    reason: str
    rows: int
    lines: list[int]  # the first few


class File(msgspec.Struct):
    """What was understood of one file."""

    name: str
    holds: str  # events, items or profiles
    form: str
    unit: str  # what `Skipped.lines` count: lines of text, or rows of a table
    columns: dict[str, str]  # role to header
    attributes: list[str] = []
    unused: list[str] = []
    rows: int = 0
    skipped: list[Skipped] = []

    def mapping(self) -> str:
        pairs = (role if role == header else f"{role}={header}" for role, header in self.columns.items())
        return f"{self.name} ({self.form}): {', '.join(pairs)}"

    def explain(self, skip: Skipped) -> str:
        unit = self.unit + "s" * (skip.rows > 1)
        return f"{skip.reason} ({unit} {some(skip.lines, skip.rows)})"


@dataclass
class Report:
    files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    conclusions: dict[str, str] = field(default_factory=dict)

    def conclude(self, question: str, answer: T) -> T:
        """Record what was decided from all the rows. The slices of a table must agree on it."""
        self.conclusions[question] = str(answer)
        return answer

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def notices(self) -> Iterable[str]:
        """Each file's mapping and skipped rows, then the notes. A run of files alike is told once."""
        alike: dict[str, list[File]] = {}
        for file in self.files:
            alike.setdefault(repr((file.holds, file.form, file.columns)), []).append(file)
        for first, *others in alike.values():
            yield first.mapping() + (f"; likewise {count(len(others), 'more file')}" if others else "")
        for file in self.files:
            if rows := sum(skip.rows for skip in file.skipped):
                reasons = "; ".join(file.explain(skip) for skip in file.skipped)
                yield f"{file.name}: skipped {count(rows, 'row')}: {reasons}"
        yield from self.notes


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(values: Iterable[object], total: int | None = None, shown: int = SHOWN) -> str:
    """The first few values, fit for a terminal. There are `total` in all, if more than were given."""
    total = length_hint(values) if total is None else total
    first = [printable(value) for value in islice(values, shown)]
    return ", ".join(first) + (f" and {total - len(first):,} more" if total > len(first) else "")


def printable(value: object) -> str:
    """Short, on one line, and with an e-mail address masked."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(value)[:200])
    if "@" in text:
        return "(an e-mail address)"
    return text if len(text) <= 60 else text[:59] + "…"
