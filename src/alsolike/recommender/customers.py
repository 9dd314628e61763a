"""The known users: each is only a stored history and, perhaps, attributes."""

import hmac
import os
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.data.dataset import Dataset
from alsolike.data.histories import Histories
from alsolike.data.ids import Ids
from alsolike.data.sharded import stacked
from alsolike.data.shards import Shards, located
from alsolike.data.sparse import Sparse, starts_of
from alsolike.errors import InputError
from alsolike.kernels.jit import Ints, Longs
from alsolike.reading import canonical_id

SECRET = "ALSOLIKE_SECRET"


@dataclass(frozen=True)
class Customers:
    """E-mail addresses are held as keyed hashes. The key comes from the environment, or is made here."""

    ids: Ids
    histories: Histories
    traits: Sparse
    key: str  # empty if it came from the environment, or if there are no addresses
    key_check: str  # the hash of nothing, to notice a wrong key; empty if there are no addresses

    @classmethod
    def of(cls, data: Dataset) -> "Customers":
        hashed = any(data.shards.each(lambda shard: _names(shard).str.contains("@", literal=True).any()))
        key = (os.environ.get(SECRET) or secrets.token_hex(32)) if hashed else ""
        shards = data.shards.map(partial(_own, key))
        if hashed and len(shards) > 1:
            shards = _sorted(shards)
        whole = shards.values[0] if len(shards) == 1 else _joined(shards)
        return replace(
            whole, key="" if os.environ.get(SECRET) else key, key_check=key and keyed_hash(key, "")
        )

    @classmethod
    def nobody(cls) -> "Customers":
        none = np.empty(0, np.int32)
        histories = Histories.basket_of(none, np.nan).take(none)
        return cls(Ids(pl.Series("id", [], pl.String)), histories, Sparse.empty(0, 0), "", "")

    def take(self, rows: Ints) -> "Customers":
        ids = Ids(self.ids.names.gather(rows))
        return replace(self, ids=ids, histories=self.histories.take(rows), traits=self.traits.take(rows))

    def rows(self, users: pl.Series) -> Ints:
        """Each user's row, or -1."""
        return self.ids.numbers(self.stored_ids(users))

    def row(self, user: object) -> Ints:
        """`rows` for one user, or for nobody."""
        return np.array([-1 if user is None else self.ids.number(self.stored_id(user))], np.int32)

    def stored_id(self, user: object) -> str:
        name = canonical_id(user)
        return keyed_hash(self._key, name) if self.key_check and "@" in name else name

    def stored_ids(self, users: pl.Series) -> pl.Series:
        if not users.str.contains(r"@|\.0+$|^\s|\s$").any():
            return users
        return pl.Series([user and self.stored_id(user) for user in users], dtype=pl.String)

    def everyone(self, recent: pl.DataFrame | None) -> pl.Series:
        """All stored ids, then those that are only in the `recent` events."""
        fresh = self.ids.names.clear() if recent is None else Ids.of(recent["user"]).names
        return (
            pl.concat([self.ids.names, fresh.filter(self.rows(fresh) < 0)]) if len(fresh) else self.ids.names
        )

    @staticmethod
    def distinct(users: Iterable[object]) -> pl.Series:
        if not (isinstance(users, pl.Series) and users.dtype == pl.String):
            users = pl.Series(
                [id_text(user) for user in ([users] if isinstance(users, str) else users)], dtype=pl.String
            )
        return users.drop_nulls().unique(maintain_order=True)

    def fresh(self, users: pl.Series, events: pl.DataFrame, catalog: Catalog) -> Histories:
        """A row for each of `users`, with their own `events` on known items."""
        asked = pl.DataFrame({"id": self.stored_ids(users)}).with_row_index("row")
        events = events.with_columns(
            id=self.stored_ids(events["user"].cast(pl.String)), product=catalog.numbers(events["item"])
        )
        events = events.filter(pl.col("product") >= 0).join(asked, on="id")
        row, product = (events[name].cast(pl.Int32).to_numpy(writable=True) for name in ("row", "product"))
        return Histories.of(events, row, product, len(users))

    def fits(self, items: int) -> bool:
        rows = len(self.ids)
        return (
            len(self.histories) == rows
            and self.histories.fits(items)
            and self.traits.fits(rows, self.traits.width)
        )

    @cached_property
    def _key(self) -> str:
        key = self.key or os.environ.get(SECRET, "")
        if keyed_hash(key, "") != self.key_check:
            raise InputError(
                f"This model's e-mail addresses were hashed with {SECRET}. Set it to the same value."
            )
        return key


def _names(shard: Dataset) -> pl.Series:
    profiled = shard.profiled[0]
    return (Ids.of(shard.users.names, profiled.names) if len(profiled) else shard.users).names


def _own(key: str, shard: Dataset) -> Customers:
    """A shard's users and those who have only a profile, in the order of their stored ids."""
    (profiled, traits), names, ids = shard.profiled, _names(shard), shard.users
    if key:
        stored = pl.Series(
            [keyed_hash(key, name) if "@" in name else name for name in names], dtype=pl.String
        )
        names, ids = names.gather(stored.arg_sort()), Ids(stored.sort())
    elif len(names) > len(ids):
        ids = Ids(names)
    if ids is shard.users:  # its rows are the first, so nothing need be copied
        histories = shard.histories.span(0, len(ids))
    else:
        histories = shard.histories.take(shard.users.numbers(names))
    return Customers(Ids(ids.names), histories, traits.take(profiled.numbers(names)), "", "")


def _sorted(shards: Shards[Customers]) -> Shards[Customers]:
    """Hashing has mixed up the order of the ids across shards."""
    names = shards.each(lambda own: own.ids.names)
    runs = np.array_split(pl.concat(names).arg_sort().to_numpy(), len(shards))
    return shards.beside(runs).map(partial(_taken, shards.values, starts_of(list(map(len, names)))))


def _taken(shards: Sequence[Customers], starts: Longs, rows: Longs) -> Customers:
    parts = [shard.take(own) for shard, own in zip(shards, located(np.sort(rows), starts), strict=True)]
    found = _joined(Shards(parts))
    return found.take(found.ids.names.arg_sort().cast(pl.Int32).to_numpy(writable=True))


def _joined(shards: Shards[Customers]) -> Customers:
    """On a cluster the workers write the histories, and only ids and attributes come here."""
    parts = shards.each(lambda own: (own.ids.names, own.traits))
    names, traits = pl.concat([names for names, _ in parts]), Sparse.stack([traits for _, traits in parts])
    return Customers(Ids(names), stacked(shards.map(lambda own: own.histories)), traits, "", "")


def id_text(value: object) -> str:
    """An id as it is echoed: text stays as given, and 7 or 7.0 is "7"."""
    return value if isinstance(value, str) else canonical_id(value)


def keyed_hash(key: str, name: str, prefix: str = "email-") -> str:
    return prefix + hmac.digest(key.encode(), name.encode(), "sha256")[:16].hex()
