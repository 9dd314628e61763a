"""The commands around a model that is served."""

import math
from argparse import Namespace
from typing import Any

from alsolike import reading
from alsolike.cli import terminal
from alsolike.cluster import Cluster
from alsolike.config import Config
from alsolike.data.dataset import Dataset
from alsolike.service import arms, editions, erasure, learning
from alsolike.service.store import Store


def serve(args: Namespace) -> None:
    from alsolike.service import server
    from alsolike.service.service import Setup

    server.serve(Setup(args.folder, args.store, args.config, args.items), args.host, args.port, args.workers)


def forget(args: Namespace, config: Config) -> None:
    store = Store(args.folder, args.store, editions.Edition.live(args.folder)[0].recommender.customers)
    try:
        guests = erasure.forget(args.user, store, arms.kept_models(config, args.folder), math.inf) - 1
    finally:
        store.database.close()
    terminal.say(
        f"Erased the user and {guests} linked guest ids. Training to {args.folder} will leave them out."
    )


def training_data(
    args: Namespace, sources: dict[str, Any], cluster: Cluster | None
) -> tuple[Dataset, dict[str, Any]]:
    """What `train` learns from, and the notes to save with the model."""
    if args.store is None:
        data = reading.read(*args.events, cluster=cluster, **sources)
        return learning.prepared(data, args.output), learning.catalog_notes(data, args.items)
    store = Store(args.output, args.store, create=False)
    try:
        if args.events or sources["sql"]:
            data = reading.read(*args.events, **sources)
        else:
            data = learning.without_events(**sources)
        notes = learning.catalog_notes(data, args.items)
        return learning.prepared(data, args.output, store, notes), notes
    finally:
        store.database.close()


def rollback(args: Namespace) -> None:
    edition = editions.roll_back(args.folder)
    terminal.say(f"{args.folder} is back at {edition.recommender.name}, version {edition.notes['version']}.")
