"""Lists for many users, made by a cluster's workers."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from alsolike import storage
from alsolike.cluster import Cluster, Remote
from alsolike.cluster.scratch import Folder, private
from alsolike.data.histories import Histories
from alsolike.data.ids import Ids
from alsolike.data.shards import Shards, even_spans
from alsolike.data.sparse import Sparse
from alsolike.errors import InputError
from alsolike.kernels.jit import Ints
from alsolike.recommender.customers import SECRET, Customers

R = TypeVar("R")

MARK = "_alsolike-lists"  # in a folder that may be replaced


class _Block(NamedTuple):
    number: int
    users: pl.Series
    rows: Ints  # of those who are known, ascending
    ids: pl.Series  # for each of the rows
    traits: Sparse


@dataclass(frozen=True)
class Batch:
    customers: Customers
    users: pl.Series
    n: int
    lists: Callable[[Customers, pl.Series], pl.DataFrame]  # for some users, from a store that has them

    def tables(self, cluster: Cluster) -> Shards[pl.DataFrame]:
        return self._run(cluster, lambda _, table: table)

    def write(self, cluster: Cluster, folder: Path) -> None:
        """A Parquet file for each block of users, in a folder that appears only once it is complete."""
        check_destination(folder)
        draft = Folder(folder.parent)
        try:
            parts = draft.path / "parts"
            parts.mkdir(0o700)
            written = self._run(cluster, partial(_write_part, draft.path))
            for name in written.values:
                (draft.path / name).rename(parts / name)
            (parts / MARK).touch(0o600)
            check_destination(folder)
            if folder.exists():
                folder.rename(draft.path / "earlier")
            parts.rename(folder)
        finally:
            draft.remove()

    def _run(self, cluster: Cluster, finish: Callable[[int, pl.DataFrame], R]) -> Shards[R]:
        customers, users, lists = self.customers, self.users, self.lists
        everyone = users is customers.ids.names
        rows = np.arange(len(users), dtype=np.int32) if everyone else customers.rows(users)
        sizes = np.append(customers.histories.lengths, 0)[rows] + self.n
        blocks = []
        for number, (start, stop) in enumerate(even_spans(sizes, cluster.needed(sizes.sum()))):
            own = np.unique(rows[start:stop][rows[start:stop] >= 0])
            known = customers.ids.names.gather(own), customers.traits.take(own)
            blocks.append(_Block(number, users[start:stop], own, *known))
        store = _shared(customers.histories, Folder(cluster.folder))
        path, keys = store.path, (customers.key or os.environ.get(SECRET, ""), customers.key_check)

        def work(block: _Block) -> R:
            some = Customers(Ids(block.ids), _mapped(path).take(block.rows), block.traits, *keys)
            return finish(block.number, lists(some, block.users))

        return Remote.of(blocks, cluster).map(work)


def check_destination(folder: Path) -> None:
    if not folder.parent.is_dir():
        raise InputError(f"Cannot write {folder}: there is no folder {folder.parent}.")
    if folder.exists() and not (folder / MARK).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(
            f"{folder} exists and does not hold lists from an earlier run. Choose another folder."
        )


def _shared(histories: Histories, folder: Folder) -> Folder:
    """A saved model's files are linked, so they are not read here, and a retraining cannot take them away."""
    for column in fields(histories):
        array, path = getattr(histories, column.name), folder.path / f"{column.name}.npy"
        if not storage.adopt(array, path):
            with private(path) as file:
                np.save(file, array)
    return folder


def _mapped(folder: Path) -> Histories:
    paths = (folder / f"{column.name}.npy" for column in fields(Histories))
    return Histories(*(np.asarray(np.load(path, mmap_mode="c")) for path in paths))


def _write_part(folder: Path, number: int, table: pl.DataFrame) -> str:
    draft, name = folder / os.urandom(8).hex(), f"part-{number:05}.parquet"
    with private(draft) as file:
        table.write_parquet(file)
    draft.replace(folder / name)
    return name
