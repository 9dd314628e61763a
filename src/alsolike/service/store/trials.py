"""What the store holds of an experiment, and the report that follows from it."""

import time
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from alsolike import experiments
from alsolike.data.catalog import Catalog
from alsolike.data.feedback import Kind
from alsolike.errors import InputError
from alsolike.experiments import Experiment, Report
from alsolike.reading.cells import per_value
from alsolike.recommender import Recommender
from alsolike.service.ledger import SESSION
from alsolike.service.store.records import ORDER_KINDS, Store

col = pl.col
TIMESTAMP = (col("time") * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us")).alias("timestamp")


class Exposure(NamedTuple):
    person: str
    experiment: str
    arm: str


def mark(name: str) -> str:
    """How the id of each of an experiment's lists ends, so that a click needs no log to be traced to it."""
    return f"-{zlib.crc32(name.encode()):08x}"


def expose(store: Store, times: Mapping[Exposure, float]) -> None:
    """Keep the earliest time of each, unless its person has been erased since."""
    with store.database.writing() as session:
        session.each(
            """INSERT INTO alsolike_exposures SELECT ?, ?, ?, ?
            WHERE NOT EXISTS (SELECT 1 FROM alsolike_erasures WHERE hash = ? AND time >= ?)
            ON CONFLICT (person, experiment, arm) DO UPDATE SET time = excluded.time
            WHERE excluded.time < alsolike_exposures.time""",
            [(*one, when, store.secret.erased(one.person), when) for one, when in times.items()],
        )


def count_showings(store: Store, counts: Mapping[tuple[str, str, str], int]) -> None:
    """Add to the counts by experiment, arm and item."""
    with store.database.writing() as session:
        session.each(
            """INSERT INTO alsolike_arm_showings VALUES (?, ?, ?, ?) ON CONFLICT (experiment, arm, item)
            DO UPDATE SET times = alsolike_arm_showings.times + excluded.times""",
            [(*key, times) for key, times in counts.items()],
        )


def report(
    name: str,
    experiment: Experiment,
    store: Store,
    recommender: Recommender,
    orders: pl.DataFrame | None = None,
) -> Report:
    """Judge an experiment as of now. It blocks, so a service calls it in a thread.

    `recommender` gives prices, costs and the purchases from before the store. `orders`, as
    `reading.read_recent` gives them, replace the store's purchases, cancellations and returns.
    """
    exposures = _table(
        store,
        "SELECT person, arm, time FROM alsolike_exposures WHERE experiment = ?",
        name,
        user=str,
        arm=str,
        time=float,
    ).select("user", "arm", TIMESTAMP)
    links = _table(store, "SELECT guest, person FROM alsolike_links", visitor=str, user=str)
    sales = _sales(store)
    if orders is not None:
        sales, visits = _exported(orders, sales, store)
        links = pl.concat([links, visits])
    # The model may have learnt from the same sales, and from the experiment's.
    first = pl.concat([exposures["timestamp"], sales["timestamp"]]).min()
    past = _past(recommender).filter(col("timestamp") < first if first else False)
    sales = priced(pl.concat([sales, past], how="diagonal_relaxed"), recommender.catalog)
    events = pl.concat([sales, _clicks(store, name)], how="diagonal_relaxed")
    users = experiments.outcomes(exposures, events, links, experiment.end)
    sql = "SELECT arm, item, times FROM alsolike_arm_showings WHERE experiment = ?"
    shown = _table(store, sql, name, arm=str, item=str, times=int)
    result = experiments.analyse(experiment, users, time.time(), shown)
    source = "the store"
    if orders is not None:
        source = f"the order export alone, whose last is of {str(orders['timestamp'].max())[:16]} UTC"
    return replace(result, notes=(*result.notes, f"Purchases and returns come from {source}."))


def priced(events: pl.DataFrame, catalog: Catalog) -> pl.DataFrame:
    """Events as `experiments.outcomes` reads them, less fees. The catalogue fills in prices and costs."""
    facts = ["fee", *(name for name in ("price", "cost") if name in catalog.table)]
    listed = pl.concat([catalog.table.select("item", *facts), catalog.faces.select(*facts, item="group")],
                       how="diagonal").unique("item", keep="first")  # fmt: skip
    events = events.cast({"item": pl.String})
    events = events.join(listed, on="item", how="left", suffix=" listed", maintain_order="left")
    if "price listed" in events:
        events = events.with_columns(pl.coalesce("price", "price listed"))
    return events.filter(col("fee").ne_missing(True)).select(
        pl.coalesce(col(name).cast(pl.String) for name in ("user", "session", "order") if name in events),
        col("event").replace_strict({kind.value: kind.name.lower() for kind in Kind}, return_dtype=pl.String),
        *(name for name in ("item", "timestamp", "quantity", "price", "cost") if name in events),
    )


def _table(store: Store, sql: str, *values: Any, **columns: Any) -> pl.DataFrame:
    return pl.DataFrame(store.rows(sql, *values), columns, orient="row")


def _sales(store: Store) -> pl.DataFrame:
    sql = f"""SELECT person, item, kind, time, order_id, quantity, price FROM alsolike_events
        WHERE kind IN {ORDER_KINDS}"""
    sales = _table(
        store, sql, user=str, item=str, event=int, time=float, order=str, quantity=float, price=float
    )
    return sales.with_columns(TIMESTAMP).drop("time")


def _clicks(store: Store, name: str) -> pl.DataFrame:
    """Whatever a list of the experiment led to counts as a click: some go straight to the cart."""
    sql = f"SELECT person, time FROM alsolike_events WHERE list LIKE ? AND kind <= {Kind.PURCHASE.value}"
    clicks = _table(store, sql, f"%{mark(name)}", user=str, time=float)
    return clicks.select("user", TIMESTAMP).with_columns(event=pl.lit("click"))


def _past(recommender: Recommender) -> pl.DataFrame:
    customers, log = recommender.customers, recommender.customers.histories
    sold = np.flatnonzero(np.isin(log.kind, ORDER_KINDS) & np.isfinite(log.time))
    columns = {
        "user": customers.ids.names.gather(np.searchsorted(log.offsets, sold, "right") - 1),
        "item": recommender.catalog.products.names.gather(log.item[sold]),
        "event": log.kind[sold],
        "time": log.time[sold],
        "quantity": log.value[sold],
    }
    return pl.DataFrame(columns).with_columns(TIMESTAMP).drop("time")


def _exported(orders: pl.DataFrame, stored: pl.DataFrame, store: Store) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Under the store's ids, with the links that they show. An order that the store knows keeps its buyer."""
    if "timestamp" not in orders:
        raise InputError("The orders have no times. Name their column with --column timestamp=HEADER.")

    def hashed(ids: pl.Series) -> pl.Series:
        return pl.Series([name and store.secret.person(name) for name in ids], dtype=pl.String)

    absent = (pl.lit(None, pl.Categorical).alias(name) for name in ("order", "session") if name not in orders)
    orders = orders.filter(col("event").is_in(ORDER_KINDS)).with_columns(absent)
    orders = orders.with_columns(
        user=per_value(orders["user"], hashed), session=SESSION + col("session").cast(pl.String)
    ).cast({"order": pl.String, "item": pl.String})
    # Where a file has no users, each order stands for one, and its number is nobody's id.
    orders = orders.with_columns(user=pl.when(col("user").ne_missing(col("order"))).then("user"))
    buyers = stored.filter(~col("user").str.starts_with(f"{SESSION}order "))
    buyers = buyers.group_by("order").agg(buyer=col("user").min())
    orders = orders.join(buyers, on="order", how="left", maintain_order="left")
    links = pl.concat(orders.select(visitor=name, user="user") for name in ("session", "buyer"))
    sales = orders.with_columns(user=pl.coalesce("user", "buyer", "session")).drop_nulls("user")
    return sales.select(name for name in stored.columns if name in sales), links.drop_nulls().unique()
