"""Moving the rows of a sharded table, so that rows which belong together share a shard."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from alsolike.data.shards import Shards, rows_in
from alsolike.data.sparse import starts_of
from alsolike.kernels.jit import Bytes, Ints, Longs
from alsolike.kernels.rows import group

Tables = Shards[pl.DataFrame]
Step = Callable[[pl.DataFrame], pl.DataFrame]
Parcels = tuple[Longs, Bytes]  # a table for each destination, end to end

ORDER = ("file", "line")  # rows that have these columns are put back in their order


def _same(table: pl.DataFrame) -> pl.DataFrame:
    return table


def together(tables: Tables, key: pl.Expr, then: Step = _same) -> Tables:
    """`then` of tables in which rows with the same `key` have met. Rows whose key is null go anywhere.

    A key must hold no categories, whose codes differ from one process to the next.
    """
    if tables.needed(0) == 1:
        return Shards([then(pl.concat(tables.values, how="diagonal"))])
    count = tables.needed(rows_in(tables))
    spread = pl.when(key.is_null()).then(pl.int_range(pl.len(), dtype=pl.UInt64)).otherwise(key.hash())
    place = (spread % count).cast(pl.Int32)
    return dealt(tables, lambda table: table.select(place).to_series().to_numpy(writable=True), count, then)


def dealt(tables: Tables, place: Callable[[pl.DataFrame], Ints], count: int, then: Step = _same) -> Tables:
    """`then` of `count` tables, given the `place` of each row among them."""
    parcels = tables.map(lambda table: _packed(table, place(table), count))
    return tables.beside(range(count)).map(partial(_unpacked, parcels.values, then))


def _packed(table: pl.DataFrame, places: Ints, count: int) -> Parcels:
    offsets, rows = group(places, count)
    table = table.rechunk()
    parcels = [
        table[rows[start:stop]].write_ipc_stream(None, compression="lz4").getvalue()
        for start, stop in pairwise(offsets)
    ]
    return starts_of(list(map(len, parcels))), np.frombuffer(b"".join(parcels), np.uint8)


def _unpacked(parcels: Sequence[Parcels], then: Step, place: int) -> pl.DataFrame:
    ours = (content[starts[place] : starts[place + 1]].tobytes() for starts, content in parcels)
    table = pl.concat(map(pl.read_ipc_stream, ours), how="diagonal", rechunk=True)
    return then(table.sort(ORDER, maintain_order=True) if set(ORDER) <= set(table.columns) else table)
