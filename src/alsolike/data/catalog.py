"""What the shop sells. Models index products; a list shows one variant of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from alsolike.data.feedback import Kind
from alsolike.data.fees import is_fee
from alsolike.data.ids import Ids, by_category, categories
from alsolike.data.shuffle import Tables, together
from alsolike.kernels.jit import Bools, Doubles, Ints

LABELS = ("title", "category", "brand")  # what an events file may say about its items, beside the price


@dataclass(frozen=True)
class Catalog:
    """One row per variant, sorted by `item`.

    Beside the roles and attributes that `Dataset.items` may hold, it always has `group` (the product's id),
    `title`, `listed` (published, and in the catalogue if one was given), `fee` and `sold` (its events).
    """

    table: pl.DataFrame

    @classmethod
    def of(cls, events: Tables, items: pl.DataFrame | None, keep_fees: bool) -> "Catalog":
        described = together(events.map(_tallied), pl.col("item").cast(pl.String)).each(_described_by)
        table = pl.concat(described)
        opinions, table = table["opinions"].all() and len(table), table.drop("opinions")
        if items is None:
            table = table.with_columns(listed=True)
        else:
            published = pl.col("published").fill_null(True) if "published" in items.columns else pl.lit(True)
            given = items.with_columns(listed=published).drop("published", strict=False)
            shared = [name for name in table.columns if name in given.columns and name != "item"]
            table = given.join(table, on="item", how="full", coalesce=True, suffix=" in events")
            table = table.with_columns(pl.coalesce(name, f"{name} in events") for name in shared)
            table = table.drop(f"{name} in events" for name in shared)
        absent = [pl.lit(None, pl.String).alias(name) for name in ("group", "title") if name not in table]
        table = table.with_columns(absent).with_columns(
            pl.coalesce("group", "item"), pl.col("listed").fill_null(False), pl.col("sold").fill_null(0)
        )
        fee = is_fee(table)
        if opinions:  # which are not about postage
            fee = pl.col("fee").fill_null(False) if "fee" in table else pl.lit(False)
        return cls(table.with_columns(fee=pl.lit(False) if keep_fees else fee).sort("item"))

    def __len__(self) -> int:
        return len(self.products)

    @cached_property
    def variants(self) -> Ids:
        return Ids(self.table["item"])

    @cached_property
    def products(self) -> Ids:
        return Ids.of(self.table["group"])

    @cached_property
    def product_of(self) -> Ints:
        """By variant."""
        return self.products.numbers(self.table["group"])

    @cached_property
    def faces(self) -> pl.DataFrame:
        """By product, the row of the variant to show: the best seller among those that can be bought."""
        in_stock = (pl.col("stock") > 0).fill_null(True) if "stock" in self.table else pl.lit(True)
        offered = pl.col("listed") & ~pl.col("fee")
        table = self.table.with_columns(offered=offered, available=offered & in_stock)
        order = ["group", "available", "offered", "sold", "item"]
        ranked = table.sort(order, descending=[False, True, True, True, False])
        return ranked.unique("group", keep="first", maintain_order=True)

    @cached_property
    def offered(self) -> Bools:
        """By product, whether it is on sale when in stock."""
        return self.faces["offered"].to_numpy(writable=True)

    @cached_property
    def available(self) -> Bools:
        """By product, whether it can be bought now."""
        return self.faces["available"].to_numpy(writable=True)

    @cached_property
    def sold(self) -> Doubles:
        """By product, its events."""
        return np.bincount(self.product_of, self.table["sold"].to_numpy(), len(self)).astype(np.float64)

    def number(self, name: str) -> int:
        """The product that a variant's or a product's id stands for, or -1."""
        variant = self.variants.number(name)
        return int(self.product_of[variant]) if variant >= 0 else self.products.number(name)

    def numbers(self, column: pl.Series) -> Ints:
        """`number` for a whole column."""
        if column.dtype == pl.Categorical:
            distinct = categories(column)
            return by_category(column, distinct, self.numbers(distinct.cast(pl.String)))
        variants = self.variants.numbers(column)
        found = np.append(self.product_of, np.int32(-1))[variants]
        if (missing := np.flatnonzero(variants < 0)).size:
            found[missing] = self.products.numbers(column.gather(missing))
        return found


def _tallied(events: pl.DataFrame) -> pl.DataFrame:
    """How many `lines` say the same of an item, and their `least` kind. Returns and gifts are not `paid`."""
    sale = ~pl.col("event").is_in([Kind.CANCEL.value, Kind.RETURN.value])
    paid = sale & (pl.col("price").fill_null(1) > 0) if "price" in events else sale
    said = [name for name in ("price", *LABELS) if name in events]
    keys = ["item", *said, *[paid.alias("paid")] * bool(said)]
    return events.lazy().group_by(keys).agg(lines=pl.len().cast(pl.Int64), least=pl.min("event")).collect()


def _described_by(tally: pl.DataFrame) -> pl.DataFrame:
    """Each item's count of events, median price and most common labels, with paid lines ranking first."""
    lines, price = pl.col("lines"), pl.col("price")
    opinions = pl.min("least") >= Kind.LIKE.value
    table = tally.group_by("item").agg(sold=lines.sum().cast(pl.UInt32), opinions=opinions)
    if "price" in tally:
        prices = tally.filter("paid", price.is_not_null()).sort("item", "price")
        prices = prices.with_columns(ahead=(2 * lines.cum_sum() - lines.sum()).over("item"))
        low, high = (price.filter(pl.col("ahead") >= least).first() for least in (0, 1))
        usual = prices.group_by("item").agg(price=(low + high) / 2)
        table = table.join(usual, on="item", how="left").select("item", "price", "sold", "opinions")
    for label in (name for name in LABELS if name in tally):
        named = tally.drop_nulls(label).group_by("item", label)
        votes = named.agg(paid=(lines * pl.col("paid")).sum(), all=lines.sum())
        ranked = votes.cast({label: pl.String}).sort("paid", "all", label, descending=[True, True, False])
        table = table.join(ranked.unique("item", keep="first").select("item", label), on="item", how="left")
    return table.cast({"item": pl.String})
