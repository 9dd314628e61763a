"""From what the store recalls of some people to the `Query` that scores them."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from alsolike.data.feedback import Kind
from alsolike.data.histories import Histories
from alsolike.data.query import Query
from alsolike.service.lists.snapshot import Snapshot
from alsolike.service.store import DAY, ORDER_KINDS
from alsolike.service.store.database import Row

VISIT = 1_800  # seconds for which an event keeps its visit open
# How far two records of one event may differ in time. An export's orders are often in local time.
ORDER_SLACK, SLACK = DAY, 60


class Shopper(NamedTuple):
    rows: list[int]  # the model's rows for each of their ids
    events: list[Row]  # as `Store.recall` gives them
    cart: Sequence[int]
    now: float


def query_of(snapshot: Snapshot, shoppers: Sequence[Shopper]) -> Query:
    """A row for each: the model's history, then the events that it lacks, then the cart."""
    recommender = snapshot.recommender
    in_cart = Kind.VIEW.value if recommender.feedback.browsing else Kind.PURCHASE.value
    offsets, entries, live = [0], [], []
    for shopper in shoppers:
        step, last, baskets = 0, None, dict[object, int]()
        for item, kind, time, basket, amount in _lacking(snapshot, shopper):
            step, last = step + (time != last), time
            number = -1 if basket is None else baskets.setdefault(basket, len(baskets))
            entries.append((item, time, step, kind, number, amount))
        entries += [(item, shopper.now, step + 1, in_cart, len(baskets), 1) for item in shopper.cart]
        offsets.append(len(entries))
        live.append(bool(shopper.cart) or any(shopper.now - event[2] < VISIT for event in shopper.events))
    query = recommender.stored(np.array([(shopper.rows or [-1])[0] for shopper in shoppers], np.int32))
    histories = query.histories
    if entries:
        types = (np.int32, np.float64, np.int32, np.uint8, np.int32, np.float32)
        histories = histories.then(
            Histories(np.array(offsets), *map(np.array, zip(*entries, strict=True), types))
        )
    now = np.fmax(query.now, [shopper.now for shopper in shoppers])
    return replace(query, histories=histories, now=now, live=np.array(live))


def _lacking(snapshot: Snapshot, shopper: Shopper) -> list[Row]:
    """The item, kind, time, basket and amount of what the first of the model's rows lacks, oldest first.

    Whether the model learnt from the store or from an export that repeats it, it can only hold what arrived
    before it was saved. Of that, it holds an event if it has one of the same item and kind that is as late.
    """
    number, saved = snapshot.recommender.catalog.number, snapshot.edition.notes["saved"]
    log, events = snapshot.recommender.customers.histories, shopper.events
    early = any(event[3] < saved for event in events)
    rows = [_events(log, row) for row in shopper.rows] if early or len(shopper.rows) > 1 else []
    held = {(item, kind): (time, amount) for row in rows for item, kind, time, _, amount in row}
    found = [event for row in rows[1:] for event in row]
    for name, kind, time, received, basket, amount in events:
        if (item := number(name)) < 0:
            continue
        if received < saved and (twin := held.get((item, kind))):
            overruled = kind == Kind.RATING and twin[1] != np.float32(amount) and not twin[0] >= time
            if not overruled and not twin[0] < time - (ORDER_SLACK if kind in ORDER_KINDS else SLACK):
                continue  # "not earlier" also holds for a twin that has no time
        found.append((item, kind, time, basket, amount))
    return sorted(found, key=itemgetter(2, 0, 1))


def _events(log: Histories, row: int) -> list[Row]:
    part = slice(*log.offsets[row : row + 2])
    baskets = [None if number < 0 else (row, number) for number in log.basket[part].tolist()]
    item, kind, time, value = (column[part].tolist() for column in (log.item, log.kind, log.time, log.value))
    return list(zip(item, kind, time, baskets, value, strict=True))
