"""Queries on SQLite, and on a PostgreSQL server that is started here on a socket of its own."""

import sqlite3
import traceback
from contextlib import closing
from datetime import datetime

import pytest
from postgres import PASSWORD
from reading.views import rows

from alsolike.errors import InputError
from alsolike.reading import inspect, read


@pytest.fixture
def sqlite(tmp_path):
    path = tmp_path / "shop 1.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            "CREATE TABLE sales (customer_id, sku, price);"
            "INSERT INTO sales VALUES (7, '007', 1.125), ('a', 8, NULL);"
        )
    return path


def test_sqlite_by_path_url_or_environment(sqlite, monkeypatch):
    monkeypatch.setenv("ALSOLIKE_DATABASE_URL", f"sqlite:///{sqlite}")
    for source in ([sqlite], [f"sqlite:///{sqlite}"], []):
        data = read(*source, sql="SELECT * FROM sales")
        assert rows(data, "user", "item", "price") == [("7", "007", 1.125), ("a", "8", None)]


def test_sqlite_is_only_read(sqlite):
    with pytest.raises(InputError, match="readonly"):
        read(sqlite, sql="DELETE FROM sales RETURNING *")
    with pytest.raises(InputError, match="--sql"):
        read(sqlite)


def test_postgres(postgres, caplog):
    sql = """SELECT n AS customer_id, '007' AS sku, 1.125::numeric AS price,
             timestamptz '2024-01-02 10:00+02' AS created_at
             FROM generate_series(1, 2) n WHERE 'a' LIKE '%';"""
    data = read(postgres.url(PASSWORD), sql=sql)
    assert rows(data, "user", "item", "price", "timestamp") == [
        (user, "007", 1.125, datetime(2024, 1, 2, 8)) for user in "12"
    ]
    assert PASSWORD not in caplog.text + repr(inspect(postgres.url(PASSWORD), sql=sql))


@pytest.mark.parametrize(
    ("password", "sql", "message"),
    [
        (PASSWORD, "SELECT * FROM missing", "does not exist"),
        (PASSWORD, "CREATE TABLE t (a int)", "query failed"),
        (PASSWORD, None, "add --sql"),
        (f"{PASSWORD}x", "SELECT 1", "authentication failed"),
        (f"{PASSWORD}%zz", "SELECT 1", "malformed"),
        (f"a@{PASSWORD}", "SELECT 1", "%40"),
    ],
)
def test_a_failure_never_shows_the_password(password, sql, message, postgres):
    with pytest.raises(InputError, match=message) as caught:
        read(postgres.url(password), sql=sql)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
