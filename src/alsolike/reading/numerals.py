"""Numbers as people write them: 1,234.50, 1.234,50 €, (3), 15.00 USD."""

import polars as pl

from alsolike.errors import InputError
from alsolike.reading.cells import text

UNIT = r"(?:\p{L}{0,3}\p{Sc}|\p{L}{2,}\.?|[★*])"
GROUPED = r"^[1-9]\d{0,2}[.,]\d{3}$"  # thousands to some, and a fraction to others
WITH_POINT = r"^(\d+|\d{1,3}(,\d{2,3})*,\d{3})?(\.\d*)?([eE][+-]?\d+)?$"
WITH_COMMA = r"^(\d+|\d{1,3}(\.\d{3})+)?(,\d*)?([eE][+-]?\d+)?$"


def _bare(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The digits and marks of each cell, and whether it is negative."""
    cells = text(column).str.normalize("NFKC").str.replace_all("[−–]", "-").str.replace(r"[.,]-$", "")
    cells = cells.str.replace(r"\s*(/|out of)\s*(5|10|100)$", "")
    negative = cells.str.contains(r"^[^\d]*-|-$|^\(.*\)$").fill_null(False)
    edge = rf"(?:[-+()\s]|{UNIT})*"
    digits = cells.str.extract(rf"^{edge}([\d.,][\d.,\s'’]*(?:[eE][+-]?\d+)?){edge}$")
    return digits.str.replace_all(r"[\s'’](\d{3})", "${1}").str.strip_chars(), negative


def _marks(digits: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Which cells can only have a decimal point, and which only a decimal comma."""
    point, comma = digits.str.contains(WITH_POINT), digits.str.contains(WITH_COMMA)
    sure = ~digits.str.contains(GROUPED)
    zero_point, zero_comma = digits.str.starts_with("0."), digits.str.starts_with("0,")
    return (sure & point & (~comma | zero_point)), (sure & comma & (~point | zero_comma))


def decimal_mark(column: pl.Series) -> str | None:
    """The decimal mark that these numbers show, if they show one."""
    point, comma = (sure.any() for sure in _marks(_bare(column)[0]))
    return None if point == comma else "." if point else ","


def numbers(column: pl.Series, where: str, given: str | None, presumed: str | None) -> pl.Series:
    """Finite numbers, or null.

    1,234 goes by the mark that was `given`, then by the rest of the column, then by the `presumed` mark.
    """
    if column.dtype.is_integer() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    if column.dtype.is_numeric():
        values = column.cast(pl.Float64)
    elif column.dtype == pl.Duration:
        values = column.dt.total_microseconds() / 1e6
    else:
        digits, negative = _bare(column)
        point, comma = _marks(digits)
        unsure = digits.filter(digits.str.contains(GROUPED))
        mark = given or decimal_mark(column) or (None if point.any() else presumed)
        if len(unsure) and not mark:
            raise InputError(
                f"{where}: {unsure[0]} can be a fraction or a number of thousands. "
                "Name the decimal mark: --decimal . or --decimal ,"
            )
        commas = (comma | (~point & (mark == ","))).fill_null(False)
        as_comma = digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
        plain = as_comma.zip_with(commas, digits.str.replace_all(",", "", literal=True))
        valid = digits.str.contains(f"{WITH_POINT}|{WITH_COMMA}").fill_null(False)
        values = plain.set(~valid, None).cast(pl.Float64, strict=False) * (1 - 2 * negative.cast(pl.Int8))
    return values.set(~(values.abs() < 1e30).fill_null(False), None)  # beyond that, float32 overflows
