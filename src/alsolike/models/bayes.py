"""Ratings by Bayesian factorization, averaged over a Gibbs sampler's draws. Nothing in it is tuned per shop.

    rating ~ N(mean + user·item + mood, noise × the user's noisiness × the item's)
    user   ~ N(effects of the items that they met and of their attributes, a learned variance)
    item   ~ N(effects of the users who rated it and of its features, a learned variance)

A user is (bias, 1, …) and an item is (1, bias, …). The mood is a sum of paths that wander as the user's time
passes, each at its own pace, since ratings given together resemble each other. The effects follow the
"flipped" SVD++ of Rendle, Zhang and Koren (2019). Only the item side is kept: `predict` solves for the user
under each kept draw.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import TYPE_CHECKING, Annotated

import numpy as np
from msgspec import Meta
from threadpoolctl import threadpool_limits

from alsolike.data.dataset import Dataset
from alsolike.data.feedback import Kind
from alsolike.data.histories import Histories
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse, pair_keys
from alsolike.kernels.executor import balanced_spans, run
from alsolike.kernels.gibbs import draw_effects, draw_path, draw_vectors
from alsolike.kernels.jit import Doubles, Floats, Ints
from alsolike.kernels.rows import group
from alsolike.kernels.vectors import blank, holds_vectors, lanes
from alsolike.models.mf import rating_scale
from alsolike.models.protocol import Settings
from alsolike.progress import track

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Noise = Callable[[tuple[int, ...]], Floats]

PACES = np.array([2, 60, 3600, 30 * 86400])  # seconds over which each mood fades
USER_FAITH, ITEM_FAITH = 10, 20  # how many ratings' worth of belief that each is as noisy as the others
CERTAIN = 1e8  # the precision that pins a column to 1
WARM_UP = 4  # rounds in which a user's moods settle before predictions count
BLOCK = 2**15  # ratings


class Params(Settings, frozen=True):
    """Each follows from the amount of data unless given."""

    factors: Annotated[int, Meta(ge=1, le=126)] | None = None  # rounded up to fill the vectors
    sweeps: Annotated[int, Meta(ge=1)] | None = None
    draws: Annotated[int, Meta(ge=1)] | None = None  # how many are kept


@dataclass(frozen=True)
class Bayes:
    items: Floats  # draw, item, column
    effects: Floats  # draw, feature of a user, column
    precisions: Floats  # draw, column: of a user around the sum of their effects
    sharpness: Floats  # per item, the precision of a rating by a usual user
    moods: Floats  # the size of each
    mean: float
    unit: float

    def predict(self, query: Query, items: Sparse, times: Doubles) -> Floats:
        known, known_times = timed_ratings(query.histories, query.items)
        times = np.append(known_times, np.where(np.isnan(times), query.now[items.rows], times))
        # What is asked joins each history in time order, as ratings of no weight.
        row, item = np.append(known.rows, items.rows), np.append(known.columns, items.columns)
        value = np.append((known.values - self.mean) / self.unit, np.full_like(items.values, np.nan))
        order = np.lexsort((times, row))
        line = Sparse(known.offsets + items.offsets, item[order], value[order], known.width)
        traits = self.effects.shape[1] - 1 - known.width
        given = query.traits if query.traits.width == traits else Sparse.empty(len(query), traits)
        features, times = describe(query.tastes.pairs, given), times[order]

        def block(span: tuple[int, int]) -> Floats:
            entries = slice(*line.offsets[list(span)])
            return self._fold_in(line.span(*span), times[entries], features[span[0] : span[1]])

        value[order] = np.concatenate(run(block, balanced_spans(line.offsets, BLOCK)))
        return (self.mean + self.unit * value[len(known_times) :]).clip(
            query.feedback.low, query.feedback.high
        )

    def _fold_in(self, line: Sparse, times: Doubles, features: "csr_array[np.float32]") -> Floats:
        """The mean prediction for every entry, by the sampler's step for users with the noise left out."""
        weights, ratings = self.sharpness[line.columns] * ~np.isnan(line.values), np.nan_to_num(line.values)
        raters = Raters(line.with_values(ratings), times, lambda shape: np.zeros(shape, np.float32))
        errors, draws = np.zeros_like(ratings), len(self.items)
        for step in range(-WARM_UP if self.moods.any() else 0, draws):
            prior = features @ self.effects[step % draws], self.precisions[step % draws]
            errors += (step >= 0) * raters.redraw(self.items[step % draws], *prior, weights, self.moods)[1]
        return ratings - errors / np.float32(draws)

    def fits(self, items: int) -> bool:
        draws, size = len(self.items), self.items.shape[-1]
        matching = self.effects.shape[::2] == self.precisions.shape == (draws, size)
        rest = self.sharpness.shape == (items,) and self.moods.shape == PACES.shape
        return holds_vectors(self.items, draws, items) and matching and rest and self.effects.shape[1] > items


