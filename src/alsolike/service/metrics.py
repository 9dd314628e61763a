"""Prometheus metrics. With several workers, each scrape adds up all of them."""

import os

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

SHARED = "PROMETHEUS_MULTIPROC_DIR"

_own = CollectorRegistry()
REQUESTS = Histogram(
    "alsolike_request_seconds",
    "Time to answer",
    ["route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5),
    registry=_own,
)
EVENTS = Counter("alsolike_events", "Events stored", registry=_own)
UNLOGGED = Counter("alsolike_lists_unlogged", "Lists that never reached the log", registry=_own)
RETRAININGS = Counter("alsolike_retrainings", "Scheduled trainings", ["outcome"], registry=_own)
STORE_UP, MODEL_SAVED, PROBLEMS = (
    Gauge(f"alsolike_{name}", meaning, registry=_own, multiprocess_mode="mostrecent")
    for name, meaning in {
        "store_up": "Whether the store can be read",
        "model_saved_seconds": "When the live model was saved, since 1970",
        "problems": "How many problems /v1/status lists",
    }.items()
)


def exposition() -> bytes:
    if SHARED not in os.environ:
        return generate_latest(_own)
    multiprocess.MultiProcessCollector(everyone := CollectorRegistry())  # type: ignore[no-untyped-call]
    return generate_latest(everyone)
