"""A Parquet table that was written in parts, as Spark, Dask, DuckDB and BigQuery do.

Parts are told by their names. Files such as orders-2024-05.parquet are exports, which may overlap, and are
read one by one.
"""

import os
import re
from collections.abc import Iterable, Sequence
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
FIRST = re.compile(r"(?<![\da-f])0+(?![\da-f])")  # programs count parts from 0, and people exports from 1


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
        """A folder such as event=view adds a column, unless the rows have their own for that role."""
        own = pl.read_parquet_schema(self.files[0])
        names = _partitions(self.files[0])
        rows = pl.scan_parquet(
            list(self.files),
            glob=False,
            hive_partitioning=bool(names),
            hive_schema={name: own.get(name, pl.String) for name in names} or None,
        )
        held = {role for role, known in EVENTS.items() if any(key(name) in known for name in own)}
        held |= {"timestamp" for kind in own.values() if kind.is_temporal()}
        return rows.drop(n for n in names if n not in own and any(key(n) in EVENTS[role] for role in held))


def whole_of(member: object) -> object:
    """What a part shares with the other parts of its table, and with nothing else. None if it is no part."""
    if not isinstance(member, Path) or member.suffix.lower() not in (".parquet", ".pq"):
        return None
    copied = " " in member.stem  # as in "part-0 (1)"
    if copied or (not PART.fullmatch(member.stem) and "=" not in member.parent.name):
        return None
    try:
        return _table(member), *_partitions(member), str(pl.read_parquet_schema(member))
    except (OSError, pl.exceptions.PolarsError):  # read alone, it gets a message that names it
        return None


def joined(files: Sequence[Path]) -> list[Parts | Path]:
    """Files with one `whole_of`, joined as far as they surely do not repeat each other."""
    folders: dict[Path, list[Path]] = {}
    for file in files:
        folders.setdefault(file.parent.resolve(), []).append(file)
    tables: list[Parts | Path] = []
    for folder, own in folders.items():
        if any(FIRST.search(file.stem) for file in own):
            tables.append(Parts.of(own))
        else:
            tables += [Parts.of([file]) if "=" in folder.name else file for file in own]
    return [Parts.of(files)] if 1 < len(folders) == len(tables) and _in_sequence(files) else tables


def _in_sequence(files: Sequence[Path]) -> bool:
    """Whether the outermost folders hold separate periods, as days of a table do and snapshots do not."""
    times = [name for name, kind in pl.read_parquet_schema(files[0]).items() if kind.is_temporal()]
    paths = [file.absolute() for file in files]
    depth, periods = len(Path(os.path.commonpath(paths)).parts), dict[str, list[Path]]()
    for path in paths:
        periods.setdefault(path.parts[depth], []).append(path)
    scans = [pl.scan_parquet(own, glob=False, hive_partitioning=False) for own in periods.values()]

    def apart(time: str) -> bool:
        ends = pl.concat(scan.select(first=pl.min(time), last=pl.max(time)) for scan in scans).sort("first")
        first, last = ends.collect()
        return (last[:-1] < first[1:]).fill_null(False).all()

    try:
        return bool(times) and all(map(apart, times))
    except pl.exceptions.PolarsError:  # the file at fault is named when it is read
        return False


def _table(file: Path) -> Path:
    """events/day=1/part-0.parquet belongs to events, and shop/views-000.parquet to shop/views."""
    folder = next(folder for folder in file.absolute().parents if "=" not in folder.name)
    named = PART.fullmatch(file.stem)
    return folder / ((named["stem"] or "") if named else file.stem)


def _partitions(file: Path) -> list[str]:
    return [folder.partition("=")[0] for folder in file.parent.parts if "=" in folder]
