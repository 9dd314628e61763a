"""Ranked lists as tables, under the shop's own ids."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.kernels.jit import Ints
from alsolike.ranking.lists import SOURCES, Ranked
from alsolike.ranking.shelf import Shelf


@dataclass(frozen=True)
class Tables:
    catalog: Catalog
    model: str

    def of(
        self, ranked: Ranked, shelf: Shelf, n: int, users: pl.Series | list[str], reasons: list[str] | None
    ) -> pl.DataFrame:
        """`users` names each row, or is an empty list for one row of nobody's."""
        items, variants = ranked.items, shelf.variant[ranked.items.columns]
        if isinstance(users, pl.Series):
            columns = [users.gather(items.rows).alias("user")]
            labels = self._labels[variants].get_columns()
            source = pl.Series("source", self._sources).gather(ranked.source)
        else:  # one list: for so few rows, Python's own lists are quicker than a gather
            columns = [pl.Series("user", users * len(variants), pl.String)] if users else []
            labels = [pl.Series(name, cells, pl.String) for name, cells in self._cells(variants).items()]
            source = pl.Series("source", [self._sources[s] for s in ranked.source.tolist()], pl.String)
        rank = pl.Series("rank", items.places + (1 + (shelf.rules.page - 1) * n))
        columns += [rank, labels[0], pl.Series("score", items.values), source, *labels[1:]]
        columns += [pl.Series(name, values, nan_to_null=True) for name, values in ranked.extras.items()]
        return pl.DataFrame(
            columns if reasons is None else [*columns, pl.Series("reason", reasons, pl.String)]
        )

    def records(self, ranked: Ranked, shelf: Shelf, n: int) -> list[list[dict[str, Any]]]:
        """The same without Polars, for requests: each row's entries as dictionaries."""
        items, variants = ranked.items, shelf.variant[ranked.items.columns]
        columns = {"rank": (items.places + (1 + (shelf.rules.page - 1) * n)).tolist()}
        columns |= self._cells(variants)
        columns |= {
            "score": items.values.tolist(),
            "source": [self._sources[s] for s in ranked.source.tolist()],
        }
        columns |= {name: values.tolist() for name, values in ranked.extras.items()}
        entries = [dict(zip(columns, cells, strict=False)) for cells in zip(*columns.values(), strict=True)]
        return [entries[start:stop] for start, stop in pairwise(items.offsets.tolist())]

    @cached_property
    def _sources(self) -> tuple[str, ...]:
        return self.model, *SOURCES[1:]

    @cached_property
    def _labels(self) -> pl.DataFrame:
        """By variant: its id and, where the catalogue has such things, its product's id and its title."""
        table = self.catalog.table
        product = [pl.col("group").alias("product")] if (table["item"] != table["group"]).any() else []
        return table.select("item", *product, *["title"] * (table["title"].null_count() < len(table)))

    @cached_property
    def _row(self) -> tuple[list[str], Callable[[int], tuple[Any, ...]]]:
        return self._labels.columns, lru_cache(100_000)(self._labels.row)

    def _cells(self, variants: Ints) -> dict[str, list[Any]]:
        names, row = self._row
        rows = list(map(row, variants.tolist()))
        return {name: [cells[place] for cells in rows] for place, name in enumerate(names)}
