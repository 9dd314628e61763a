"""A table's role columns as typed values, and the rows that have to be left out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from alsolike.data.ids import factorize
from alsolike.errors import InputError
from alsolike.kernels.executor import run
from alsolike.kernels.ordering import Codes
from alsolike.reading import cells, dates, limits
from alsolike.reading.numerals import decimal_mark, numbers
from alsolike.reading.options import Options
from alsolike.reading.report import SHOWN, File, Report, Skipped, printable
from alsolike.reading.roles import Roles
from alsolike.reading.table import SURPLUS, Table

IDS = ("user", "item", "order", "session", "event_id", "group")
SERIAL = ("order", "session", "event_id")  # ids of which there are nearly as many as rows
NUMBERS = ("rating", "quantity", "price", "total", "value", "position", "refund", "cost")
STATUSES = ("status", "payment_status", "line_status")
LABELS = ("event", *STATUSES, "title", "category", "brand")
PLAIN_ID = "^[0-9A-Za-z_#/:-]+$"  # needs no cleaning
UNSET = ("NA", "N/A", "n/a", "NaN", "nan", "None", "-")  # may be an item, but never an order or a group
LARGE = 100_000  # rows from which columns are typed side by side
TOLERATED = 5  # bad rows that never stop a file, beside a fifth of all its rows


def garbled(role: str) -> str:
    """The name of the column that marks cells that hold something, but not a value for this role."""
    return f"garbled {role}"


def _runs(column: pl.Series) -> tuple[pl.Series, Codes]:
    """Like `factorize`, but where equal cells are neighbours, as an order's lines are, nothing is hashed."""
    runs = column.rle().struct.unnest()
    if len(runs) > len(column) / 2 or column.dtype == pl.Categorical:
        return factorize(column)
    return runs["value"], np.arange(len(runs), dtype=np.uint32).repeat(runs["len"].to_numpy())


