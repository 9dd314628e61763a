"""Looking through a shopper's eyes. Nothing here writes to the store or the log."""

import asyncio
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import urlencode

import msgspec
import numpy as np
import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.data.feedback import Kind
from alsolike.service.lists.answers import Plan, Route
from alsolike.service.lists.fresh import query_of
from alsolike.service.lists.snapshot import Snapshot
from alsolike.service.messages import Answer, Ask, Message, Name, Text
from alsolike.service.service import Service

FOUND, RECENT, EXAMPLES, CART = 15, 6, 4, 50  # the most results, events, example customers and items
DETAILS = ("title", "category", "brand", "price", "image")

Product = dict[str, Any]


class View(Message, frozen=True, kw_only=True):
    """All that a page depends on. It is the page's query string."""

    q: Name = ""
    item: Name = ""
    user: Name = ""
    cart: Annotated[list[Name], msgspec.Meta(max_length=CART)] = msgspec.field(default_factory=list)
    placement: Name = ""
    filter: Text = ""

    def link(self, **changes: Any) -> str:
        """To the same shopper's list, unless the changes name a search or an item."""
        view = msgspec.structs.replace(self, **{"q": "", "item": ""} | changes)
        return f"./?{urlencode(msgspec.to_builtins(view), doseq=True)}"

    def ask(self, **changes: Any) -> Ask:
        rules = {"filter": self.filter} if self.filter else {}
        own = Ask(user=self.user or None, cart=[*self.cart], placement=self.placement or None, rules=rules)
        return msgspec.structs.replace(own, **changes)


@dataclass(frozen=True)
class Shown:
    answer: Answer
    products: list[Product]  # once the cart has an item, each says how many places it `rose`; None if new


@dataclass(frozen=True)
class History:
    events: int = 0
    latest: list[Product] = field(default_factory=list)  # each with its `deed`


async def shown(service: Service, route: Route, ask: Ask) -> Shown:
    """A list with its reasons, beside what it would be without the cart's last item."""
    answer = await service.answer(route, msgspec.structs.replace(ask, explain=True), logged=False)
    catalog = service.snapshot().recommender.catalog
    products = [product(catalog, entry["item"]) | entry for entry in answer.items]
    if ask.cart:
        before = await service.answer(route, msgspec.structs.replace(ask, cart=ask.cart[:-1]), logged=False)
        ranks = {entry["item"]: entry["rank"] for entry in before.items}
        for one in products:
            one["rose"] = ranks[one["item"]] - one["rank"] if one["item"] in ranks else None
    return Shown(answer, products)


def product(catalog: Catalog, name: str) -> Product:
    """What a card shows of a variant or a product. One that is unknown has only its id."""
    variant = catalog.variants.number(name)
    table, row = (catalog.table, variant) if variant >= 0 else (catalog.faces, catalog.number(name))
    return {"item": name} | {column: table[column][row] for column in DETAILS if row >= 0 and column in table}


async def history(service: Service, user: str) -> History:
    """What the model and the store know of a user, as their lists see it."""
    snapshot, ask = await service.current(), Ask(user=user)
    plan = Plan("recommend", ask, service.intake.people(ask), service.setup.model, 1, {})  # in no arm
    if not service.outage:
        _, recalled = await asyncio.to_thread(service.store.recall, [plan.people])
        plan.guests, plan.events = recalled[0]
    log = query_of(snapshot, [plan.shopper(snapshot, service.store.secret)]).histories
    catalog = snapshot.recommender.catalog
    deeds = dict[int, int]()
    for item, kind in zip(log.item[::-1].tolist(), log.kind[::-1].tolist(), strict=True):
        if item not in deeds and len(deeds) == RECENT:
            break
        deeds[item] = max(kind, deeds.get(item, kind))
    latest = [
        product(catalog, catalog.products.names[item]) | {"deed": Kind(kind).name.lower()}
        for item, kind in deeds.items()
    ]
    return History(len(log.item), latest)


def products_matching(catalog: Catalog, text: str) -> list[Product]:
    """Products that have every word in an id or a label: the one with that id, then the best sellers."""
    table = catalog.table
    labels = [name for name in ("item", "group", "title", "category", "brand") if name in table]
    label = pl.concat_str(labels, separator=" ", ignore_nulls=True).str.to_lowercase()
    found = table.filter(*(label.str.contains(word, literal=True) for word in text.lower().split()))
    ranked = found.sort(pl.col("item") == text, "sold", descending=True, maintain_order=True)
    names = ranked.unique("group", keep="first", maintain_order=True)["item"].head(FOUND)
    return [product(catalog, name) for name in names]


async def customers_matching(service: Service, text: str) -> list[str]:
    """Those whose id holds the text. An e-mail address, or someone newer than the model, must match whole."""
    snapshot = service.snapshot()
    names = snapshot.recommender.customers.ids.names

    def partly() -> list[str]:
        holding = names.str.to_lowercase().str.contains(text.lower(), literal=True)
        return names.filter(holding).head(FOUND).to_list()

    whole = [text] if (await history(service, text)).events else []
    return list(dict.fromkeys(whole + _unerased(service, snapshot, await asyncio.to_thread(partly))))


def example_customers(service: Service) -> list[str]:
    """A few with more history than most."""
    snapshot = service.snapshot()
    customers = snapshot.recommender.customers
    lengths = customers.histories.lengths[:1_000]
    rows = np.argsort(-lengths, kind="stable")[len(lengths) // 10 :][:EXAMPLES]
    return _unerased(service, snapshot, customers.ids.names.gather(rows).to_list())


def _unerased(service: Service, snapshot: Snapshot, people: list[str]) -> list[str]:
    return [one for one in people if service.store.secret.erased(one) not in snapshot.mirror.erased]