def timed_ratings(histories: Histories, items: int) -> tuple[Sparse, Doubles]:
    """Each row's latest rating of each item, oldest first, and their times."""
    rated = histories.where(histories.kind == Kind.RATING)
    pairs = pair_keys(rated.rows, rated.item)
    latest = np.zeros(len(pairs), bool)
    latest[::-1][np.unique(pairs[::-1], return_index=True)[1]] = True
    rated = rated.where(latest)
    return Sparse(rated.offsets, rated.item, rated.value, items), rated.time


def describe(met: Sparse, attributes: Sparse) -> "csr_array[np.float32]":
    """Features for each row: a constant, whom or what it met (at unit length), and its attributes."""
    from scipy.sparse import hstack

    constant = Sparse.singles(np.zeros(len(met), np.int32), 1)
    unit = met.with_values((met.lengths.clip(1) ** -0.5).repeat(met.lengths))
    return hstack([part.to_scipy() for part in (constant, unit, attributes)], format="csr")


def normal(random: np.random.Generator) -> Noise:
    return lambda shape: random.standard_normal(shape, np.float32)


def vectors_for(
    ratings: Sparse, weights: Floats, others: Floats, means: Floats, precisions: Floats, noise: Noise
) -> tuple[Floats, Floats]:
    """A vector for each row, given the other side's, and the error that is left in each rating."""
    drawn, errors = np.empty_like(means), np.empty_like(weights)
    priors = means, precisions, noise(means.shape)
    draw_vectors(*ratings.arrays, weights, others, *priors, drawn, errors, lanes(others))
    return drawn, errors


class Raters:
    """Some users' ratings in time order, and their moods at each."""

    def __init__(self, ratings: Sparse, times: Doubles, noise: Noise) -> None:
        gaps = np.abs(np.diff(times, prepend=np.nan))
        gaps[(ratings.places == 0) | np.isnan(gaps)] = np.inf
        self.ratings, self.noise = ratings, noise
        self.memories = np.exp(-np.minimum(gaps / PACES[:, None], 30)).astype(np.float32)
        self.paths = np.zeros_like(self.memories)

    def redraw(
        self, items: Floats, means: Floats, precisions: Floats, weights: Floats, moods: Floats
    ) -> tuple[Floats, Floats]:
        """Draw the users' vectors and then their moods. Returns the vectors and each rating's error."""
        calm = self.ratings.with_values(self.ratings.values - moods @ self.paths)
        users, errors = vectors_for(calm, weights, items, means, precisions, self.noise)
        for path, memory, size in zip(self.paths, self.memories, moods, strict=True):
            if size:
                errors += size * path
                path[:] = draw_path(memory, errors, weights, float(size), self.noise(errors.shape))
                errors -= size * path
        return users, errors


