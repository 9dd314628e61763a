"""One table of order lines, clicks or ratings as events."""

import re
from contextlib import suppress

import polars as pl

from alsolike.data.feedback import Kind
from alsolike.errors import InputError
from alsolike.reading import cells, dates
from alsolike.reading.exports import recognise
from alsolike.reading.headers import key
from alsolike.reading.kinds import CHOICES, IGNORED, UNKNOWN, kinds, named_kind, undoings
from alsolike.reading.matching import Matcher
from alsolike.reading.matrix import unfolded
from alsolike.reading.options import Options
from alsolike.reading.orders import with_first_lines, with_order_fields
from alsolike.reading.report import Report, count, some
from alsolike.reading.roles import IDENTITIES, event_roles, require
from alsolike.reading.rows import STATUSES, Rows, garbled
from alsolike.reading.table import Table

col = pl.col
UNNAMED = "what a row without an event name is"
COLUMNS = [
    *("user", "item", "event", "timestamp", "position", "order", "session", "rating", "quantity", "price"),
    *("value", "title", "category", "brand", "event_id", "refund"),
]


def kind(which: Kind) -> pl.Expr:
    return pl.lit(which.value, pl.UInt8)


def is_kind(*which: Kind) -> pl.Expr:
    return pl.any_horizontal(col("event") == one.value for one in which)


def read_events(
    table: Table, matcher: Matcher | None, options: Options, report: Report, scope: str
) -> pl.DataFrame:
    """The columns of `Dataset.events` that the table has, and `event_id` and `refund` for `combine`."""
    table = recognise(table, "events", options)
    roles = event_roles(table, options, scope, matcher.ids if matcher else None)
    if matrix := unfolded(table, roles):
        table, roles = matrix, event_roles(matrix, options, scope, None)
    require(table, roles, "item")
    require(table, roles, *IDENTITIES)
    if "event" in roles and "value" in roles and "rating" not in roles:
        named = kinds(table.texts(roles["event"]), options.events)
        roles |= {"rating": roles["value"]} if Kind.RATING.value in named else {}
    rows = Rows(table, roles, "events", options, report)
    frame = with_time_of_day(rows.read())
    frame = _with_items(frame, rows, matcher)
    frame = _with_kinds(frame, rows)
    _skip_faults(frame, rows)
    rows.note_garbled(frame, "price", "total", "value", "position")
    frame = with_order_fields(with_first_lines(rows.kept(frame), rows))
    frame = _with_reversals(_with_opinions(_with_signs(frame), rows), rows)
    _note_names(rows)
    return frame.select(name for name in COLUMNS if name in frame)


def with_time_of_day(frame: pl.DataFrame) -> pl.DataFrame:
    if "time_of_day" not in frame or "timestamp" not in frame:
        return frame
    since = cells.per_value(frame["time_of_day"].cast(pl.String), dates.clocks).fill_null(0)
    return frame.with_columns(col("timestamp").dt.truncate("1d") + since.cast(pl.Duration("us")))


def _with_items(frame: pl.DataFrame, rows: Rows, matcher: Matcher | None) -> pl.DataFrame:
    """A shop system's line, or one with no id of its own, is looked up by its title."""
    item = matcher.by_id(frame["item"]) if matcher else frame["item"]
    if "title" in frame:
        by_name = rows.table.source is not None or rows.roles["item"] == rows.roles["title"]
        if matcher and by_name:
            item = matcher.by_title(item, frame["title"])
        elif matcher and item.has_nulls():
            item = item.fill_null(matcher.by_title(item, frame["title"]))
        if by_name:
            item = item.fill_null(frame["title"])
    elif matcher and not item.unique().cast(pl.String).is_in(matcher.ids.implode()).any():
        named = matcher.by_title(item, item)  # a "Product" column of titles
        if not named.equals(item):
            rows.report.conclude("whether items go by their titles", True)
        item = named
    return frame.with_columns(item=item)


