"""The pages with charts. As a program, it answers each line, an `Order`, with a line of its own."""

import logging
import sys
import time
import traceback
from contextlib import closing
from datetime import UTC, datetime
from itertools import starmap
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from markupsafe import Markup

from alsolike.errors import InputError
from alsolike.experiments import Experiment, Report
from alsolike.report import charts
from alsolike.report.findings import cumulative
from alsolike.service.console.activity import NEWEST, Activity
from alsolike.service.console.studio import Drawn, Order
from alsolike.service.console.templating import render
from alsolike.service.service import Service, Setup
from alsolike.service.store import trials

EVEN = "an even spread"
METRICS = {  # with what each is called, and its format
    "conversion": ("Users who bought", ".1%"),
    "revenue": ("Revenue per user", ",.2f"),
    "profit": ("Profit per user", ",.2f"),
    "click_through": ("Users who clicked", ".1%"),
    "returns": ("Users with a return", ".1%"),
}


def answer(order: Order) -> Drawn:
    try:
        return Drawn(_draw(order))
    except (InputError, OSError) as error:
        return Drawn(error=str(error))
    except Exception:
        return Drawn(error="The page failed. The service's log has the cause.", trace=traceback.format_exc())


def _draw(order: Order) -> str:
    """The model, the config and the store are read afresh, and nothing of them is kept."""
    config, items = (Path(path) if path else None for path in (order.config, order.items))
    service, now = Service(Setup(Path(order.model), None, config, items)), time.time()
    with closing(service.store.database):
        values = (
            _activity(service, order.days, now) if order.page == "activity" else _experiments(service, now)
        )
    return render(f"{order.page}.html", now=datetime.fromtimestamp(now, UTC), **values)


def _activity(service: Service, days: int, now: float) -> dict[str, Any]:
    snapshot = service.snapshot()
    model = snapshot.recommender
    found = Activity.of(service.store, model.catalog, days, now)
    drawn = _traffic(found) if found.lists else {}
    if (verdict := model.verdict) and verdict.lists:
        sure = verdict.outcome != "thin"
        gain = charts.Interval(verdict.score - verdict.baseline_score, verdict.low, verdict.high, sure)
        scores = {verdict.model: [verdict.score], verdict.baseline: [verdict.baseline_score]}
        drawn["gain"] = charts.intervals({verdict.model: gain}, f"Gain over {verdict.baseline}", "+.2f")
        drawn["scores"] = charts.bars([""], scores, f"NDCG@{verdict.k}", ".3f", verdict.baseline)
    return {
        "model": model,
        "saved": datetime.fromtimestamp(snapshot.edition.notes["saved"], UTC),
        "found": found,
        "days": days,
        "newest": NEWEST,
        "charts": drawn,
    }


def _traffic(found: Activity) -> dict[str, Markup]:
    periods = found.over_time
    when, axis = -periods["ago"].to_numpy(), f"{found.unit.title()}s before now"
    counts = {name: (when, periods[name].to_numpy()) for name in ("lists", "clicked")}
    rates = {
        f"each {found.unit}": (when, periods["rate"].to_numpy()),
        "overall": (when, np.full(len(when), found.clicked / found.lists)),
    }
    shares, reach = cumulative(found.places)
    return {
        "traffic": charts.curves(counts, (axis, f"Lists per {found.unit}"), ("g", ",g"), marker="."),
        "clicks": charts.curves(
            rates, (axis, "Lists with a click"), ("g", ".0%"), ideal="overall", marker="."
        ),
        "coverage": charts.curves(
            {"as served": (shares, reach), EVEN: (shares, shares)},
            ("Products, most shown first", "Share of all places in lists"),
            ideal=EVEN,
        ),
    }


def _experiments(service: Service, now: float) -> dict[str, Any]:
    """Those that are running come first. One that cannot be judged says why, and spoils no other."""
    defined, model = service.config.value.experiments, service.snapshot().recommender

    def judged(name: str, experiment: Experiment) -> dict[str, Any]:
        state = "running" if experiment.running(now) else "planned" if now < experiment.period[0] else "ended"
        facts = {"name": name, "experiment": experiment, "state": state}
        logger, heard = logging.getLogger("alsolike"), BufferingHandler(100)
        logger.addHandler(heard)  # notices of gaps in the events
        try:
            report = trials.report(name, experiment, service.store, model)
        except InputError as error:
            return facts | {"report": None, "cautions": [str(error)]}
        finally:
            logger.removeHandler(heard)
        cautions = [record.getMessage() for record in heard.buffer]
        return facts | {"report": report, "cautions": cautions, "charts": _lifts(report)}

    found = sorted(starmap(judged, defined.items()), key=lambda one: one["state"] != "running")
    return {"trials": found, "metrics": METRICS}


def _lifts(report: Report) -> dict[str, Markup]:
    """An interval is coloured only where the report draws a conclusion from it."""
    rows = report.table.drop_nulls("low")
    if rows.is_empty():
        return {}
    metric, control = rows["metric"][0], report.arms["arm"][0]
    figures, label, form = ("lift", "lift_low", "lift_high"), f"Lift over {control}", "+.1%"
    if rows["lift_low"].has_nulls() or rows["lift_high"].has_nulls():
        figures, label, form = ("difference", "low", "high"), f"Difference from {control}", "+.3g"
    spans = {
        arm: charts.Interval(value, low, high, outcome in ("higher", "lower"))
        for arm, outcome, value, low, high in rows.select("arm", "outcome", *figures).rows()
    }
    means = {arm: [mean] for arm, mean in [(control, rows["control_mean"][0]), *rows["arm", "mean"].rows()]}
    return {
        "lift": charts.intervals(spans, label, form),
        "means": charts.bars([""], means, *METRICS[metric], reference=control),
    }


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        sys.stdout.buffer.write(msgspec.json.encode(answer(msgspec.json.decode(line, type=Order))) + b"\n")
        sys.stdout.buffer.flush()
