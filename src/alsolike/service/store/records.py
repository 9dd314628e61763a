"""What the store holds, and each read and write of it."""

import math
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from alsolike.data.feedback import Kind
from alsolike.errors import InputError
from alsolike.reading.database import sqlite_path
from alsolike.recommender.customers import Customers
from alsolike.service.ledger import SESSION, Ledger, Secret, home, lock
from alsolike.service.store import schema
from alsolike.service.store.database import Database, Row, Session

VARIABLE = "ALSOLIKE_STORE"
GLANCES, DEEDS, GUESTS = 100, 1_000, 20  # the most of each that a list reads: see `Store.recall`
DELETED = "deleted"  # a field that no catalogue file has, so that none undoes it
LINK = -1  # in place of a kind
DAY = 86_400
ORDER_KINDS = (Kind.PURCHASE.value, Kind.CANCEL.value, Kind.RETURN.value)


class StoredEvent(NamedTuple):
    person: str
    item: str
    kind: int
    time: float
    received: float
    order: str | None = None
    session: str | None = None
    rating: float | None = None
    quantity: float | None = None
    price: float | None = None
    value: float | None = None
    event_id: str | None = None
    list: str | None = None


class Delivery(NamedTuple):
    """What one request stores."""

    events: list[StoredEvent]
    links: set[tuple[str, str]]  # an account and a guest


class Change(NamedTuple):
    item: str
    field: str
    value: Any
    time: float
    version: int


class Logged(NamedTuple):
    """A list that was served. `items`, `sources` and `propensities` are JSON arrays, in order of rank."""

    id: str
    time: float
    person: str | None
    route: str
    placement: str | None
    version: str
    arm: str | None
    first_rank: int
    items: str
    sources: str
    propensities: str


class Versions(NamedTuple):
    """Counters that tell a worker when its copy of something is stale."""

    catalog: int = 0
    erasures: int = 0
    round: int = 0  # of exploration, whose seed and counts of showings hold still within one


_RECENT = """SELECT * FROM (SELECT item, kind, time, received, COALESCE(order_id, session),
    COALESCE(rating, quantity, 1) FROM alsolike_events WHERE person = ? AND (kind > 2) = {0}
    ORDER BY time DESC LIMIT {1}) AS {2}"""
_RECALL = f"""{_RECENT.format("(1 = 0)", GLANCES, "glances")}
    UNION ALL {_RECENT.format("(1 = 1)", DEEDS, "deeds")}
    UNION ALL SELECT * FROM (SELECT guest, {LINK}, time, time, '', 0 FROM alsolike_links WHERE person = ?
    ORDER BY time DESC LIMIT {GUESTS}) AS guests"""
_VERSIONS = "SELECT catalog, erasures, round FROM alsolike_state"


