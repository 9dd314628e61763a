"""The pages with charts. As a program, it reads an `Order` and writes the page's body."""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from markupsafe import Markup

from alsolike.errors import InputError
from alsolike.report import charts
from alsolike.service.console.activity import NEWEST, Activity
from alsolike.service.console.studio import Order
from alsolike.service.console.templating import render
from alsolike.service.service import Service, Setup

EVEN = "an even spread"


def draw(order: Order) -> str:
    config, items = (Path(path) if path else None for path in (order.config, order.items))
    service, now = Service(Setup(Path(order.model), None, config, items)), time.time()
    values = _activity(service, order.days, now) if order.page == "activity" else {}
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
    periods, placements = found.over_time, found.by_placement
    when, axis = -periods["ago"].to_numpy(), f"{found.unit.title()}s before now"
    counts = {name: (when, periods[name].to_numpy()) for name in ("lists", "clicked")}
    rates = {
        f"each {found.unit}": (when, periods["rate"].to_numpy()),
        "overall": (when, np.full(len(when), found.clicked / found.lists)),
    }
    filled, shares = np.append(0, found.places.cumsum()), np.linspace(0, 1, 201)
    reach = np.interp(shares, np.linspace(0, 1, len(filled)), filled / max(filled[-1], 1))
    return {
        "traffic": charts.curves(counts, (axis, f"Lists per {found.unit}"), ("g", ",g"), marker="."),
        "clicks": charts.curves(
            rates, (axis, "Lists with a click"), ("g", ".0%"), ideal="overall", marker="."
        ),
        "placements": charts.bars(
            placements["placement"].to_list(), {"": placements["rate"].to_list()}, "Lists with a click", ".1%"
        ),
        "coverage": charts.curves(
            {"as served": (shares, reach), EVEN: (shares, shares)},
            ("Products, most shown first", "Share of all places in lists"),
            ideal=EVEN,
        ),
    }


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(draw(msgspec.json.decode(sys.stdin.buffer.read(), type=Order)).encode())
    except (InputError, OSError) as error:
        sys.exit(str(error))
