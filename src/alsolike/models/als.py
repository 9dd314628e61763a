"""Matrix factorization for implicit feedback, by alternating least squares (Hu, Koren and Volinsky, 2008).

    minimise  Σ (1 + alpha·weight) (liked − user·item)²  +  regularization (Σ ‖user‖² + Σ ‖item‖²)

The first sum runs over every user and item; `liked` is 1 where the weight is positive and 0 elsewhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta
from threadpoolctl import threadpool_limits

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.shards import Shards, even_spans
from alsolike.data.sparse import Sparse, starts_of
from alsolike.errors import InputError
from alsolike.kernels.als import improve, solve
from alsolike.kernels.executor import balanced_spans, run, spans
from alsolike.kernels.jit import Doubles, Floats, Ints, Longs
from alsolike.kernels.vectors import blank, holds_vectors, lanes
from alsolike.models.factors import ItemFactors
from alsolike.models.protocol import Allowed, Settings
from alsolike.progress import track

STRETCH = 1.7  # overshooting each half step (over-relaxation) saves iterations


class Params(Settings, frozen=True):
    factors: Annotated[int, Meta(ge=1, le=1024)] = 64
    iterations: Annotated[int, Meta(ge=1)] = 10
    regularization: Annotated[float, Meta(ge=0, le=1e9)] | None = None  # 20, or less on little data
    alpha: Annotated[float, Meta(ge=0, le=1e9)] | None = None  # from 2 on dense data to 50 on sparse


@dataclass(frozen=True)
class ALS:
    factors: ItemFactors  # turned so that their Gram matrix is diagonal
    diagonal: Floats  # that diagonal, plus the regularization
    alpha: float

    def users(self, query: Query) -> Floats:
        """The vector that minimises the loss for each row's history."""
        likes = query.tastes.likes
        extra = likes.values * np.float32(self.alpha)
        return least_squares(likes.with_values(extra), 1 + extra, self.factors.vectors, self.diagonal, 0.005)

    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        return self.factors.best(self.users(query), allowed, k)

    def score(self, query: Query, items: Sparse) -> Floats:
        return self.factors.at(self.users(query), items)

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        return self.factors.similar(items, allowed, k)

    def fits(self, items: int) -> bool:
        vectors = self.factors.vectors
        return holds_vectors(vectors, items) and self.diagonal.shape == vectors.shape[1:]


def least_squares(weights: Sparse, targets: Floats, fixed: Floats, diagonal: Floats, error: float) -> Floats:
    """For each row, the x with (diagonal + Σ weight·yyᵀ) x = Σ target·y, to a relative `error`."""
    solved = np.empty((len(weights), fixed.shape[1]), np.float32)

    def block(span: tuple[int, int]) -> None:
        offsets, rows = weights.offsets[span[0] : span[1] + 1], solved[span[0] : span[1]]
        solve(offsets, weights.columns, weights.values, targets, fixed, diagonal, rows, error, lanes(fixed))

    run(block, balanced_spans(weights.offsets, 2**16))
    return solved


class Block(NamedTuple):
    """A shard of one side's rows."""

    extra: Sparse  # confidence above 1
    needs: list[Ints] | None = None  # if not all of the other side, the rows in each of its shards


class Side:
    """The users or the items, during a fit."""

    def __init__(self, blocks: Shards[Block], vectors: Shards[Floats], factors: int) -> None:
        self.blocks, self.vectors, self.factors = blocks, vectors, factors
        self.gram = np.zeros((factors, factors))

    def align(self, other: "Side", regularization: float) -> tuple[Floats, Floats]:
        """Change basis so that the Gram matrix is diagonal and each factor is as large here as in `other`.

        That changes no score and can only lower the penalty. Returns the diagonal with the regularization
        added, and the change that `other` must make.
        """
        mine, axes = np.linalg.eigh(self.gram)
        mine, theirs = mine.clip(0), ((other.gram @ axes) * axes).sum(axis=0).clip(0)
        floor = 1e-6 * max(mine[-1], theirs.max()) + 1e-20  # more factors than the data has leaves some empty
        scale = ((mine + floor) / (theirs + floor)) ** 0.25 if theirs.any() else 1
        self.vectors = self.vectors.map(partial(_turned, (axes / scale).astype(np.float32)))
        self.gram = np.diag(mine / scale**2)
        diagonal = np.ones(blank(0, self.factors).shape[1], np.float32)
        diagonal[: self.factors] = mine / scale**2 + regularization + floor
        return diagonal, (axes * scale).astype(np.float32)

    def follow(self, other: "Side", regularization: float, stretch: float) -> None:
        """Lower the loss with `other` held still."""
        diagonal, basis = other.align(self, regularization)
        step = partial(_followed, diagonal, basis, stretch, other.vectors.values)
        self.vectors, self.gram = self.vectors.map_and_sum(step, self.blocks)
        if not np.isfinite(self.gram).all():
            raise InputError("als diverged. Try a lower alpha or a higher regularization.")


