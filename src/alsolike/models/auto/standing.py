"""How each item stands, whoever asks. Counts are taken relative to the average, so periods compare."""

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Bools, Doubles, Floats, Ints
from alsolike.kernels.tally import tally
from alsolike.models.auto.memory import Memory
from alsolike.models.popular import DAY, faded_sales, usual_half_life

# The first three are also compared with what each user usually picks.
STANDING = (
    *("popularity.all", "price.item", "quantity.item", "rebuy.gap", "rebuy.rate", "popularity.users"),
    *("trend.short", "trend.usual", "trend.long", "trend.longest", "trend.small", "trend.known"),
    *("age.first", "age.last", "age.unsold", "age.kin", "season.year", "rating.mean"),
)
YEAR, MONTH = 365 * DAY, 30 * DAY


def standing(data: Dataset, content: Sparse) -> tuple[Floats, Floats]:
    """Items by `STANDING`, with 0 where the data cannot say; and what sells now, from 0 to 1."""
    first, last = data.period
    sales = faded_sales(data, np.inf)
    hot = faded_sales(data, 2 * usual_half_life(data))
    kin = content.where(content.places < 20)
    columns = {
        "popularity.all": _relative(sales),
        "popularity.users": _relative(data.tastes.pairs.column_counts().astype(np.float64)),
        "age.unsold": (data.tastes.pairs.column_counts() == 0).astype(np.float64),
        # How its look-alikes sell: all there is to go on for a new item.
        "age.kin": kin.with_values(kin.values**2 * _relative(hot)[kin.columns]).row_sums()
        / (kin.with_values(kin.values**2).row_sums() + 0.1),
        **(_trends(data) if last > first else _positions(data)),
        **_habits(data),
    }
    if len((ratings := data.tastes.ratings).values):
        liking = (ratings.values - ratings.values.mean()) / (data.feedback.high - data.feedback.low)
        columns["rating.mean"] = ratings.with_values(liking).column_sums() / (ratings.column_counts() + 10)
    if "price" in data.catalog.faces:
        price = data.catalog.faces["price"].clip(0.01).log()
        columns["price.item"] = (price - price.mean()).fill_null(0).to_numpy()
    table = np.column_stack([columns.get(name, np.zeros(len(sales))) for name in STANDING])
    return np.nan_to_num(table).astype(np.float32), (hot / (hot.max() or 1)).astype(np.float32)


def _trends(data: Dataset) -> dict[str, Doubles]:
    log, (first, last) = data.histories, data.period
    rows, age = log.rows, last - np.fmax(log.time, first)
    half_life = min(usual_half_life(data), last - first)
    step = np.cumsum((np.diff(rows, prepend=-1) != 0) | (np.diff(log.step, prepend=-1) != 0))
    fading = np.exp2(-age / half_life / 2)
    youngest, oldest = np.full(len(data.catalog), last - first), np.zeros(len(data.catalog))
    np.minimum.at(youngest, log.item, age)
    np.maximum.at(oldest, log.item, age)
    scales = {"short": 0.3, "usual": 1, "long": 4, "longest": 16}
    columns = {
        f"trend.{name}": _relative(faded_sales(data, half_life * times)) for name, times in scales.items()
    }
    if last - first > YEAR + MONTH:  # how sales changed over the coming month, a year ago
        after, before = (_sales(data, abs(age - YEAR + side * MONTH / 2) < MONTH / 2) for side in (1, -1))
        columns["season.year"] = after - before
    return columns | {
        "trend.small": _sales(
            data, fading * np.minimum(1, 20 / np.bincount(step)[step])
        ),  # bulk orders damped
        "trend.known": _sales(data, fading * (rows < len(data.users))),  # guests left out
        "age.first": np.log(np.minimum(oldest / half_life, 30) + 0.05),
        "age.last": np.log(youngest / half_life + 0.05),
    }


def _positions(data: Dataset) -> dict[str, Doubles]:
    """With no times, an item that ends histories is a recent one, and one that begins them is old."""
    log = data.histories
    back = log.step[log.offsets[1:][log.rows] - 1] - log.step
    return {"trend.usual": _sales(data, 0.5**back), "age.first": _sales(data, 0.5**log.step)}


def _habits(data: Dataset) -> dict[str, Doubles]:
    """How often buyers come back for an item, after how long, and how many they take at a time."""
    items, (first, last) = len(data.catalog), data.period
    memory = Memory.of(
        data.histories, data.tastes.counted, np.full(len(data.histories), last), last - first, items
    )
    occasions, age, first_age, _, quantity, _ = memory.habits.T
    again = occasions > 1

    def shrunk_mean(item: Ints, values: Floats) -> Doubles:
        usual = values.mean(dtype=np.float64) if len(values) else 0.0
        return (np.bincount(item, values, items) + 3 * usual) / (np.bincount(item, minlength=items) + 3)

    return {
        "rebuy.rate": shrunk_mean(memory.item, again.astype(np.float32)),
        "rebuy.gap": shrunk_mean(
            memory.item[again], np.log(60 + (first_age - age)[again] / (occasions[again] - 1))
        ),
        "quantity.item": shrunk_mean(memory.item, np.log1p(quantity / occasions)),
    }


def _sales(data: Dataset, weight: Doubles | Bools) -> Doubles:
    log, worth = data.histories, (data.tastes.counted * weight).astype(np.float32)
    return _relative(tally(log.offsets, log.item, worth, len(data.catalog)))


def _relative(counts: Doubles) -> Doubles:
    return np.log((counts + 0.3) / (counts.mean() + 0.3), dtype=np.float64)
