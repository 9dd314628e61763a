"""The truth that all workers share: events, links, catalogue changes, the log of lists and erasures.

`records` reads and writes them, in the tables of `schema`, through `database`, which is SQLite or PostgreSQL.
`trials` does the same for experiments, and reports on them.
"""

from alsolike.service.store.records import (
    DAY,
    DELETED,
    ORDER_KINDS,
    VARIABLE,
    Change,
    Delivery,
    Logged,
    Store,
    StoredEvent,
    Versions,
)

__all__ = [
    "DAY",
    "DELETED",
    "ORDER_KINDS",
    "VARIABLE",
    "Change",
    "Delivery",
    "Logged",
    "Store",
    "StoredEvent",
    "Versions",
]
