"""From the events of each file to one table, in which nothing counts twice and every guest has a basket."""

import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from alsolike.data.dataset import VISIT
from alsolike.data.feedback import Kind
from alsolike.data.shards import rows_in, total
from alsolike.data.shuffle import Tables, together
from alsolike.reading.cells import EMAIL, user_ids
from alsolike.reading.dates import DAY, SECOND
from alsolike.reading.events import COLUMNS, is_kind
from alsolike.reading.options import Options
from alsolike.reading.orders import with_order_fields
from alsolike.reading.report import Report, count

col = pl.col
NOBODY = [
    "guest",
    "anonymous",
    "anon",
    "gast",
    "null",
    "n/a",
    "#n/a",
    "<na>",
    "\\N",
    "(not set)",
    "undefined",
]
PERHAPS_NOBODY = ["na", "nan", "none", "unknown", "-", "?", "walk-in", "cash"]
NUMBERED_NOBODY = ["0", "-1"]
YEAR = 366  # days
# What a cluster's shards are dealt by, for the steps that compare rows with each other.
ORDER, ITEM, NOWHERE = col("order").cast(pl.String), col("item").cast(pl.String), pl.lit(None, pl.Int64)
ORDERED = col("order").is_not_null() & is_kind(Kind.PURCHASE, Kind.CANCEL, Kind.RETURN)


def combine(parts: Tables, files: Sequence[int], options: Options, report: Report, guess: bool) -> Tables:
    """`files` says which file each part is of. `guess` allows conclusions that need the whole of the data."""
    if len(parts) > 1:
        blanks = [outline.blank for outline in parts.outlines()]
        if any(blank.columns != blanks[0].columns for blank in blanks):
            blank = pl.concat(blanks, how="diagonal")
            parts = parts.map(lambda part: pl.concat([blank, part], how="diagonal"))
    if len(set(files)) > 1:
        events = _without_repeats(parts, files, blanks, report)
    elif len(parts) > 1 and any(parts.each(_lacks_order_fields)):  # an order's lines may be in two slices
        events = together(parts, ORDER, with_order_fields)
    else:
        events = parts
    filled = _filled(events)
    if filled["event_id"]:
        events = _once_per_id(events, filled["event"], report)
    if filled["item"] < filled["event"]:
        events = together(events, ORDER if filled["order"] else NOWHERE, _with_whole_orders)
    if filled["user"]:
        events = _without_placeholders(events, options, report, guess)
    events = _with_guests(events, report, guess)
    if filled["timestamp"]:
        events = _without_stray_dates(events, report, guess)
    kept = {name for name, cells in _filled(events).items() if cells} - {"event_id", "refund"}
    names = [name for name in COLUMNS if name in {*kept, "user", "item", "event"}]
    return events.map(lambda part: part.select(names))


def _filled(events: Tables) -> Counter[str]:
    return total(Counter(outline.filled) for outline in events.outlines())


def _lacks_order_fields(events: pl.DataFrame) -> bool:
    gaps = pl.any_horizontal(col("^(user|timestamp)$").is_null(), False)
    return "order" in events and events.select((gaps & col("order").is_not_null()).any()).item()


def _without_repeats(
    parts: Tables, files: Sequence[int], blanks: list[pl.DataFrame], report: Report
) -> Tables:
    """Across files, purchases match on order and item, and the newest file wins. So do returns.

    The newest file is the one whose events reach furthest; of equals, the later given. Reviews and returns
    that name an order yield to the order itself. Other events match if they are the same in user, item and
    time, as where two exports overlap.
    """
    about = (
        pl.concat(parts.each(_about))
        .with_columns(
            file=pl.Series(files), sales=col("sales") * pl.Series(["rating" not in blank for blank in blanks])
        )
        .with_row_index("part")
    )
    if (
        about.group_by("file").agg(col("addresses").drop_nulls().first())["addresses"].drop_nulls().n_unique()
        > 1
    ):
        report.note(
            "One file knows users by e-mail address and another by id, so they count as different people. "
            "If both have the address, choose it with --column user=HEADER."
        )
    age = (col("sales").sum().over("file") > 0, col("end").max().over("file").fill_null(0), "file", "part")
    newest_last = about.sort(age).select("part", col("file").rle_id()).rows()
    blank, tables = pl.concat(blanks, how="diagonal"), parts.values
    events = parts.beside(newest_last).map(
        lambda part: tables[part[0]].with_columns(file=part[1], latest=True)
    )
    if "order" in blank:
        events = together(events, ORDER, _by_latest_order)
    same = [name for name in ("user", "session", "item", "event", "timestamp", "rating") if name in blank]
    moment = col("timestamp").dt.epoch("us") ^ ITEM.hash().reinterpret(signed=True)
    key = moment if "timestamp" in blank else NOWHERE
    events = together(events, key, partial(_latest, same))
    if repeats := about["events"].sum() - rows_in(events):
        report.note(f"Counted once: {count(int(repeats), 'event')} that more than one file holds.")
    return events


