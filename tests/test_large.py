"""The paths that only a large shop takes, forced on a small one and held to the plain answer."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from shops import SIMULATED, simulated

import alsolike
from alsolike.data import dataset, histories, ids, sparse
from alsolike.data.features import Features
from alsolike.data.ids import Ids
from alsolike.data.sparse import Sparse
from alsolike.models.auto import links, lookalikes, regression
from alsolike.models.auto.signals import Signals
from alsolike.simulation import Shop
from alsolike.training import auto


def dense(matrix):
    return matrix.to_scipy().toarray()


def test_searching_for_ids_finds_what_a_dictionary_does(monkeypatch):
    monkeypatch.setattr(ids, "MANY", 1)
    names = sorted(["10", "9", "A", "a", "é", "z", "～", "𝄞", *(f"p{n}" for n in range(200))])
    asked = ["", "0", "9", "a", "é", "p199", "p2x", "～", "𝄞", "𝄞𝄞"]
    for known in names, [*names, "0"]:  # the second is out of order, as after new products
        expected, found = [known.index(n) if n in known else -1 for n in asked], Ids(pl.Series(known))
        assert list(map(found.number, asked)) == expected
        assert found.numbers(pl.Series([*asked, None])).tolist() == [*expected, -1]


def test_signals_are_the_same_from_many_pieces_as_from_one(monkeypatch):
    whole = Signals.of(simulated())
    for module, name in (dataset, "PIECE"), (histories, "BLOCK"), (sparse, "BLOCK"):
        monkeypatch.setattr(module, name, 500)
    pieced = Signals.of(replace(simulated()))
    np.testing.assert_allclose(pieced.standing, whole.standing, atol=1e-4)
    np.testing.assert_allclose(pieced.audiences, whole.audiences, atol=1e-4)
    np.testing.assert_allclose(dense(pieced.links), dense(whole.links), atol=1e-3)


def test_sequences_count_each_pair_within_reach():
    rng = np.random.default_rng(0)
    stories = [rng.integers(8, size=length) for length in (1, 2, 15, 9, 30)]
    rows = [(str(user), str(item), at) for user, story in enumerate(stories) for at, item in enumerate(story)]
    follows = np.zeros((8, 8))
    for story in stories:
        for lag in range(1, links.REACH + 1):
            np.add.at(follows, (story[:-lag], story[lag:]), 1 / lag)
    np.fill_diagonal(follows, 0)
    degree = np.bincount(np.concatenate(stories)) + 1
    damping = np.outer(degree**0.7, degree**0.2)
    after, before = links.sequences(
        alsolike.read(pl.DataFrame(rows, ["user", "item", "position"], orient="row"))
    )
    np.testing.assert_allclose(dense(after), follows / damping, rtol=1e-5)
    np.testing.assert_allclose(dense(before), follows.T / damping, rtol=1e-5)


def test_a_crowded_row_links_nothing(monkeypatch):
    monkeypatch.setattr(links, "CROWDED", 3)
    likes = Sparse.from_scipy(csr_array(np.array([[1, 1, 0, 0], [1, 1, 1, 1]], np.float32)))
    assert np.argwhere(dense(links.walk(likes, likes))).tolist() == [[0, 1], [1, 0]]


def test_rare_items_get_the_first_term_of_the_regression(monkeypatch):
    for name, size in {"ONE_BLOCK": 10, "MEMBERS": 5, "FEW": 30}.items():
        monkeypatch.setattr(regression, name, size)
    likes = (np.random.default_rng(0).random((100, 24)) < np.where(np.arange(24) < 6, 0.6, 0.08)).astype(
        np.float32
    )
    gram, penalty = likes.T @ likes, np.full(24, 9.0)
    by_item, related = (Sparse.from_scipy(csr_array(matrix)) for matrix in (likes.T, gram))
    found = dense(regression.regress(by_item, penalty, related, 48))
    precision = np.linalg.inv(gram + np.diag(penalty))
    np.testing.assert_allclose(found[:6], (np.eye(24) - precision / precision.diagonal())[:6], atol=1e-4)
    np.testing.assert_allclose(
        found[6:], (gram * (1 - np.eye(24)) / (gram.diagonal() + penalty))[6:], atol=1e-5
    )


def test_lookalikes_among_neighbours_are_nearly_the_true_ones(monkeypatch):
    vectors = Features.of(
        Shop(products=1_500).items.unique("group", keep="first", maintain_order=True)
    ).matrix
    cosines = dense(vectors) @ dense(vectors).T - 2 * np.eye(len(vectors))
    for name, size in {"EXACT": 0, "BLOCK": 32, "MARGIN": 32}.items():
        monkeypatch.setattr(lookalikes, name, size)
    found = lookalikes.lookalikes(vectors, 10)
    true = cosines[found.rows, found.columns]
    assert (found.lengths == 10).all()
    assert (found.values <= true + 1e-5).all()
    assert (true >= np.sort(cosines)[found.rows, -10] - 1e-5).mean() > 0.8


def test_a_large_shop_rehearses_on_some_users_and_learns_from_all(monkeypatch):
    monkeypatch.setattr(auto, "REHEARSED", 3_000)
    monkeypatch.setattr(auto, "PER_ITEM", 1)
    data = alsolike.read(SIMULATED.events(6_000), items=SIMULATED.items)
    rec = alsolike.train(data)
    assert rec.verdict.method.endswith("on 50% of the users")
    assert rec.model.signals.standing == pytest.approx(Signals.of(data).standing)
    assert len(rec.customers.ids) == len(data.users)
