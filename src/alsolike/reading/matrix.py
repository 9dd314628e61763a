"""Ratings as people type them into a spreadsheet: a row per user and a column per item."""

import re

import polars as pl

from alsolike.reading import cells
from alsolike.reading.roles import Roles
from alsolike.reading.table import ORIGIN, SURPLUS, Table

RATING = r"^-?\d{1,3}([.,]\d+)?([eE]\+?0+)?$"


def unfolded(table: Table, roles: Roles) -> Table | None:
    """A row per rating, if the table is such a matrix. It may also have a row per item."""
    if not table.headed or table.source or len(table.headers) < 3:
        return None
    # Some title may happen to be the name of a role, but ids or ratings under their own header are no matrix.
    named = {role for role, place in roles.items() if place}
    if named & {"user", "order", "session", "rating", "timestamp"} or len(named) > len(table.headers) / 10:
        return None
    if any(kind.is_nested() for kind in table.sample.dtypes):
        return None
    sample = table.sample.head(50).select(pl.nth(range(len(table.headers))).cast(pl.String))
    sample = sample.rename(dict(zip(sample.columns, map(str, range(sample.width)), strict=True))).unpivot()
    filled = sample.with_columns(value=_filled(sample["value"])).drop_nulls()
    shares = filled.group_by("variable").agg(pl.col("value").str.contains(RATING).mean())
    worded = sorted(map(int, shares.filter(pl.col("value") < 0.5)["variable"]))
    label = worded[0] if worded and (worded[0] == 0 or not table.headers[worded[0]]) else 0
    places = [
        place
        for place, header in enumerate(table.headers)
        if header and place not in (label, *worded) and not re.match(cells.TOTAL, header)
    ]
    names = table.texts(label)
    if len(places) < max(2, 2 * len(worded) - 2) or not len(names) or names.n_unique() < 0.9 * len(names):
        return None
    down, across = ("item", "user") if roles.get("item") == 0 else ("user", "item")
    wide = table.select(
        pl.nth(label).alias(down),
        *(pl.nth(place).cast(pl.String).alias(str(place)) for place in places),
        *table.surplus,
    ).with_row_index(ORIGIN)
    wide = wide.filter(~pl.col(down).cast(pl.String).str.contains(cells.TOTAL).fill_null(False))
    index = [name for name in (down, ORIGIN, SURPLUS) if name in wide]
    long = wide.unpivot(index=index, variable_name=across, value_name="rating").drop_nulls("rating")
    long = long.with_columns(
        pl.col(across).replace_strict({str(place): table.headers[place] for place in places}),
        rating=_filled(long["rating"]),
    )
    mapping = {down: "each row", across: "each column", "rating": "each cell"}
    return table.reshaped("ratings matrix", long.drop_nulls("rating").sort(ORIGIN), mapping)


def _filled(column: pl.Series) -> pl.Series:
    written = cells.text(column)
    return written.set(written.str.contains(cells.ABSENT).fill_null(False), None)
