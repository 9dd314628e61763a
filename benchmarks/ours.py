"""alsolike's side of each job, through its public API."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl
from trial import Trial, serve

import alsolike


def _read(trial: Trial, events: pl.DataFrame) -> Any:
    """Reading is free, as the peers' matrix is. Weighing the events and building matrices is not."""
    data = alsolike.read(events, items=trial.file("items"), profiles=trial.file("profiles"))
    for derived in ("tastes", "feedback"):
        vars(data).pop(derived, None)
    return data


def _trainer(trial: Trial, model: str, **options: Any) -> Callable[[Any], Any]:
    return partial(alsolike.train, model=model, params=trial.params, threads=trial.threads, **options)


def _timed(trial: Trial, work: Callable[[Any], Any]) -> Any:
    """Time `work` on the training data, after a dense and a sparse part have compiled its kernels."""
    events = trial.table("train")
    items = events["item"].value_counts(sort=True)["item"]
    for some in (items.head(300), items.tail(300)):
        work(_read(trial, events.filter(pl.col("item").is_in(some.implode())).head(50_000)))
    return trial.time(work, lambda: _read(trial, events))


def als(trial: Trial) -> pl.DataFrame:
    rec = _timed(trial, _trainer(trial, "als"))
    return pl.DataFrame({"item": rec.catalog.products.names, "vector": rec.model.factors.vectors})


def knn(trial: Trial) -> pl.DataFrame:
    return _timed(trial, _trainer(trial, "item-knn")).recommend_many(trial.test_users(), n=10)


def ease(trial: Trial) -> pl.DataFrame:
    return _timed(trial, _trainer(trial, "ease")).recommend_many(trial.test_users(), n=10)


def top(trial: Trial) -> pl.DataFrame:
    rec, asked = _trainer(trial, "als")(_read(trial, trial.table("train"))), trial.test_users()
    rec.recommend_many(asked, n=10)
    lists = trial.time(lambda n: rec.recommend_all(n=n), lambda: 10)
    return lists.filter(pl.col("user").is_in(asked.implode()))


def latency(trial: Trial) -> pl.DataFrame:
    rec = _trainer(trial, "auto")(_read(trial, trial.table("train")))
    rec.recommend_many(trial.test_users(), n=10)
    return trial.time_lists(
        partial(rec.recommend, n=10), partial(rec.recommend_many, n=10), trial.test_users()
    )


def mf(trial: Trial) -> pl.DataFrame:
    return _timed(trial, _trainer(trial, "mf")).predict_many(trial.table("test").drop("rating"))


def rating_knn(trial: Trial) -> pl.DataFrame:
    train, pairs = _trainer(trial, "item-knn"), trial.table("test").drop("rating")
    return _timed(trial, lambda data: train(data).predict_many(pairs))


def task(trial: Trial) -> pl.DataFrame:
    """A task of the quality table. Its time includes reading, and any compiling that is still to do."""
    model, k, repeats = (trial.params.pop(name) for name in ("--model", "--k", "--repeats"))
    train = _trainer(trial, model, repeats=repeats)
    rec = trial.time(lambda events: train(_read(trial, events)), lambda: trial.table("train"), repeats=1)
    if k is None:
        return rec.predict_many(trial.table("test").drop("rating"))
    return rec.recommend_many(trial.table("users")["user"], n=k, recent=trial.file("recent"))


if __name__ == "__main__":
    serve(globals())