def _about(part: pl.DataFrame) -> pl.DataFrame:
    some = (
        part["user"].drop_nulls().head(100).cast(pl.String)
        if "user" in part
        else pl.Series([], dtype=pl.String)
    )
    sales = is_kind(Kind.PURCHASE).sum().cast(pl.Int64) - is_kind(Kind.RETURN).sum()
    return part.select(
        events=pl.len().cast(pl.Int64),
        sales=sales,
        end=col("timestamp").dt.epoch().max() if "timestamp" in part else pl.lit(None, pl.Int64),
        addresses=pl.lit(some.str.contains(EMAIL).sum() > len(some) / 2 if len(some) else None, pl.Boolean),
    )


def _by_latest_order(events: pl.DataFrame) -> pl.DataFrame:
    """Marks as not `latest` the order lines that a newer file holds too."""
    events = with_order_fields(events)  # a file of returns may name only the order
    latest = ~ORDERED | (col("file") == col("file").max().over("order", "item", "event"))
    if "user" in events and "timestamp" in events:  # two shops may both have an order 1001
        user, instant = (
            col(name).get(col("file").arg_max()).over("order", "item", "event")
            for name in ("user", "timestamp")
        )
        apart = (col("user") != user) & ((col("timestamp") - instant).abs() > pl.duration(days=2))
        latest |= apart.fill_null(False)
    return events.with_columns(latest=latest)


def _latest(same: list[str], events: pl.DataFrame) -> pl.DataFrame:
    latest = col("latest")
    if "timestamp" in events:
        who = pl.any_horizontal(col("^(user|session|order)$").is_not_null())
        ordered = ORDERED if "order" in events else pl.lit(False)
        latest &= ordered | ~who | col("timestamp").is_null() | (col("file") == col("file").max().over(same))
    return events.filter(latest).drop("latest")


def _once_per_id(events: Tables, size: int, report: Report) -> Tables:
    """One event may cover several items, so the id counts together with the item."""
    once = col("event_id").is_null() | pl.struct("event_id", "item", "event").is_last_distinct()
    kept = together(events, col("event_id").cast(pl.String), lambda part: part.filter(once))
    if repeats := size - rows_in(kept):
        report.note(f"Counted once: {count(repeats, 'event')} with a repeated event id.")
    return kept


def _with_whole_orders(events: pl.DataFrame) -> pl.DataFrame:
    """A cancellation or a full refund that names an order and no item undoes each of the order's lines."""
    named = events.filter(col("item").is_not_null())
    if "order" not in events:
        return named
    taken = [name for name in ("event", "timestamp", "position", "refund") if name in events]
    undone = events.filter(col("item").is_null()).select("order", *taken).unique("order", keep="last")
    lines = named.filter(is_kind(Kind.PURCHASE)).drop(taken).join(undone, on="order", maintain_order="left")
    if "refund" in events and "price" in events:
        paid = (col("price") * pl.coalesce(col("^quantity$"), 1)).sum().over("order")
        lines = lines.filter(col("refund").is_null() | (col("refund").abs() >= 0.99 * paid))
    return pl.concat([named, lines], how="diagonal")


def _without_placeholders(events: Tables, options: Options, report: Report, guess: bool) -> Tables:
    if options.guests is not None:
        names = set(user_ids(pl.Series(options.guests, dtype=pl.String)))
    else:
        words = NOBODY + (PERHAPS_NOBODY + NUMBERED_NOBODY) * guess
        names = {spelling for word in words for spelling in (word, word.upper(), word.title())} | {"NaN"}
    sizes = events.sum(lambda part: Counter(dict(_sizes(part["user"], names))))
    found = [
        name
        for name in sorted(sizes)
        if options.guests is not None
        or name.lower() in map(str.lower, NOBODY)
        or (guess and _is_crowd(events, name, sizes[name]))
    ]
    if not found:
        return events
    report.note(
        f"The user {' and '.join(map(repr, found))} is read as a guest, "
        f"on {count(sum(sizes[name] for name in found), 'event')}."
        + " If that is a real customer, pass --guest ''."
        * (options.guests is None)
    )
    return events.map(
        lambda part: part.with_columns(user=pl.when(~_among(part["user"], set(found))).then("user"))
    )


def _sizes(users: pl.Series, names: set[str]) -> list[tuple[Any, ...]]:
    return users.filter(_among(users, names)).value_counts().rows()


