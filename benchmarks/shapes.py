"""Simulated shops of many sizes and shapes, each written as `events/*.parquet` and `items.parquet`."""

import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import polars as pl

from alsolike.simulation import Shop

Parts = Iterator[pl.DataFrame]
BUSIEST = "c00007"  # the user who is asked for, and in `whale` has 100,000 events


def whale(parts: Parts) -> Parts:
    """One user has 100,000 events."""
    events = pl.concat(parts)
    yield events.with_columns(
        user=pl.when(pl.int_range(pl.len()) < 100_000).then(pl.lit(BUSIEST)).otherwise("user")
    )


def staple(parts: Parts) -> Parts:
    """Every user has bought the same item."""
    events = pl.concat(parts)
    first = events.drop_nulls("user").unique("user", keep="first", maintain_order=True)
    bought = {"item": events["item"][0], "event": "purchase", "quantity": 1}
    yield events
    yield first.select("user", "timestamp", "session", order="staple-" + pl.col("user")).with_columns(
        pl.lit(value).alias(name) for name, value in bought.items()
    )


def visits(parts: Parts) -> Parts:
    """Nobody is known, and every visit is two clicks."""
    for number, part in enumerate(parts):
        row = pl.int_range(pl.len())
        yield part.select(
            "item",
            session=pl.format("v{}-{}", pl.lit(number), row // 2),
            timestamp=pl.col("timestamp").first().over(row // 2) + row % 2 * pl.lit(timedelta(minutes=1)),
            event=pl.lit("view"),
        )


@dataclass(frozen=True)
class Shape:
    events: int
    users: int
    products: int
    twist: Callable[[Parts], Parts] = iter

    def write(self, folder: Path) -> None:
        shop, draft = Shop(users=self.users, products=self.products), folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        (draft / "events").mkdir(parents=True)
        shop.items.drop("image").write_parquet(draft / "items.parquet")
        for number, part in enumerate(self.twist(shop.chunks(self.events))):
            part.write_parquet(draft / "events" / f"{number:03}.parquet")
        draft.rename(folder)


SHAPES = {
    "small": Shape(50_000, 2_500, 250),
    "1m": Shape(1_000_000, 50_000, 10_000),
    "10m": Shape(10_000_000, 500_000, 10_000),
    "wide": Shape(2_000_000, 100_000, 500_000),
    "whale": Shape(1_000_000, 50_000, 10_000, whale),
    "staple": Shape(1_000_000, 50_000, 10_000, staple),
    "visits": Shape(4_000_000, 200_000, 10_000, visits),
    "100m": Shape(100_000_000, 7_200_000, 200_000),  # five million of them have events
}

if __name__ == "__main__":
    for name in sys.argv[2:]:
        SHAPES[name].write(Path(sys.argv[1]) / name)
