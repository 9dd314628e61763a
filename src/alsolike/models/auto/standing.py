"""How each item stands, whoever asks. Counts are taken relative to the average, so periods compare."""

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Doubles, Floats, Ints
from alsolike.kernels.tally import tally
from alsolike.models.auto.links import step_numbers
from alsolike.models.auto.memory import Memory
from alsolike.models.popular import faded_sales, usual_half_life

SCALES = {"usual": 1, "long": 4, "longest": 16}  # half-lives, in those of the bestseller chart
CROWDS = ("all", "small", "known", "first")  # whose events count: see `_trends`
TYPICAL = ("popularity.all", "price.item", "quantity.item")  # compared with what each user tends to pick
STANDING = (
    *TYPICAL,
    *("popularity.users", "rating.mean", "rebuy.gap", "rebuy.rate", "trend.short"),
    *(f"trend.{crowd} {scale}" for crowd in CROWDS for scale in SCALES),
    *("age.first", "age.last", "age.unsold", "age.kin"),
)


def selling(data: Dataset, content: Sparse) -> Floats:
    """What sells now, from 0 to 1. An item that never sold is given a little of what its look-alikes do."""
    sales = faded_sales(data, 2 * usual_half_life(data))
    sales = np.where(sales > 0, sales, 0.2 * _of_kin(sales, content))
    return (sales / (sales.max() or 1)).astype(np.float32)


def standing(data: Dataset, content: Sparse) -> Floats:
    """Items by `STANDING`, with 0 where the data cannot say."""
    first, last = data.period
    users = data.tastes.pairs.column_counts().astype(np.float64)
    columns = {
        "popularity.all": _sales(data, 1.0),
        "popularity.users": _relative(users),
        "age.unsold": (users == 0).astype(np.float64),
        "age.kin": _of_kin(_relative(faded_sales(data, 2 * usual_half_life(data))), content),
        **(_trends(data) if last > first else _positions(data)),
        **_habits(data),
    }
    if len((ratings := data.tastes.ratings).values):
        liking = (ratings.values - ratings.values.mean()) / (data.feedback.high - data.feedback.low)
        columns["rating.mean"] = ratings.with_values(liking).column_sums() / (ratings.column_counts() + 10)
    if "price" in data.catalog.faces:
        price = data.catalog.faces["price"].clip(0.01).log()
        columns["price.item"] = (price - price.mean()).fill_null(0).to_numpy()
    table = np.array([columns.get(name, np.zeros(len(users))) for name in STANDING], np.float32)
    return np.nan_to_num(table.T.copy(), posinf=0, neginf=0)


def _trends(data: Dataset) -> dict[str, Doubles]:
    log, (first, last) = data.histories, data.period
    age, half_life = last - np.fmax(log.time, first), min(usual_half_life(data), last - first)
    step, known = step_numbers(data), log.rows < len(data.users)  # guests are not
    small = np.minimum(1, 20 / np.bincount(step)[step])  # bulk orders are damped
    first_time = np.zeros(len(age), bool)
    first_time[np.unique(log.rows.astype(np.int64) << 32 | log.item, return_index=True)[1]] = True
    youngest, oldest = np.full(len(data.catalog), last - first), np.zeros(len(data.catalog))
    np.minimum.at(youngest, log.item, age)
    np.maximum.at(oldest, log.item, age)
    columns = {
        "trend.short": _sales(data, np.exp2(-age / (0.3 * half_life))),
        "age.first": np.log(np.minimum(oldest / half_life, 30) + 0.05),
        "age.last": np.log(youngest / half_life + 0.05),
    }
    for scale, times in SCALES.items():
        fading = np.exp2(-age / (times * half_life))
        for crowd, weight in zip(CROWDS, (1, small, known, first_time * known * small), strict=True):
            columns[f"trend.{crowd} {scale}"] = _sales(data, fading * weight)
    return columns


def _positions(data: Dataset) -> dict[str, Doubles]:
    """With no times, an item that ends histories is a recent one, and one that begins them is old."""
    log = data.histories
    back = log.step[log.offsets[1:][log.rows] - 1] - log.step
    return {
        "trend.all usual": _sales(data, np.exp2(-back, dtype=np.float64)),
        "age.first": _sales(data, np.exp2(-log.step, dtype=np.float64)),
    }


def _habits(data: Dataset) -> dict[str, Doubles]:
    """How often buyers come back for an item, after how long, and how many they take at a time."""
    items, (first, last) = len(data.catalog), data.period
    now = np.full(len(data.histories), last)
    memory = Memory.of(data.histories, data.tastes.counted, now, last - first, items)
    again = memory.habit("occasions") > 1

    def shrunk_mean(item: Ints, values: Floats) -> Doubles:
        usual = values.mean(dtype=np.float64) if len(values) else 0.0
        return (np.bincount(item, values, items) + 3 * usual) / (np.bincount(item, minlength=items) + 3)

    return {
        "rebuy.rate": shrunk_mean(memory.item, again.astype(np.float32)),
        "rebuy.gap": shrunk_mean(memory.item[again], memory.habit("gap")[again]),
        "quantity.item": shrunk_mean(memory.item, memory.habit("quantity")),
    }


def _of_kin(values: Doubles, content: Sparse) -> Doubles:
    """The shrunk mean over each item's look-alikes: all there is to go on for a new one."""
    kin = content.where(content.places < 20)
    weight = kin.with_values(kin.values**2)
    return weight.with_values(weight.values * values[kin.columns]).row_sums() / (weight.row_sums() + 0.1)


def _sales(data: Dataset, weight: Doubles | float) -> Doubles:
    log, worth = data.histories, (data.tastes.counted * weight).astype(np.float32)
    return _relative(tally(log.offsets, log.item, worth, len(data.catalog)))


def _relative(counts: Doubles) -> Doubles:
    relative: Doubles = np.log((counts + 0.3) / (counts.mean() + 0.3))
    return relative
