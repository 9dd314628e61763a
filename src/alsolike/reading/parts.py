"""A Parquet table that was written in parts, as Spark, Dask, DuckDB and BigQuery do.

Parts are told by their names. Files such as orders-2024-05.parquet are exports, which may overlap, and are
read one by one.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from alsolike.reading.headers import EVENTS, key
from alsolike.reading.report import count

PART = re.compile(
    r"""(?:part|data|chunk|shard)[-_.]?(?!(?:19|20)\d\d)\d+\b.*   # part-00000-….snappy, data_0
    | \d{1,3} | [0-9a-f-]{32}.*                                  # 7, or a random name
    | (?P<stem>.*?)[-_.]?(?<!\d)(?:\d{3}|00\d\d+)(?!\d).*        # events-000, train-00001-of-00004""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Parts:
    files: tuple[Path, ...]

    @classmethod
    def of(cls, files: Iterable[Path]) -> "Parts":
        """A file that is given twice counts once."""
        return cls(tuple({file.resolve(): file for file in files}.values()))

    @property
    def name(self) -> str:
        return _table(self.files[0]).name

    @property
    def form(self) -> str:
        return f"Parquet, {count(len(self.files), 'part')}"

    def scan(self) -> pl.LazyFrame:
        """A folder such as event=view adds a column. A folder's date yields to the rows' own times."""
        own = pl.read_parquet_schema(self.files[0])
        names = _partitions(self.files[0])
        rows = pl.scan_parquet(
            list(self.files),
            glob=False,
            hive_partitioning=bool(names),
            hive_schema={name: own.get(name, pl.String) for name in names} or None,
        )
        timed = any(kind.is_temporal() or key(name) in EVENTS["timestamp"] for name, kind in own.items())
        return rows.drop(
            name for name in names if timed and name not in own and key(name) in EVENTS["timestamp"]
        )


def whole_of(member: object) -> object:
    """What a part shares with the other parts of its table, and with nothing else. None if it is no part."""
    if not isinstance(member, Path) or member.suffix.lower() not in (".parquet", ".pq"):
        return None
    if not PART.fullmatch(member.stem) and "=" not in member.parent.name:
        return None
    try:
        return _table(member), *_partitions(member), str(pl.read_parquet_schema(member))
    except (OSError, pl.exceptions.PolarsError):  # read alone, it gets a message that names it
        return None


def _table(file: Path) -> Path:
    """events/day=1/part-0.parquet belongs to events, and shop/views-000.parquet to shop/views."""
    folder = next(folder for folder in file.absolute().parents if "=" not in folder.name)
    named = PART.fullmatch(file.stem)
    return folder / ((named and named["stem"]) or "")


def _partitions(file: Path) -> list[str]:
    return [folder.partition("=")[0] for folder in file.parent.parts if "=" in folder]
