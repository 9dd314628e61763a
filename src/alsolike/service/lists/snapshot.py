"""What a request reads: one version of a model, under one state of the store."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

import msgspec
import numpy as np
import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.errors import InputError
from alsolike.kernels.jit import Doubles
from alsolike.ranking.exploration import DEFAULT_SLOTS
from alsolike.ranking.shelf import Shelf
from alsolike.recommender import Recommender
from alsolike.service.editions import Edition
from alsolike.service.intake import FieldError
from alsolike.service.lists.overlay import Listing, overlaid, standing
from alsolike.service.store import DELETED, Change, Store, Versions

LIGHT = {"stock", "price", "cost", "published", DELETED}  # fields that nothing is derived from
LARGE = 50_000  # variants, beyond which a new snapshot takes too long for a request to wait


@dataclass(frozen=True)
class Mirror:
    """A worker's copy of what in the store is the same for all users."""

    versions: Versions = field(default_factory=Versions)
    changes: dict[tuple[str, str], Change] = field(default_factory=dict)  # oldest first
    erased: frozenset[str] = frozenset()
    shown: Mapping[str, int] = field(default_factory=dict)
    earlier: tuple[int, Mapping[str, int]] | None = None  # the round before, and its `shown`

    def at(self, versions: Versions, store: Store) -> "Mirror":
        """Reads only what is stale."""
        old, changes = self.versions, self.changes
        if versions == old:
            return self
        if versions.catalog != old.catalog:
            changes = dict(changes if versions.catalog > old.catalog else {})  # else from a backup
            for change in store.changes(old.catalog if changes else 0):
                changes.pop((change.item, change.field), None)
                changes[change.item, change.field] = change
        erased = self.erased if versions.erasures == old.erasures else store.erasures()
        if versions.round == old.round:
            return Mirror(versions, changes, erased, self.shown, self.earlier)
        return Mirror(
            versions, changes, erased, store.showings(), (old.round, self.shown) if old.round else None
        )

    def showings(self, catalog: Catalog) -> Doubles:
        """By product."""
        products = catalog.numbers(pl.Series(list(self.shown), dtype=pl.String))
        return np.bincount(products + 1, list(self.shown.values()), len(catalog) + 1)[1:].astype(np.float64)

    def since(self, version: int) -> list[Change]:
        newest_first = reversed(self.changes.values())
        return [*takewhile(lambda change: change.version > version, newest_first)][::-1]


@dataclass(frozen=True, eq=False)
class Snapshot:
    edition: Edition
    listing: Listing | None
    mirror: Mirror
    recommender: Recommender  # with the live catalogue
    behind: bool = False  # it lacks some new items or descriptions

    @classmethod
    def of(cls, edition: Edition, listing: Listing | None, mirror: Mirror) -> "Snapshot":
        notes, base = edition.notes, edition.recommender
        changes = standing(mirror.since(0), notes.get("catalog_time", 0), notes.get("catalog_columns", ()))
        catalog = overlaid(base.catalog, changes, listing)
        exposure = replace(base.exposure, shown=mirror.showings(catalog))
        return cls(edition, listing, mirror, replace(base, catalog=catalog, exposure=exposure))

    def at(self, mirror: Mirror) -> "Snapshot":
        """Changes of stock, price and visibility, which are frequent, keep what was derived from content.

        Other changes need a new snapshot. A large catalogue is left `behind` instead, so that no list waits.
        """
        if mirror is self.mirror:
            return self
        old, new, recommender = self.mirror.versions, mirror.versions, self.recommender
        changes, catalog = mirror.since(old.catalog), recommender.catalog
        light = [change for change in changes if change.field in LIGHT and catalog.number(change.item) >= 0]
        behind = self.behind or len(light) < len(changes)
        if (behind and not self.large) or new.catalog < old.catalog:
            return Snapshot.of(self.edition, self.listing, mirror)
        path = recommender.path
        if new.round != old.round:
            path = replace(path, exposure=replace(path.exposure, shown=mirror.showings(catalog)))
        changed = replace(recommender, catalog=overlaid(catalog, light))
        vars(changed).update(path=path, tables=recommender.tables)
        if not light:
            vars(changed)["_shelves"] = recommender._shelves
        return Snapshot(self.edition, self.listing, mirror, changed, behind)

    @property
    def large(self) -> bool:
        return len(self.recommender.catalog.table) > LARGE

    def seeded(self, seed: object) -> "Snapshot":
        """As exploration stood in the round before, if that is the seed: a later page may come after it."""
        return self._earlier if self.mirror.earlier and seed == self.mirror.earlier[0] else self

    def shelf(self, rules: Mapping[str, Any]) -> Shelf:
        """Exploration is on, and seeded by the store's round, unless the rules say otherwise."""
        try:
            return self._shelves(msgspec.json.encode(rules))
        except InputError as error:
            for name in (name for name in rules if len(rules) > 1):
                self.shelf({name: rules[name]})  # the one at fault fails alone too
            raise FieldError(next(iter(rules)) if len(rules) == 1 else "", str(error)) from None

    def column(self, name: str) -> pl.Series:
        """By variant."""
        table = self.recommender.catalog.table
        if name not in table:
            raise FieldError("fields", f"fields: the catalogue has only {', '.join(table.columns)}.")
        return table.get_column(name)

    @cached_property
    def bestsellers(self) -> "Snapshot":
        """The same shop with no model but its chart."""
        path = self.recommender.path
        plain = replace(self.recommender, name="popular")
        vars(plain)["path"] = replace(path, model=path.bestsellers, content=None)
        return replace(self, recommender=plain)

    @cached_property
    def _earlier(self) -> "Snapshot":
        assert self.mirror.earlier
        seed, shown = self.mirror.earlier
        return self.at(replace(self.mirror, versions=self.mirror.versions._replace(round=seed), shown=shown))

    @cached_property
    def _shelves(self) -> Callable[[bytes], Shelf]:
        recommender = self.recommender
        usual = {"explore": recommender.rules.explore or DEFAULT_SLOTS, "seed": self.mirror.versions.round}

        def shelf(rules: bytes) -> Shelf:
            found = recommender.shelf(usual | msgspec.json.decode(rules))
            found.items, found.boost, found.caps, found.repeatable  # noqa: B018  (a mistake shows here)
            return found

        return lru_cache(32)(shelf)
