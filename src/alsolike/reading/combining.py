"""From the events of each file to one table, in which nothing counts twice and every guest has a basket."""

import time
from collections.abc import Sequence

import numpy as np
import polars as pl

from alsolike.data.feedback import Kind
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


def combine(parts: Sequence[pl.DataFrame], options: Options, report: Report, guess: bool) -> pl.DataFrame:
    """`guess` allows conclusions that need the whole of the data."""
    events = pl.concat(_without_repeats(parts, report), how="diagonal")
    events = _with_whole_orders(_once_per_id(events, report))
    events = _with_guests(_without_placeholders(events, options, report, guess), report, guess)
    if "timestamp" in events:
        events = _without_stray_dates(events, report, guess)
    blank = {column.name for column in events if not column.count()} - {"user", "item", "event"}
    return events.select(
        name for name in COLUMNS if name in events and name not in {*blank, "event_id", "refund"}
    )


def _without_repeats(parts: Sequence[pl.DataFrame], report: Report) -> Sequence[pl.DataFrame]:
    """Across files, purchases match on order and item, and the newest file wins. So do returns.

    The newest file is the one whose events reach furthest; of equals, the later given. Reviews and returns
    that name an order yield to the order itself. Other events match if they are the same in user, item and
    time, as where two exports overlap.
    """
    if len(parts) == 1:
        return parts
    ends = [part["timestamp"].dt.epoch().max() if "timestamp" in part else None for part in parts]
    newest_last = sorted(range(len(parts)), key=lambda at: (_holds_orders(parts[at]), ends[at] or 0))
    events = pl.concat(
        [parts[at].with_columns(file=age) for age, at in enumerate(newest_last)], how="diagonal"
    )
    _note_strangers(parts, report)
    events = with_order_fields(events)  # a file of returns may name only the order
    ordered = pl.lit(False)
    latest = pl.lit(True)
    if "order" in events:
        ordered = col("order").is_not_null() & is_kind(Kind.PURCHASE, Kind.CANCEL, Kind.RETURN)
        latest = ~ordered | (col("file") == col("file").max().over("order", "item", "event"))
        if "user" in events and "timestamp" in events:  # two shops may both have an order 1001
            user, instant = (
                col(name).get(col("file").arg_max()).over("order", "item", "event")
                for name in ("user", "timestamp")
            )
            apart = (col("user") != user) & ((col("timestamp") - instant).abs() > pl.duration(days=2))
            latest |= apart.fill_null(False)
    if "timestamp" in events:
        same = [
            name for name in ("user", "session", "item", "event", "timestamp", "rating") if name in events
        ]
        who = pl.any_horizontal(
            col(name).is_not_null() for name in ("user", "session", "order") if name in events
        )
        latest &= ordered | ~who | col("timestamp").is_null() | (col("file") == col("file").max().over(same))
    kept = events.filter(latest).drop("file")
    if repeats := len(events) - len(kept):
        report.note(f"Counted once: {count(repeats, 'event')} that more than one file holds.")
    return [kept]


def _holds_orders(part: pl.DataFrame) -> bool:
    return (
        "rating" not in part and part.select(is_kind(Kind.PURCHASE).sum() > is_kind(Kind.RETURN).sum()).item()
    )


def _note_strangers(parts: Sequence[pl.DataFrame], report: Report) -> None:
    users = (part["user"].drop_nulls().head(100).cast(pl.String) for part in parts if "user" in part)
    if len({some.str.contains(EMAIL).sum() > len(some) / 2 for some in users if len(some)}) > 1:
        report.note(
            "One file knows users by e-mail address and another by id, so they count as different people. "
            "If both have the address, choose it with --column user=HEADER."
        )


def _once_per_id(events: pl.DataFrame, report: Report) -> pl.DataFrame:
    """One event may cover several items, so the id counts together with the item."""
    if "event_id" not in events:
        return events
    kept = events.filter(
        col("event_id").is_null() | pl.struct("event_id", "item", "event").is_last_distinct()
    )
    if repeats := len(events) - len(kept):
        report.note(f"Counted once: {count(repeats, 'event')} with a repeated event id.")
    return kept


def _with_whole_orders(events: pl.DataFrame) -> pl.DataFrame:
    """A cancellation or a full refund that names an order and no item undoes each of the order's lines."""
    if not events["item"].has_nulls():
        return events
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