def _among(users: pl.Series, names: set[str]) -> pl.Series:
    wanted = pl.Series(list(names), dtype=pl.String).cast(users.dtype)
    return users.to_physical().is_in(wanted.to_physical().implode()).fill_null(False)


def _is_crowd(events: Tables, name: str, size: int) -> bool:
    """Whether this user, who has `size` events, has far more orders or visits than one customer would."""
    filled, numbered = _filled(events), name in NUMBERED_NOBODY
    if numbered and size < filled["event"] / 50:
        return False
    baskets = [role for role in VISIT if filled[role]]
    units = events.map(
        lambda part: part.select("user", basket=pl.coalesce(*baskets, None)).drop_nulls("user")
    )
    if baskets:
        units = together(
            units, pl.concat_str(pl.all().cast(pl.String), ignore_nulls=True), pl.DataFrame.unique
        )
    sizes = together(units.map(lambda part: part.group_by("user").len()), col("user").cast(pl.String))
    users = pl.concat(
        sizes.each(lambda part: part.group_by("user").sum().select("len", own=col("user") == name))
    )
    own, others = int(users.filter("own")["len"].sum()), users.filter(~col("own"))["len"].to_numpy()
    if not len(others):
        return bool(baskets) and own >= 3
    if not numbered:
        return bool(own >= 3 and own >= 2 * np.median(others))
    outsized = own >= 3 * np.quantile(others, 0.9) and own > others.max() * (2 if baskets else 10)
    return bool(own >= 5 and own >= (own + others.sum()) / 20 and outsized)


def _with_guests(events: Tables, report: Report, guess: bool) -> Tables:
    filled, columns = _filled(events), events.outlines()[0].blank.columns
    if "user" not in columns or (guess and not filled["user"]):
        baskets = [role for role in VISIT if filled[role]]
        events = events.map(
            lambda part: part.with_columns(user=pl.coalesce(*baskets, pl.lit(None, pl.Categorical)))
        )
        if baskets and guess:
            report.note(
                f"No row has a user, so each {baskets[0]} stands for one. "
                "To change that: --column user=HEADER."
            )
    lone = pl.all_horizontal(col("^(user|session|order)$").is_null())
    if filled["user"] == filled["event"] or not (
        alone := events.sum(lambda part: part.select(lone.sum()).item())
    ):
        return events
    # With nothing else to go by, lines of the same second are one basket, and any other line is its own.
    visit = pl.format("{} {}", ITEM, lone.cum_sum().over("item"))
    if "timestamp" in columns:
        instant = col("timestamp").dt.epoch("us")
        visit = pl.when(instant % (60 * SECOND) != 0).then(instant.cast(pl.String)).otherwise(visit)
    session = pl.coalesce(col("^session$"), pl.when(lone).then("guest " + visit).cast(pl.Categorical))
    report.note(f"Read as one-off guests: {count(alone, 'event')} with no user, order or session.")
    return together(events, pl.when(lone).then(ITEM), lambda part: part.with_columns(session=session))


def _without_stray_dates(events: Tables, report: Report, guess: bool) -> Tables:
    """A few dates far from all the others are typing errors or fillers. Their events stay, with no time."""
    day = col("timestamp").dt.epoch("us") // DAY
    tallies = events.each(lambda part: part.lazy().group_by(day.alias("day")).len().drop_nulls().collect())
    tally = pl.concat(tallies).cast({"len": pl.Int64}).group_by("day").sum().sort("day")
    days, sizes = tally["day"].to_numpy(), tally["len"].to_numpy()
    today = time.time() * SECOND // DAY
    stray = days > today + YEAR if not guess else np.zeros(len(days), bool)
    for at in np.flatnonzero(np.diff(days) > 90) + 1 if guess else ():
        gap, later = days[at] - days[at - 1], sizes[at:].sum() / sizes.sum()
        if (days[at] > today + 1 and later <= 0.5 and (gap > YEAR or later <= 0.01)) or (
            later <= 0.001 and gap > max(YEAR, days[at - 1] - days[0])
        ):
            stray[at:] = True
        elif days[at - 1] <= 0 and gap > 10 * YEAR:  # 1970 and 1900 stand in for "no date"
            stray[:at] = True
    if not stray.any():
        return events
    example = np.datetime64(int(days[stray][-1]), "D")
    report.note(
        f"Kept without a time: {count(int(sizes[stray].sum()), 'event')} dated in the future or far from "
        f"all the others, such as {example}."
    )
    timestamp = pl.when(~day.is_in(days[stray].tolist())).then("timestamp")
    return events.map(lambda part: part.with_columns(timestamp=timestamp))