class Side:
    """The users or the items: their vectors, and the regression on features that is the vectors' prior."""

    def __init__(self, met: Sparse, attributes: Sparse, rows: Ints, size: int, one: int) -> None:
        """Only `rows` take part. Column `one` is the constant."""
        self.random, self.one = np.random.default_rng(one), one
        self.noise, self.features = normal(self.random), describe(met, attributes)
        holders = Sparse.from_scipy(self.features[rows]).transposed()
        shared = np.flatnonzero(holders.lengths > 1).astype(np.int32)  # others teach nothing
        self.kinds = [
            (kind, holders.take(kind)) for kind in np.split(shared, shared.searchsorted([1, 1 + met.width]))
        ]
        self.vectors, self.means = blank(len(rows), size), blank(len(rows), size)
        self.effects = blank(len(holders), size)
        self.vectors += 0.1 * self.noise(self.vectors.shape)
        self.vectors[:, one] = self.means[:, one] = self.effects[0, one] = 1
        self.precisions = self._precisions(self.vectors)
        self.precisions[one] = CERTAIN
        self.shrinkages = np.full((len(self.kinds), self.vectors.shape[1]), 10, np.float32)

    def redraw_prior(self) -> None:
        self.vectors[:, self.one] = 1
        rests = self.vectors - self.means
        self.precisions = self._precisions(rests)
        for (kind, holders), shrinkage in zip(self.kinds, self.shrinkages, strict=True):
            effects = self.effects[kind]
            noise = self.noise(effects.shape)
            draw_effects(*holders.arrays, rests, self.precisions, shrinkage, noise, effects, lanes(rests))
            self.effects[kind], shrinkage[:] = effects, self._precisions(effects)
        self.means = self.vectors - rests
        self.effects[:, self.one] = 0
        self.means[:, self.one] = self.effects[0, self.one] = 1
        self.precisions[self.one] = CERTAIN

    def _precisions(self, values: Floats) -> Floats:
        """A draw of each column's precision, under a weak prior that favours small values."""
        squares = np.einsum("ij,ij->j", values, values)
        return np.asarray(self.random.chisquare(1 + len(values), len(squares)) / (0.1 + squares), np.float32)


