"""What a request reads: one version of a model, under one state of the store."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import numpy as np
import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.data.restock import STATE
from alsolike.errors import InputError
from alsolike.kernels.jit import Doubles
from alsolike.ranking.exploration import DEFAULT_SLOTS
from alsolike.ranking.shelf import Shelf
from alsolike.recommender import Recommender
from alsolike.service.editions import Edition
from alsolike.service.intake import FieldError
from alsolike.service.overlay import Listing, overlaid, standing
from alsolike.service.store import DELETED, Change, Store, Versions


@dataclass(frozen=True)
class Mirror:
    """A worker's copy of what in the store is the same for all users."""

    versions: Versions = field(default_factory=Versions)
    changes: Mapping[tuple[str, str], Change] = field(default_factory=dict)
    erased: frozenset[str] = frozenset()
    shown: Mapping[str, int] = field(default_factory=dict)

    def at(self, versions: Versions, store: Store) -> "Mirror":
        """Reads only what is stale."""
        old, changes = self.versions, self.changes
        if versions == old:
            return self
        if versions.catalog != old.catalog:
            kept = changes if versions.catalog > old.catalog else {}  # else the store is from a backup
            news = store.changes(old.catalog if kept else 0)
            changes = {**kept, **{(change.item, change.field): change for change in news}}
        erased = self.erased if versions.erasures == old.erasures else store.erasures()
        return Mirror(
            versions, changes, erased, self.shown if versions.round == old.round else store.showings()
        )

    def showings(self, catalog: Catalog) -> Doubles:
        """By product."""
        products = catalog.numbers(pl.Series(list(self.shown), dtype=pl.String))
        return np.bincount(products + 1, list(self.shown.values()), len(catalog) + 1)[1:].astype(np.float64)

    def since(self, version: int) -> list[Change]:
        later = (change for change in self.changes.values() if change.version > version)
        return sorted(later, key=lambda change: (change.version, change.field))


@dataclass(frozen=True, eq=False)
class Snapshot:
    edition: Edition
    listing: Listing | None
    mirror: Mirror
    recommender: Recommender  # with the live catalogue

    @classmethod
    def of(cls, edition: Edition, listing: Listing | None, mirror: Mirror) -> "Snapshot":
        notes, base = edition.notes, edition.recommender
        changes = standing(mirror.since(0), notes.get("catalog_time", 0), notes.get("catalog_columns", ()))
        catalog = overlaid(base.catalog, changes, listing)
        exposure = replace(base.exposure, shown=mirror.showings(catalog))
        return cls(edition, listing, mirror, replace(base, catalog=catalog, exposure=exposure))

    def at(self, mirror: Mirror) -> "Snapshot":
        """Changes of stock, price and visibility, which are frequent, keep what was derived from content."""
        if mirror is self.mirror:
            return self
        old, new, recommender = self.mirror.versions, mirror.versions, self.recommender
        changes, catalog = mirror.since(old.catalog), recommender.catalog
        light = all(c.field in {*STATE, DELETED} - {"group"} and catalog.number(c.item) >= 0 for c in changes)
        if not light or new.catalog < old.catalog:
            return Snapshot.of(self.edition, self.listing, mirror)
        path = recommender.path
        if new.round != old.round:
            path = replace(path, exposure=replace(path.exposure, shown=mirror.showings(catalog)))
        recommender = replace(recommender, catalog=overlaid(catalog, changes))
        vars(recommender)["path"] = path
        return Snapshot(self.edition, self.listing, mirror, recommender)

    def shelf(self, rules: Mapping[str, Any]) -> Shelf:
        """Exploration is on, and seeded by the store's round, unless the rules say otherwise."""
        try:
            return self._shelves(msgspec.json.encode(rules))
        except InputError as error:
            for name in (name for name in rules if len(rules) > 1):
                self.shelf({name: rules[name]})  # the one at fault fails alone too
            raise FieldError(next(iter(rules)) if len(rules) == 1 else "", str(error)) from None

    def column(self, name: str) -> list[Any]:
        """By variant."""
        if name not in self._columns:
            table = self.recommender.catalog.table
            if name not in table:
                raise FieldError("fields", f"fields: the catalogue has only {', '.join(table.columns)}.")
            self._columns[name] = table[name].to_list()
        return self._columns[name]

    @cached_property
    def bestsellers(self) -> "Snapshot":
        """The same shop with no model but its chart."""
        path = self.recommender.path
        plain = replace(self.recommender, name="popular")
        vars(plain)["path"] = replace(path, model=path.bestsellers, content=None)
        return replace(self, recommender=plain)

    @cached_property
    def _columns(self) -> dict[str, list[Any]]:
        return {}

    @cached_property
    def _shelves(self) -> Callable[[bytes], Shelf]:
        recommender = self.recommender
        usual = {"explore": recommender.rules.explore or DEFAULT_SLOTS, "seed": self.mirror.versions.round}

        def shelf(rules: bytes) -> Shelf:
            found = recommender.shelf(usual | msgspec.json.decode(rules))
            found.items, found.boost, found.caps, found.repeatable  # noqa: B018  (a mistake shows here)
            return found

        return lru_cache(32)(shelf)