@dataclass
class Rows:
    """Reads one table. Every row stays until `kept` is called, so that a row's place gives its line."""

    table: Table
    roles: Roles
    holds: str
    options: Options
    report: Report
    fold: bool = True  # whether e-mail addresses lose their capitals
    skips: list[tuple[str | None, pl.Expr, bool]] = field(default_factory=list)

    @cached_property
    def file(self) -> File:
        table, original = self.table, self.table.source or self.table
        columns = table.mapping or {role: table.headers[place] for role, place in self.roles.items()}
        unused = [printable(name) for name in original.headers if name and name not in columns.values()]
        form = table.form if table.headed else f"{table.form}, no header, so the order is assumed"
        return File(table.name, self.holds, form, table.unit, columns, unused=[] if table.source else unused)

    def where(self, role: str) -> str:
        return f"{self.table.name}, column {self.file.columns.get(role, role)}"

    def read(self) -> pl.DataFrame:
        """Ids, labels, numbers and times come typed; other roles as they were written."""
        roles = sorted(self.roles, key=lambda role: role not in SERIAL)  # slowest first
        columns = self._cells([] if self.table.columnar else roles)
        size = self.table.select(pl.len()).item() if self.table.columnar else len(columns[roles[0]])
        self.report.files.append(self.file)

        def typed(role: str) -> dict[str, pl.Series]:
            return self._typed(role, (columns if role in columns else self._cells([role])).pop(role))

        for part in run(typed, roles) if size >= LARGE else map(typed, roles):
            columns |= part
        frame = pl.DataFrame(columns)
        self._skip_furniture(frame)
        return frame

    def _cells(self, roles: list[str]) -> dict[str, pl.Series]:
        """One pass over the table."""
        quick = {role: form for role in roles if (form := self._shortcut(role)) is not None}
        wanted = [quick.get(role, self._raw(role)).alias(role) for role in roles]
        wanted += [
            (pl.nth(self.roles[role]).str.len_bytes() > 0).fill_null(False).alias(garbled(role))
            for role in quick
        ]
        columns = self.table.select(*wanted, *self.table.surplus).to_dict()
        for role in quick:
            if (columns.pop(garbled(role)) & columns[role].is_null()).any():
                columns[role] = self.table.select(pl.nth(self.roles[role]).alias(role)).to_series()
        return columns

    def _raw(self, role: str) -> pl.Expr:
        cell, kind = pl.nth(self.roles[role]), self.table.sample.dtypes[self.roles[role]]
        if kind.is_nested() and role not in ("tags", "category"):
            raise InputError(
                f"{self.where(role)} holds lists or records. Choose another with --column {role}=."
            )
        return cell.cast(self._text) if role in LABELS and kind == pl.String else cell

    @property
    def _text(self) -> type[pl.DataType]:
        """Nearly every id and title in a product list is another."""
        return pl.String if self.holds == "items" else pl.Categorical

    def _shortcut(self, role: str) -> pl.Expr | None:
        """A direct parse for a column whose sample is plain. It counts only if it then reads every cell."""
        place = self.roles[role]
        if role not in (*NUMBERS, "timestamp") or self.table.sample.dtypes[place] != pl.String:
            return None
        sample = self.table.texts(place)
        if sample.str.contains(r"^-?\d+$").all():
            return pl.nth(place).cast(pl.Int64, strict=False)
        if role == "timestamp":
            form = dates.layout(sample, self.options.date_order)
            return dates.laid_out(pl.nth(place), form) if form else None
        if self.options.decimal != "," and decimal_mark(sample) == ".":
            number = pl.nth(place).cast(pl.Float64, strict=False)
            return pl.when(number.is_finite()).then(number)
        return None

    def _typed(self, role: str, column: pl.Series) -> dict[str, pl.Series]:
        if role in IDS or (role in LABELS and not column.dtype.is_nested()):
            distinct, places = _runs(column) if role in SERIAL else factorize(column)
            names = self._names(role, distinct)
            return {role: names.cast(self._text).gather(places).alias(role)}
        if role == "timestamp":
            return self._parsed(
                column, lambda raw: dates.times(raw, self.where(role), self.options.date_order)
            )
        if role in NUMBERS:
            return self._parsed(column, lambda raw: self.numbers(role, raw))
        self.refuse_long(self.where(role), column, limits.FIELD)
        return {role: column}

    def _parsed(self, column: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> dict[str, pl.Series]:
        role = column.name
        if column.dtype != pl.String:
            values = parse(column)
            return {role: values.alias(role), garbled(role): values.is_null() & column.is_not_null()}
        distinct, places = factorize(column)
        self.refuse_long(self.where(role), distinct, limits.FIELD)
        values, written = parse(distinct), cells.text(distinct)
        absent = (
            cells.ABSENT if role != "rating" or {"order", "quantity", "event"} & set(self.roles) else "^$"
        )
        wrong = values.is_null() & ~written.str.contains(absent).fill_null(True)
        return {role: values.gather(places).alias(role), garbled(role): wrong.gather(places)}

    def numbers(self, role: str, column: pl.Series) -> pl.Series:
        presumed = self._decimal
        if presumed is None and column.dtype == pl.String and not column.str.contains(r"\d,\d").any():
            presumed = self.table.decimal
        return numbers(column, self.where(role), self.options.decimal, presumed)

    @cached_property
    def _decimal(self) -> str | None:
        """The mark that the table's other numbers show."""
        samples = [self.table.texts(place) for role, place in self.roles.items() if role in NUMBERS]
        return decimal_mark(pl.concat([sample.alias("") for sample in samples])) if samples else None

    def _names(self, role: str, distinct: pl.Series) -> pl.Series:
        self.refuse_long(self.where(role), distinct, limits.ID if role in IDS else limits.FIELD)
        if role in IDS and role != "user" and distinct.dtype == pl.String:  # guests are told of later
            unset = distinct.is_in(cells.NO_ID if role == "item" else [*cells.NO_ID, *UNSET]).fill_null(False)
            distinct = distinct.set(unset, None) if unset.any() else distinct
        if role in IDS and distinct.dtype == pl.String and distinct.str.contains(PLAIN_ID).all():
            return distinct
        names = cells.text(distinct)
        if self.table.unit == "line":
            names = cells.unguarded(names)
        if role not in IDS:
            return cells.unescaped(names)
        floated = cells.all_floated(names)
        if role != "user" and names.str.ends_with(".0").any():  # a user's .0 goes in any case
            self.report.conclude(f"whether {role} ids like 1.0 are whole numbers", floated)
        if floated or (distinct.dtype.is_float() and not names.str.contains(r"\.").any()):
            if id_ := next(iter(names.filter(names.str.contains(r"^\d+(\.0)?$"))), "").removesuffix(".0"):
                self.report.note(f"{self.where(role)}: ids like {id_}.0 are read as {id_}.")
            names = names.str.strip_suffix(".0").replace(["nan", "NaN"], None)
        elif names.str.contains("E+", literal=True).any() and names.str.contains(r"^\d[.,]\d+E\+\d\d$").any():
            self.report.note(
                f"{self.where(role)}: a spreadsheet has rounded long ids to the form 1.23457E+11, "
                "so different ids may have become one. Export the file again without opening it."
            )
        return cells.user_ids(names, self.fold) if role == "user" else names

    @staticmethod
    def refuse_long(where: str, column: pl.Series, limit: int) -> None:
        if column.dtype == pl.String and (column.str.len_bytes() > limit).any():
            raise InputError(
                f"{where} has a cell longer than the limit of {limit:,} bytes. Shorten or remove it."
            )

    def _skip_furniture(self, frame: pl.DataFrame) -> None:
        """Empty rows, a totals row, a header that comes again, and rows whose cells have slipped."""
        ids = [role for role in IDS if role in frame]
        blank = pl.all_horizontal(pl.col(role).is_null() for role in self.roles)
        self.skip(None, blank)
        closing = frame.tail(20).with_row_index("place", max(len(frame) - 20, 0))
        closing = closing.filter(~blank, ~pl.all_horizontal(pl.col(ids).is_null())).tail(2)
        first = pl.col(min(ids, key=self.roles.__getitem__)).cast(pl.String)
        vacant = pl.any_horizontal(pl.col(role).is_null() for role in self.roles) | (len(ids) < 2)
        if len(sums := closing.filter(first.str.contains(cells.TOTAL), vacant)):
            self.skip(
                "a totals row", pl.int_range(pl.len()).is_in(sums["place"].cast(pl.Int64).implode()), False
            )
        if self.table.headed and not self.table.source:
            echoes = (pl.col(role) == self.table.headers[self.roles[role]] for role in ids)
            self.skip("the header again", pl.all_horizontal(echoes), False)
        if SURPLUS in frame:
            self.skip("more cells than headers; a separator inside a cell needs quotes", pl.col(SURPLUS))

    def skip(self, reason: str | None, which: pl.Expr, fault: bool = True) -> None:
        """Leave out these rows, silently if there is no reason. Many faults stop the file."""
        self.skips.append((reason, which.fill_null(False), fault and reason is not None))

    def kept(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Each skipped row is counted under the first reason that was given for it."""
        gone, faults = pl.repeat(False, len(frame), eager=True), []
        self.file.rows = len(frame)
        marked = frame.with_columns(which.alias(str(at)) for at, (_, which, _) in enumerate(self.skips))
        for at, (reason, _, fault) in enumerate(self.skips):
            hit = marked[str(at)] & ~gone
            if not (rows := int(hit.sum())):
                continue
            gone |= hit
            if reason is None:
                self.file.rows -= rows
                continue
            self.file.skipped.append(Skipped(reason, rows, self.table.locate(hit.arg_true().head(SHOWN))))
            faults += self.file.skipped[-1:] * fault
        bad = sum(skip.rows for skip in faults)
        if bad > max(TOLERATED, self.file.rows / 5) or (bad and gone.all()):
            raise InputError(
                f"{self.table.name}: {bad:,} of {self.file.rows:,} rows cannot be used: "
                f"{'; '.join(map(self.file.explain, faults))}. Mend them, or if a column was misread, "
                f"set it with --column ROLE=HEADER. Read as {self.file.mapping()}"
            )
        return frame.filter(~gone) if gone.any() else frame

    def note_garbled(self, frame: pl.DataFrame, *roles: str) -> None:
        """Tell of cells that were left blank, where the rest of the row is still of use."""
        for role in roles:
            if garbled(role) in frame and (rows := int(frame[garbled(role)].sum())):
                lines = self.table.locate(frame[garbled(role)].arg_true().head(SHOWN))
                blanked = Skipped("cannot be read, so left blank", rows, lines)
                self.report.note(f"{self.where(role)}: {self.file.explain(blanked)}.")
