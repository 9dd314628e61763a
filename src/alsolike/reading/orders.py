"""What the lines of an order share. Exports often give it on the first line only."""

import polars as pl

from alsolike.reading.report import count
from alsolike.reading.rows import STATUSES, Rows

col = pl.col


def with_first_lines(frame: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """Carry down the order's number, and the state of an order whose later lines say nothing of it."""
    if "order" not in frame or "event" in rows.roles:
        return frame
    heads = [name for name in ("user", "timestamp", *STATUSES) if name in frame]
    if "timestamp" in frame and frame["order"].has_nulls():
        bare = pl.all_horizontal(col("order", *heads).is_null())
        above = col("order").gather(pl.when(~bare).then(pl.int_range(pl.len())).forward_fill())
        gaps, frame = frame["order"].null_count(), frame.with_columns(order=above)
        if joined := gaps - frame["order"].null_count():
            rows.report.conclude("carried down", True)
            rows.report.note(f"{rows.table.name}: {count(joined, 'bare line')} joined the order above.")
    states = [name for name in (*STATUSES, "cancelled", "returned") if name in frame]
    if not states or not any(frame[name].has_nulls() for name in heads):
        return frame
    first = col("order").is_first_distinct() | col("order").is_null()
    if not frame.select(pl.any_horizontal((col(heads).is_not_null() == first).all())).item():
        return frame
    shared = [name for name in states if not frame.filter(~first)[name].count()]
    if any(frame[name].count() for name in shared):
        rows.report.conclude("carried down", True)
    return frame.with_columns(
        pl.when(first).then(name).otherwise(col(name).first().over("order")) for name in shared
    )


def with_order_fields(frame: pl.DataFrame) -> pl.DataFrame:
    """A line without a customer or a date takes its order's, if the order has just one."""
    gaps = [name for name in ("user", "timestamp") if name in frame and frame[name].has_nulls()]
    if "order" not in frame or not gaps:
        return frame
    placed = col("order").is_not_null()
    for name in gaps:
        open_orders = frame.select(col("order").filter(col(name).is_null() & placed).unique())
        given = frame.select("order", name).drop_nulls().join(open_orders, on="order", how="semi").unique()
        given = given.filter(col("order").is_unique())
        if len(given):
            shared = frame.select("order").join(given, on="order", how="left", maintain_order="left")[name]
            frame = frame.with_columns(col(name).fill_null(shared))
    return frame
