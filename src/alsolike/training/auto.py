"""Fitting `auto`: rehearse on earlier periods, take a verdict on the last, then learn from everything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from alsolike.data.dataset import Dataset, rows_of
from alsolike.errors import InputError
from alsolike.evaluation import splits
from alsolike.evaluation.exams import Exam, Examiner
from alsolike.evaluation.marking import Paper
from alsolike.evaluation.splits import Split
from alsolike.kernels.executor import run, spans
from alsolike.kernels.jit import Bools
from alsolike.models import bayes
from alsolike.models.auto import Auto, blend
from alsolike.models.auto.network import Network
from alsolike.models.auto.signals import SIGNALS, Signals
from alsolike.models.protocol import Settings
from alsolike.progress import track
from alsolike.ranking.calibrator import Calibrator
from alsolike.ranking.rules import Rules
from alsolike.ranking.shelf import Shelf
from alsolike.recommender import Recommender
from alsolike.recommender.verdict import Verdict
from alsolike.training.assembly import assemble, baselines
from alsolike.training.calibration import calibrated
from alsolike.training.ranker import KEPT_MISSES, Lessons, learn

PERIODS = 4  # the last gives the verdict
REHEARSED, PER_ITEM = 10_000_000, 50  # events that are enough to rehearse on: in all, and for each product
FADE = 0.7  # what a period counts for, beside the one after it
ASKED = 20_000  # lists in one period, at most
ENOUGH = 15_000  # lessons from before the last period; earlier periods are then left alone
VAST = 100_000  # products, beyond which two periods are all that is worth the time
JUDGED = 12_000  # lists behind a verdict, at most
CUTS = 3  # ways in which each cart and visit is cut into a question and its answer
IDEAL = np.cumsum(1 / np.log2(np.arange(2, 12)))  # the DCG of a perfect list of 1 to 10
GROUPS = tuple(dict.fromkeys(name.partition(".")[0] for name in SIGNALS))

# Where the network starts from, and all that orders lists when there is nothing to learn from. These are
# log-odds, based on one linear fit to the lessons of many shops, most of them small, with a few set by hand.
PRIOR = blend(
    {"regression.ever": 0.06, "regression.strongest": 0.2, "walk.just now": 0.05, "hop.last": 0.2}
    | {"together.last": 0.25}
    | {"next.just now": 0.25, "factors.just now": 1.1, "audience.lately": 1, "traits.lift": 0.25}
    | {"content.ever": 0.2, "terms.lately": 0.6, "terms.just now": 1.2}
    | {"own.ever": 0.6, "own.quantity": 0.25, "rebuy.due": 0.2}
    | {"trend.all usual": 0.2, "popularity.all": 0.05}
)


class Params(Settings, frozen=True):
    without: tuple[str, ...] | str = ()  # groups of signals that the ranker must do without


@dataclass(frozen=True)
class Rehearsal:
    """The last period as a test, with all that was known before it, and the lessons of every period."""

    split: Split
    signals: Signals
    earlier: list[Lessons]
    latest: list[Lessons]

    def trial(self, rules: Rules, used: Bools) -> Recommender:
        """A recommender that has seen nothing of the last period."""
        model = Auto(self.signals, learn(self.earlier, PRIOR, used), None)
        return assemble("auto", model, self.split.past, rules)


def fit(data: Dataset, params: Params, rules: Rules) -> Recommender:
    used = signals_without(params.without)
    network, verdict, calibrators = _rehearsed(data, used, rules)
    rater = bayes.fit(data, bayes.Params()) if len(data.tastes.ratings.values) else None
    final = assemble("auto", Auto(Signals.of(data), network, rater), data, rules)
    objectives = replace(final.objectives, calibrators=calibrators or final.objectives.calibrators)
    return replace(final, verdict=verdict, objectives=objectives)


def _rehearsed(
    data: Dataset, used: Bools, rules: Rules
) -> tuple[Network, Verdict | None, tuple[Calibrator | None, ...]]:
    """All that is kept of the rehearsals, whose memory is then free for the final fit."""
    share = max(REHEARSED, PER_ITEM * len(data.catalog)) / len(data.events)
    if not (rehearsal := rehearse(data if share >= 1 else _some_users(data, share), rules)):
        return learn([], PRIOR, used), None, ()
    split, trial = rehearsal.split, rehearsal.trial(rules, used)
    exam = Examiner(split, bool(rules.repeats)).main_exam().sample(JUDGED)
    method = f"Lists for {exam.question}; {split.method}" + f"; on {share:.0%} of the users" * (share < 1)
    sellers = (Paper.of(name, one, exam, 10) for name, one in baselines(split.past, rules).items())
    verdict = Paper.of("auto", trial, exam, 10).against(max(sellers, key=lambda paper: paper.ndcg), method)
    calibrators = calibrated(trial, trial, exam).objectives.calibrators
    return learn(rehearsal.latest + rehearsal.earlier, PRIOR, used), verdict, calibrators


def _some_users(data: Dataset, share: float) -> Dataset:
    """All the events of an even share of the users, and of the guests' visits."""
    row, rows = rows_of(data.events, data.users)
    return data.where(pl.Series((np.random.default_rng(0).random(rows) < share)[row]))


