"""Numbering and sorting, against plain references."""

import numpy as np
import polars as pl
import pytest

from alsolike.data import histories
from alsolike.data.ids import Ids, factorize


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Int64])
def test_factorize_gives_the_column_back(kind):
    numbers = pl.Series(np.random.default_rng(0).integers(0, 30_000, 50_000)).scatter([5, 9], None)
    column = numbers.cast(pl.String).cast(kind)
    distinct, places = factorize(column)
    assert len(distinct) == len(set(column))
    assert distinct.gather(places).to_list() == column.to_list()


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_ids_are_numbered_in_sorted_order(kind):
    ids = Ids.of(pl.Series(["b", None, "a", "b", "10"], dtype=kind))
    assert ids.numbers(pl.Series(["a", "new", None, "10", "b"], dtype=pl.Categorical)).tolist() == [
        1,
        -1,
        -1,
        0,
        2,
    ]


@pytest.mark.parametrize("seed", range(5))
def test_histories_are_sorted_whatever_the_order_of_rows(seed, monkeypatch):
    monkeypatch.setattr(histories, "BLOCK", 100)
    draw = lambda limit: pl.Series(np.random.default_rng([seed, limit]).integers(0, limit, 1000))  # noqa: E731
    log = pl.DataFrame(
        {
            "row": draw(30).cast(pl.Int32),
            "timestamp": pl.from_epoch(draw(4).replace(0, None)),
            "position": draw(3).replace(0, None),
            "item": draw(5).cast(pl.Int32),
            "event": draw(2).cast(pl.UInt8),
            "quantity": draw(6),
            "order": draw(7).cast(pl.String).cast(pl.Categorical),
        }
    )
    found = histories.Histories.of(log, log["row"].to_numpy(writable=True), log["item"].to_numpy(), 32)
    log = log.with_columns(pl.col("order").cast(pl.String).cast(pl.Int32)).sort(pl.all())
    steps = log.select(pl.struct("timestamp", "position").rle_id().over("row")).to_series()
    expected = [
        log["row"],
        log["timestamp"].dt.epoch("s"),
        steps,
        log["item"],
        log["event"],
        log["quantity"],
        log["order"],
    ]
    columns = [found.rows, found.time, found.step, found.item, found.kind, found.value, found.basket]
    for ours, theirs in zip(columns, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs.to_numpy())
