"""Lists for requests that share their rules, made in one pass of the query path."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from alsolike.errors import InputError
from alsolike.ranking import reasons
from alsolike.ranking.shelf import Shelf
from alsolike.reading.report import some
from alsolike.recommender.recommender import salts
from alsolike.service.intake import FieldError, item_id
from alsolike.service.ledger import Secret
from alsolike.service.lists.fresh import Shopper, query_of
from alsolike.service.lists.snapshot import Snapshot
from alsolike.service.messages import Answer, Ask
from alsolike.service.store.database import Row
from alsolike.service.store.trials import mark

Route = Literal["recommend", "similar", "top"]


class UnknownItemError(FieldError):
    def __init__(self, item: str) -> None:
        super().__init__(
            "item", f"The item {item!r} is unknown: it is in neither the events nor the catalogue."
        )


@dataclass(slots=True)
class Plan:
    """How a request is to be answered, and what the store recalls of whoever asks."""

    route: Route
    ask: Ask
    people: list[str]  # stored ids, the most lasting first
    folder: Path  # of the model
    n: int
    rules: dict[str, Any]
    arm: str | None = None
    experiment: str = ""
    show: str = "recommendations"  # as an arm has it
    guests: list[str] = field(default_factory=list)
    events: list[Row] = field(default_factory=list)

    def shopper(self, snapshot: Snapshot, secret: Secret) -> Shopper:
        """Someone who was erased has no row, even in a model that has yet to be rewritten."""
        ask, recommender, erased = self.ask, snapshot.recommender, snapshot.mirror.erased
        customers, rows = recommender.customers, []
        for person in (*self.people, *self.guests):
            if erased and secret.erased(person) in erased:
                continue
            row = customers.ids.number(person)
            if row < 0 and customers.key_check and ask.user is not None and person == secret.person(ask.user):
                row = customers.ids.number(customers.stored_id(ask.user))  # the model has a key of its own
            rows += [row] * (row >= 0)
        cart = sorted({recommender.catalog.number(item_id(item)) for item in ask.cart} - {-1})
        # The clock matters after a live event, or for a repeat. Anyone else is scored as a batch scores them.
        timely = self.events or self.rules.get("repeats", recommender.rules.repeats)
        now = ask.now if ask.now is not None else time.time() if timely else recommender.now
        return Shopper(rows, self.events, cart, now)

    @property
    def salt(self) -> object:
        """What sets this shopper's random draws apart. It is the same on each page and worker."""
        ask = self.ask
        return next((one for one in (ask.user, ask.visitor, ask.session, *ask.cart) if one is not None), "")


def personal(snapshot: Snapshot, shelf: Shelf, plans: Sequence[Plan], secret: Secret) -> list[Answer]:
    """The plans have one length."""
    recommender, n = snapshot.recommender, plans[0].n
    shoppers = [plan.shopper(snapshot, secret) for plan in plans]
    query, path = query_of(snapshot, shoppers), recommender.path
    ranked = path.lists(query, shelf, min(n, query.items), salts([plan.salt for plan in plans]))
    answers = []
    for row, (plan, items) in enumerate(
        zip(plans, recommender.tables.records(ranked, shelf, n), strict=True)
    ):
        why = None
        if plan.ask.explain:
            one, cart = query.take(np.array([row], np.int32)), np.array(shoppers[row].cart, np.int32)
            why = reasons.reasons(path, one, ranked.row(row), shelf, cart)
        answers.append(_answer(snapshot, shelf, plan, items, why))
    return answers


def alternatives(snapshot: Snapshot, shelf: Shelf, plan: Plan) -> Answer:
    recommender = snapshot.recommender
    if (product := recommender.catalog.number(name := _item(plan))) < 0:
        raise UnknownItemError(name)
    ranked = recommender.path.alternatives(product, shelf, min(plan.n, len(recommender.catalog)))
    why = reasons.alike(recommender.path, product, ranked, shelf) if plan.ask.explain else None
    return _answer(snapshot, shelf, plan, recommender.tables.records(ranked, shelf, plan.n)[0], why)


def nothing(snapshot: Snapshot, shelf: Shelf, plan: Plan) -> Answer:
    return _answer(snapshot, shelf, replace(plan, n=0), [], None)


def why_not(snapshot: Snapshot, plan: Plan, secret: Secret) -> str:
    if plan.show == "nothing":
        return f"{_item(plan)} is left out: the arm {plan.arm} of {plan.experiment} shows nothing."
    query, name = query_of(snapshot, [plan.shopper(snapshot, secret)]), _item(plan)
    path, shelf = snapshot.recommender.path, snapshot.shelf(plan.rules)
    return (
        f"{name} {reasons.why_not(path, query, shelf, name, min(plan.n, query.items), salts([plan.salt]))}."
    )


def ratings(
    snapshot: Snapshot, plans: Sequence[Plan], times: list[float], secret: Secret
) -> list[tuple[float, str]]:
    """For each plan's item, the predicted rating and where it comes from."""
    recommender = snapshot.recommender
    if not plans:
        raise InputError("Give at least one user and item.")
    query = query_of(snapshot, [plan.shopper(snapshot, secret) for plan in plans])
    items = np.array([recommender.catalog.number(_item(plan)) for plan in plans], np.int32)
    rating, own = recommender.rate(query, np.arange(len(plans), dtype=np.int32), items, np.array(times))
    return list(zip(rating.tolist(), [recommender.name if its else "top-rated" for its in own], strict=True))


def _item(plan: Plan) -> str:
    if not (name := item_id(plan.ask.item)):
        raise FieldError("item", "item: say which item you mean.")
    return name


def _answer(
    snapshot: Snapshot, shelf: Shelf, plan: Plan, items: list[dict[str, Any]], why: list[str] | None
) -> Answer:
    catalog, notes = snapshot.recommender.catalog, []
    for entry, reason in zip(items, why or (), strict=False):
        entry["reason"] = reason
    for name in plan.ask.fields:
        rows = np.array([catalog.variants.number(entry["item"]) for entry in items], np.uint32)
        for entry, cell in zip(items, snapshot.column(name).gather(rows).to_list(), strict=True):
            entry.setdefault(name, cell)
    if unknown := [name for name in map(item_id, plan.ask.cart) if name and catalog.number(name) < 0]:
        notes.append(f"Unknown items in the cart were passed over: {some(unknown)}.")
    if len(items) < plan.n:
        notes.append(f"The list has {len(items)} of {plan.n} items: the rules allow no more.")
    trial = "" if plan.arm is None else plan.experiment
    return Answer(
        id=f"{time.time_ns() // 10**6:011x}{random.getrandbits(68):017x}{trial and mark(trial)}",  # by time
        model=snapshot.recommender.name,
        version=snapshot.edition.notes["version"],
        items=items,
        seed=shelf.rules.seed if shelf.rules.explore else None,
        experiment=trial or None,
        arm=plan.arm,
        notes=notes,
    )
