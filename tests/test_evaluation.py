from datetime import UTC, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from shops import GEAR, SIMULATED, read, shop, simulated

import alsolike
from alsolike.data.shards import Shards
from alsolike.data.sparse import Sparse
from alsolike.evaluation import metrics, splits
from alsolike.evaluation.exams import Examiner

EVENTS = SIMULATED.events(6_000)
CUT = EVENTS["timestamp"].max().replace(tzinfo=UTC) - timedelta(days=40)
AFTER = pl.col("timestamp").dt.replace_time_zone("UTC") >= CUT


def rows(*lists, width=26):
    items = np.array([ord(letter) - ord("A") for letters in lists for letter in letters], np.int32)
    return Sparse(np.cumsum([0, *map(len, lists)]), items, np.ones(len(items), np.float32), width)


def accuracy(lists, relevant, k):
    marks = metrics.accuracy(rows(*lists), rows(*lists).among(rows(*relevant)), rows(*relevant).lengths, k)
    return {name: values.mean() for name, values in marks.items()}


def test_known_values():
    assert accuracy(["ABCDE"], ["AC"], 5)["precision"] == 0.4
    assert accuracy(["ABCDE"], ["AC"], 5)["recall"] == 1
    assert accuracy(["A"], ["AC"], 5)["precision"] == 0.2
    assert accuracy(["ABC"], ["ACDX"], 3)["ndcg"] == pytest.approx(0.7039, abs=1e-4)
    assert accuracy(["ABC"], ["ACDX"], 3)["map"] == pytest.approx(0.5556, abs=1e-4)
    assert accuracy(["", "A"], ["A", "A"], 3)["hit_rate"] == 0.5


def test_measures_of_spread():
    offered = np.ones(4, bool)
    assert metrics.coverage(rows("AB", "AC", width=4).column_counts(), offered) == 0.75
    assert metrics.concentration(rows("AB", "CD", width=4).column_counts(), offered) == 0
    assert metrics.concentration(rows("A", "A", width=4).column_counts(), offered) == 0.75
    assert metrics.novelty(np.array([1, 1]), np.array([3, 1]), 3) == pytest.approx(0.5)
    assert metrics.diversity(rows("ABC", width=3), Shards([rows("X", "X", "Y")])) == pytest.approx(2 / 3)


def test_the_interval_is_students():
    ours, theirs = np.random.default_rng(0).random((2, 25))
    assert metrics.paired_interval(ours, theirs) == pytest.approx(
        stats.ttest_rel(ours, theirs).confidence_interval()
    )


def test_ndcg_is_that_of_the_lists_which_a_model_trained_before_the_cut_serves():
    events = EVENTS.filter(event="purchase").drop("rating")
    past, future = events.filter(~AFTER), events.filter(AFTER).drop_nulls("user")
    wanted = future.join(past, on=["user", "item"], how="anti").group_by("user").agg(pl.col("item").unique())
    rec, gains = alsolike.train(alsolike.read(past), "item-knn"), 1 / np.log2(np.arange(2, 12))
    expected = [
        gains @ rec.recommend(user)["item"].is_in(items).to_numpy() / gains[: len(items)].sum()
        for user, items in wanted.rows()
    ]
    result = alsolike.evaluate(alsolike.read(events), "item-knn", split=CUT)
    assert result.table["ndcg"][0] == pytest.approx(np.mean(expected))
    assert result.counts["lists"] == len(wanted)
    assert result.counts["new_users"] == len(wanted.join(past, on="user", how="anti")) > 0


@pytest.mark.parametrize("model", ["popular", "als", "item-knn", "auto"])
def test_nothing_after_the_cut_reaches_the_model(model):
    earlier = EVENTS.filter(~AFTER).with_columns(title=pl.lit("Kit"))
    late = earlier.with_columns(
        timestamp=pl.lit(EVENTS["timestamp"].max()), title=pl.lit("Other"), price=999.0
    )
    changed = [
        late.filter(event="purchase").with_columns(event=pl.lit("return")),
        late.drop_nulls("rating").with_columns(rating=pl.lit(10, EVENTS["rating"].dtype)),
        late.head(50).with_columns(item=pl.lit("0-new"), user=pl.lit("0-new")),
    ]
    pasts = (
        splits.split(alsolike.read(pl.concat([earlier, *later], how="vertical_relaxed")), CUT).past
        for later in (changed, [late.head(1)])
    )
    assert_frame_equal(*(alsolike.train(past, model).recommend_all() for past in pasts))


def test_ties_never_see_the_labels():
    past = " / ".join(f"s{item},{item},2024-01-01" for item in "ABCDE")
    result = alsolike.evaluate(read(f"user,item,timestamp / {past} / u,E,2024-02-01"), "popular", k=3)
    assert result.table["ndcg"][0] == 0
    assert str(result.verdicts[0]).startswith("Too little data")


def test_a_better_model_is_called_better_and_ratings_get_their_errors():
    result = alsolike.evaluate(
        simulated(), ["item-knn", "top-rated"], split=CUT - timedelta(days=30), repeats=True
    )
    assert [verdict.outcome for verdict in result.verdicts] == ["better", "worse"]
    assert result.table["model"][-1].endswith("bestsellers")
    assert "stock is ignored" in result.method


def test_rating_errors_count_every_held_out_rating():
    events = "user,item,rating,timestamp / a,A,4,2024-01-01 / b,B,2,2024-01-01"
    events += " / a,B,5,2024-02-01 / new,A,3,2024-02-01 / b,N,3,2024-02-01"
    row = alsolike.evaluate(read(events), "top-rated", {"m": 0}, split="2024-01-15").table.row(0, named=True)
    assert (row["rmse"], row["mae"]) == pytest.approx(((10 / 3) ** 0.5, 4 / 3))


def test_only_data_without_times_is_held_out_per_user():
    assert "per-user hold-out" in alsolike.evaluate(shop(GEAR), "item-knn").method
    assert "time split" in alsolike.evaluate(simulated(), "popular").method
    with pytest.raises(alsolike.InputError, match="need events with times"):
        alsolike.evaluate(shop(GEAR), "popular", split="2024-01-01")
    with pytest.raises(alsolike.InputError, match="must fall within"):
        alsolike.evaluate(simulated(), "popular", split="1999-01-01")
    with pytest.raises(alsolike.InputError, match="takes a date"):
        alsolike.evaluate(simulated(), "popular", split="last May")


def test_a_shop_of_guests_is_tested_on_carts():
    orders = EVENTS.filter(event="purchase").select("order", "item", "timestamp")
    assert alsolike.evaluate(alsolike.read(orders), "item-knn").method.startswith("Lists for carts")


@pytest.mark.parametrize("question", ["customers", "carts", "visits"])
def test_no_question_holds_its_own_answer(question):
    exam = Examiner(splits.split(simulated()), False).exam(question)
    assert len(exam) > 10
    assert not exam.answers.among(exam.query.tastes.owned).any()


def test_a_robot_is_asked_only_a_few_of_its_visits():
    clicks = pl.DataFrame({"step": range(20_000)}).select(
        user=pl.lit("robot"),
        item=pl.col("step") % 50,
        event=pl.lit("view"),
        timestamp=1_700_000_000 + pl.col("step") // 2 * 3_600 + pl.col("step") % 2,
    )
    exam = Examiner(splits.split(alsolike.read(clicks)), True).visits()
    assert len(exam) == 57  # of 1,200, each with 17,600 earlier clicks