class Chain:
    """The sampler's state."""

    def __init__(self, data: Dataset, ratings: Sparse, times: Doubles, raters: Ints, size: int) -> None:
        self.random = np.random.default_rng(2)
        self.rated, item = (part.astype(np.int32) for part in np.unique(ratings.columns, return_inverse=True))
        met, traits = data.tastes.pairs.take(raters), data.traits.take(raters)
        self.users = Side(met, traits, np.arange(len(raters), dtype=np.int32), size, 1)
        self.items = Side(ratings.transposed(), data.features.matrix, self.rated, size, 0)
        by_user = Sparse(np.unique(ratings.offsets), item, ratings.values, len(self.rated))
        self.user, self.item, self.ratings = by_user.rows, item, ratings.values
        self.by_item, self.item_order = by_user.transposed(), group(item, len(self.rated))[1]
        self.blocks = []
        for span in balanced_spans(by_user.offsets, BLOCK):
            entries = slice(*by_user.offsets[list(span)])
            self.blocks.append(
                (slice(*span), entries, Raters(by_user.span(*span), times[entries], self._noise()))
            )
        self.item_blocks = [(span, self._noise()) for span in balanced_spans(self.by_item.offsets, BLOCK)]
        self.moods = np.full(len(PACES), 0.1 * np.isfinite(times).any(), np.float32)
        self.mood = np.zeros_like(self.ratings)
        # A rating's weight is the product of these: one for all, one per user and one per item.
        self.precision, self.trust, self.clarity = 1.0, np.ones(len(raters)), np.ones(len(self.rated))

    def _noise(self) -> Noise:
        return normal(self.random.spawn(1)[0])

    def sweep(self) -> None:
        weights = (self.precision * self.trust).astype(np.float32)[self.user]
        weights *= self.clarity.astype(np.float32)[self.item]
        run(partial(self._redraw_items, self.ratings - self.mood, weights), self.item_blocks)
        errors = np.concatenate(run(partial(self._redraw_users, weights), self.blocks))
        if self.moods.any():
            errors = self._redraw_moods(errors, weights)
        run(call, [self.users.redraw_prior, self.items.redraw_prior, lambda: self._redraw_noise(errors)])

    def _redraw_items(self, calm: Floats, weights: Floats, block: tuple[tuple[int, int], Noise]) -> None:
        (span, noise), rows = block, slice(*block[0])
        entries = self.item_order[slice(*self.by_item.offsets[list(span)])]
        ratings, prior = self.by_item.span(*span).with_values(calm[entries]), self.items
        self.items.vectors[rows], _ = vectors_for(
            ratings, weights[entries], self.users.vectors, prior.means[rows], prior.precisions, noise
        )

    def _redraw_users(self, weights: Floats, block: tuple[slice, slice, Raters]) -> Floats:
        rows, entries, raters = block
        self.users.vectors[rows], errors = raters.redraw(
            self.items.vectors, self.users.means[rows], self.users.precisions, weights[entries], self.moods
        )
        return errors

    def _redraw_moods(self, errors: Floats, weights: Floats) -> Floats:
        """The size of each mood is a regression of the errors on its path. Returns the new errors."""
        paths = np.hstack([raters.paths for *_, raters in self.blocks])
        errors, weighted = errors + self.moods @ paths, paths * weights
        spread = np.linalg.inv(weighted @ paths.T + 25 * np.eye(len(paths)))
        sizes = self.random.multivariate_normal(spread @ (weighted @ errors), spread, method="cholesky")
        self.moods = sizes.astype(np.float32)
        self.mood[:] = self.moods @ paths
        return np.asarray(errors - self.mood)

    def _redraw_noise(self, errors: Floats) -> None:
        squares = errors.astype(np.float64) ** 2

        def precisions(owner: Ints, other: Doubles, faith: float) -> Doubles:
            total = faith + self.precision * np.bincount(owner, squares * other)
            return self.random.chisquare(faith + np.bincount(owner)) / total

        self.trust = precisions(self.user, self.clarity[self.item], USER_FAITH)
        trust = self.trust[self.user]
        self.clarity = precisions(self.item, trust, ITEM_FAITH)
        total = 2 + (squares * trust) @ self.clarity[self.item]
        self.precision = self.random.chisquare(4 + len(errors)) / float(total)

    def state(self) -> tuple[Floats, ...]:
        """The arrays of a `Bayes`, as they are now. An item without ratings has its prior mean."""
        items = self.items.features @ self.items.effects
        sharpness = np.full(len(items), self.precision, np.float32)
        items[self.rated], sharpness[self.rated] = self.items.vectors, self.precision * self.clarity
        return items, self.users.effects, self.users.precisions, sharpness, np.abs(self.moods)


def fit(data: Dataset, params: Params) -> Bayes:
    ratings, times = timed_ratings(data.histories, len(data.catalog))
    count, (mean, unit) = len(times), rating_scale(ratings, data.feedback, "bayes")
    ratings = ratings.with_values((ratings.values - mean) / unit)
    raters = np.flatnonzero(ratings.lengths).astype(np.int32)
    scant = count < max(20_000, 4 * len(raters))
    size = 2 + (params.factors or (6 if scant else 14 if count < 300_000 else 30))
    # Where few events are ratings, a sweep's work lies in the raters and in all else that they met.
    work = max(count, (data.tastes.pairs.lengths[raters].sum() + 30 * len(raters)) / 5)
    sweeps = params.sweeps or int(np.clip(600 * (1e5 / work) ** (1 / 3), 60, min(600, 200 + count / 100)))
    draws = min(params.draws or int(np.clip(5e6 / (ratings.width * size), 8, 32)), sweeps)
    # Each kept draw is the mean of a short run of sweeps, which is steadier than any one of them.
    window = max(sweeps * 4 // 5 // draws, 1)
    with threadpool_limits(1):
        chain = Chain(data, ratings, times, raters, size)
        kept = [np.zeros((draws, *array.shape), np.float32) for array in chain.state()]
        for left in track(range(sweeps - 1, -1, -1), "bayes", sweeps):
            chain.sweep()
            if left < draws * window:
                for total, array in zip(kept, chain.state(), strict=True):
                    total[left // window] += array / window
    items, effects, precisions, sharpness, moods = kept
    return Bayes(items, effects, precisions, sharpness.mean(axis=0), moods.mean(axis=0), mean, unit)
