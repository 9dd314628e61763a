"""A read-only query on SQLite or PostgreSQL. A URL is never shown, since it may hold a password."""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from alsolike.errors import InputError
from alsolike.reading.sources import as_text
from alsolike.reading.table import Table

VARIABLE = "ALSOLIKE_DATABASE_URL"
BATCH = 50_000
PATIENCE = 10  # seconds to wait for a connection


def query(sql: str, source: object = None) -> Table:
    address = str(source or os.environ.get(VARIABLE, ""))
    if not address:
        raise InputError(
            f"--sql needs a database: give a SQLite file or a postgresql:// URL, or set {VARIABLE}."
        )
    if url := postgres_url(address):
        return _postgres(sql, postgres_settings(url))
    if not (path := sqlite_path(address)):
        raise InputError("--sql reads SQLite and PostgreSQL. Give a file, sqlite:///FILE or postgresql://...")
    return _sqlite(sql, path)


def postgres_url(address: str) -> str | None:
    scheme = re.match(r"postgres(ql)?(\+\w+)?://", address)
    return "postgresql://" + address[scheme.end() :] if scheme else None


def sqlite_path(address: str) -> Path | None:
    path = re.sub(r"^sqlite3?:///?", "", address)
    return None if re.search(r"://|password\s*=", path) else Path(path).expanduser()


def _sqlite(sql: str, path: Path) -> Table:
    if not path.is_file():
        raise InputError(f"There is no database {path}. Check the path.")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            return _fetch(connection.execute(sql), "SQLite")
    except sqlite3.Error as error:
        raise InputError(f"The query on {path.name} failed: {error}. Check --sql.") from None


def postgres_settings(url: str) -> dict[str, Any]:
    try:
        import psycopg
    except ImportError:
        raise InputError("PostgreSQL needs its driver: pip install 'psycopg[binary]'") from None
    login = re.match(r"postgresql://[^:/?]*:(.*)@", url)
    if login and re.search("[@/]", login[1]):  # the driver would take part of it for the host, and show that
        raise InputError(
            "In the database URL, write @ as %40 and / as %2F, or put the password in PGPASSWORD."
        )
    try:
        return {"connect_timeout": PATIENCE, **psycopg.conninfo.conninfo_to_dict(url)}
    except psycopg.Error:
        raise InputError(
            "The database URL is malformed. Write postgresql://USER:PASSWORD@HOST/NAME."
        ) from None


def postgres_cause(error: Any, settings: dict[str, Any]) -> str:
    """What went wrong, without the password."""
    cause: str = error.diag.message_primary or str(error).partition("\n")[0]
    password = settings.get("password")
    return cause.replace(password, "***").replace(unquote(password), "***") if password else cause


def _postgres(sql: str, settings: dict[str, Any]) -> Table:
    import psycopg

    try:
        with psycopg.connect(**settings) as connection:
            connection.read_only = True
            with connection.cursor("alsolike") as cursor:
                return _fetch(cursor.execute(sql), "PostgreSQL")
    except psycopg.Error as error:
        cause = postgres_cause(error, settings)
        raise InputError(f"The PostgreSQL query failed: {cause}. Check the URL and --sql.") from None


def _fetch(cursor: Any, form: str) -> Table:
    """Every cell as text, as in a file: one SQLite column can hold any mix of types."""
    if cursor.description is None:
        raise InputError("The statement returns no rows. --sql must be a SELECT.")
    headers = [column[0] for column in cursor.description]
    schema = dict.fromkeys(map(str, range(len(headers))), pl.String)
    parts = [pl.DataFrame(schema=schema)]
    while rows := cursor.fetchmany(BATCH):
        cells = [
            [None if cell is None else as_text(cell) for cell in column] for column in zip(*rows, strict=True)
        ]
        parts.append(pl.DataFrame(cells, schema, orient="col"))
    return Table("the query", form, headers, pl.concat(parts).lazy())
