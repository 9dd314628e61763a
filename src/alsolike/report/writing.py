"""The evaluation report: one page that needs no other file."""

import os
from pathlib import Path

from markupsafe import Markup

from alsolike.errors import InputError
from alsolike.recommender.verdict import FEW_LISTS, Verdict
from alsolike.report import charts
from alsolike.report.findings import HEAD, Findings
from alsolike.report.pages import environment

CHOSEN = "what was really chosen"


def write_report(findings: Findings, path: str | os.PathLike[str]) -> None:
    template = environment().get_template("report.html")
    page = template.render(
        found=findings,
        rows=findings.table.to_dicts(),
        gap=_gap,
        head=HEAD,
        few=FEW_LISTS,
        charts=_charts(findings) if len(findings.exam) else {},
    )
    try:
        Path(path).expanduser().write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def _gap(verdict: Verdict) -> tuple[charts.Interval, str]:
    """The gain over the baseline and its format: relative, unless the baseline scored nothing."""
    unit, form = (verdict.baseline_score, "+.0%") if verdict.baseline_score else (1, "+.3f")
    gain, sure = verdict.score - verdict.baseline_score, verdict.lists >= FEW_LISTS
    return charts.Interval(gain / unit, verdict.low / unit, verdict.high / unit, sure), form


def _charts(found: Findings) -> dict[str, Markup]:
    names = [paper.model for paper in found.papers]
    gaps = {verdict.model: _gap(verdict)[0] for verdict in found.verdicts}
    hit_rates = found.table.select("model", "hit_rate").rows()
    drawn = {
        "models": charts.intervals(gaps, "Score against bestsellers", _gap(found.verdicts[0])[1]),
        "hits": charts.bars(
            [""], {name: [rate] for name, rate in hit_rates}, "Lists with a hit", reference=names[-1]
        ),
        "groups": charts.bars(
            [group.name for group in found.groups],
            {paper.model: found.hit_rates(paper) for paper in found.papers},
            "Lists with a hit",
            reference=names[-1],
        ),
        "tail": charts.curves(
            {paper.model: found.reach(paper.lists) for paper in found.papers}
            | {CHOSEN: found.reach(found.exam.answers)},
            ("Products, most popular first", "Share of all places in lists"),
            reference=names[-1],
            ideal=CHOSEN,
        ),
    }
    changes = [] if found.objectives is None else found.changes.to_dicts()
    if aims := [(row, own) for row in changes if (own := row["objective"].replace("-", "_")) in row]:
        series = {
            "what it aims at": [row[own] for row, own in aims],
            "score": [row["ndcg"] for row, _ in aims],
        }
        drawn["objectives"] = charts.bars(
            [row["objective"] for row, _ in aims], series, "Change", "+.0%", "score"
        )
    if found.calibration is not None and len(found.calibration):
        predicted, observed = (found.calibration[name].to_numpy() for name in ("predicted", "observed"))
        drawn["calibration"] = charts.curves(
            {"measured": (predicted, observed), "a perfect forecast": (predicted, predicted)},
            ("Predicted chance", "How often it happened"),
            ideal="a perfect forecast",
            marker="o",
        )
    return drawn
