"""Fitting `auto`: rehearse on earlier periods, take a verdict on the last, then learn from everything."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from alsolike.data.dataset import Dataset
from alsolike.errors import InputError
from alsolike.evaluation import splits
from alsolike.evaluation.exams import Exam, Examiner
from alsolike.evaluation.marking import Paper
from alsolike.evaluation.splits import Split
from alsolike.kernels.executor import run, spans
from alsolike.kernels.jit import Bools
from alsolike.models import bayes
from alsolike.models.auto import Auto, blend
from alsolike.models.auto.signals import SIGNALS, Signals
from alsolike.models.protocol import Settings
from alsolike.progress import track
from alsolike.ranking.rules import Rules, eligible
from alsolike.recommender import Recommender
from alsolike.training.assembly import assemble, best_baseline
from alsolike.training.ranker import Lessons, learn

PERIODS = 4  # the last gives the verdict
ENOUGH = 25_000  # lists to learn from; earlier periods are left alone once there are this many
ASKED = 12_000  # lists in one exam
KEPT_MISSES = 0.4  # the share of a shortlist's unchosen items that a lesson keeps
IDEAL = np.cumsum(1 / np.log2(np.arange(2, 12)))  # the DCG of a perfect list of 1 to 10
GROUPS = tuple(dict.fromkeys(name.partition(".")[0] for name in SIGNALS))

# What orders lists when there is too little data to learn from, in log-odds.
PRIOR = blend(
    {"regression.lately": 0.25, "walk.lately": 0.25, "together.last": 0.2, "next.just now": 0.2}
    | {"terms.lately": 1.5, "own.lately": 1, "traits.lift": 0.5, "rating.mean": 2}
    | {"popularity.all": 0.3, "trend.usual": 0.3}
)


class Params(Settings, frozen=True):
    without: tuple[str, ...] | str = ()  # groups of signals that the ranker must do without


def fit(data: Dataset, params: Params, rules: Rules) -> Recommender:
    used = _used(params)
    lessons: list[list[Lessons]] = []  # by period, latest first
    last = signals = past = None
    for number, split in enumerate(track(_rehearsals(data), "Rehearsing", PERIODS)):
        if split.past is not past:
            past, signals = split.past, Signals.of(split.past)
        last = last or (split, signals)
        lessons.append([_lessons(signals, split.past, exam, rules) for exam in _exams(split, rules, number)])
        if number and sum(len(part.lengths) for period in lessons for part in period) > ENOUGH:
            break
    earlier = [part for period in lessons[1:] for part in period]
    verdict = None
    if last:
        split, signals = last
        exam = _sample(Examiner(split, rules.repeats).main_exam())
        trial = assemble("auto", Auto(signals, learn(earlier, PRIOR, used), None), split.past, rules)
        baseline = best_baseline(split.past, rules, exam, 10)
        verdict = Paper.of("auto", trial, exam, 10).against(
            baseline, f"Lists for {exam.question}; {split.method}"
        )
    network = learn([part for period in lessons for part in period], PRIOR, used)
    rater = bayes.fit(data, bayes.Params()) if len(data.tastes.ratings.values) else None
    return replace(assemble("auto", Auto(Signals.of(data), network, rater), data, rules), verdict=verdict)


def _rehearsals(data: Dataset) -> Iterator[Split]:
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


def _exams(split: Split, rules: Rules, seed: int) -> Iterator[Exam]:
    """Every kind of question that the period supports. Carts and visits can be cut in several ways."""
    examiner = Examiner(split, rules.repeats)
    yield examiner.customers()
    for cut in range(2):
        yield from (
            _sample(exam) for exam in (examiner.carts(2 * seed + cut), examiner.visits(2 * seed + cut))
        )


def _sample(exam: Exam, most: int = ASKED) -> Exam:
    rows = np.random.default_rng(0).permutation(len(exam))[:most]
    return exam.take(np.sort(rows).astype(np.int32))


def _lessons(signals: Signals, past: Dataset, exam: Exam, rules: Rules) -> Lessons:
    """The shortlists that serving would make. Each weighs what it could add to NDCG."""

    def block(span: tuple[int, int]) -> Lessons:
        part = exam.take(np.arange(*span, dtype=np.int32))
        memory = signals.remember(part.query)
        items = signals.shortlist(part.query, memory, eligible(past.catalog, past_rules, part.query), 10)
        chosen = part.hits(items)
        hits = np.bincount(items.rows[chosen], minlength=len(part))
        keep = (hits > 0)[items.rows] & (
            chosen | (np.random.default_rng(span).random(len(chosen)) < KEPT_MISSES)
        )
        items, ideal = items.where(keep), IDEAL[np.minimum(part.answers.lengths, len(IDEAL)) - 1]
        weight = ((hits / ideal) ** 0.75).astype(np.float32)
        return Lessons(
            items.lengths[hits > 0], weight[hits > 0], signals.table(part.query, memory, items), chosen[keep]
        )

    exam, past_rules = _sample(exam, ENOUGH), msgspec.structs.replace(rules, in_stock=False)
    return Lessons.stack(run(block, spans(len(exam), 256)))


def _used(params: Params) -> Bools:
    without = params.without.split(",") if isinstance(params.without, str) else params.without
    if unknown := set(without) - set(GROUPS):
        raise InputError(f"auto has no signals called {min(unknown)!r}. Its groups are: {', '.join(GROUPS)}.")
    return np.array([name.partition(".")[0] not in without for name in SIGNALS])