def _with_kinds(frame: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    roles = rows.roles
    ordered = "order" in roles or "quantity" in roles
    rated = col("rating").is_not_null() if "rating" in roles else pl.lit(False)
    if "event" not in roles or not frame["event"].count():
        usual = kind(which := _usual_kind(frame, rows, ordered))
        rows.report.conclude(UNNAMED, which.name.lower())
        return frame.with_columns(
            event=usual if ordered else pl.when(rated).then(kind(Kind.RATING)).otherwise(usual)
        )
    rows.report.conclude(UNNAMED, "named")
    names = frame["event"]
    found = cells.per_value(names, lambda distinct: kinds(distinct, rows.options.events))
    frame = frame.with_columns(event=found).with_columns(
        col("event").fill_null(pl.when(rated).then(kind(Kind.RATING)))
    )
    unplaced = col("item").is_null() & (col("refund").is_null() if "refund" in frame else True)
    unplaced &= ~(is_kind(Kind.CANCEL) & ("order" in roles))
    rows.skip("not about an item", unplaced & ~is_kind(Kind.PURCHASE, Kind.RATING), fault=False)
    rows.skip("an event that shows no interest", col("event") == IGNORED, fault=False)
    strange = names.filter((found == UNKNOWN) & frame["item"].is_not_null()).unique().cast(pl.String).sort()
    if len(strange):
        fix = f"say what each means with --event NAME=KIND, where KIND is {CHOICES} or ignore"
        reason = f"unknown event {some(strange)}: {fix}"
        rows.skip(reason, col("event") == UNKNOWN, fault=rows.table.source is None)
    rows.skip("no event name", col("event").is_null())
    return frame


def _usual_kind(frame: pl.DataFrame, rows: Rows, ordered: bool) -> Kind:
    """What a row is that names no event and has no rating."""
    roles, name = set(rows.roles), rows.table.name
    if (
        "rating" in roles
        and frame["rating"].count()
        and not ordered
        and not roles & {"session", "price", "total"}
    ):
        return Kind.RATING
    signed = "quantity" in roles and (frame["quantity"] < 0).any()
    named = None if signed or roles & {*STATUSES, "cancelled", "returned"} else named_kind(name)
    if named is not None and (named == Kind.RETURN or "order" not in roles):
        rows.report.note(
            f"{name}: by the file's name, each row is a {named.name.lower()}. An event column overrules that."
        )
        return named
    usual = Kind.VIEW if "session" in roles and not ordered else Kind.PURCHASE
    if (unused := rows.file.unused) and rows.table.headed and not ordered and "rating" not in roles:
        rows.report.note(
            f"{name}: each row is read as a {usual.name.lower()}; {some(unused)} is unused. "
            "For ratings or kinds of event: --column rating=HEADER or --column event=HEADER."
        )
    return usual


def _note_names(rows: Rows) -> None:
    if "user" not in rows.roles:
        return
    users, header = rows.table.texts(rows.roles["user"]), key(rows.file.columns.get("user", ""))
    if users.str.contains(cells.FULL_NAME).sum() > len(users) / 2 or re.search("(?<!user)name$", header):
        rows.report.note(
            f"{rows.where('user')} seems to hold people's names. A model stores them as they are, "
            "and namesakes count as one user. "
            "To keep names out, choose an id or e-mail column with --column user=HEADER."
        )


def _skip_faults(frame: pl.DataFrame, rows: Rows) -> None:
    whole_order = is_kind(Kind.CANCEL) & col("order").is_not_null() if "order" in frame else pl.lit(False)
    if "refund" in frame:
        whole_order |= col("refund").is_not_null()
    nameless = pl.all_horizontal(col(role).is_null() for role in ("item", *IDENTITIES) if role in frame)
    rows.skip("no ids, as in a totals row", nameless & (pl.int_range(pl.len()) >= pl.len() - 20), fault=False)
    rows.skip("no item", col("item").is_null() & ~whole_order)
    for role, expected in (("rating", "a number"), ("quantity", "a number"), ("timestamp", "a date")):
        if garbled(role) in frame:
            needed = is_kind(Kind.RATING) if role == "rating" and "event" in rows.roles else True
            rows.skip(f"the {role} is not {expected}", col(garbled(role)) & needed)
    if "quantity" in frame:
        rows.skip("a quantity of 0", (col("quantity") == 0) & is_kind(Kind.PURCHASE), fault=False)
    if "rating" not in frame:
        rows.skip("a rating event with no rating; see --column rating=HEADER", is_kind(Kind.RATING))
        return
    rows.skip("no rating", is_kind(Kind.RATING) & col("rating").is_null())
    for top in (5, 10):  # one slip of the finger would stretch the scale for everybody
        beyond = frame["rating"].filter(frame["rating"].abs() > top)
        slips = len(beyond) <= frame["rating"].count() / 100 and beyond.n_unique() <= 3
        if len(beyond):
            rows.report.conclude(f"whether ratings beyond {top} are slips", slips)
        if slips:
            rows.skip(
                f"a rating beyond the scale of {top}", (col("rating").abs() > top) & is_kind(Kind.RATING)
            )
            break


def _with_signs(frame: pl.DataFrame) -> pl.DataFrame:
    """A negative quantity or sum of money is a return, and a negative value a dislike."""
    sums = ("total",) if "quantity" in frame else ("total", "price")
    if money := next((name for name in sums if name in frame), None):
        units = col("quantity").fill_null(1) if "quantity" in frame else 1
        refunded = (col(money) < 0) & is_kind(Kind.PURCHASE)
        frame = frame.with_columns(
            event=pl.when(refunded).then(kind(Kind.RETURN)).otherwise("event"),
            price=pl.when(units != 0).then((col(money) / units).abs()),
        )
    if "quantity" in frame:
        back = (col("quantity") < 0) & is_kind(Kind.PURCHASE)
        frame = frame.with_columns(
            event=pl.when(back).then(kind(Kind.RETURN)).otherwise("event"),
            quantity=pl.when(col("quantity") != 0).then(col("quantity").abs()),
        )
    if "value" in frame:
        against = (col("value") < 0) & ~is_kind(Kind.RETURN, Kind.CANCEL, Kind.RATING)
        frame = frame.with_columns(event=pl.when(against).then(kind(Kind.DISLIKE)).otherwise("event"))
    return frame


def _with_opinions(frame: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """An order line that also has a rating is two events."""
    if "rating" not in frame:
        return frame
    rated = col("rating").is_not_null() & ~is_kind(Kind.RATING)
    has_own_rows = frame.select(is_kind(Kind.RATING).any()).item()
    if frame["rating"].count():
        rows.report.conclude("whether ratings have rows of their own", has_own_rows)
    if has_own_rows and "event" in rows.roles:  # on other events, the column then holds a filler or a value
        rated &= (
            is_kind(Kind.PURCHASE) & (col("rating") != 0) & (rows.roles["rating"] != rows.roles.get("value"))
        )
    elif has_own_rows and (unrated := frame["rating"].null_count()):
        taken = "views" if "session" in frame else "purchases"
        rows.report.note(f"{rows.table.name}: {count(unrated, 'row')} without a rating read as {taken}.")
    opinions = frame.filter(rated).with_columns(event=kind(Kind.RATING))
    frame = frame.with_columns(rating=pl.when(is_kind(Kind.RATING)).then("rating"))
    return pl.concat([frame, opinions]) if len(opinions) else frame


def _with_reversals(frame: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """A line of a cancelled or refunded order is a purchase, and then the event that undoes it."""
    undone: list[pl.Expr] = []
    when, units = [col("timestamp")] * ("timestamp" in frame), []
    for role, which in (("cancelled", Kind.CANCEL), ("returned", Kind.RETURN)):
        if role in frame:
            written = cells.text(frame[role])
            dated = written.str.contains(r"[1-9]\d{7}|[1-9]\d*[-/. ]\w+[-/., ]+\d").fill_null(False)
            marked = dated | cells.flags(written).fill_null(False)
            if (counts := _units_undone(written.set(dated, None), role, rows)) is not None:
                marked = (counts > 0).fill_null(False)
                units.append(pl.lit(counts.set(~marked, None)))
            undone.append(pl.when(marked).then(kind(which)))
            with suppress(InputError):  # a doubtful date leaves the reversal at the time of the order
                when.append(pl.lit(dates.times(written.set(~dated, None), "", rows.options.date_order)))
    undone += [pl.lit(cells.per_value(frame[role], undoings)) for role in STATUSES if role in frame]
    if not undone:
        return frame
    reversals = frame.with_columns(undone=pl.coalesce(undone))
    if when:
        reversals = reversals.with_columns(timestamp=pl.max_horizontal(when))
    if units and "quantity" in frame:
        reversals = reversals.with_columns(quantity=pl.min_horizontal(pl.coalesce(units), "quantity"))
    reversals = reversals.filter(is_kind(Kind.PURCHASE), col("undone").is_not_null())
    return pl.concat([frame, reversals.with_columns(event="undone").drop("undone")], how="diagonal")


def _units_undone(written: pl.Series, role: str, rows: Rows) -> pl.Series | None:
    """The column as numbers, if it counts units. Under a header such as "Returned", 1 alone is a yes."""
    counts = rows.numbers(role, written).abs()
    is_count = re.search("qty|quantity", rows.table.keys[rows.roles[role]]) or (counts > 1).any()
    if (counts > 0).any():
        rows.report.conclude(f"whether the {role} column counts units", bool(is_count))
    return counts if is_count else None
