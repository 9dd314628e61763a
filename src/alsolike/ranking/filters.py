"""Conditions on the catalogue, such as `price < 50 AND category = 'tents'`."""

import re

import polars as pl

from alsolike.errors import InputError
from alsolike.kernels.jit import Bools

LONGEST = 2_000  # characters
MOST_TERMS = 400  # words and signs outside quotes
# No function here reads a file or makes a value much larger than its arguments.
FUNCTIONS = (
    "abs",
    "array_contains",
    "coalesce",
    "ends_with",
    "length",
    "lower",
    "round",
    "starts_with",
    "upper",
)
_BEFORE_BRACKET = {*FUNCTIONS, "all", "and", "any", "between", "in", "not", "or"}
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\w+|--|/\*|\S""")


def matching(table: pl.DataFrame, condition: str) -> Bools:
    """By row of `table`, whether the condition holds. It does not where a value that it needs is missing."""
    _check(condition)
    spelt = _TOKEN.sub(lambda word: word[0].lower() if word[0].lower() in table else word[0], condition)
    try:  # without the brackets, a stray last word would pass for a name of the result
        holds = table.with_columns(pl.sql_expr(f"({spelt})").alias(" holds"))[" holds"]
    except pl.exceptions.ColumnNotFoundError as error:
        hint = f"Put text in single quotes. The columns are: {', '.join(table.columns)}."
        raise InputError(
            f"The filter {condition!r} names a column that the catalogue lacks. {hint}"
        ) from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"The filter {condition!r} cannot be read: {str(error).splitlines()[0]}") from error
    if holds.dtype != pl.Boolean:
        raise InputError(f"The filter {condition!r} is not a condition. Write one such as: price < 50")
    return holds.fill_null(False).to_numpy(writable=True)


def _check(condition: str) -> None:
    if len(condition) > LONGEST or len(tokens := _TOKEN.findall(condition.lower())) > MOST_TERMS:
        raise InputError(
            f"A filter may have {LONGEST:,} characters and {MOST_TERMS} terms. For many ids, use allow."
        )
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        called = following == "(" and (token[0].isalnum() or token[0] in '_"`')
        odd = token in {"select", "--", "/*", ";", "$", "`", "\\", "'", '"'}
        if odd or (called and token not in _BEFORE_BRACKET):
            raise InputError(
                f"A filter cannot use {token!r} there. Its functions are: {', '.join(FUNCTIONS)}."
            )
