"""What a list may hold."""

from typing import Annotated

import msgspec
import numpy as np

from alsolike.data.catalog import Catalog
from alsolike.data.feedback import Kind
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Bools
from alsolike.models.popular import DAY
from alsolike.models.protocol import Allowed


class Rules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    repeats: bool = False  # whether what a user has may be offered again
    wait_days: Annotated[float, msgspec.Meta(ge=0)] = 2.0  # how soon after its purchase
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    in_stock: bool = True


def eligible(catalog: Catalog, rules: Rules, query: Query) -> Allowed:
    items = catalog.available if rules.in_stock else catalog.offered
    if rules.allow is not None:
        items = items & _named(catalog, rules.allow)
    if rules.deny:
        items = items & ~_named(catalog, rules.deny)
    return Allowed(items, _not_again(query, rules) if rules.repeats else query.tastes.owned)


def _named(catalog: Catalog, names: tuple[str, ...]) -> Bools:
    named = np.zeros(len(catalog) + 1, bool)  # unknown names land on the extra one
    named[[catalog.number(name) for name in names]] = True
    return named[:-1]


def _not_again(query: Query, rules: Rules) -> Sparse:
    """What stays barred under repeats: disliked, sent back, only just bought, or in the open basket."""
    log, tastes, rows = query.histories, query.tastes, query.histories.rows
    fresh = query.now[rows] - log.time < rules.wait_days * DAY
    last_step = log.step[log.offsets[1:][rows] - 1]
    recent = (fresh | (query.live[rows] & (log.step == last_step))) & (tastes.counted > 0)
    recent &= (log.kind == Kind.PURCHASE) | query.feedback.browsing
    events = Sparse(log.offsets, log.item, log.value, query.items)
    return tastes.pairs.where(tastes.has & (tastes.pairs.values == 0)).beside(events.where(recent))
