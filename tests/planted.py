"""Simulated ratings with a known low-rank truth, for the tests of the factor models."""

import numpy as np
import polars as pl

from alsolike.data.dataset import Dataset
from alsolike.data.feedback import Kind
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.models.protocol import Allowed

NOISE = 0.3


def planted(users=200, items=60, density=0.4):
    """A matrix of noisy ratings with NaN for the unrated, and the truth behind it."""
    rng = np.random.default_rng(0)
    tastes = rng.normal(size=(users, 2)) @ rng.normal(0, 0.3, (2, items))
    truth = (3 + rng.normal(0, 0.3, (users, 1)) + rng.normal(0, 0.3, items) + tastes).clip(1, 5)
    noisy = (truth + rng.normal(0, NOISE, truth.shape)).clip(1, 5)
    return np.where(rng.random(truth.shape) < density, noisy, np.nan), truth


def names(count):
    return pl.Series([f"{number:05}" for number in range(count)])


def dataset(stars, seconds=None, tags=None, regions=None):
    """Users and items are numbered as in `stars`. Users without ratings must come last."""
    user, item = np.nonzero(~np.isnan(stars))
    users, items = map(names, stars.shape)
    events = pl.DataFrame({"user": users[user], "item": items[item], "rating": stars[user, item]})
    events = events.cast({pl.String: pl.Categorical}).with_columns(event=pl.lit(Kind.RATING.value, pl.UInt8))
    if seconds is not None:
        events = events.with_columns(
            timestamp=pl.Series(seconds[user, item] * 10**6).cast(pl.Datetime("us", "UTC"))
        )
    catalog = pl.DataFrame({"item": items} | ({} if tags is None else {"category": tags}))
    return Dataset(
        events, catalog, None if regions is None else pl.DataFrame({"user": users, "region": regions})
    )


def ask(data, rows=None):
    query = Query.of(data.histories, data.feedback, len(data.catalog), data.period[1])
    return query if rows is None else query.take(np.array(rows, np.int32))


def anything(query):
    return Allowed(np.ones(query.items, bool), Sparse.empty(len(query), query.items))


def grid(query):
    """Every item for every row."""
    rows, items = np.indices((len(query), query.items), np.int32).reshape(2, -1)
    return Sparse.of(rows, items, np.zeros(len(rows), np.float32), (len(query), query.items))


def predicted(model, query, seconds=np.nan):
    times = np.broadcast_to(seconds, (len(query), query.items)).astype(np.float64).ravel()
    return model.predict(query, grid(query), times).reshape(len(query), -1)


def rmse(errors):
    return np.sqrt(np.nanmean(errors**2))
