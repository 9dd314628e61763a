"""Models side by side with bestsellers, on events that none of them saw."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import polars as pl

from alsolike.cluster import Cluster
from alsolike.data.dataset import Dataset
from alsolike.data.sharded import Sharded
from alsolike.errors import InputError, checked
from alsolike.evaluation import splits
from alsolike.evaluation.exams import QUESTIONS, Exams
from alsolike.evaluation.marking import Paper, Papers, exam_counts, rating_errors
from alsolike.evaluation.tradeoff import LISTS, reliability, trade_off
from alsolike.kernels.executor import limit_threads
from alsolike.models.protocol import Rater
from alsolike.ranking.rules import Rules
from alsolike.recommender.verdict import Verdict
from alsolike.training.assembly import baselines
from alsolike.training.fitting import Source, at_hand, fit

NO_REPORT = "The report needs every list on one machine. Leave out --report or --cluster."


@dataclass(frozen=True, repr=False)
class Evaluation:
    table: pl.DataFrame  # a row per model, then one for the baseline
    verdicts: tuple[Verdict, ...]
    method: str
    counts: dict[str, int]
    past: Dataset  # what the models learnt from
    papers: tuple[Paper, ...]  # the lists behind each row of the table; none from a cluster
    # For the first model, a row per objective that the data supports: objective, ndcg, hit_rate; revenue,
    # profit, five_star and watch_time (of the hits, per list); price (mean shown), coverage, concentration.
    objectives: pl.DataFrame | None = None
    calibration: pl.DataFrame | None = None  # a row per bin of probability: predicted, observed, items

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page, for a shop's owner, that needs no other file."""
        from alsolike.report.findings import Findings
        from alsolike.report.writing import write_report

        if not self.papers:
            raise InputError(NO_REPORT)
        tables = self.table, self.objectives, self.calibration
        write_report(Findings(self.past, self.papers, self.verdicts, *tables), path)

    def __repr__(self) -> str:
        table = self.table.select("model", "ndcg", "precision", "recall", "hit_rate", "coverage")
        return "\n".join([self.method, str(table), *map(str, self.verdicts)])


def evaluate(
    data: Dataset | Source,
    models: str | Sequence[str] = "auto",
    params: Mapping[str, Any] | None = None,
    *,
    split: str | date | None = None,
    until: str | date | None = None,
    k: int = 10,
    question: str | None = None,
    threads: int | None = None,
    cluster: str | Cluster | None = None,
    **rules: Any,
) -> Evaluation:
    """Train on the events before `split`, and test on those from then until just before `until`."""
    if question not in (None, *QUESTIONS):
        raise InputError(f"There is no question {question!r}. Choose from: {', '.join(QUESTIONS)}.")
    chosen = checked(Rules, rules)
    names = dict.fromkeys([models] if isinstance(models, str) else models)
    moments = _moment(split, "--split"), _moment(until, "--until")
    with limit_threads(threads), at_hand(data, names, cluster) as events:
        parts = splits.split(events, *moments)
        past, exams = parts.past, Exams.of(parts, bool(chosen.repeats), question)
        if question and not len(exams):
            raise InputError(f"The held-out events have no {question} to test on. Leave out --question.")
        method = f"Lists for {exams.question}; {parts.method}"
        if "stock" in past.catalog.table:
            method += "; today's stock is ignored"
        sellers = (Papers.of(name, one, exams, k) for name, one in baselines(past, chosen).items())
        baseline = max(sellers, key=lambda paper: paper.ndcg)
        rows, verdicts, papers, first = [], [], [], None
        for name in names:
            recommender = fit(past, name, params or {}, chosen, calibrate=first is None)
            first = first or recommender
            papers.append(paper := Papers.of(name, recommender, exams, k))
            verdicts.append(verdict := paper.against(baseline, method))
            gap = {"difference": paper.ndcg - baseline.ndcg, "low": verdict.low, "high": verdict.high}
            rates = recommender.averages and isinstance(recommender.model, Rater)
            errors = rating_errors(recommender, exams) if rates else {}
            rows.append({"model": name} | paper.summary(past) | gap | errors | {"verdict": str(verdict)})
        rows.append({"model": baseline.model} | baseline.summary(past))
        sample = exams.sample(LISTS)
        goals = (trade_off(first, parts, sample, k), reliability(first, sample, k)) if first else (None, None)
    counts = exam_counts(exams, past)
    table = pl.DataFrame(rows).cast({pl.Null: pl.Float64}).with_columns(**counts)
    whole = () if isinstance(past, Sharded) else tuple(one.shards.values[0] for one in (*papers, baseline))
    return Evaluation(table, tuple(verdicts), method, counts, past, whole, *goals)


def _moment(given: str | date | None, option: str) -> datetime | None:
    try:
        return None if given is None else datetime.fromisoformat(str(given))
    except ValueError:
        raise InputError(f"{option} takes a date such as 2024-11-01, not {given!r}.") from None
