"""Shards that lie in files, and are worked on by a cluster."""

import os
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from alsolike.cluster.connection import Cluster
from alsolike.cluster.scratch import Files, Folder, private
from alsolike.cluster.tasks import Job
from alsolike.data.shards import Outline, Shards, total
from alsolike.data.sparse import starts_of

T = TypeVar("T")
R = TypeVar("R")
S = TypeVar("S")


@dataclass(frozen=True)
class Remote(Shards[T]):
    values: Files
    cluster: Cluster

    @classmethod
    def of(cls, values: Sequence[R], cluster: Cluster) -> "Remote[R]":
        files = cluster.files(len(values))
        for place, value in enumerate(values):
            files.put(place, value)
        return Remote(files, cluster)

    def map(self, function: Callable[..., R], *others: Shards[Any]) -> "Remote[R]":
        return Remote(self._run(lambda *values: [function(*values)], others, 1)[0], self.cluster)

    def each(self, function: Callable[..., R], *others: Shards[Any]) -> list[R]:
        return list(replace(self._run(lambda *values: [function(*values)], others, 1)[0], mapped=False))

    def map_and_sum(self, function: Callable[..., tuple[R, S]], *others: Shards[Any]) -> tuple[Shards[R], S]:
        kept, summed = self._run(function, others, 2)
        return Remote(kept, self.cluster), total(summed)

    def joined(self, function: Callable[[T], NDArray[Any]]) -> NDArray[Any]:
        sizes, kinds = zip(*self.each(lambda shard: (len(part := function(shard)), part.dtype)), strict=True)
        folder, starts = Folder(self.cluster.folder), starts_of(sizes)
        path = folder.path / "joined.npy"
        path.touch(0o600)
        header = np.lib.format.open_memmap(path, "w+", kinds[0], (int(starts[-1]),)).offset
        self.each(partial(_write_at, path, function), self.beside(header + starts[:-1] * kinds[0].itemsize))
        joined: NDArray[Any] = np.load(path, mmap_mode="c")
        weakref.finalize(joined, lambda: folder.remove())  # which keeps the folder until then
        return joined

    def outlines(self) -> list[Outline]:
        return [self.values.outline(place) for place in range(len(self))]

    def beside(self, values: Sequence[R]) -> "Remote[R]":
        return Remote.of(values, self.cluster)

    def needed(self, entries: float) -> int:
        return self.cluster.needed(entries)

    def _run(
        self, function: Callable[..., Sequence[Any]], others: Sequence[Shards[Any]], results: int
    ) -> list[Files]:
        outputs = [self.cluster.files(len(self)) for _ in range(results)]
        self.cluster.run(Job(function, [shards.values for shards in (self, *others)], outputs))
        return outputs


def _write_at(path: Path, function: Callable[[T], NDArray[Any]], shard: T, start: int) -> None:
    with private(path) as file:
        file.seek(start)
        file.write(function(shard).data)
        file.flush()
        os.fsync(file)