class Store:
    """Every method blocks, and raises `StoreError` if the database fails."""

    def __init__(
        self, model: Path, address: str | None = None, customers: Customers | None = None, create: bool = True
    ) -> None:
        """Open or create the store of a model. A new one takes over the key and erasures kept beside it."""
        self.address = address or os.environ.get(VARIABLE) or str(home(model) / "store.sqlite")
        if not create and (path := sqlite_path(self.address)) and not path.exists():
            raise InputError(f"There is no store {path}. Check the path: only serve makes a new one.")
        with lock(model):
            ledger = Ledger.read(model) or Ledger(Secret.new(customers))
            self.database = Database.at(self.address)
            with self.database.writing() as session:
                schema.migrate(session)
                if not session.rows(_VERSIONS):
                    secret = ledger.secret
                    session.rows(
                        "INSERT INTO alsolike_state VALUES (?, ?, 0, 0, 0)", secret.key, secret.check
                    )
                self.secret = Secret(*session.rows("SELECT key, key_check FROM alsolike_state")[0])
                self.secret.person("@")  # a wrong key fails here, and not in a request
                known = _erasures(session)
                if missing := Ledger.record(model, self.secret, known).erased - known:
                    _remember(session, missing)  # the store is new, or from a backup
                    everyone = " UNION ".join(f"SELECT person FROM {table}" for table in schema.PERSONAL)
                    people = (person for (person,) in session.rows(everyone) if person)
                    _delete(session, Ledger(self.secret, missing).among(people))
            if missing:
                self.database.scrub(math.inf)

    def rows(self, sql: str, *values: Any) -> list[Row]:
        """Any query on the tables of `schema`."""
        with self.database.reading() as session:
            return session.rows(sql, *values)

    def recall(self, people: Iterable[Sequence[str]]) -> tuple[Versions, list[tuple[list[str], list[Row]]]]:
        """For each person, known by any of several ids: their linked guest ids, and the latest events of all.

        An event is its item, kind, time, time of arrival, basket and amount. Views, wishes and carts have a
        limit of their own, so that no amount of browsing hides a purchase.
        """
        found = []
        with self.database.reading() as session:
            for ids in people:
                rows = [row for one in ids for row in session.rows(_RECALL, one, one, one)]
                guests = sorted({row[0] for row in rows if row[1] == LINK}.difference(ids))
                rows += [row for one in guests for row in session.rows(_RECALL, one, one, one)]
                found.append((guests, [row for row in rows if row[1] != LINK]))
            return Versions(*session.rows(_VERSIONS)[0]), found

    def deliver(self, deliveries: Sequence[Delivery]) -> list[int]:
        """Commit them together, and count each one's new events. Only a visit that left a trace is linked."""
        insert = f"INSERT INTO alsolike_events VALUES ({_marks(StoredEvent)}) ON CONFLICT DO NOTHING"
        link = f"""INSERT INTO alsolike_links SELECT ?, ?, {time.time()}
            WHERE ? OR EXISTS (SELECT 1 FROM alsolike_events WHERE person = ?)
            OR EXISTS (SELECT 1 FROM alsolike_exposures WHERE person = ?) ON CONFLICT DO NOTHING"""
        with self.database.writing() as session:
            counts = [session.each(insert, delivery.events) for delivery in deliveries]
            pairs = {pair for delivery in deliveries for pair in delivery.links}
            session.each(link, [(user, to, not to.startswith(SESSION), to, to) for user, to in pairs])
        return counts

    def change(self, items: Mapping[str, Mapping[str, Any]]) -> None:
        """Set fields of items. Only an item that was deleted is restored."""
        with self.database.writing() as session:
            stamp = (
                time.time(),
                session.rows("UPDATE alsolike_state SET catalog = catalog + 1 RETURNING catalog")[0][0],
            )
            cells = [(item, *cell) for item, fields in items.items() for cell in fields.items()]
            session.each(
                """INSERT INTO alsolike_changes VALUES (?, ?, ?, ?, ?) ON CONFLICT (item, field)
                DO UPDATE SET value = excluded.value, time = excluded.time, version = excluded.version""",
                [
                    (item, field, msgspec.json.encode(value).decode(), *stamp)
                    for item, field, value in cells
                    if (field, value) != (DELETED, False)
                ],
            )
            session.each(
                f"""UPDATE alsolike_changes SET value = 'false', time = ?, version = ?
                WHERE item = ? AND field = '{DELETED}' AND value = 'true'""",
                [(*stamp, item) for item, field, value in cells if (field, value) == (DELETED, False)],
            )

    def changes(self, after: int = 0) -> list[Change]:
        """The latest value of each field that changed after a version, oldest first."""
        rows = self.rows("SELECT * FROM alsolike_changes WHERE version > ? ORDER BY version, field", after)
        return [Change(item, field, msgspec.json.decode(value), *when) for item, field, value, *when in rows]

    def log(self, lists: Sequence[Logged]) -> None:
        """A list that waited in a worker while its user was erased is left out."""
        with self.database.writing() as session:
            if erased := _erasures(session, lists[0].time - 60):
                lists = [one for one in lists if self.secret.erased(one.person or "") not in erased]
            session.each(
                f"INSERT INTO alsolike_lists VALUES ({_marks(Logged)}) ON CONFLICT DO NOTHING", lists
            )

    def lists(self, since: float = 0, limit: int = 10_000) -> list[Logged]:
        """The log, newest first."""
        sql = "SELECT * FROM alsolike_lists WHERE time >= ? ORDER BY time DESC LIMIT ?"
        return [Logged(*row) for row in self.rows(sql, since, limit)]

    def expire(self, days: float, most: int = 5_000) -> bool:
        """Drop some lists that are older than that, and say whether more may remain."""
        old = "SELECT id FROM alsolike_lists WHERE time < ? LIMIT ?"
        limits = time.time() - days * DAY, most
        with self.database.writing() as session:
            return session.each(f"DELETE FROM alsolike_lists WHERE id IN ({old})", [limits]) == most

    def count_showings(self, counts: Mapping[str, int], round: int) -> None:
        """Add to the counts. The first worker to reach a new round settles them for all."""
        with self.database.writing() as session:
            session.each(
                """INSERT INTO alsolike_showings VALUES (?, ?, 0)
                ON CONFLICT (item) DO UPDATE SET shown = alsolike_showings.shown + excluded.shown""",
                counts.items(),
            )
            if session.each("UPDATE alsolike_state SET round = ? WHERE round < ?", [(round, round)]):
                session.rows("UPDATE alsolike_showings SET settled = shown WHERE settled < shown")

    def showings(self) -> dict[str, int]:
        return dict(self.rows("SELECT item, settled FROM alsolike_showings WHERE settled > 0"))

    def erase(self, person: str) -> list[str]:
        """Delete and remember a person and their guest ids, and give all of those ids."""
        with self.database.writing() as session:
            guests = session.rows("SELECT guest FROM alsolike_links WHERE person = ?", person)
            people = [person, *(guest for (guest,) in guests)]
            _delete(session, people)
            _remember(session, map(self.secret.erased, people))
        return people

    def erasures(self) -> frozenset[str]:
        with self.database.reading() as session:
            return _erasures(session)


def _erasures(session: Session, since: float = 0) -> frozenset[str]:
    return frozenset(
        row[0] for row in session.rows("SELECT hash FROM alsolike_erasures WHERE time >= ?", since)
    )


def _delete(session: Session, people: Sequence[str]) -> None:
    for table, column in [*((table, "person") for table in schema.PERSONAL), ("alsolike_links", "guest")]:
        session.each(f"DELETE FROM {table} WHERE {column} = ?", zip(people))


def _remember(session: Session, hashes: Iterable[str]) -> None:
    session.each(
        "INSERT INTO alsolike_erasures VALUES (?, ?) ON CONFLICT (hash) DO UPDATE SET time = excluded.time",
        [(one, time.time()) for one in hashes],
    )
    session.rows("UPDATE alsolike_state SET erasures = erasures + 1")


def _marks(row: type[StoredEvent | Logged]) -> str:
    return ", ".join("?" * len(row._fields))
