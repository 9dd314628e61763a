"""Connections to SQLite or PostgreSQL behind one interface. A URL is never shown: it may hold a password."""

import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from alsolike.errors import InputError
from alsolike.reading import database as addresses

Row = tuple[Any, ...]

PATIENCE = 10  # seconds that a write waits for the one before it
REST = 0.5  # seconds between attempts to connect


class StoreError(OSError):
    """The store cannot be reached, or cannot take a write. It may recover."""


class Session:
    """One connection. Statements mark their parameters with `?`."""

    def __init__(self, connection: Any, mark: str) -> None:
        self.connection, self.mark = connection, mark

    def rows(self, sql: str, *values: Any) -> list[Row]:
        cursor = self.connection.execute(sql.replace("?", self.mark), values)
        return cursor.fetchall() if cursor.description else []

    def each(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        """Run a statement for each row, and count the rows that it changed."""
        cursor = self.connection.cursor()
        cursor.executemany(sql.replace("?", self.mark), rows)
        return max(int(cursor.rowcount), 0)


class Database:
    """Safe to share between threads. Writes take turns, across processes and hosts."""

    remote: bool
    faults: tuple[type[Exception], ...]
    begin: tuple[str, ...]

    def __init__(self) -> None:
        self._idle: list[Session] = []
        self._refusal = (0.0, "")  # until when not to connect, and why

    @staticmethod
    def at(address: str) -> "Database":
        if url := addresses.postgres_url(address):
            return Postgres(url)
        if not (path := addresses.sqlite_path(address)):
            raise InputError("--store takes a file, sqlite:///FILE or postgresql://...")
        return SQLite(path)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        try:
            try:
                session = self._idle.pop()
            except IndexError:
                session = self._open()
            try:
                yield session
            except BaseException:
                self.recover(session)
                raise
            self._idle.append(session)
        except self.faults as error:
            raise StoreError(f"The store failed: {self.cause(error)}.") from None

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """All or nothing, and on disk when it ends."""
        with self.reading() as session:
            for statement in self.begin:
                session.rows(statement)
            yield session
            session.rows("COMMIT")

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().connection.close()

    def recover(self, session: Session) -> None:
        """After a failure. If a server has gone, it took the idle connections with it."""
        session.connection.close()
        self.close()

    def cause(self, error: Exception) -> str:
        return str(error)

    def connect(self) -> Session:
        raise NotImplementedError

    def scrub(self, largest: float) -> None:
        """Leave no trace of deleted rows in files of ours. Only up to `largest` bytes are rewritten."""

    def _open(self) -> Session:
        until, cause = self._refusal
        if time.monotonic() < until:
            raise StoreError(f"The store failed: {cause}.")
        try:
            return self.connect()
        except self.faults as error:
            self._refusal = time.monotonic() + REST, self.cause(error)
            raise


class SQLite(Database):
    remote, faults, begin = False, (sqlite3.Error,), ("BEGIN IMMEDIATE",)

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        with suppress(FileExistsError):  # never opened here otherwise: closing it would drop SQLite's locks
            path.touch(0o600, exist_ok=False)

    def connect(self) -> Session:
        connection = sqlite3.connect(self.path, PATIENCE, isolation_level=None, check_same_thread=False)
        for setting in (
            "journal_mode=WAL",
            "synchronous=FULL",
            "secure_delete=ON",
            "wal_autocheckpoint=8000",
        ):
            connection.execute(f"PRAGMA {setting}")
        return Session(connection, "?")

    def recover(self, session: Session) -> None:
        """On a full disk an open connection can still read, where a new one could not."""
        session.connection.rollback()
        self._idle.append(session)

    def scrub(self, largest: float) -> None:
        """Deleting zeroes a row, but not a copy left in the unused part of a page that it moved from."""
        with self.reading() as session:
            if self.path.stat().st_size <= largest:
                session.rows("VACUUM")
            deadline = time.monotonic() + PATIENCE
            while session.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                if time.monotonic() > deadline:
                    raise StoreError("A long read keeps the store's write-ahead log from being emptied.")
                time.sleep(0.05)


class Postgres(Database):
    remote, begin = True, ("BEGIN", "SELECT pg_advisory_xact_lock(hashtext('alsolike'))")

    def __init__(self, url: str) -> None:
        super().__init__()
        self.settings: dict[str, Any] = {"tcp_user_timeout": 1000 * PATIENCE} | addresses.postgres_settings(
            url
        )
        import psycopg

        self.driver, self.faults = psycopg, (psycopg.Error,)

    def connect(self) -> Session:
        connection = self.driver.connect(autocommit=True, **self.settings)
        for setting in ("lock_timeout", "idle_in_transaction_session_timeout"):
            connection.execute(f"SET {setting} = '{PATIENCE}s'")
        return Session(connection, "%s")

    def cause(self, error: Exception) -> str:
        return re.sub(r"\s+", " ", addresses.postgres_cause(error, self.settings))