def rehearse(data: Dataset, rules: Rules) -> Rehearsal | None:
    """None if no events can be held out."""
    rehearsal = None
    for number, split in enumerate(track(_periods(data), "Rehearsing", PERIODS)):
        signals = (
            rehearsal.signals if rehearsal and split.past is rehearsal.split.past else Signals.of(split.past)
        )
        shelf = Shelf(split.past.catalog, Rules(rules.repeats, rules.wait_days, in_stock=False))
        exams = _exams(Examiner(split, bool(rules.repeats)), number)
        lessons = [part for exam in exams for part in _lessons(signals, shelf, exam, FADE**number)]
        if not rehearsal:
            rehearsal = Rehearsal(split, signals, [], lessons)
            continue
        rehearsal.earlier.extend(lessons)
        if sum(map(len, rehearsal.earlier)) > ENOUGH or len(data.catalog) > VAST:
            break
    return rehearsal


def signals_without(groups: Sequence[str] | str) -> Bools:
    """By signal, whether it is in none of those groups."""
    groups = groups.split(",") if isinstance(groups, str) else groups
    if unknown := set(groups) - set(GROUPS):
        raise InputError(f"auto has no signals called {min(unknown)!r}. Its groups are: {', '.join(GROUPS)}.")
    return np.array([name.partition(".")[0] not in groups for name in SIGNALS])


def _periods(data: Dataset) -> Iterator[Split]:
    """Splits whose futures do not overlap, latest first. Without times: one split, parted by user."""
    if not splits.timed(data):
        whole = splits.split(data)
        future = whole.future
        spared = future.users.numbers(future.events["user"]) % 4 == 0
        for part in (spared, ~spared):
            if part.any():
                yield replace(whole, future=future.where(pl.Series(part)))
        return
    for _ in range(PERIODS):
        if splits.timed(data):
            yield (split := splits.split(data))
            data = split.past


def _exams(examiner: Examiner, period: int) -> list[Exam]:
    """Every kind of question that the period supports, with a fair share of `ASKED` for each."""
    cuts = range(CUTS * period, CUTS * (period + 1))
    exams = sorted([examiner.customers(), *map(examiner.carts, cuts), *map(examiner.visits, cuts)], key=len)
    chosen: list[Exam] = []
    for exam in exams:
        chosen.append(exam.sample((ASKED - sum(map(len, chosen))) // (len(exams) - len(chosen))))
    return [exam for exam in chosen if len(exam)]


def _lessons(signals: Signals, shelf: Shelf, exam: Exam, worth: float) -> list[Lessons]:
    """The shortlists that serving would make. Each weighs `worth` times what it could add to NDCG."""

    def block(span: tuple[int, int]) -> Lessons:
        part = exam.take(np.arange(*span, dtype=np.int32))
        memory = signals.remember(part.query)
        items = signals.shortlist(part.query, memory, shelf.allowed(part.query), 10)
        chosen = part.hits(items)
        hits = np.bincount(items.rows[chosen], minlength=len(part))
        keep = (
            chosen | (np.random.default_rng(span).random(len(chosen)) < KEPT_MISSES) & (hits > 0)[items.rows]
        )
        items, ideal = items.where(keep), IDEAL[np.minimum(part.answers.lengths, len(IDEAL)) - 1]
        weight = (worth * (hits / ideal) ** 0.7).astype(np.float32)
        table = signals.table(part.query, memory, items).astype(np.float16)
        return Lessons(items.lengths[hits > 0], weight[hits > 0], table, chosen[keep])

    return run(block, spans(len(exam), 256))