def _without_placeholders(
    events: pl.DataFrame, options: Options, report: Report, guess: bool
) -> pl.DataFrame:
    if "user" not in events:
        return events
    if options.guests is not None:
        found = user_ids(pl.Series(options.guests, dtype=pl.String)).to_list()
    else:
        words = NOBODY + (PERHAPS_NOBODY + NUMBERED_NOBODY) * guess
        spellings = {spelling for word in words for spelling in (word, word.upper(), word.title())} | {"NaN"}
        suspects = events["user"].filter(_among(events["user"], spellings)).unique().cast(pl.String).sort()
        found = [
            name
            for name in suspects
            if name.lower() in map(str.lower, NOBODY) or (guess and _is_crowd(events, name))
        ]
    nobody = _among(events["user"], set(found))
    if not nobody.any():
        return events
    report.note(
        f"The user {' and '.join(map(repr, found))} is read as a guest, "
        f"on {count(int(nobody.sum()), 'event')}."
        + " If that is a real customer, pass --guest ''."
        * (options.guests is None)
    )
    return events.with_columns(user=pl.when(~nobody).then("user"))


def _among(users: pl.Series, names: set[str]) -> pl.Series:
    wanted = pl.Series(list(names), dtype=pl.String).cast(users.dtype)
    return users.to_physical().is_in(wanted.to_physical().implode()).fill_null(False)


def _is_crowd(events: pl.DataFrame, name: str) -> bool:
    """Whether this user has far more orders or visits than one customer would."""
    baskets = [role for role in ("session", "order") if role in events and events[role].count()]
    numbered = name in NUMBERED_NOBODY
    if numbered and (events["user"] == name).sum() < len(events) / 50:
        return False
    size = pl.coalesce(baskets).n_unique() if baskets else pl.len()
    sizes = events.drop_nulls("user").group_by("user").agg(size=size)
    own = int(sizes.filter(col("user") == name)["size"].sum())
    others = sizes.filter(col("user") != name)["size"].to_numpy()
    if not len(others):
        return bool(baskets) and own >= 3
    if not numbered:
        return bool(own >= 3 and own >= 2 * np.median(others))
    outsized = own >= 3 * np.quantile(others, 0.9) and own > others.max() * (2 if baskets else 10)
    return bool(own >= 5 and own >= (own + others.sum()) / 20 and outsized)


def _with_guests(events: pl.DataFrame, report: Report, guess: bool) -> pl.DataFrame:
    if "user" not in events or (guess and not events["user"].count()):
        baskets = [role for role in ("session", "order") if role in events and events[role].count()]
        events = events.with_columns(user=pl.coalesce(*baskets, pl.lit(None, pl.Categorical)))
        if baskets and guess:
            report.note(
                f"No row has a user, so each {baskets[0]} stands for one. "
                "To change that: --column user=HEADER."
            )
    lone = pl.all_horizontal(col(role).is_null() for role in ("user", "session", "order") if role in events)
    if not events["user"].has_nulls() or not (alone := events.select(lone.sum()).item()):
        return events
    # With nothing else to go by, lines of the same second are one basket, and any other line is its own.
    visit = pl.format("{} {}", col("item").cast(pl.String), lone.cum_sum().over("item"))
    if "timestamp" in events:
        instant = col("timestamp").dt.epoch("us")
        visit = pl.when(instant % (60 * SECOND) != 0).then(instant.cast(pl.String)).otherwise(visit)
    visits = pl.when(lone).then("guest " + visit).cast(pl.Categorical)
    report.note(f"Read as one-off guests: {count(alone, 'event')} with no user, order or session.")
    return events.with_columns(session=pl.coalesce(col("^session$"), visits))


def _without_stray_dates(events: pl.DataFrame, report: Report, guess: bool) -> pl.DataFrame:
    """A few dates far from all the others are typing errors or fillers. Their events stay, with no time."""
    day = col("timestamp").dt.epoch("us") // DAY
    tally = events.lazy().group_by(day.alias("day")).len().drop_nulls().sort("day").collect()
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
    return events.with_columns(timestamp=pl.when(~day.is_in(days[stray].tolist())).then("timestamp"))
