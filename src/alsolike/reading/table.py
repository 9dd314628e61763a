"""A source's cells as they were written, under their headers."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from alsolike.errors import InputError
from alsolike.reading import limits
from alsolike.reading.cells import ABSENT
from alsolike.reading.headers import key

SAMPLE = 1000  # rows that guesses are made from
PREAMBLE = 40  # rows among which the header is looked for
SURPLUS = "surplus"  # a column for the first cell beyond the last header
ORIGIN = "origin"  # where rows were reshaped, the row that each came from


@dataclass
class Table:
    """Columns are known by their place, since headers may be blank or repeated."""

    name: str
    form: str  # "CSV", "Shopify orders"
    headers: list[str]
    frame: pl.LazyFrame
    headed: bool = True
    unit: str = "row"
    first: int = 1  # the number of the first row of data, in that unit
    decimal: str | None = "."  # the mark to presume where the numbers themselves do not tell
    lenient: Callable[[], pl.LazyFrame] | None = None  # the same rows from a slower, more forgiving parser
    columnar: bool = False  # a column can be read without the others, so that few are held as text at once
    source: "Table | None" = None  # what it was reshaped from
    mapping: dict[str, str] | None = None  # if so, where each role came from

    def __post_init__(self) -> None:
        refuse_width(self.name, len(self.headers))

    @classmethod
    def of(cls, name: str, form: str, frame: pl.DataFrame | pl.LazyFrame, unit: str = "row") -> "Table":
        """From named columns. The fields of a record become columns such as `ecommerce.transaction_id`.

        An order that holds its `line_items` becomes a row for each.
        """
        rows = frame.lazy()
        if nested := fields(rows.collect_schema().get("line_items")):
            rows = rows.explode("line_items", empty_as_null=False, keep_nulls=False)
        while records := [column for column, kind in rows.collect_schema().items() if kind == pl.Struct]:
            rows = rows.unnest(records, separator=".")
        headers = rows.collect_schema().names()
        if all(header in (str(place), f"column_{place}") for place, header in enumerate(headers)):
            return cls(name, form, _numbered(len(headers)), rows, headed=False)  # pandas' and Polars' names
        return cls(name, form, headers, rows, unit="line item" if nested else unit)

    def reshaped(self, form: str, frame: pl.DataFrame, mapping: dict[str, str]) -> "Table":
        """Other rows made from these, whose columns are named after roles and include `ORIGIN`."""
        headers = [name for name in frame.columns if name not in (ORIGIN, SURPLUS)]
        rows = frame.lazy().select(*headers, pl.exclude(headers))
        return Table(
            self.name, form, headers, rows, unit=self.unit, decimal=self.decimal, source=self, mapping=mapping
        )

    @cached_property
    def keys(self) -> list[str]:
        return [key(header) for header in self.headers]

    @cached_property
    def sample(self) -> pl.DataFrame:
        return self._run(lambda frame: frame.head(SAMPLE))

    @property
    def surplus(self) -> list[pl.Expr]:
        """For a table that can have such rows, whether each has more cells than there are headers."""
        if SURPLUS not in self.sample.columns[len(self.headers) :]:
            return []
        return [pl.col(SURPLUS) if self.source else (pl.col(SURPLUS).str.len_bytes() > 0).fill_null(False)]

    def texts(self, place: int) -> pl.Series:
        """The filled cells of a column's sample."""
        column = self.sample.to_series(place)
        cells = pl.Series([], dtype=pl.String) if column.dtype.is_nested() else column.cast(pl.String)
        return cells.str.strip_chars().replace("", None).drop_nulls()

    def select(self, *columns: pl.Expr) -> pl.DataFrame:
        return self._run(lambda frame: frame.select(columns))

    def locate(self, rows: pl.Series) -> list[int]:
        """The numbers that an editor or a spreadsheet shows for some rows."""
        if self.source:
            return self.source.locate(self.select(pl.col(ORIGIN)).to_series().gather(rows))
        if self.unit == "line" and self.lenient:  # a quoted cell may span lines
            breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
            within = self._run(lambda frame: frame.head(max(rows)).select(breaks)).to_series()
            return [self.first + row + int(within.head(row).sum()) for row in rows]
        return [self.first + row for row in rows]

    def _run(self, query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame:
        try:
            try:
                return query(self.frame).collect(engine="streaming")
            except pl.exceptions.ComputeError:
                if not self.lenient:
                    raise
                self.frame = self.lenient()
                return query(self.frame).collect(engine="streaming")
        except pl.exceptions.PolarsError as error:  # its message may quote cells
            raise InputError(
                f"{self.name} cannot be read as {self.form} ({type(error).__name__}). Export it again."
            ) from None


def fields(kind: pl.DataType | None) -> list[str]:
    """Those of a repeated record; none for any other type."""
    inner = kind.inner if isinstance(kind, pl.List) else None
    return [field.name for field in inner.fields] if isinstance(inner, pl.Struct) else []


def refuse_width(name: str, columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"{name} has more than {limits.COLUMNS:,} columns. Write one row per event instead.")


def recognised(row: Sequence[str], known: Collection[str]) -> int:
    """How many different known headers a row holds."""
    return len({name for cell in row[:200] if (name := key(cell[:100])) in known})


def find_header(rows: Sequence[Sequence[str]], known: Collection[str]) -> tuple[int, list[str], bool]:
    """Among a file's first rows: where the data starts, the headers, and whether the file gave them."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = Counter(cells for cells in filled if cells > 1).most_common(1)
    start = next((at for at, cells in enumerate(filled) if cells >= min(2, usual[0][0] if usual else 1)), 0)
    scores = [recognised(row, known) for row in rows[:PREAMBLE]]
    best = scores.index(max(scores))
    if scores[best] >= 2 or (scores[best] and filled[best] >= max(filled) and best <= start + 5):
        start = best
    elif not scores[start] and not _heads(rows[start], rows[start + 1 :]):
        below_groups = filled[start] < len(rows[start]) and start + 1 < len(rows)
        if not (below_groups and _heads(rows[start + 1], rows[start + 2 :])):
            return start, _numbered(_width(rows[start:])), False
        start += 1
    return start + 1, [cell.strip() for cell in rows[start]], True


def _numbered(width: int) -> list[str]:
    return [f"column {place + 1}" for place in range(width)]


def _width(rows: Sequence[Sequence[str]]) -> int:
    return Counter(len(row) for row in rows if any(row)).most_common(1)[0][0]


def _heads(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row of unknown words is a header: it has words where the rows below have numbers."""
    number = re.compile(r"[\d\s.,:/+TZ-]+").fullmatch
    words = 0  # less the numbers
    for place, cell in enumerate(row):
        cells = [other[place] for other in below if place < len(other) and other[place].strip(" ?")]
        if cells and all(map(number, cells)) and cell.strip():
            words += -1 if number(cell) else not re.match(ABSENT, cell.strip().replace("inf", "nan"))
    return words > 0 or _heads_matrix(
        [cell.strip() for cell in row], [other for other in below if any(other)]
    )


def _heads_matrix(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row names a matrix's columns: its corner is blank, or only the cells under it are ratings."""
    if len(row) < 3 or not all(row[1:]) or not below or not all(other[0].strip() for other in below):
        return False
    rating = re.compile(r"\s*(\?|10|\d([.,]\d+)?)?\s*").fullmatch
    rated = all(rating(cell) for other in below for cell in other[1:])
    return not row[0] or (rated and not any(map(rating, row[1:])))
