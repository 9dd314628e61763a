"""EASE (Steck, 2019): minimise ‖X − XB‖² + λ‖B‖² with a zero diagonal.

With P = (XᵀX + λI)⁻¹ the answer is B[i, j] = −P[i, j] / P[j, j], and a history x scores xB.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import psutil

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.shards import Shards, even_spans
from alsolike.data.sparse import Sparse, within
from alsolike.errors import InputError
from alsolike.kernels import triangle
from alsolike.kernels.executor import run, serial_blas, spans
from alsolike.kernels.jit import Doubles, Floats, Ints
from alsolike.models.factors import best_of
from alsolike.models.protocol import Allowed, Settings
from alsolike.progress import notice

CELLS = 50  # of XᵀX, which take the memory of one event in a shard


class Params(Settings, frozen=True):
    regularization: Annotated[float, msgspec.Meta(gt=0)] | None = None  # from the data unless given
    max_items: Annotated[int, msgspec.Meta(ge=1)] = 20_000  # 0.8 GB; time grows with the cube


@dataclass(frozen=True)
class Weights:
    """B[i, j] = unit · square[i, j] · scale[i] / scale[j]."""

    square: triangle.Shorts
    unit: float
    scale: Floats

    def times(self, rows: Sparse) -> Floats:
        """rows · B."""
        values = rows.values * self.scale[rows.columns] * np.float32(self.unit)
        product = triangle.combine_rows(rows.offsets, rows.columns, values, self.square)
        product /= self.scale
        return product

    def head(self, count: int) -> Floats:
        """The first rows of B."""
        return self.times(Sparse.singles(np.arange(count, dtype=np.int32), len(self.scale)))


@dataclass(frozen=True)
class Ease:
    kept: Ints  # the items that B covers, ascending
    place: Ints  # by item, its place in `kept`, or -1
    weights: Weights

    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        return self._best(query.tastes.likes, allowed, k)

    def score(self, query: Query, items: Sparse) -> Floats:
        def block(span: tuple[int, int]) -> Floats:
            asked = items.span(*span)
            place = self.place[asked.columns]
            scores = self.weights.times(likes.span(*span))
            return np.where(place >= 0, scores[asked.rows, place], np.float32(0))

        likes = _among(query.tastes.likes, self.place, len(self.kept))
        return np.concatenate(run(block, spans(len(likes), 64)))

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        return self._best(Sparse.singles(items, len(self.place)), allowed, k)

    def fits(self, items: int) -> bool:
        size = len(self.kept)
        shapes = self.weights.square.shape, self.weights.scale.shape, self.place.shape
        shaped = shapes == ((size, size), (size,), (items,))
        return shaped and within(self.kept, items) and within(self.place + 1, size + 1)

    def _best(self, profiles: Sparse, allowed: Allowed, k: int) -> Sparse:
        def block(span: tuple[int, int]) -> Sparse:
            scores = self.weights.times(likes.span(*span))
            best = best_of(scores, Allowed(allowed.items[self.kept], barred.span(*span)), k)
            return Sparse(best.offsets, self.kept[best.columns], best.values, len(self.place))

        likes, barred = (_among(rows, self.place, len(self.kept)) for rows in (profiles, allowed.barred))
        best = Sparse.stack(run(block, spans(len(likes), 64)))
        return best.where(best.values > 0)


def fit(data: Dataset, params: Params) -> Ease:
    counts = data.shards.sum(lambda shard: shard.tastes.likes.column_counts())
    wanted = int(np.count_nonzero(counts))
    size = min(wanted, params.max_items, int(np.sqrt(_free_memory() / 2 / 2)))
    if size < wanted:
        cause = "max_items" if size == params.max_items else "free memory"
        notice(f"ease covers the {size:,} most popular of {wanted:,} items (capped by {cause}).")
    kept = np.sort(np.argsort(-counts, kind="stable")[: max(size, 1)]).astype(np.int32)
    place = np.full(len(counts), -1, np.int32)
    place[kept] = np.arange(len(kept))
    penalty = params.regularization or 4 * max(int(counts.sum()) / max(wanted, 1), 1)
    by_item = data.shards.map(lambda shard: _among(shard.tastes.likes, place, len(kept)).transposed())
    return Ease(kept, place, _weights(_gram(by_item, len(kept)), penalty))


def solve(by_item: Sparse, penalty: float | Doubles) -> Weights:
    """From Xᵀ, in half the memory of one square float32 matrix. The penalty may differ by item."""
    return _weights(_gram(Shards([by_item]), len(by_item)), penalty)


def _gram(by_item: Shards[Sparse], size: int) -> list[Floats]:
    """The panels of XᵀX. A task adds up one band of them, over all shards."""
    by_user, shapes = by_item.map(Sparse.transposed), spans(size, triangle.ROWS)
    shards = by_item.values, by_user.values

    def band(part: tuple[int, int]) -> list[Floats]:
        panels = [np.zeros((stop - start, stop), np.float32) for start, stop in shapes[part[0] : part[1]]]
        for items, users in zip(*shards, strict=True):
            triangle.add_gram(panels, items.arrays, users.arrays)
        return panels

    bands = even_spans(np.array(shapes)[:, 1], by_item.needed(size**2 / CELLS))
    return [panel for panels in by_item.beside(bands).each(band) for panel in panels]


def _weights(panels: list[Floats], penalty: float | Doubles) -> Weights:
    penalties = np.full(panels[-1].shape[1], penalty, np.float32)
    for panel in panels:
        panel[:, -len(panel) :] += np.diag(penalties[: panel.shape[1]][-len(panel) :])
    try:
        with serial_blas():
            triangle.invert(panels, float(np.min(penalty)))
    except np.linalg.LinAlgError:
        raise InputError("ease cannot be solved with so little regularization. Raise it.") from None
    return Weights(*triangle.correlations(panels))


def _among(rows: Sparse, place: Ints, width: int) -> Sparse:
    """The entries whose item has a place, numbered by it."""
    columns = place[rows.columns]
    return Sparse(rows.offsets, columns, rows.values, width).where(columns >= 0)


def _free_memory() -> int:
    """Bytes that the machine has free, or that a container's limit leaves."""
    free: int = psutil.virtual_memory().available
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (text := limit.read_text().strip()).isdigit():
        return min(free, max(int(text) - psutil.Process().memory_info().rss, 0))
    return free
