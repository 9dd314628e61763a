"""Training for a model that is served: with the store's events, and without those who were erased."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from alsolike import reading, storage
from alsolike.data.dataset import Dataset
from alsolike.data.ids import Ids
from alsolike.data.sharded import Sharded
from alsolike.data.shards import rows_in
from alsolike.errors import InputError
from alsolike.progress import notice
from alsolike.reading.cells import per_value
from alsolike.reading.kinds import weights
from alsolike.recommender import Recommender
from alsolike.recommender.forgetting import without
from alsolike.service.editions import Edition, objection
from alsolike.service.ledger import SESSION, Ledger, Secret, lock
from alsolike.service.lists.fresh import ORDER_SLACK, SLACK
from alsolike.service.lists.overlay import overlaid, standing, written
from alsolike.service.store import DAY, ORDER_KINDS, Store
from alsolike.service.store.trials import TIMESTAMP

col = pl.col
PART = 100_000  # events read at a time
_TEXTS, _NUMBERS = (
    ("user", "item", "order", "session"),
    ("event", "time", "rating", "quantity", "price", "value"),
)


def catalog_notes(data: Dataset, items: Path | None) -> dict[str, Any]:
    """What a live change needs to know to tell whether it is newer than the model's catalogue."""
    if items is None or data.items is None:
        return {}
    return {"catalog_time": written(items), "catalog_columns": data.items.columns}


def without_events(items: Path | None, profiles: Path | None, **given: Any) -> Dataset:
    """The side files alone, for a shop whose events are all in the store."""
    options = reading.Options.of(given)
    return Dataset(
        pl.DataFrame(schema={"user": pl.Categorical, "item": pl.Categorical, "event": pl.UInt8}),
        reading.read_items(items, options) if items else None,
        reading.read_profiles(profiles, options) if profiles else None,
        weights(options.weights),
        options.keep_fees,
    )


def prepared(
    data: Dataset, folder: Path, store: Store | None = None, notes: dict[str, Any] | None = None
) -> Dataset:
    """The files' data as the model in `folder` may learn from it."""
    if store:
        data = _with_store(_renamed(data, _hashes(data, store.secret)), store, notes or {})
    if ledger := Ledger.read(folder):
        size = data.size
        data = _screened_shards(data, ledger) if isinstance(data, Sharded) else _screened(data, ledger)
        if data.size < size:
            notice(f"Left out: {size - data.size:,} events of users who were erased.")
    if not data.size:
        raise InputError("No events are left to learn from.")
    return data


def _screened(data: Dataset, ledger: Ledger) -> Dataset:
    """With addresses hashed under the ledger's key, and without those who were erased."""
    data = _renamed(data, _hashes(data, ledger.secret))
    return _without_erased(data, ledger) if ledger.erased else data


def _screened_shards(data: Sharded, found: Ledger) -> Dataset:
    """An erased user's guest events may lie in any shard, so each is screened beside their own events."""
    ledger = Ledger(Secret(found.secret.value, found.secret.check), found.erased)

    def screened(events: pl.DataFrame) -> pl.DataFrame:
        return _screened(Dataset(events), ledger).events

    def erased(events: pl.DataFrame) -> pl.DataFrame:
        known = events.drop_nulls("user").with_row_index()
        return known.join(screened(known), on="index", how="anti").drop("index")

    theirs = pl.concat(data.tables.each(erased))
    tables = data.tables.map(lambda events: screened(pl.concat([events, theirs])))
    blank = _screened(replace(data.blank, events=theirs.clear()), ledger)
    return Sharded.of(tables, blank) if rows_in(tables) else blank


def publish(recommender: Recommender, folder: Path, notes: dict[str, Any], strict: bool, force: bool) -> None:
    """Save a model. If it should not replace the one being served, fail if `strict`, or else hold it back."""
    if Ledger.read(folder) is None:
        return storage.save(recommender, folder, notes)
    with lock(folder):
        ledger = Ledger.read(folder)  # someone may have been erased while it trained
        assert ledger
        customers = replace(recommender.customers, key=ledger.secret.key, key_check=ledger.secret.check)
        recommender = without(replace(recommender, customers=customers), ledger.among(customers.ids.names))
        if held := "" if force else _objection(recommender, folder):
            if strict:
                raise InputError(f"The new model was not saved. {held} To use it anyway, add --force.")
            notice(f"The service will keep to the model before this one. {held} To change that, add --force.")
        return storage.save(recommender, folder, notes | {"held": held, "approved": force})


def _objection(recommender: Recommender, folder: Path) -> str:
    try:
        return objection(recommender, Edition.live(folder)[0].recommender)
    except InputError:  # there is nothing to replace
        return ""


def _users(data: Dataset) -> pl.Series:
    return Ids.of(data.events["user"], *([] if data.profiles is None else [data.profiles["user"]])).names


def _hashes(data: Dataset, secret: Secret) -> dict[str, str]:
    names = _users(data)
    return {name: secret.person(name) for name in names.filter(names.str.contains("@", literal=True))}


def _renamed(data: Dataset, names: dict[str, str]) -> Dataset:
    if not names:
        return data
    users = per_value(data.events["user"], lambda ids: ids.replace(names).cast(pl.Categorical))
    profiles = data.profiles
    if profiles is not None:  # an account's own profile outranks its guest's
        profiles = profiles.sort(col("user").is_in(list(names)), maintain_order=True)
        profiles = profiles.with_columns(col("user").replace(names)).unique("user", keep="first")
    return replace(data, events=data.events.with_columns(users), profiles=profiles)


