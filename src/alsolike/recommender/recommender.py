"""The object that users train, save and ask."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from alsolike import reading, storage
from alsolike.data.catalog import Catalog
from alsolike.data.dataset import Dataset
from alsolike.data.features import Features
from alsolike.data.feedback import Feedback, Kind
from alsolike.data.histories import Histories
from alsolike.data.ids import Ids
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.errors import InputError, checked
from alsolike.kernels.executor import run, spans
from alsolike.kernels.jit import Doubles, Floats, Ints
from alsolike.kernels.rows import group
from alsolike.models.content import Content
from alsolike.models.popular import Chart
from alsolike.models.protocol import Allowed, Model, Rater
from alsolike.models.top_rated import TopRated
from alsolike.progress import notice, track
from alsolike.ranking.lists import Offer, Ranked, fill
from alsolike.ranking.rules import Rules, eligible
from alsolike.reading import Options
from alsolike.recommender.customers import Customers, id_text
from alsolike.recommender.verdict import Verdict

BLOCK = 1_024  # rows that one worker ranks at a time
PART = 64 * BLOCK  # rows in each table of a streamed batch


@dataclass(frozen=True, repr=False, eq=False)
class Recommender:
    """Lists are Polars tables. Keyword arguments that a method does not name are `Rules`."""

    name: str
    model: Model
    bestsellers: Chart
    averages: TopRated | None  # the fallback for ratings
    catalog: Catalog
    features: Features
    customers: Customers
    feedback: Feedback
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
        **rules: Any,
    ) -> pl.DataFrame:
        """A list for a user, a cart, both or neither. `recent` holds events newer than the model."""
        users = None if user is None else pl.Series([id_text(user)])
        query = self._query(self.customers.row(user))
        if recent is not None and users is not None:
            query = self._with_recent(query, users, self.read_recent(recent).events)
        if len(items := self._known([cart] if isinstance(cart, str | int) else cart)):
            kind = Kind.VIEW if self.feedback.browsing else Kind.PURCHASE
            query = query.then(Histories.basket_of(items, np.nan, kind))
        return self._table(self.rank(query, n, self._rules(rules)), users)

    def recommend_many(
        self, users: Iterable[object], n: int = 10, *, recent: Any = None, **rules: Any
    ) -> pl.DataFrame:
        return pl.concat(self.stream(users, n, recent=recent, **rules))

    def recommend_all(self, n: int = 10, *, recent: Any = None, **rules: Any) -> pl.DataFrame:
        return pl.concat(self.stream(None, n, recent=recent, **rules))

    def stream(
        self, users: Iterable[object] | None, n: int = 10, *, recent: Any = None, **rules: Any
    ) -> Iterator[pl.DataFrame]:
        """Lists for `users`, or for all known users, as one table after another."""
        chosen = self._rules(rules)
        events = None if recent is None else self.read_recent(recent).events
        if users is None:
            names = self.customers.ids.names
            if events is not None:
                fresh = Ids.of(events["user"]).names
                names = pl.concat([names, fresh.filter(self.customers.rows(fresh) < 0)])
        elif isinstance(users, pl.Series) and users.dtype == pl.String:
            names = users.drop_nulls().unique(maintain_order=True)
        else:
            names = pl.Series([id_text(user) for user in users], dtype=pl.String).unique(maintain_order=True)
        parts = spans(len(names), PART)
        for start, stop in track(parts, "Writing lists", len(parts)) if len(parts) > 1 else parts:
            query = self._query(self.customers.rows(part := names[start:stop]))
            if events is not None:
                query = self._with_recent(query, part, events)
            yield self._table(self.rank(query, n, chosen), part)

    def similar(self, item: object, n: int = 10, **rules: Any) -> pl.DataFrame:
        """Alternatives to an item."""
        product = self.catalog.number(name := id_text(item))
        if product < 0:
            raise InputError(f"The item {name!r} is unknown: it is in neither the events nor the catalogue.")
        products = np.array([product], np.int32)
        allowed = eligible(self.catalog, self._rules(rules), self._query(self.customers.row(None)))

        def offer(model: Model) -> Offer:
            return lambda rows, allowed, k: model.similar(products, allowed, k)

        offers = {name: offer(model) for name, model in self._sources.items()}
        itself = Sparse.singles(products, len(self.catalog))
        return self._table(fill(offers, Allowed(allowed.items, itself), self._length(n)), None)

    def top(self, n: int = 10, **rules: Any) -> pl.DataFrame:
        """The list for a visitor of whom nothing is known."""
        return self.recommend(None, n, **rules)

    def predict(self, user: object, item: object) -> float:
        """The rating that a user would give an item."""
        pair = pl.DataFrame({"user": [id_text(user)], "item": [id_text(item)]})
        return float(self.predict_many(pair)["rating"][0])

    def predict_many(self, pairs: Any, options: Options | None = None) -> pl.DataFrame:
        """A rating for each row of a table or file with `user`, `item` and, optionally, `timestamp`."""
        table = reading.read_pairs(pairs, options or Options())
        users = Ids.of(table["user"])
        row = users.numbers(table["user"]) + 1  # row 0 is for pairs with no user
        times = np.full(len(table), np.nan)
        if "timestamp" in table:
            times = (table["timestamp"].dt.epoch("us") / 1e6).to_numpy()
        query = self._query(np.append(np.int32(-1), self.customers.rows(users.names)))
        rating, own = self.rate(query, row, self.catalog.numbers(table["item"]), times)
        source = pl.Series(["top-rated", self.name]).gather(own.astype(np.int32))
        return table.select("user", "item", rating=pl.Series(rating), source=source)

    def read_recent(self, source: Any, options: Options | None = None) -> Dataset:
        """Read events to give as `recent`. Needed only for a file that takes options."""
        if isinstance(source, Dataset):
            return source
        return Dataset(reading.read_recent(source, self.catalog.table, options or Options()))

    def save(self, folder: str | PathLike[str]) -> None:
        storage.save(self, Path(folder))

    def rank(self, query: Query, n: int, rules: Rules) -> Ranked:
        """The query path: every list for a user or a cart, served or evaluated, is made here."""
        n = self._length(n)
        if len(query) > BLOCK:
            blocks = [np.arange(*span, dtype=np.int32) for span in spans(len(query), BLOCK)]
            return Ranked.stack(run(lambda rows: self.rank(query.take(rows), n, rules), blocks, "Ranking"))

        def offer(model: Model) -> Offer:
            return lambda rows, allowed, k: model.candidates(
                query if rows is None else query.take(rows), allowed, k
            )

        offers = {name: offer(model) for name, model in self._sources.items()}
        return fill(offers, eligible(self.catalog, rules, query), n)

    def rate(self, query: Query, row: Ints, item: Ints, times: Doubles) -> tuple[Floats, Any]:
        """Ratings of (row, item) pairs, and which of them are the model's own and not the shrunk average."""
        if self.averages is None:
            raise InputError("This model learnt from no ratings, so it cannot predict one. Use recommend.")
        rating = np.full(len(item), np.nan, np.float32)
        if isinstance(self.model, Rater):
            known = np.flatnonzero(item >= 0)
            offsets, order = group(row[known], len(query))
            pairs = known[order]
            asked = Sparse(offsets, item[pairs], rating[pairs], len(self.catalog))
            rating[pairs] = self.model.predict(query, asked, times[pairs])
        own = ~np.isnan(rating)
        return np.where(
            own, rating, np.append(self.averages.scores, np.float32(self.averages.prior))[item]
        ), own

    @cached_property
    def _sources(self) -> dict[str, Model]:
        """The model, then what tops up its lists."""
        sources: dict[str, Model] = {self.name: self.model}
        if self.features.columns:
            sources.setdefault("content", Content(self.features.matrix))
        sources.setdefault("popular", self.bestsellers)
        return sources

    def _length(self, n: int) -> int:
        if n < 1:
            raise InputError(f"n must be at least 1, not {n}.")
        return min(n, len(self.catalog))

    def _rules(self, changes: dict[str, Any]) -> Rules:
        return checked(Rules, changes, self.rules) if changes else self.rules

    def _known(self, items: Iterable[object]) -> Ints:
        numbers = {name: self.catalog.number(name) for name in map(id_text, items)}
        if unknown := [name for name, number in numbers.items() if number < 0]:
            notice(f"Unknown items in the cart were passed over: {', '.join(unknown[:5])}")
        return np.array(sorted(set(numbers.values()) - {-1}), np.int32)

    def _query(self, rows: Ints) -> Query:
        histories, traits = self.customers.histories.take(rows), self.customers.traits.take(rows)
        now, live = np.full(len(rows), self.now), np.zeros(len(rows), bool)
        return Query(histories, now, live, traits, self.feedback, len(self.catalog))

    def _with_recent(self, query: Query, users: pl.Series, events: pl.DataFrame) -> Query:
        """Add to each user's history those of their `events` that it does not hold already."""
        asked = pl.DataFrame({"id": self.customers.stored_ids(users)}).with_row_index("row")
        events = events.with_columns(
            id=self.customers.stored_ids(events["user"].cast(pl.String)),
            product=self.catalog.numbers(events["item"]),
        )
        events = events.filter(pl.col("product") >= 0).join(asked, on="id")
        row, product = events["row"].cast(pl.Int32).to_numpy(), events["product"].to_numpy()
        return query.then(Histories.of(events, row, product, len(query)))

    def _table(self, ranked: Ranked, users: pl.Series | None) -> pl.DataFrame:
        items, faces = ranked.items, self.catalog.faces
        shown = {"item": "item"} | ({"product": "group"} if self._has_variants else {})
        columns = {} if users is None else {"user": users.gather(items.rows)}
        columns["rank"] = pl.Series(items.places + 1)
        columns |= {name: faces[source].gather(items.columns) for name, source in shown.items()}
        columns["score"] = pl.Series(items.values)
        columns["source"] = pl.Series(ranked.sources).gather(ranked.source)
        if faces["title"].null_count() < len(faces):
            columns["title"] = faces["title"].gather(items.columns)
        return pl.DataFrame(columns)

    @cached_property
    def _has_variants(self) -> bool:
        return bool((self.catalog.table["item"] != self.catalog.table["group"]).any())


def load(folder: str | PathLike[str]) -> Recommender:
    """Open a saved model. Its arrays are mapped, so that processes share them."""
    found = storage.load(Path(folder))
    try:
        items = len(found.catalog)
        parts = (found.model, found.bestsellers, found.averages, found.features, found.customers)
        whole = isinstance(found, Recommender) and all(part is None or part.fits(items) for part in parts)
    except (AttributeError, LookupError, TypeError, ValueError, pl.exceptions.PolarsError):
        whole = False
    if not whole:
        raise storage.damaged(Path(folder), "its parts do not fit together")
    return found
