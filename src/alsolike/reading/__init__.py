"""From the files that a shop has to a `Dataset`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from alsolike.data.dataset import Dataset
from alsolike.data.feedback import Kind
from alsolike.reading.options import Options

_NAMES = {
    "invoiceno": "order", "stockcode": "item", "invoicedate": "timestamp", "unitprice": "price",
    "customerid": "user", "userid": "user", "itemid": "item", "genres": "tags",
}  # fmt: skip


def canonical_id(value: object) -> str:
    text = re.sub(r"^(\d+)\.0$", r"\1", str(value).strip())
    return text.lower() if "@" in text else text


def _table(source: Any) -> pl.DataFrame:
    if isinstance(source, str | Path):
        parquet = str(source).endswith(".parquet")
        source = pl.read_parquet(source) if parquet else pl.read_csv(source, infer_schema=False)
    table = pl.DataFrame(source).rename(lambda name: _NAMES.get(name.lower().replace("_", ""), name.lower()))
    ids = pl.selectors.by_name("user", "item", "order", "session", "group", require_all=False)
    numbers = pl.selectors.by_name(
        "rating", "quantity", "price", "cost", "stock", "value", "position", require_all=False
    )
    return table.with_columns(
        ids.cast(pl.String).str.strip_suffix(".0"),
        numbers.cast(pl.Float64),
        (pl.selectors.matches("^timestamp$") & pl.selectors.string()).str.to_datetime(time_unit="us"),
        (pl.selectors.matches("^tags$") & pl.selectors.string()).str.split("|"),
    )


def read_recent(source: Any, catalog_table: pl.DataFrame | None, options: Options) -> pl.DataFrame:
    table = _table(source).rename({"description": "title"}, strict=False)
    kind = pl.lit(Kind.RATING.value if "rating" in table else Kind.PURCHASE.value)
    if "event" in table:
        kind = pl.col("event").str.to_uppercase().replace_strict({kind.name: kind.value for kind in Kind})
    if "quantity" in table:
        kind = pl.when(pl.col("quantity") < 0).then(Kind.RETURN.value).otherwise(kind)
    return table.select(
        pl.col("^(user|item|order|session|title)$").cast(pl.Categorical),
        pl.col("^(timestamp|position|rating|price|value)$"),
        pl.col("^quantity$").abs(),
        event=kind.cast(pl.UInt8),
    )


def read_items(source: Any, options: Options) -> pl.DataFrame:
    return _table(source)


def read_profiles(source: Any, options: Options) -> pl.DataFrame:
    return _table(source)


def read_users(source: Any, options: Options) -> pl.Series:
    return _table(source)["user"].drop_nulls().unique(maintain_order=True)


def read_pairs(source: Any, options: Options) -> pl.DataFrame:
    return _table(source).select("user", "item", "^timestamp$")


def read(*events: Any, items: Any = None, profiles: Any = None, **options: Any) -> Dataset:
    given = Options.of(options)
    return Dataset(
        pl.concat([read_recent(source, None, given) for source in events], how="diagonal"),
        None if items is None else read_items(items, given),
        None if profiles is None else read_profiles(profiles, given),
    )


def write(tables: Iterable[pl.DataFrame], path: str | Path) -> None:
    table = pl.concat(tables)
    {".csv": table.write_csv, ".parquet": table.write_parquet, ".jsonl": table.write_ndjson}[Path(path).suffix](path)
