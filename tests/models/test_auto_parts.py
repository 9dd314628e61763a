"""The kernels, the blocked regression and the ranker of `auto`, against plain NumPy."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from alsolike.data.sparse import Sparse
from alsolike.kernels import signals
from alsolike.kernels.memory import remember
from alsolike.models.auto import regression
from alsolike.models.auto.network import NARROW, WIDE, Member
from alsolike.training.ranker import Batch, Lessons, gradients, learn

ROWS, ITEMS, ASKED = 6, 30, 12


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def scattered(rng, shape, density):
    return (rng.normal(size=shape) * (rng.random(shape) < density)).astype(np.float32)


def sparse(dense):
    return Sparse.from_scipy(csr_array(dense))


def dense(matrix):
    return matrix.to_scipy().toarray()


def unit(vectors):
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


@pytest.fixture
def asking(rng):
    """Memories as rows by items by kinds and as kernels take them, and candidates with repeats."""
    liked = rng.random((ROWS, ITEMS)) < np.linspace(0, 0.6, ROWS)[:, None]
    memories = rng.random((ROWS, ITEMS, 4), np.float32) * liked[:, :, None]
    history = (*sparse(liked).arrays[:2], memories[liked])
    return memories, history, (np.arange(ROWS + 1) * ASKED, rng.integers(0, ITEMS, ROWS * ASKED, np.int32))


def at(scores, asked):
    return scores[np.arange(ROWS).repeat(ASKED), asked[1]]


def test_follow_sums_each_kind_of_link(rng, asking):
    memories, history, asked = asking
    links, mass = scattered(rng, (ITEMS, 3, ITEMS), 0.3), memories.sum(axis=1)
    sums = np.einsum("rim,ikj->rjkm", memories / np.sqrt(mass + 1e-6)[:, None], links)
    strongest = np.einsum("ri,ikj->rjki", memories[:, :, 1], links).max(axis=3, keepdims=True, initial=0)
    found = signals.follow(history, mass, sparse(links.reshape(-1, ITEMS)).arrays, 3, *asked)
    expected = at(np.concatenate([sums, strongest], axis=3), asked)
    np.testing.assert_allclose(found.reshape(expected.shape), expected, atol=1e-5)


def test_resemble_and_align_are_cosines(rng, asking):
    memories, history, asked = asking
    vectors, targets = unit(scattered(rng, (2, ITEMS, 9), 0.5))
    profiles = unit(np.einsum("rim,if->rmf", memories, vectors))
    found = signals.resemble(history, sparse(vectors).arrays, 9, *asked)
    np.testing.assert_allclose(found, at(np.einsum("rmf,jf->rjm", profiles, vectors), asked), atol=1e-5)
    found = signals.align(history, vectors, targets, *asked)
    np.testing.assert_allclose(found, at(np.einsum("rmf,jf->rjm", profiles, targets), asked), atol=1e-5)


def test_average_and_locate(rng, asking):
    memories, (starts, item, strength), asked = asking
    values, mass = scattered(rng, (ITEMS, 2), 1), memories.sum(axis=1)
    expected = memories[:, :, 1] @ values / (mass[:, 1:2] + 1e-9)
    np.testing.assert_allclose(signals.average(starts, strength, mass, values[item]), expected, atol=1e-5)
    entry = np.full((ROWS, ITEMS), -1)
    entry[memories[:, :, 0] > 0] = np.arange(len(item))
    np.testing.assert_array_equal(signals.locate(starts, item, *asked, ITEMS), at(entry, asked))


def test_remember_a_worked_history():
    """Item 5 is bought at times 0 and 200, item 7 viewed at 200, item 9 returned. The second row is empty."""
    item, step = np.int32([5, 9, 5, 7]), np.int32([0, 1, 2, 2])
    events = item, np.array([0.0, 100, 200, 200]), step, np.float32([1, 0, 1, 0.2]), np.float32([2, 1, 4, 0])
    offsets, now = np.array([0, 4, 4]), np.full(2, 300.0)
    starts, kept, memories, habits, mass, outline = remember(offsets, *events, now, 800.0, 10, 10)
    assert (list(starts), list(kept)) == ([0, 2, 2], [7, 5])
    twice = np.log2(1 + np.array([2, 1 + 0.5 ** (1 / 40 + 2), 1.6, 1]))
    np.testing.assert_allclose(memories, [[0.2] * 4, twice], rtol=1e-6)
    np.testing.assert_allclose(habits[1], [2, 2 / 3, *np.log([13.5, 38.5, 1, 4, 160, 260])], rtol=1e-6)
    np.testing.assert_allclose(mass, [twice + 0.2, [0] * 4], rtol=1e-6)
    np.testing.assert_allclose(outline, [[*np.log([*twice + 1.2, 3, 13.5, 38.5]), 1 / 3], [0] * 8], rtol=1e-6)
    assert list(remember(offsets, *events, now, 800.0, 1, 10)[1]) == [7]


@pytest.mark.parametrize("blocked", [False, True])
def test_regression_is_ease_when_a_block_holds_all_that_is_related(rng, monkeypatch, blocked):
    if blocked:
        for name, size in {"ONE_BLOCK": 10, "MEMBERS": 7, "GUESTS": 60}.items():
            monkeypatch.setattr(regression, name, size)
    likes = np.kron(np.eye(4), np.ones((30, 12))) * (rng.random((120, 48)) < 0.5)
    likes[:, 3] = 0
    likes = likes[:, rng.permutation(48)]
    gram, penalty = likes.T @ likes, rng.uniform(2, 9, 48)
    precision = np.linalg.inv(gram + np.diag(penalty))
    found = regression.regress(sparse(likes.T), penalty, sparse(gram), 48)
    np.testing.assert_allclose(dense(found), np.eye(48) - precision / precision.diagonal(), atol=1e-4)


def some_weights(rng):
    return [rng.normal(0, 0.3, shape) for shape in (5, (6, WIDE), (WIDE + 1, NARROW), NARROW)]


def scores(weights, x):
    direct, first, second, output = weights
    wide = np.maximum(x @ first[:-1] + first[-1], 0)
    return x @ direct + np.maximum(wide @ second[:-1] + second[-1], 0) @ output


def test_a_member_scores_by_its_equation(rng):
    weights, x = some_weights(rng), scattered(rng, (7, 5), 1)
    member = Member(*(w.astype(np.float32) for w in weights))
    assert member.fits(5)
    assert not member.fits(6)
    np.testing.assert_allclose(member(x), scores(weights, x), atol=1e-4)


def test_gradients_match_finite_differences(rng):
    weights, chosen = some_weights(rng), np.isin(np.arange(9), [0, 4, 5])
    batch = Batch(np.array([0, 3, 9]), np.array([0.5, 2]), rng.normal(size=(9, 5)), rng.random(9), chosen)

    def loss(weights):
        lists = zip(np.split(batch.start + scores(weights, batch.x), [3]), np.split(chosen, [3]), strict=True)
        return batch.weight @ [np.logaddexp.reduce(s) - s[hit].mean() for s, hit in lists]

    for number, slope in enumerate(gradients(weights, batch)):
        nudge = rng.normal(0, 1e-7, slope.shape)
        up, down = (
            [w + side * nudge if n == number else w for n, w in enumerate(weights)] for side in (1, -1)
        )
        assert (slope * nudge).sum() == pytest.approx((loss(up) - loss(down)) / 2, rel=1e-4)


def test_the_ranker_learns_what_no_blend_can_and_only_from_what_it_may_use(rng):
    table = rng.normal(size=(4_000, 6, 3)).astype(np.float16)
    best = (table[:, :, 0] * table[:, :, 1]).argmax(axis=1)
    chosen = (np.arange(6) == best[:, None]).ravel()
    lessons = Lessons(np.full(4_000, 6), np.ones(4_000, np.float32), table.reshape(-1, 3), chosen)

    def share_right(used):
        network = learn([lessons], np.zeros(3, np.float32), np.array(used))
        return (network(lessons.table.astype(np.float32)).reshape(-1, 6).argmax(axis=1) == best).mean()

    assert share_right([True, True, True]) > 0.85
    assert share_right([True, False, True]) < 0.4