def _with_store(data: Dataset, store: Store, notes: dict[str, Any]) -> Dataset:
    # A guest id that two accounts share goes to the first.
    accounts = dict[str, str](
        store.rows("SELECT guest, person FROM alsolike_links ORDER BY time DESC, person")
    )
    live = _stored_events(store, accounts)
    if not len(data.events):
        if not len(live):
            raise InputError("The store has no events yet. Give the files to learn from too.")
        data = replace(data, events=live)
    else:
        data = _renamed(data, accounts)
        new = _lacking(live, data.events)
        notice(f"The store adds {len(new):,} events; the files already hold {len(live) - len(new):,} more.")
        data = replace(data, events=_followed(data.events, new))
    changes = standing(store.changes(), notes.get("catalog_time", 0), notes.get("catalog_columns", ()))
    if not changes:
        return data
    table = overlaid(data.catalog, changes).table
    return replace(data, items=table.drop("sold").rename({"listed": "published"}))


def _stored_events(store: Store, accounts: dict[str, str]) -> pl.DataFrame:
    """As `Dataset.events` has them. Reading in parts keeps each read short, so that writes can be settled."""
    schema = dict.fromkeys(_TEXTS, pl.String) | dict.fromkeys(_NUMBERS, pl.Float64)
    select = """SELECT person, item, order_id, session, kind, time, rating, quantity, price, value
        FROM alsolike_events WHERE person > ? AND person <= ?"""
    reach = """SELECT MAX(person) FROM
        (SELECT person FROM alsolike_events WHERE person > ? ORDER BY person LIMIT ?) AS part"""
    parts, last = [pl.DataFrame(schema=schema)], ""
    while end := store.rows(reach, last, PART)[0][0]:
        parts.append(pl.DataFrame(store.rows(select, last, end), schema, orient="row"))
        last = end
    user = col("user").replace(accounts)
    events = pl.concat(parts).select(
        pl.when(~user.str.starts_with(SESSION)).then(user),
        *_TEXTS[1:],
        col("event").cast(pl.UInt8),
        TIMESTAMP,
        *_NUMBERS[2:],
    )
    blank = {column.name for column in events if not column.count()} - {"user", "item", "event", "timestamp"}
    return events.cast(dict.fromkeys(_TEXTS, pl.Categorical)).drop(blank)


def _lacking(live: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
    """The live events that the files do not repeat.

    Orders match on order and item. Where either side names no order, events match on who, item and kind,
    at nearly the same time.
    """

    def keyed(events: pl.DataFrame) -> pl.DataFrame:
        absent: dict[str, Any] = {
            "order": pl.String,
            "session": pl.String,
            "timestamp": pl.Datetime("us"),
            "rating": pl.Float64,
        }
        events = events.with_columns(
            pl.lit(None, kind).alias(n) for n, kind in absent.items() if n not in events
        )
        return events.with_row_index("row").select(
            *("row", "item", "event", col("rating").cast(pl.Float32).fill_null(0)),
            who=pl.coalesce(col("user", "session").cast(pl.String)),
            order=pl.when(col("event").is_in(ORDER_KINDS)).then(col("order").cast(pl.String)),
            time=col("timestamp").dt.epoch("us") / 1e6,
        )

    ours, theirs = keyed(live), keyed(files)
    same_order = ours.join(theirs, on=["order", "item", "event"], how="semi")
    keys = ["who", "item", "event", "rating"]
    near = []
    for ordered in (True, False):
        left = ours.filter(col("order").is_not_null() == ordered)
        right = (theirs.filter(col("order").is_null()) if ordered else theirs).join(left, on=keys, how="semi")
        near.append(left.join(right.filter(col("time").is_null()), on=keys, how="semi")["row"])
        right = right.drop_nulls("time").select(*keys, twin="time").sort("twin")
        paired = left.sort("time").join_asof(
            right,
            left_on="time",
            right_on="twin",
            by=keys,
            strategy="nearest",
            tolerance=DAY,
            check_sortedness=False,
        )
        slack = pl.when(col("event").is_in(ORDER_KINDS)).then(ORDER_SLACK).otherwise(SLACK)
        paired = paired.filter((gap := (col("time") - col("twin")).abs()) <= slack)
        near.append(paired.filter(gap == gap.min().over(*keys, "twin"))["row"])  # one repeats only one
    return live.filter(
        ~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(pl.concat([same_order["row"], *near]).implode())
    )


def _followed(files: pl.DataFrame, live: pl.DataFrame) -> pl.DataFrame:
    """Where the files have no times, the live events only come after them."""
    if not len(live):
        return files
    if "timestamp" not in files:
        files = files if "position" in files else files.with_columns(position=0.0)
        later = (
            col("timestamp").rank("dense").cast(pl.Float64)
            + files["position"].cast(pl.Float64).fill_null(0).max()
        )
        live = live.with_columns(position=later).drop("timestamp")
    else:
        live = live.cast({"timestamp": files.schema["timestamp"]})
    return pl.concat([files, live], how="diagonal_relaxed")


def _without_erased(data: Dataset, ledger: Ledger) -> Dataset:
    """Nor what they did as a guest, in a visit or an order that is known to be theirs."""
    events, gone = data.events, ledger.among(_users(data))
    theirs = guests = col("user").cast(pl.String).is_in(gone).fill_null(False)
    for name in {"session", "order"}.intersection(events.columns):
        guests |= col("user").is_null() & col(name).is_in(col(name).filter(theirs).implode()).fill_null(False)
    if "session" in events:
        visits = ledger.among(SESSION + visit for visit in Ids.of(events["session"]).names)
        guests |= (
            col("session").cast(pl.String).is_in([v.removeprefix(SESSION) for v in visits]).fill_null(False)
        )
    profiles = None if data.profiles is None else data.profiles.filter(~theirs)
    return replace(data, events=events.filter(~guests), profiles=profiles)
