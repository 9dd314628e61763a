"""Finding the catalogue's item for an order line."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from alsolike.reading.cells import per_value
from alsolike.reading.exports import ALIASES


@dataclass(frozen=True)
class Matcher:
    """Over the rows of a product list, or of a saved catalogue."""

    items: pl.DataFrame

    @cached_property
    def ids(self) -> pl.Series:
        """Variants and products."""
        names = [
            self.items[name].cast(pl.String).alias("id") for name in ("item", "group") if name in self.items
        ]
        return pl.concat(names).drop_nulls().unique()

    def by_id(self, item: pl.Series) -> pl.Series:
        """The ids as they are, unless more of them are aliases, as WooCommerce's numbers are."""
        if "alias" not in self.items:
            return item
        distinct = item.unique().cast(pl.String)
        if self._aliased(distinct).count() <= distinct.is_in(self.ids.implode()).sum():
            return item
        return per_value(item, lambda names: self._aliased(names).fill_null(names).cast(pl.Categorical))

    def by_title(self, item: pl.Series, title: pl.Series) -> pl.Series:
        """Where the item is blank or unknown, the one that the line's "Title - Variant" names, if any."""
        known = per_value(item, lambda names: names.is_in(self.ids.implode()).fill_null(False))
        named = per_value(
            title, lambda titles: pl.Series(map(self._named, titles), dtype=pl.String).cast(pl.Categorical)
        )
        return item.zip_with(known | named.is_null(), named)

    def _aliased(self, names: pl.Series) -> pl.Series:
        return pl.Series([self._names["alias"].get(_plain(name or "")) for name in names], dtype=pl.String)

    def _named(self, title: str | None) -> str | None:
        name = _plain(title or "")
        found = self._names["alias"].get(name) or self._names["title"].get(name)
        while not found and " - " in name:
            name = name.rpartition(" - ")[0]
            found = self._names["title"].get(name)
        return found

    @cached_property
    def _names(self) -> dict[str, dict[str, str]]:
        """By alias and by title, the one variant or else product that has it. Those on sale come first."""
        absent = [
            pl.lit(None, pl.String).alias(name)
            for name in ("group", "alias", "title")
            if name not in self.items
        ]
        live = pl.coalesce(pl.col("^(published|listed)$"), True)
        rows = self.items.with_columns(absent).select(
            "item", "alias", "title", pl.coalesce("group", "item"), live=live
        )
        found = {}
        for source in ("alias", "title"):
            name = pl.col(source).str.to_lowercase().str.replace_all("–", "-").str.split(ALIASES)
            named = rows.with_columns(name=name).explode("name").drop_nulls("name")
            named = named.with_columns(pl.col("name").str.replace_all(r"\s+", " ").str.strip_chars())
            named = named.filter(pl.col("live") == pl.col("live").max().over("name"))
            only = (
                pl.when(pl.col(level).n_unique() == 1).then(pl.col(level).first())
                for level in ("item", "group")
            )
            found[source] = dict(named.group_by("name").agg(pl.coalesce(only)).drop_nulls().iter_rows())
        return found


def _plain(name: str) -> str:
    return " ".join(name.lower().replace("–", "-").split())
