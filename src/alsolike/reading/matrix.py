"""Ratings as people type them into a spreadsheet: a row per user and a column per item."""

import polars as pl

from alsolike.reading import cells
from alsolike.reading.roles import Roles
from alsolike.reading.table import ORIGIN, SURPLUS, Table

RATING = r"^-?\d{1,3}([.,]\d+)?$"


def unfolded(table: Table, roles: Roles) -> Table | None:
    """A row per rating, if the table is such a matrix. It may also have a row per item."""
    if not table.headed or table.source or len(table.headers) < 3:
        return None
    # Some title may happen to be the name of a role, but ids or ratings under their own header are no matrix.
    named = {role for role, place in roles.items() if place}
    if named & {"user", "order", "session", "rating", "timestamp"} or len(named) > len(table.headers) / 10:
        return None
    places = [place for place in range(1, len(table.headers)) if table.headers[place]]
    labels = pl.Series([table.headers[place] for place in places], dtype=pl.String)
    places = pl.Series(places, dtype=pl.Int64).filter(~labels.str.contains(cells.TOTAL)).to_list()
    if not places or any(kind.is_nested() for kind in table.sample.dtypes):
        return None
    sample = table.sample.head(50).select(pl.nth(places).cast(pl.String)).unpivot()["value"]
    filled = _filled(sample).drop_nulls()
    if not len(filled) or filled.str.contains(RATING).sum() < 0.8 * len(filled):
        return None
    if table.texts(0).n_unique() < 0.9 * len(table.texts(0)):
        return None
    down, across = ("item", "user") if roles.get("item") == 0 else ("user", "item")
    wide = table.select(
        pl.nth(0).alias(down),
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
