"""Live changes laid over a catalogue. Between a change and a file, the newer wins, field by field."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.data.restock import is_whole, restock
from alsolike.reading import cells
from alsolike.service.store import DELETED, Change


@dataclass(frozen=True)
class Listing:
    """A catalogue file that is laid over the model's own."""

    items: pl.DataFrame
    time: float


def written(path: Path) -> float:
    """When a file, or the newest in a folder, was written."""
    return max(file.stat().st_mtime for file in (path, *path.glob("*")))


def standing(changes: Sequence[Change], time: float, columns: Sequence[str]) -> list[Change]:
    """Those that a whole catalogue of that time, with those columns, does not overrule."""
    return [c for c in changes if c.time >= time or not (c.field in columns or _shows(c))]


def overlaid(catalog: Catalog, changes: Sequence[Change], listing: Listing | None = None) -> Catalog:
    """`changes` come oldest first."""
    if listing is None:
        return _changed(catalog, changes)
    whole = is_whole(listing.items)
    older = [change for change in changes if change.time < listing.time]
    catalog = restock(_changed(catalog, older), listing.items, whole)
    # Being in a file does not show a hidden item again, unless the file says that it is published.
    last = {change.item: change for change in older if change.field in ("published", DELETED)}
    lasting = (DELETED,) if "published" in listing.items else (DELETED, "published")
    hidden = [change for change in older if change.field in lasting and not _shows(change)]
    return _changed(catalog, [c for c in hidden if not _shows(last[c.item])] + list(changes[len(older) :]))


def _shows(change: Change) -> bool:
    return (change.field, change.value) in (("published", True), (DELETED, False))


def _changed(catalog: Catalog, changes: Sequence[Change]) -> Catalog:
    if not changes:
        return catalog
    variants: dict[str, list[str]] = {}  # a change to a product is one to each variant, at its own time
    products = [name for name in {change.item for change in changes} if catalog.variants.number(name) < 0]
    rows = np.flatnonzero(np.isin(catalog.product_of, [*map(catalog.products.number, products)]))
    for group, item in catalog.table.select("group", "item")[rows].rows():
        variants.setdefault(group, []).append(item)
    columns: dict[str, dict[str, Any]] = {}
    for item, field, value, *_ in changes:
        if field == "group" and value != item and catalog.variants.number(value) < 0:
            variants.setdefault(value, []).append(item)
        field, value = ("published", not value) if field == DELETED else (field, value)
        columns.setdefault(field, {}).update(dict.fromkeys(variants.get(item, [item]), value))
    items = sorted({item for column in columns.values() for item in column})
    table = pl.DataFrame(
        {"item": items}
        | {name: _column(name, [*map(column.get, items)], catalog) for name, column in columns.items()}
    )
    return restock(catalog, table, whole=False)


def _column(name: str, values: list[Any], catalog: Catalog) -> pl.Series:
    """A value of a type that the column no longer has is left out."""
    nested = name == "tags" or (name in catalog.table and catalog.table[name].dtype.is_nested())
    column = pl.Series(
        [value if isinstance(value, list) == nested else None for value in values], strict=False
    )
    if nested:
        return column.cast(pl.List(pl.String))
    if catalog.table.schema.get(name) == pl.Boolean and column.dtype == pl.String:
        return cells.flags(column)
    return cells.prose(column) if name == "description" else column
