"""How each item stands, whoever asks. Counts are taken relative to the average, so periods compare."""

from functools import partial

import numpy as np

from alsolike.data.dataset import Dataset, piecewise
from alsolike.data.pieces import Piece
from alsolike.data.shards import total
from alsolike.data.sparse import Sparse, pair_keys
from alsolike.kernels.jit import Bools, Doubles, Floats, Ints
from alsolike.kernels.tally import tally
from alsolike.models.auto.memory import Memory
from alsolike.models.popular import faded_sales, usual_half_life

KIN = 20  # the look-alikes that speak for an item
SCALES = {"usual": 1, "long": 4, "longest": 16}  # half-lives, in those of the bestseller chart
CROWDS = ("all", "small", "known", "first")  # whose events count: see `_trends`
TYPICAL = ("popularity.all", "price.item", "quantity.item")  # compared with what each user tends to pick
STANDING = (
    *TYPICAL,
    *("popularity.users", "rating.mean", "rebuy.gap", "rebuy.rate", "trend.short"),
    *(f"trend.{crowd} {scale}" for crowd in CROWDS for scale in SCALES),
    *("age.first", "age.last", "age.unsold", "age.kin"),
)


def selling(data: Dataset, kin: Sparse) -> Floats:
    """What sells now, from 0 to 1. An item that never sold is given a little of what its look-alikes do."""
    sales = faded_sales(data, 2 * usual_half_life(data))
    sales = np.where(sales > 0, sales, 0.2 * _of_kin(sales, kin))
    return (sales / (sales.max() or 1)).astype(np.float32)


def standing(data: Dataset, kin: Sparse) -> Floats:
    """Items by `STANDING`, with 0 where the data cannot say."""
    (first, last), half_life = data.period, usual_half_life(data)
    users = data.tastes.pairs.column_counts().astype(np.float64)
    trends = partial(_trends, half_life=min(half_life, last - first)) if last > first else _positions
    columns = {
        **{name: _relative(sales) for name, sales in total(piecewise(data, trends)).items()},
        **(_ages(data, min(half_life, last - first)) if last > first else {}),
        **_shrunk(total(piecewise(data, _habits))),
        "popularity.all": _relative(faded_sales(data, np.inf)),
        "popularity.users": _relative(users),
        "age.unsold": (users == 0).astype(np.float64),
        "age.kin": _of_kin(_relative(faded_sales(data, 2 * half_life)), kin),
    }
    if len((ratings := data.tastes.ratings).values):
        liking = (ratings.values - ratings.values.mean()) / (data.feedback.high - data.feedback.low)
        columns["rating.mean"] = ratings.with_values(liking).column_sums() / (ratings.column_counts() + 10)
    if "price" in data.catalog.faces:
        price = data.catalog.faces["price"].clip(0.01).log()
        columns["price.item"] = (price - price.mean()).fill_null(0).to_numpy()
    table = np.array([columns.get(name, np.zeros(len(users))) for name in STANDING], np.float32)
    return np.nan_to_num(table.T.copy(), posinf=0, neginf=0)


def _trends(piece: Piece, half_life: float) -> dict[str, Doubles]:
    log, (first, last) = piece.log, piece.period
    age, known = last - np.fmax(log.time, first), piece.rows < piece.known
    small = np.minimum(1, 20 / np.bincount(piece.steps)[piece.steps])  # bulk orders are damped
    first_time = np.zeros(len(age), bool)
    first_time[np.unique(pair_keys(piece.rows, log.item), return_index=True)[1]] = True
    columns = {"trend.short": _sales(piece, np.exp2(-age / (0.3 * half_life)))}
    for scale, times in SCALES.items():
        fading = np.exp2(-age / (times * half_life))
        for crowd, weight in zip(CROWDS, (1, small, known, first_time * known * small), strict=True):
            columns[f"trend.{crowd} {scale}"] = _sales(piece, fading * weight)
    return columns


def _positions(piece: Piece) -> dict[str, Doubles]:
    """With no times, an item that ends histories is a recent one, and one that begins them is old."""
    log = piece.log
    back = log.step[log.offsets[1:][piece.rows] - 1] - log.step
    return {
        "trend.all usual": _sales(piece, np.exp2(-back, dtype=np.float64)),
        "age.first": _sales(piece, np.exp2(-log.step, dtype=np.float64)),
    }


def _ages(data: Dataset, half_life: float) -> dict[str, Doubles]:
    log, (first, last) = data.histories, data.period
    age = last - np.fmax(log.time, first)
    youngest, oldest = np.full(len(data.catalog), last - first), np.zeros(len(data.catalog))
    np.minimum.at(youngest, log.item, age)
    np.maximum.at(oldest, log.item, age)
    return {
        "age.first": np.log(np.minimum(oldest / half_life, 30) + 0.05),
        "age.last": np.log(youngest / half_life + 0.05),
    }


def _habits(piece: Piece) -> dict[str, Doubles]:
    """Whether buyers come back for an item, after how long, and how many they take: sums, over counts."""
    first, last = piece.period
    memory = Memory.of(piece.log, piece.counted, np.full(len(piece.log), last), last - first, piece.items)
    again = memory.habit("occasions") > 1

    def totals(item: Ints, values: Floats | Bools) -> Doubles:
        return np.array([np.bincount(item, values, piece.items), np.bincount(item, None, piece.items)], float)

    return {
        "rebuy.rate": totals(memory.item, again),
        "rebuy.gap": totals(memory.item[again], memory.habit("gap")[again]),
        "quantity.item": totals(memory.item, memory.habit("quantity")),
    }


def _shrunk(totals: dict[str, Doubles]) -> dict[str, Doubles]:
    """Means, drawn towards the mean over all items."""
    return {
        name: (sums + 3 * sums.sum() / max(counts.sum(), 1)) / (counts + 3)
        for name, (sums, counts) in totals.items()
    }


def _of_kin(values: Doubles, kin: Sparse) -> Doubles:
    """The shrunk mean over each item's look-alikes: all there is to go on for a new one."""
    weight = kin.with_values(kin.values**2)
    return weight.with_values(weight.values * values[kin.columns]).row_sums() / (weight.row_sums() + 0.1)


def _sales(piece: Piece, weight: Doubles) -> Doubles:
    return tally(piece.log.offsets, piece.log.item, (piece.counted * weight).astype(np.float32), piece.items)


def _relative(counts: Doubles) -> Doubles:
    relative: Doubles = np.log((counts + 0.3) / (counts.mean() + 0.3))
    return relative
