"""A catalogue that has changed since a model learnt from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.data.fees import is_fee
from alsolike.data.ids import Ids
from alsolike.kernels.jit import Ints

# Columns that say nothing of what an item is.
STATE = {"item", "group", "stock", "price", "cost", "published", "fee", "alias"}
PROSE = {"title", "description", "category", "brand", "tags"}


def trimmed(items: pl.DataFrame, catalog: Catalog) -> pl.DataFrame:
    """A catalogue as it is, and a stock list without its other columns, such as a date or a warehouse."""
    describes = set(items.columns) & {*PROSE, *catalog.table.columns} - STATE
    return items if describes else items.select(name for name in items.columns if name in STATE)


def is_whole(items: pl.DataFrame) -> bool:
    """Whether trimmed items are a catalogue, and not a stock list."""
    return not set(items.columns) <= STATE


@dataclass(frozen=True)
class Restocked(Catalog):
    """Products keep their numbers, and new ones follow."""

    order: Ids

    @cached_property
    def products(self) -> Ids:
        return self.order

    @cached_property
    def faces(self) -> pl.DataFrame:
        faces = Catalog(self.table).faces
        return faces[np.argsort(self.order.numbers(faces["group"]))]


def restock(catalog: Catalog, items: pl.DataFrame, whole: bool) -> Restocked:
    """Lay `items` over a catalogue.

    If they are the `whole` catalogue, what they lack is no longer listed, and a blank stock is untracked.
    Otherwise a blank changes nothing, and a row that describes an item lists it. A product's id stands for
    all of its variants. A known variant stays in its product.
    """
    old, named = catalog.table, items["item"].implode()
    touched = old if whole else old.filter(pl.col("item").is_in(named) | pl.col("group").is_in(named))
    return _replaced(catalog, _merged(touched, items, whole), {*items.columns, "listed"} - {"item", "group"})


def _replaced(catalog: Catalog, rows: pl.DataFrame, changed: set[str]) -> Restocked:
    """With these rows replaced or added. The rest is left alone, since every stock update comes this way."""
    old, place = catalog.table, catalog.variants.numbers(rows["item"])
    known, source, order = place >= 0, len(old) + np.arange(len(rows)), np.arange(len(old))
    order[place[known]] = source[known]
    both, products = pl.concat([old, rows], how="diagonal_relaxed"), catalog.products
    if known.all():
        table = old.with_columns(both.select(name for name in both.columns if name in changed)[order])
        restocked = Restocked(table, products)
        vars(restocked).update(variants=catalog.variants, product_of=catalog.product_of)
        if "faces" in vars(catalog) and table.schema == old.schema:
            vars(restocked)["faces"] = _refaced(catalog, table, catalog.product_of[place])
        return restocked
    arrivals = rows.filter(~known)
    order = np.insert(order, old["item"].search_sorted(arrivals["item"]).to_list(), source[~known])
    groups = Ids.of(arrivals["group"]).names
    added = groups.filter(products.numbers(groups) < 0)
    return Restocked(both[order], Ids(pl.concat([products.names, added])))


def _refaced(catalog: Catalog, table: pl.DataFrame, products: Ints) -> pl.DataFrame:
    """The catalogue's `faces`, with those of some products taken anew from `table`."""
    faces = Catalog(table.filter(np.isin(catalog.product_of, products))).faces
    order = np.arange(len(catalog))
    order[catalog.products.numbers(faces["group"])] = len(catalog) + np.arange(len(faces))
    return pl.concat([catalog.faces, faces])[order]


def _merged(old: pl.DataFrame, items: pl.DataFrame, whole: bool) -> pl.DataFrame:
    """The rows of `old`, and of any new items, as they are now."""
    spread = old.select("group", variant="item").filter(~pl.col("group").is_in(old["item"].implode()))
    items = items.join(spread, left_on="item", right_on="group", how="left", maintain_order="left")
    items = items.sort(pl.col("variant").is_null(), maintain_order=True)  # a variant's own row wins
    items = items.with_columns(item=pl.coalesce("variant", "item")).drop("variant")
    items = items.group_by("item").agg(pl.all().drop_nulls().last())
    described = pl.any_horizontal(
        whole, *(pl.col(name).is_not_null() for name in items.columns if name not in STATE)
    )
    items = items.filter(described | pl.col("item").is_in(old["item"].implode()))
    published = pl.col("published") if "published" in items else pl.lit(None, pl.Boolean)
    fresh = whole | ~pl.col("item").is_in(old["item"].implode())
    listed = pl.coalesce(published, pl.when(fresh).then(True))
    items = items.with_columns(listed=listed).drop("published", strict=False)
    items = items.cast({name: kind for name, kind in old.schema.items() if name in items}, strict=False)
    table = old.join(items, on="item", how="full", coalesce=True, suffix=" now")

    def merged(name: str) -> pl.Expr:
        now = pl.col(f"{name} now")
        if name == "group":
            return pl.coalesce(name, now)
        return (now if whole and name in ("listed", "stock") else pl.coalesce(now, name)).alias(name)

    shared = [name for name in items.columns if name in old and name != "item"]
    table = table.with_columns(map(merged, shared)).drop(f"{name} now" for name in shared)
    return table.with_columns(
        pl.coalesce("group", "item"),
        is_fee(table),
        pl.col("listed").fill_null(False),
        pl.col("sold").fill_null(0),
    ).sort("item")
