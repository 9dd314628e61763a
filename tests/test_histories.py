"""Netting returns and settling opinions, against a plain reading of the rules."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shops import listed, read
from threadpoolctl import threadpool_info

import alsolike
from alsolike.data.feedback import Feedback, Kind
from alsolike.data.histories import Histories
from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import limit_threads, run, thread_count
from alsolike.kernels.tally import tally

FEEDBACK = Feedback.of(np.array([Kind.PURCHASE, Kind.RATING], np.uint8), np.array([1, 5], np.float32), {})
events = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.sampled_from(Kind), st.integers(1, 5)))


def verdict_on(story):
    """(weight, rating, has) after one user's (kind, value) events on one item, oldest first."""
    held, weight, bought, rating, opinion = [], 0.0, False, None, None
    for kind, value in story:
        if kind == Kind.PURCHASE:
            held, bought = [*held, value], True
        elif kind in (Kind.CANCEL, Kind.RETURN):
            while held and value:
                taken = min(value, held[-1])
                value, held = value - taken, held[:-1] + [held[-1] - taken] * (held[-1] > taken)
        elif kind == Kind.RATING:
            rating, opinion = value, {1: 0, 2: 0, 3: 0.25, 4: 0.625, 5: 1}[value]
        elif kind in (Kind.LIKE, Kind.DISLIKE):
            opinion = float(kind == Kind.LIKE)
        else:
            weight += {Kind.VIEW: 0.2, Kind.WISH: 0.4, Kind.CART: 0.5}[kind]
    weight = 0 if opinion == 0 or (bought and not held) else weight + len(held) + (opinion or 0)
    return np.log2(1 + weight), rating, bool(held) or opinion is not None or Kind.RETURN in dict(story)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(events)
def test_settling(rows):
    rows = sorted(rows, key=lambda event: event[0])
    user, item, kind, value = np.array(rows, np.int32).reshape(-1, 4).T.copy()
    columns = (item, np.zeros(len(item)), item * 0, kind.astype(np.uint8), item * 0, value.astype(np.float32))
    tastes = Histories(np.searchsorted(user, range(4)), *columns).settled(FEEDBACK, 3)
    pairs = list(zip(tastes.pairs.rows, tastes.pairs.columns, strict=True))
    assert sorted(pairs) == sorted({event[:2] for event in rows})
    for pair, weight, rating, has in zip(pairs, tastes.pairs.values, tastes.rating, tastes.has, strict=True):
        expected = verdict_on([event[2:] for event in rows if event[:2] == pair])
        assert (weight, None if np.isnan(rating) else rating, has) == pytest.approx(expected, abs=1e-5)


def test_returns_and_cancellations():
    data = read(
        "user,item,event,quantity / u1,A,purchase,3 / u1,A,return,1 / u2,B,purchase,1 / u2,B,cancel,1"
        " / u3,C,purchase,1 / u3,C,return,1 / u4,D,return,1"
    )
    likes = data.tastes.likes
    assert (likes.rows.tolist(), likes.columns.tolist(), data.tastes.unmatched_returns) == ([0], [0], 1)
    rec = alsolike.train(data, "popular", repeats=True)
    assert "C" not in listed(rec.recommend("u3"))
    assert "B" in listed(rec.recommend("u2", repeats=False))


@pytest.mark.parametrize("bad", ["rating / u,A,1", "event / u,A,dislike", "value / u,A,-3"])
def test_a_bad_opinion_is_no_like_and_the_item_stays_out(bad):
    data = read(f"user,item,{bad}", "item / A / B")
    assert not len(data.tastes.likes.values)
    assert listed(alsolike.train(data, "popular", repeats=True).recommend("u")) == ["B"]


def test_rearranging_rows_agrees_with_dense_arrays():
    rng = np.random.default_rng(0)
    dense = (rng.random((9, 7)) * (rng.random((9, 7)) < 0.4)).astype(np.float32)
    row, column = (side.astype(np.int32) for side in rng.permutation(np.argwhere(dense)).T)
    rows = Sparse.of(row, column, dense[row, column], dense.shape)
    picks = np.array([4, -1, 0, 4], np.int32)
    for ours, theirs in [
        (rows.transposed(), dense.T),
        (rows.take(picks), dense[picks] * (picks >= 0)[:, None]),
        (rows.where(rows.values > 0.5), dense * (dense > 0.5)),
        (Sparse.stack([rows.span(0, 4), rows.span(4, 9)]), dense),
        (rows.beside(rows), 2 * dense),
    ]:
        np.testing.assert_array_equal(ours.to_scipy().toarray(), theirs)
    united = Sparse.unite([rows.where(rows.values > 0.3), rows.where(rows.values < 0.6)])
    assert sorted(zip(united.rows, united.columns, strict=True)) == sorted(zip(row, column, strict=True))
    np.testing.assert_allclose(tally(*rows.beside(rows).arrays, 7), 1.5 * dense.sum(axis=0), rtol=1e-6)


def test_a_thread_limit_binds_blas_and_workers_and_then_lifts():
    def limits():
        return [library["num_threads"] for library in threadpool_info()]

    with limit_threads(None):
        before = limits()
    with limit_threads(1):
        assert set(limits()) == {thread_count()} == {1}
        assert len(set(run(lambda _: threading.get_ident(), range(50)))) == 1
    assert limits() == before


def test_the_default_thread_count_follows_the_cpus_that_the_process_may_use():
    code = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
    code += "from alsolike.kernels.executor import thread_count; print(thread_count())"
    if not hasattr(os, "sched_setaffinity"):
        pytest.skip("needs CPU affinity")
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"
