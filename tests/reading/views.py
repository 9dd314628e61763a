"""Plain views of a Dataset, to compare with what a test expects."""

import polars as pl

from alsolike.data.feedback import Kind


def rows(data, *columns):
    """Events as sorted tuples, with kinds by name."""
    events = getattr(data, "events", data)
    names = {kind.value: kind.name.lower() for kind in Kind}
    table = events.with_columns(pl.col("event").replace_strict(names, return_dtype=pl.String))
    return sorted(table.select(columns or sorted(events.columns)).rows(), key=repr)


def pairs(data, matrix):
    """The (user, product) entries of a matrix. A guest is None."""
    users, products = data.users.names.to_list(), data.catalog.products.names.to_list()
    entries = zip(matrix.rows, matrix.columns, strict=True)
    return {(users[row] if row < len(users) else None, products[item]) for row, item in entries}


def available(data):
    return set(data.catalog.faces.filter("available")["item"])
