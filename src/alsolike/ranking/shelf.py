"""The catalogue as some rules see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.data.feedback import Kind
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.errors import InputError
from alsolike.kernels.jit import Bools, Doubles, Ints
from alsolike.models.popular import DAY
from alsolike.models.protocol import Allowed
from alsolike.ranking.filters import matching
from alsolike.ranking.rules import Rules


@dataclass(frozen=True)
class Shelf:
    """Everything here is the same for all users, so it is worked out once for a set of rules."""

    catalog: Catalog
    rules: Rules

    @cached_property
    def hurdles(self) -> dict[str, Bools]:
        """By variant, which pass each rule, under the words for failing it."""
        catalog, rules, table = self.catalog, self.rules, self.catalog.table
        hurdles = {
            "is unpublished, or not in the catalogue": table["listed"].to_numpy(),
            "is postage, a fee or a gift card (--keep-fees restores it)": ~table["fee"].to_numpy(),
        }
        if rules.in_stock and "stock" in table:
            hurdles["is out of stock"] = (table["stock"] > 0).fill_null(True).to_numpy()
        if rules.allow is not None:
            named = table["item"].is_in(rules.allow) | table["group"].is_in(rules.allow)
            hurdles["is not on the allow list"] = named.to_numpy()
        if rules.deny:
            hurdles["is on the deny list"] = ~np.isin(
                catalog.product_of, [catalog.number(d) for d in rules.deny]
            )
        if rules.filter.strip():
            hurdles[f"fails the filter {rules.filter}"] = matching(table, rules.filter)
        return hurdles

    @cached_property
    def variant(self) -> Ints:
        """By product, the variant to show: a pinned one, or the best seller that passes. -1 if none does."""
        passing = np.flatnonzero(np.logical_and.reduce(list(self.hurdles.values())))
        appeal = self.catalog.table["sold"].to_numpy().astype(np.int64)
        appeal[[v for v in map(self.catalog.variants.number, self.rules.pins) if v >= 0]] += 2**30
        first = np.full(len(self.catalog), -1)  # of keys that sort by falling appeal, and then by variant
        np.minimum.at(first, self.catalog.product_of[passing], ((-1 - appeal[passing]) << 32) + passing)
        return first.astype(np.int32)  # the low half of a key is its variant

    @cached_property
    def items(self) -> Bools:
        return self.variant >= 0

    @cached_property
    def repeatable(self) -> Bools:
        """By product, whether someone who has it may be offered it again. Any level of a category counts."""
        if isinstance(self.rules.repeats, bool) or not self.rules.repeats:
            return np.full(len(self.catalog), bool(self.rules.repeats))
        path = " > " + self.column("category").str.to_lowercase().str.replace_all(r"\s*>\s*", " > ") + " > "
        wanted = [f" > {name.strip().lower()} > " for name in self.rules.repeats]
        return path.str.contains_any(wanted).fill_null(False).to_numpy()

    @cached_property
    def boost(self) -> Doubles:
        """By product."""
        boost = np.ones(len(self.catalog))
        for condition, factor in self.rules.boosts.items():
            boost[matching(self.catalog.table, condition)[self.variant] & self.items] *= factor
        return boost

    @cached_property
    def caps(self) -> list[tuple[Ints, int]]:
        """For each cap, a number for each product's value (0 for none, which is not capped) and the limit."""
        numbered = (self.column(name).rank("dense").cast(pl.Int32).fill_null(0) for name in self.rules.caps)
        return [
            (values.to_numpy(), most) for values, most in zip(numbered, self.rules.caps.values(), strict=True)
        ]

    @cached_property
    def prices(self) -> Doubles:
        """By product, that of the variant shown, or NaN."""
        return self._amounts("price")

    @cached_property
    def costs(self) -> Doubles:
        return self._amounts("cost")

    def _amounts(self, name: str) -> Doubles:
        if name not in self.catalog.table:
            return np.full(len(self.catalog), np.nan)
        return self.column(name).cast(pl.Float64).to_numpy()

    def under(self, rules: Rules) -> "Shelf":
        """For rules that differ only in seed or page, keeping what has been worked out."""
        if rules == self.rules:
            return self
        shelf = Shelf(self.catalog, rules)
        vars(shelf).update(
            {name: getattr(self, name) for name in ("variant", "items", "boost", "caps", "repeatable")}
        )
        return shelf

    def column(self, name: str) -> pl.Series:
        """By product, that column of the variant shown."""
        if name not in self.catalog.table or self.catalog.table[name].dtype.is_nested():
            raise InputError(
                f"The rules need a catalogue with one {name} for each item. Give one with --items. "
                f"This one has: {', '.join(self.catalog.table.columns)}."
            )
        return self.catalog.table[name].gather(np.maximum(self.variant, 0))

    def allowed(self, query: Query) -> Allowed:
        tastes = query.tastes
        if not self.rules.repeats:
            return Allowed(self.items, tastes.owned)
        # What was disliked or sent back stays out, and so does what was only just bought.
        again = self.repeatable[tastes.pairs.columns] & (tastes.pairs.values > 0)
        return Allowed(self.items, tastes.pairs.where(tastes.has & ~again).beside(self.just_bought(query)))

    def just_bought(self, query: Query) -> Sparse:
        """Within the wait, or in the open basket."""
        log, rows = query.histories, query.histories.rows
        waiting = query.now[rows] - log.time < self.rules.wait_days * DAY
        in_basket = query.live[rows] & (log.step == log.step[log.offsets[1:][rows] - 1])
        bought = ((log.kind == Kind.PURCHASE) | query.feedback.browsing) & (query.tastes.counted > 0)
        return Sparse(log.offsets, log.item, log.value, query.items).where(bought & (waiting | in_basket))
