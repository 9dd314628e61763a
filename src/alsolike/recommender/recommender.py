"""The object that users train, save and ask."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from alsolike import reading, storage
from alsolike.cluster import Cluster, connected
from alsolike.data.catalog import Catalog
from alsolike.data.dataset import Dataset
from alsolike.data.features import Features
from alsolike.data.feedback import Feedback, Kind
from alsolike.data.histories import Histories
from alsolike.data.ids import Ids
from alsolike.data.query import Query
from alsolike.data.restock import is_whole, restock, trimmed
from alsolike.data.sparse import Sparse
from alsolike.errors import InputError, checked
from alsolike.kernels.executor import spans
from alsolike.kernels.jit import Bools, Doubles, Floats, Ints, Longs
from alsolike.kernels.rows import group
from alsolike.models.content import Content
from alsolike.models.newcomers import Newcomers
from alsolike.models.popular import Chart
from alsolike.models.protocol import Model, Rater
from alsolike.models.top_rated import TopRated
from alsolike.progress import notice, track
from alsolike.ranking import reasons
from alsolike.ranking.exploration import Exposure
from alsolike.ranking.lists import Ranked
from alsolike.ranking.objectives import Objectives
from alsolike.ranking.path import QueryPath
from alsolike.ranking.rules import Rules
from alsolike.ranking.shelf import Shelf
from alsolike.reading import Options
from alsolike.reading.report import some
from alsolike.recommender.batches import Batch
from alsolike.recommender.customers import Customers, id_text
from alsolike.recommender.tables import Tables
from alsolike.recommender.verdict import Verdict

PART = 65_536  # users in each table of a streamed batch
NO_CART = np.empty(0, np.int32)


@dataclass(frozen=True, repr=False, eq=False)
class Recommender:
    """Lists are Polars tables. Keyword arguments that a method does not name are `Rules`."""

    name: str
    model: Model
    bestsellers: Chart
    averages: TopRated | None  # the fallback for ratings
    catalog: Catalog  # products beyond those of `features` arrived after training
    features: Features
    customers: Customers
    feedback: Feedback
    exposure: Exposure
    objectives: Objectives
    now: float  # the time of the last event that it learnt from, or NaN
    rules: Rules
    verdict: Verdict | None = None

    def __repr__(self) -> str:
        return f"<Recommender {self.name}: {len(self.customers.ids):,} users, {len(self.catalog):,} products>"

    def recommend(
        self,
        user: object = None,
        n: int = 10,
        *,
        cart: Iterable[object] = (),
        recent: Any = None,
        explain: bool = False,
        **rules: Any,
    ) -> pl.DataFrame:
        """A list for a user, a cart, both or neither. `recent` holds events newer than the model."""
        users, items = [] if user is None else [id_text(user)], self.in_cart(cart)
        return self.answer(self.query(user, items, recent), self.shelf(rules), n, users, explain, items)

    def recommend_many(self, users: Iterable[object], n: int = 10, **options: Any) -> pl.DataFrame:
        return pl.concat(self.stream(users, n, **options))

    def recommend_all(self, n: int = 10, **options: Any) -> pl.DataFrame:
        return pl.concat(self.stream(None, n, **options))

    def stream(
        self,
        users: Iterable[object] | None,
        n: int = 10,
        *,
        recent: Any = None,
        explain: bool = False,
        cluster: str | Cluster | None = None,
        **rules: Any,
    ) -> Iterator[pl.DataFrame]:
        """Lists for `users`, or for all known users, as one table after another."""
        if cluster is not None:
            batch = self._batch(users, n, recent, explain, **rules)
            with connected(cluster, keep=False) as workers:
                yield from batch.tables(workers).values
            return
        shelf, (names, events) = self.shelf(rules), self._asked(users, recent)
        parts = spans(len(names), PART)
        for start, stop in track(parts, "Writing lists", len(parts)) if len(parts) > 1 else parts:
            query = self.stored(self.customers.rows(part := names[start:stop]))
            if events is not None:
                query = query.then(self.customers.fresh(part, events, self.catalog))
            yield self.answer(query, shelf, n, part, explain)

    def write_lists(
        self,
        folder: str | PathLike[str],
        users: Iterable[object] | None = None,
        n: int = 10,
        *,
        cluster: str | Cluster,
        **options: Any,
    ) -> None:
        """The tables of `stream` as a folder of Parquet files, which a cluster's workers write."""
        batch = self._batch(users, n, **options)
        with connected(cluster, keep=False) as workers:
            batch.write(workers, Path(folder).expanduser().resolve())

    def similar(self, item: object, n: int = 10, *, explain: bool = False, **rules: Any) -> pl.DataFrame:
        """Alternatives to an item."""
        product, shelf = self.catalog.number(name := id_text(item)), self.shelf(rules)
        if product < 0:
            raise InputError(f"The item {name!r} is unknown: it is in neither the events nor the catalogue.")
        ranked = self.path.alternatives(product, shelf, self._length(n))
        why = reasons.alike(self.path, product, ranked, shelf) if explain else None
        return self.tables.of(ranked, shelf, n, [], why)

    def top(self, n: int = 10, **options: Any) -> pl.DataFrame:
        """The list for a visitor of whom nothing is known."""
        return self.recommend(None, n, **options)

    def why_not(
        self,
        item: object,
        user: object = None,
        n: int = 10,
        *,
        cart: Iterable[object] = (),
        recent: Any = None,
        **rules: Any,
    ) -> str:
        """The rule that keeps an item out of the list that `recommend` gives, or else its rank."""
        query, salt = (
            self.query(user, self.in_cart(cart), recent),
            salts([] if user is None else [id_text(user)]),
        )
        cause = reasons.why_not(self.path, query, self.shelf(rules), id_text(item), self._length(n), salt)
        return f"{id_text(item)} {cause}."

    def predict(self, user: object, item: object) -> float:
        """The rating that a user would give an item."""
        product = np.array([self.catalog.number(id_text(item))], np.int32)
        return float(self.rate(self.query(user), np.zeros(1, np.int32), product, np.full(1, np.nan))[0][0])

    def predict_many(self, pairs: Any, options: Options | None = None) -> pl.DataFrame:
        """A rating for each row of a table or file with `user`, `item` and, optionally, `timestamp`."""
        table = reading.read_pairs(pairs, options or Options())
        users = Ids.of(table["user"])
        row = users.numbers(table["user"]) + 1  # row 0 is for pairs with no user
        times = np.full(len(table), np.nan)
        if "timestamp" in table:
            times = (table["timestamp"].dt.epoch("us") / 1e6).to_numpy()
        query = self.stored(np.append(np.int32(-1), self.customers.rows(users.names)))
        rating, own = self.rate(query, row, self.catalog.numbers(table["item"]), times)
        source = pl.Series(["top-rated", self.name]).gather(own.astype(np.int32))
        return table.select("user", "item", rating=pl.Series(rating), source=source)

    def with_items(self, source: Any, options: Options | None = None) -> "Recommender":
        """With today's catalogue. A table of only stock, prices or `published` changes just its rows."""
        items = trimmed(reading.read_items(source, options or Options()), self.catalog)
        if not (whole := is_whole(items)):
            if len(items) and (self.catalog.numbers(items["item"]) < 0).all():
                raise InputError(f"None of these items is known to the model, such as {items['item'][0]!r}.")
            self.note_unknown(items["item"], "in the stock list")
        catalog = restock(self.catalog, items, whole)
        if whole and (gone := int((self.catalog.offered & ~catalog.offered[: len(self.catalog)]).sum())):
            notice(
                f"The file is taken as the whole catalogue, so {gone:,} of the model's products are not "
                "shown. To change only some items, give just their ids with stock, price or published."
            )
        return replace(self, catalog=catalog)

    def note_unknown(self, items: pl.Series, where: str) -> None:
        names = items.cast(pl.String).unique(maintain_order=True)
        if len(unknown := names.filter(self.catalog.numbers(names) < 0)):
            notice(f"Unknown items {where} were passed over: {some(unknown, len(unknown))}")

    def read_recent(self, source: Any, options: Options | None = None) -> Dataset:
        """Read events to give as `recent`. Needed only for a file that takes options."""
        if isinstance(source, Dataset):
            return source
        events = reading.read_recent(source, self.catalog.table, options or Options())
        self.note_unknown(events["item"], "in the recent events")
        return Dataset(events)

    def save(self, folder: str | PathLike[str]) -> None:
        storage.save(self, Path(folder))

    # The steps of a request, for the layers above.

    def in_cart(self, items: Iterable[object]) -> Ints:
        if not (names := [id_text(item) for item in ([items] if isinstance(items, str | int) else items)]):
            return NO_CART
        numbers = {name: self.catalog.number(name) for name in names}
        if unknown := [name for name, number in numbers.items() if number < 0]:
            notice(f"Unknown items in the cart were passed over: {', '.join(unknown[:5])}")
        return np.array(sorted(set(numbers.values()) - {-1}), np.int32)

    def query(self, user: object = None, cart: Ints = NO_CART, recent: Any = None) -> Query:
        query = self.stored(self.customers.row(user))
        if recent is not None and user is not None:
            events = self.read_recent(recent).events
            query = query.then(self.customers.fresh(pl.Series([id_text(user)]), events, self.catalog))
        kind = Kind.VIEW if self.feedback.browsing else Kind.PURCHASE
        return query.then(Histories.basket_of(cart, np.nan, kind)) if len(cart) else query

    def shelf(self, changes: dict[str, Any]) -> Shelf:
        """The catalogue under the model's rules, with some of them changed."""
        for name in {"allow", "deny"} & changes.keys():
            if (ids := changes[name]) is not None:
                changes = changes | {
                    name: [id_text(i) for i in ([ids] if isinstance(ids, str | int) else ids)]
                }
        rules = checked(Rules, changes, self.rules) if changes else self.rules
        return self._shelves(msgspec.json.encode(msgspec.structs.replace(rules, seed=0, page=1))).under(rules)

    def answer(
        self,
        query: Query,
        shelf: Shelf,
        n: int,
        users: pl.Series | list[str],
        explain: bool,
        cart: Ints = NO_CART,
    ) -> pl.DataFrame:
        ranked = self.path.lists(query, shelf, self._length(n), salts(users) if shelf.rules.explore else None)
        why = None
        if explain:
            rows = ((query.take(np.array([row], np.int32)), ranked.row(row)) for row in range(len(query)))
            why = [text for one, its in rows for text in reasons.reasons(self.path, one, its, shelf, cart)]
        return self.tables.of(ranked, shelf, n, users, why)

    def rank(self, query: Query, n: int, **rules: Any) -> Ranked:
        return self.path.lists(query, self.shelf(rules), self._length(n))

    def rate(self, query: Query, row: Ints, item: Ints, times: Doubles) -> tuple[Floats, Bools]:
        """Ratings of (row, item) pairs, and which of them are the model's own and not the shrunk average."""
        if self.averages is None:
            raise InputError("This model learnt from no ratings, so it cannot predict one. Use recommend.")
        rating, learnt = np.full(len(item), np.nan, np.float32), len(self.averages.scores)
        item = np.where(item < learnt, item, np.int32(-1))
        if isinstance(self.model, Rater):
            known = np.flatnonzero(item >= 0)
            offsets, order = group(row[known], len(query))
            pairs = known[order]
            asked = Sparse(offsets, item[pairs], rating[pairs], learnt)
            rating[pairs] = self.model.predict(replace(query, items=learnt), asked, times[pairs])
        own = ~np.isnan(rating)
        return np.where(
            own, rating, np.append(self.averages.scores, np.float32(self.averages.prior))[item]
        ), own

    @cached_property
    def path(self) -> QueryPath:
        model, vectors, sellers = self.model, self.features.matrix, self.bestsellers
        if new := len(self.catalog) - len(vectors):
            arrivals = self.features.transform(self.catalog.faces.tail(new))
            everything = Sparse.stack([vectors, arrivals])
            model = (
                Content(everything) if isinstance(model, Content) else Newcomers.of(model, vectors, arrivals)
            )
            vectors, sellers = everything, Chart(np.pad(sellers.scores, (0, new)))
        content = Content(vectors) if self.features.columns else None
        return QueryPath(model, content, sellers, self.exposure.widened(len(self.catalog)), self.objectives)

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.catalog, self.name)

    @cached_property
    def _shelves(self) -> Callable[[bytes], Shelf]:
        catalog = self.catalog  # not `self`: a cycle would keep a replaced model in memory
        return lru_cache(32)(lambda rules: Shelf(catalog, msgspec.json.decode(rules, type=Rules)))

    def _asked(self, users: Iterable[object] | None, recent: Any) -> tuple[pl.Series, pl.DataFrame | None]:
        events = None if recent is None else self.read_recent(recent).events
        return self.customers.everyone(events) if users is None else self.customers.distinct(users), events

    def _batch(
        self, users: Iterable[object] | None, n: int, recent: Any = None, explain: bool = False, **rules: Any
    ) -> Batch:
        self.shelf(rules)  # a mistake is told before any work is sent
        (names, events), bare = self._asked(users, recent), replace(self, customers=Customers.nobody())
        options = rules | {"explain": explain, "recent": None if events is None else Dataset(events)}
        return Batch(
            self.customers,
            names,
            self._length(n),
            lambda customers, some: replace(bare, customers=customers).recommend_many(some, n, **options),
        )

    def _length(self, n: int) -> int:
        if n < 1:
            raise InputError(f"n must be at least 1, not {n}.")
        return min(n, len(self.catalog))

    def stored(self, rows: Ints) -> Query:
        """The histories of some of `customers`; -1 gives an empty one."""
        histories, traits = self.customers.histories.take(rows), self.customers.traits.take(rows)
        now, live = np.full(len(rows), self.now), np.zeros(len(rows), bool)
        return Query(histories, now, live, traits, self.feedback, len(self.catalog))


def load(folder: str | PathLike[str], manifest: str = storage.MANIFEST) -> Recommender:
    """Open a saved model. Its arrays are mapped, so that processes share them."""
    found: Recommender = storage.load(Path(folder), manifest)
    try:
        items = len(found.features.matrix)
        parts = (found.model, found.bestsellers, found.averages, found.features, found.customers)
        whole = all(part is None or part.fits(items) for part in (*parts, found.exposure, found.objectives))
        whole &= items <= len(found.catalog) and found.feedback.weights.shape == (len(Kind),)
    except (AttributeError, LookupError, TypeError, ValueError, pl.exceptions.PolarsError):
        whole = False
    if not whole:
        raise storage.damaged(Path(folder), "its parts do not fit together")
    return found


def salts(users: Iterable[object]) -> Longs:
    """So that a user's random draws are the same alone and in any batch."""
    return np.array([zlib.crc32(reading.canonical_id(user).encode()) for user in users] or [0])