def fit(data: Dataset, params: Params) -> ALS:
    alpha, regularization, factors = params.alpha, params.regularization, params.factors
    counts, rows = data.shards.sum(_counts)
    if alpha is None:
        alpha = float(np.clip(0.03 * rows * np.count_nonzero(counts) / max(counts.sum(), 1), 2, 50))
    if regularization is None:
        regularization = min(20, int(counts.sum()) ** 0.5 / 8)
    by_user = data.shards.map(lambda shard: Block(_times(shard.tastes.likes, alpha)))
    cuts = by_user.beside(even_spans(counts, by_user.needed(counts.sum() * (1 + factors / 64))))
    start = np.random.default_rng(0).random((len(counts), factors), np.float32) - 0.5
    start *= (counts > 0)[:, None] * np.float32(0.3)
    users = Side(by_user, by_user.map(lambda block: blank(len(block.extra), factors)), factors)
    items = Side(_by_item(by_user, cuts), cuts.map(lambda span: _padded(start[span[0] : span[1]])), factors)
    with threadpool_limits(1):
        items.gram = (start.T @ start).astype(np.float64)
        for iteration in track(range(params.iterations), "als", params.iterations):
            stretch = STRETCH if 0 < iteration < params.iterations - 1 else 1.0
            users.follow(items, regularization, stretch)
            items.follow(users, regularization, stretch)
        diagonal, _ = items.align(users, regularization)
    return ALS(ItemFactors(_gathered(items.vectors.values, None)), diagonal, alpha)


def _counts(shard: Dataset) -> tuple[Longs, int]:
    """The likes of each item, and the rows that have any."""
    return shard.tastes.likes.column_counts(), int(np.count_nonzero(shard.tastes.likes.lengths))


def _times(likes: Sparse, alpha: float) -> Sparse:
    return likes.with_values(likes.values * alpha)


def _padded(vectors: Floats) -> Floats:
    padded = blank(*vectors.shape)
    padded[:, : vectors.shape[1]] = vectors
    return padded


def _by_item(by_user: Shards[Block], cuts: Shards[tuple[int, int]]) -> Shards[Block]:
    transposed = by_user.map(lambda block: Block(block.extra.transposed()))
    return transposed if len(by_user) == len(cuts) == 1 else cuts.map(partial(_items, transposed.values))


def _items(shards: Sequence[Block], span: tuple[int, int]) -> Block:
    """Some items' entries in all shards, with only their own users numbered."""
    entries, needs, width = [], [], 0
    for shard in shards:
        part = shard.extra.span(*span)
        users, numbers = np.unique(part.columns, return_inverse=True)
        entries.append((part.rows, (numbers + width).astype(np.int32), part.values.copy()))
        needs.append(users)
        width += len(users)
    row, column, value = map(np.concatenate, zip(*entries, strict=True))
    return Block(Sparse.of(row, column, value, (span[1] - span[0], width)), needs)


def _gathered(shards: Sequence[Floats], needs: list[Ints] | None) -> Floats:
    """Some rows of each shard, or all, in one array."""
    if needs is None and len(shards) == 1:
        return shards[0]
    needs = needs or [np.arange(len(shard), dtype=np.int32) for shard in shards]
    starts = starts_of(list(map(len, needs)))
    vectors = blank(starts[-1], shards[0].shape[1])
    for shard, rows, start in zip(shards, needs, starts, strict=False):
        shard.take(rows, 0, vectors[start : start + len(rows)], "clip")
    return vectors


def _turn(basis: Floats, vectors: Floats) -> None:
    for start, stop in spans(len(vectors), 512):
        rows = vectors[start:stop, : len(basis)]
        rows[:] = rows @ basis


def _turned(basis: Floats, vectors: Floats) -> Floats:
    run(partial(_turn, basis), [vectors[start:stop] for start, stop in spans(len(vectors), 8192)])
    return vectors


def _followed(
    diagonal: Floats, basis: Floats, stretch: float, others: Sequence[Floats], vectors: Floats, block: Block
) -> tuple[Floats, Doubles]:
    """A shard's vectors after one step, and their Gram matrix."""
    extra, fixed, factors = block.extra, _gathered(others, block.needs), len(basis)

    def step(span: tuple[int, int]) -> Floats:
        offsets, rows = extra.offsets[span[0] : span[1] + 1], vectors[span[0] : span[1]]
        _turn(basis, rows)
        improve(offsets, extra.columns, extra.values, fixed, diagonal, rows, stretch, lanes(rows))
        return rows[:, :factors].T @ rows[:, :factors]

    work = extra.offsets + np.arange(len(extra) + 1) * (16 + factors // 4)  # in entries
    grams = run(step, balanced_spans(work, max(int(work[-1]) // 64, 2**17)))
    return vectors, np.array(grams, np.float64).sum(axis=0)
