"""What the text of a cell stands for: an id, a label, a yes or no, prose or a list."""

import html
import re
import unicodedata
from collections.abc import Callable
from numbers import Real

import polars as pl

from alsolike.data.ids import factorize

PADDING = " \t\r\n\0\xa0\u200b\u202f\u3000\ufeff"
EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"
FULL_NAME = r"^\p{L}[\p{L}.'’-]+,? \p{L}{2}"
FLOATED = r"^(-?\d+)\.0$"  # a whole number that went through a float
FORMULA = (
    r"'*[=+\-@\t\r]"  # how a cell starts that a spreadsheet would run, or one that was guarded from that
)
ABSENT = r"(?i)^(|-+|–|—|\?|n/?a|#n/a|<na>|nan|nat|null|none|nil|\\N|undefined|\(not set\)|0000-00-00.*)$"
TOTAL = r"(?i)^((grand |sub)?totals?|sum|summe|gesamt(summe)?|totaal|totale|total général|average|mean)\s*:?$"
NO_ID = ["NULL", "null", "\\N", "(not set)", "undefined", "#N/A"]  # what programs write for a missing id
YES = "1|true|t|yes|y|x|ja|oui|si|sí|wahr|vrai|active|enabled|published|publish|visible|live"
NO = (
    "0|-1|false|f|no|n|nein|non|falsch|faux|inactive|disabled|unpublished|draft|archived|unlisted|hidden|"
    "private|deleted|discontinued"
)


def per_value(column: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Convert each distinct value once."""
    distinct, places = factorize(column)
    return convert(distinct).gather(places).alias(column.name)


def text(column: pl.Series) -> pl.Series:
    """Trimmed, with accents composed; null where blank."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        column = whole.cast(pl.String).zip_with((whole == column).fill_null(False), column.cast(pl.String))
    column = column.cast(pl.String).str.strip_chars(PADDING)
    if column.str.contains(r"[^\x00-\x7f]").any():
        column = column.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
    return column.replace("", None)


def unguarded(cells: pl.Series) -> pl.Series:
    """Without what a CSV adds to keep a spreadsheet from taking text for a number or a formula."""
    if not cells.str.contains("^['=]").any():
        return cells
    return cells.str.replace(r'^="([^"]+)"$', "${1}").str.replace(f"^'({FORMULA})", "${1}")


def user_ids(names: pl.Series, fold: bool = True) -> pl.Series:
    """Trimmed text as user ids: 17850.0 is 17850, and an e-mail address has no capitals."""
    if names.str.ends_with(".0").any():
        names = names.str.replace(FLOATED, "${1}")
    if fold and names.str.contains("@", literal=True).any():
        names = names.str.to_lowercase().zip_with(names.str.contains(EMAIL).fill_null(False), names)
    return names


def canonical_id(value: object) -> str:
    """A user id as `read` would have it: 7, 7.0 and "7" are one user."""
    if isinstance(value, Real) and float(value).is_integer():
        return str(int(value))  # type: ignore[call-overload]
    name = unicodedata.normalize("NFC", str(value).strip(PADDING)).replace("\xa0", " ")
    return name.lower() if re.match(EMAIL, name) else re.sub(FLOATED, r"\1", name)


def all_floated(names: pl.Series) -> bool:
    """Whether every id looks like 17850.0. Otherwise 4.0 may well differ from 4."""
    if not names.str.ends_with(".0").any():
        return False
    return bool(names.str.contains(f"{FLOATED}|{ABSENT}|{TOTAL}").all())


def word(cell: pl.Expr) -> pl.Expr:
    """In lower case, and with 1.0 or 1E+00 as 1."""
    number = cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    whole = pl.when(number == number.round()).then(number.cast(pl.Int64, strict=False))
    return pl.coalesce(whole.cast(pl.String), cell.str.to_lowercase())


def flags(column: pl.Series) -> pl.Series:
    """True or false; null for anything else."""
    meanings = dict.fromkeys(YES.split("|"), True) | dict.fromkeys(NO.split("|"), False)
    flag = word(pl.first()).replace_strict(meanings, default=None, return_dtype=pl.Boolean)
    return text(column).to_frame().select(flag).to_series()


def unescaped(column: pl.Series) -> pl.Series:
    """With "&amp;" as "&"."""
    coded = column.filter(column.str.contains(r"&#?\w+;")).unique()
    return column.replace(coded, [html.unescape(cell) for cell in coded]) if len(coded) else column


def prose(column: pl.Series) -> pl.Series:
    """The words of an HTML description."""
    hidden = r"(?is)<script\b.*?</script>|<style\b.*?</style>|<!--.*?-->"
    inline = r"(?i)</?(a|b|i|u|em|strong|span|sub|sup|font)\b[^<>]*>"
    words = text(column).str.replace_all(hidden, " ").str.replace_all(inline, "")
    words = unescaped(words.str.replace_all(r"</?[a-zA-Z][^<>]*>|\\n", " "))
    return text(words.str.replace_all(r"\s{2,}|[^\S ]", " "))


def tags(column: pl.Series) -> pl.Series:
    """A list for each cell: from a list, from "a|b", "a; b" or "a, b", or from "['a', 'b']"."""
    if not column.dtype.is_nested():
        cells = text(column)
        listed = cells.str.contains(r"""^\[(["'].*)?\]$""").fill_null(False)
        cells = cells.str.replace_all(r"""^\[["']?|["']?\]$|["']\s*,\s*["']""", "|").zip_with(listed, cells)
        column = cells.str.extract_all("[^|;,]+")
    each = pl.element().str.strip_chars()
    return column.cast(pl.List(pl.String)).list.eval(each.filter(each != ""))
