"""The commands around a model that is served."""

import math
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from alsolike import reading
from alsolike.cli import terminal
from alsolike.cluster import Cluster
from alsolike.config import Config
from alsolike.data.dataset import Dataset
from alsolike.data.sharded import Sharded
from alsolike.data.shards import rows_in
from alsolike.errors import InputError
from alsolike.progress import notice
from alsolike.service import arms, editions, erasure, learning
from alsolike.service.ledger import Ledger, Secret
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
        kept = (
            _screened(data, args.output, cluster)
            if cluster and isinstance(data, Sharded)
            else learning.prepared(data, args.output)
        )
        return kept, learning.catalog_notes(data, args.items)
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


def _screened(data: Sharded, folder: Path, cluster: Cluster) -> Sharded:
    """`learning.prepared` on a cluster.

    An erased user's guest events may lie in any shard, so each is screened beside the erased users' events.
    """
    if not (found := Ledger.read(folder)):
        return data
    ledger = Ledger(Secret(found.secret.value, found.secret.check), found.erased)

    def screened(events: pl.DataFrame) -> pl.DataFrame:
        return learning.screened(Dataset(events), ledger).events

    def erased(events: pl.DataFrame) -> pl.DataFrame:
        known = events.drop_nulls("user").with_row_index()
        return known.join(screened(known), on="index", how="anti").drop("index")

    with cluster.muted():
        theirs = pl.concat(data.tables.each(erased))
        tables = data.tables.map(lambda events: screened(pl.concat([events, theirs])))
    if not (size := rows_in(tables)):
        raise InputError("No events are left to learn from.")
    if size < data.size:
        notice(f"Left out: {data.size - size:,} events of users who were erased.")
    return Sharded.of(tables, learning.screened(replace(data.blank, events=theirs.clear()), ledger))


def rollback(args: Namespace) -> None:
    edition = editions.roll_back(args.folder)
    terminal.say(f"{args.folder} is back at {edition.recommender.name}, version {edition.notes['version']}.")
