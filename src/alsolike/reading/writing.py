"""Tables to a file that is replaced only once it is complete."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import polars as pl

from alsolike.errors import InputError
from alsolike.reading.cells import FORMULA


def write(tables: Iterable[pl.DataFrame], path: str | os.PathLike[str]) -> None:
    """Write tables with the same columns, one after another, as .csv, .parquet or .jsonl."""
    target = Path(path).expanduser()
    writer = WRITERS.get(target.suffix.lower())
    if writer is None:
        raise InputError(f"Cannot write {target}: the name must end in .csv, .parquet or .jsonl.")
    partial = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode & 0o777)
            writer(iter(tables), file)
        partial.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from None
    finally:
        if partial.exists():
            partial.unlink()


def _csv(tables: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    """A spreadsheet runs a cell that starts with = + - or @. An apostrophe stops it; reading drops that."""
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    for number, table in enumerate(tables):
        flat = table.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
        guarded = flat.with_columns(text.str.replace(f"^({FORMULA})", "'${1}"))
        guarded.write_csv(file, include_header=number == 0)


def _jsonl(tables: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    for table in tables:
        table.write_ndjson(file)


def _parquet(tables: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    """Parts are made on this thread and spooled, since Polars would pull them from one of its own."""
    with TemporaryDirectory(dir=Path(file.name).parent, prefix=".alsolike") as folder:
        parts = []
        for number, table in enumerate(tables):
            parts.append(Path(folder, f"{number}.arrow"))
            table.write_ipc(parts[-1])
        (pl.scan_ipc(parts, glob=False) if parts else pl.LazyFrame()).sink_parquet(file)


WRITERS = {".csv": _csv, ".parquet": _parquet, ".jsonl": _jsonl}
