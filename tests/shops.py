"""Small shops for tests."""

import io
from functools import cache

import polars as pl

import alsolike
from alsolike.data.dataset import Dataset
from alsolike.data.feedback import Kind
from alsolike.simulation import Shop

GEAR = {
    "ana": {"tent": 5, "stove": 4, "lamp": 4, "mug": 2},
    "bo": {"tent": 4, "stove": 5, "poles": 4, "hammock": 5},
    "chi": {"lamp": 2, "mug": 5, "fleece": 4},
    "dev": {"tent": 5, "stove": 4, "lamp": 3, "poles": 5},
    "eve": {"mug": 4, "fleece": 5, "poles": 1},
    "fay": {"tent": 4, "lamp": 5, "fleece": 2},
}


def shop(histories):
    """From each user's items: a dictionary of ratings, where None is a purchase, or a list of purchases."""
    rows = [
        (user, item, items[item] if isinstance(items, dict) else None)
        for user, items in histories.items()
        for item in items
    ]
    events = pl.DataFrame(
        rows, {"user": pl.Categorical, "item": pl.Categorical, "rating": pl.Float64}, orient="row"
    )
    kind = pl.when(pl.col("rating").is_null()).then(Kind.PURCHASE.value).otherwise(Kind.RATING.value)
    return Dataset(events.with_columns(event=kind.cast(pl.UInt8)))


def table(text):
    """CSV in which " / " separates rows, as a table of text."""
    return pl.read_csv(io.StringIO(text.replace(" / ", "\n")), infer_schema=False)


def read(events, items=None, **options):
    return alsolike.read(table(events), items=items and table(items), **options)


def listed(lists):
    return lists["item"].to_list()


SIMULATED = Shop(users=300, products=70, days=200)


@cache
def simulated():
    return alsolike.read(SIMULATED.events(6_000), items=SIMULATED.items, profiles=SIMULATED.profiles)


@cache
def trained(model):
    return alsolike.train(simulated(), model)
