"""What each objective gains and what it costs, and whether its probabilities come true."""

import numpy as np
import polars as pl

from alsolike.data.dataset import Dataset
from alsolike.data.feedback import Kind
from alsolike.evaluation import metrics
from alsolike.evaluation.exams import Exam
from alsolike.evaluation.marking import Paper, mean
from alsolike.evaluation.outcomes import NO_CLICK, outcomes
from alsolike.evaluation.splits import Split
from alsolike.kernels.jit import Doubles
from alsolike.ranking.objectives import GOALS, Event
from alsolike.ranking.rules import Objective
from alsolike.recommender import Recommender

LISTS = 5_000  # a sample of this many is enough for each objective
BINS = 10
SMALLEST_BIN = 200  # items


def trade_off(recommender: Recommender, split: Split, exam: Exam, k: int) -> pl.DataFrame | None:
    """A row for relevance, and one for each objective that the data supports, if it supports any."""
    if not (supported := _supported(recommender)) or not len(exam):
        return None
    shelf, offered = recommender.shelf({"in_stock": False}), split.past.catalog.offered
    paid, watched = _later_means(split)
    paid = np.where(np.isnan(paid), shelf.prices, paid)
    rows = []
    for objective in ("relevance", *supported):
        lists = recommender.rank(exam.query, k, in_stock=False, objective=objective).items
        done, shown = outcomes(exam, lists), lists.columns
        gains = {
            "revenue": done[Event.PURCHASE] * paid[shown],
            "profit": done[Event.PURCHASE] * (paid - shelf.costs)[shown],
            "five-star": done[Event.FIVE_STAR],
            "watch-time": done[Event.CLICK] * watched[shown],
        }
        accuracy, prices = Paper(objective, exam, lists, k).accuracy, shelf.prices[shown]
        rows.append(
            {"objective": objective, "ndcg": mean(accuracy["ndcg"]), "hit_rate": mean(accuracy["hit_rate"])}
            | {
                name.replace("-", "_"): float(np.nansum(gain)) / len(exam) if name in supported else None
                for name, gain in gains.items()
            }
            | {
                "price": mean(prices[~np.isnan(prices)]),
                "coverage": metrics.coverage(lists.column_counts(), offered),
                "concentration": metrics.concentration(lists.column_counts(), offered),
            }
        )
    return pl.DataFrame(rows).cast({pl.Null: pl.Float64})


def reliability(recommender: Recommender, exam: Exam, k: int) -> pl.DataFrame | None:
    """Listed items in equal bins of predicted probability: of a purchase, or else of the next best event."""
    for objective in sorted(_supported(recommender), key=lambda name: GOALS[name][0]):
        if recommender.objectives.calibrators[event := GOALS[objective][0]] and len(exam):
            ranked = recommender.rank(exam.query, k, in_stock=False, objective=objective)
            predicted, happened = ranked.extras["probability"], outcomes(exam, ranked.items)[event] > 0
            order = np.argsort(predicted, kind="stable")[: np.count_nonzero(~np.isnan(predicted))]
            bins = np.array_split(order, min(len(order) // SMALLEST_BIN + 1, BINS))
            rows = [(predicted[b].mean(dtype=float), happened[b].mean(), len(b)) for b in bins if len(b)]
            return pl.DataFrame(rows, ["predicted", "observed", "items"], orient="row") if rows else None
    return None


def _supported(recommender: Recommender) -> list[Objective]:
    return recommender.objectives.supported(recommender.catalog)


def _later_means(split: Split) -> tuple[Doubles, Doubles]:
    """By product, the price paid for a unit and the `value` of an event in the held-out period, or NaN."""
    money, units, value, clicks = split.future.tables.sum(_later_sums, split.past.shards)
    with np.errstate(invalid="ignore"):
        return money / units, value / clicks


def _later_sums(events: pl.DataFrame, past: Dataset) -> tuple[Doubles, ...]:
    absent = [pl.lit(None, pl.Float64).alias(c) for c in ("price", "quantity", "value") if c not in events]
    price, kind = pl.col("price"), pl.col("event")
    units = pl.col("quantity").fill_null(1) * (price.is_not_null() & (kind == Kind.PURCHASE.value))
    clicked = ~kind.is_in(NO_CLICK)
    amounts = events.with_columns(absent).select(
        money=price * units, units=units, value=pl.col("value") * clicked, clicks=clicked.cast(pl.Float64)
    )
    product, width = past.catalog.numbers(events["item"]) + 1, len(past.catalog) + 1
    return tuple(
        np.bincount(product, amount.fill_null(0), width)[1:].astype(np.float64) for amount in amounts
    )
