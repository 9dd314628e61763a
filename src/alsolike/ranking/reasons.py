"""Why an item is in a list, and why another is not.

A reason is found by asking the model again with one part of the history left out, so it names what really
raised the score, whatever the model.
"""

from dataclasses import replace

import numpy as np

from alsolike.data.feedback import Kind
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Doubles, Ints, Longs
from alsolike.models.popular import Chart
from alsolike.models.protocol import Model
from alsolike.models.top_rated import TopRated
from alsolike.ranking.lists import EXPLORE, MODEL, PINNED, PROFILE, Ranked
from alsolike.ranking.path import QueryPath
from alsolike.ranking.rules import Rules
from alsolike.ranking.shelf import Shelf

SUSPECTS = 200  # the newest likes that are tried
COPIED = 500_000  # events: each suspect takes a copy of the history, so a very long one has fewer
SPREAD = 21  # items that show the level of a row of scores
SHARE = 0.4  # of an even split of the score among them, which a cause must carry
DEEPEST = 1_000  # how far down `why_not` looks
DEEDS = {
    Kind.PURCHASE: "bought",
    Kind.RATING: "liked",
    Kind.LIKE: "liked",
    Kind.CART: "considered",
    Kind.WISH: "saved",
}


def reasons(path: QueryPath, query: Query, ranked: Ranked, shelf: Shelf, cart: Ints) -> list[str]:
    """One for each entry of one row's list."""
    items, log, causes = ranked.items.columns, query.histories, np.full(len(ranked.source), -1)
    for source, model in path.sources.items():
        if (its := ranked.source == source).any():
            causes[its] = _causes(model, query, items[its])

    def reason(item: int, source: int, cause: int) -> str:
        if cause < 0:
            return impersonal(path, shelf, item, source)
        if cause in cart:
            return f"goes with {_name(shelf, cause)} in your cart"
        kinds = log.kind[(log.item == cause) & (query.tastes.counted > 0)]
        deed = next((word for kind, word in DEEDS.items() if kind in kinds), "viewed")
        return f"you {deed} this before" if cause == item else f"because you {deed} {_name(shelf, cause)}"

    return list(map(reason, items.tolist(), ranked.source.tolist(), causes.tolist()))


def alike(path: QueryPath, item: int, ranked: Ranked, shelf: Shelf) -> list[str]:
    """Reasons for the alternatives to `item`."""
    own = [source for source, model in path.sources.items() if not isinstance(model, Chart)]
    entries = zip(ranked.items.columns.tolist(), ranked.source.tolist(), strict=True)
    return [f"like {_name(shelf, item)}" if s in own else impersonal(path, shelf, i, s) for i, s in entries]


def impersonal(path: QueryPath, shelf: Shelf, item: int, source: int) -> str:
    faces = shelf.catalog.faces
    category = faces["category"][item] if "category" in faces else None
    where = f" in {category.rpartition('>')[2].strip()}" if category else ""
    if source == PINNED:
        return "featured"
    if path.exposure.new[item]:
        return f"new{where}"
    if source == PROFILE:
        return "chosen by people like you"
    if source == MODEL and isinstance(path.model, TopRated):
        return f"top rated{where}"
    popularity = path.bestsellers.scores
    sells = source != EXPLORE and popularity[item] > 0 and popularity[item] >= np.median(popularity)
    return f"popular{where}" if sells else f"something different{where}"


def why_not(path: QueryPath, query: Query, shelf: Shelf, name: str, n: int, salts: Longs) -> str:
    """The rule that keeps an item out of one row's list, or else its rank."""
    catalog, rules = shelf.catalog, shelf.rules
    if (item := catalog.number(name)) < 0:
        return "is unknown: it is in neither the events nor the catalogue"
    variant = catalog.variants.number(name)
    left = np.flatnonzero(catalog.product_of == item) if variant < 0 else np.array([variant])
    for words, passes in shelf.hurdles.items():
        if not len(left := left[passes[left]]):
            return words
    if item in shelf.allowed(query).barred.columns:
        if shelf.repeatable[item] and item in shelf.just_bought(query).columns:
            return f"is in the cart, or was bought within the wait of {rules.wait_days:g} days"
        if item not in query.tastes.likes.columns:
            return "was rated poorly, disliked or sent back by this user"
        return "is something that this user has already (--repeats allows it)"
    as_variant = f", as its variant {catalog.table['item'][int(shelf.variant[item])]}" * (
        shelf.variant[item] not in left
    )
    shown = path.lists(query, shelf, n, salts).items.columns.tolist()
    if item in shown:
        return f"is in the list, at rank {(rules.page - 1) * n + shown.index(item) + 1}{as_variant}"
    plain = Shelf(
        catalog, Rules(rules.repeats, rules.wait_days, rules.in_stock, rules.allow, rules.deny, rules.filter)
    )
    order = path.lists(query, plain, min(DEEPEST, len(catalog))).items.columns.tolist()
    rank = f"ranks {order.index(item) + 1:,}" if item in order else f"ranks below the first {len(order):,}"
    for column, (values, most) in zip(rules.caps, shelf.caps, strict=True):
        if values[item] and np.count_nonzero(values[shown] == values[item]) >= most:
            return f"{rank} by relevance, and the cap of {most} per {column} is reached"
    return f"breaks no rule, and {rank} by relevance"


def _causes(model: Model, query: Query, items: Ints) -> Ints:
    """For each of `items`, the liked item without which it would fall the most; -1 if none holds it up."""
    suspects = query.tastes.likes.columns[: np.clip(COPIED // (len(query.histories.item) + 1), 10, SUSPECTS)]
    if not len(suspects):
        return np.full(len(items), -1, np.int32)
    copies = query.take(np.zeros(len(suspects) + 1, np.int32))  # the last one stays whole
    log = copies.histories
    scores, level = _scores(
        model, replace(copies, histories=log.where(log.item != np.append(suspects, -1)[log.rows])), items
    )

    def culprits(scores: Doubles) -> Ints:
        falls = scores[-1] - scores[:-1]
        holds = falls.max(axis=0) > SHARE / len(suspects) * np.abs(scores[-1]) + 1e-9
        return np.where(holds, suspects[falls.argmax(axis=0)], np.int32(-1))

    causes = culprits(scores - level)
    # In a tiny catalogue one purchase can lift most items, and so the level too.
    return np.where(causes < 0, culprits(scores), causes) if query.items <= SPREAD else causes


def _scores(model: Model, query: Query, items: Ints) -> tuple[Doubles, Doubles]:
    """Rows by items; and each row's level, which means nothing: its median over a spread of the catalogue."""
    asked = np.append(items, np.linspace(0, query.items - 1, SPREAD, dtype=np.int32))
    rows, size = len(query), len(asked)
    grid = Sparse(
        np.arange(rows + 1) * size, np.tile(asked, rows), np.zeros(rows * size, np.float32), query.items
    )
    scores = model.score(query, grid).reshape(rows, size).astype(np.float64)
    return scores[:, : len(items)], np.median(scores[:, len(items) :], axis=1, keepdims=True)


def _name(shelf: Shelf, item: int) -> str:
    faces = shelf.catalog.faces
    return str(faces["title"][item] or faces["group"][item])
