"""Typing the event tables: here one after another, or by a cluster's workers, each a slice of rows."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import polars as pl
from msgspec import structs

from alsolike.cluster import Cluster, Remote
from alsolike.data.shards import Shards
from alsolike.data.shuffle import Tables
from alsolike.errors import InputError
from alsolike.kernels.executor import spans
from alsolike.reading.events import read_events
from alsolike.reading.exports import EXPORTS
from alsolike.reading.matching import Matcher
from alsolike.reading.options import Options
from alsolike.reading.report import SHOWN, File, Report, Skipped, count
from alsolike.reading.roles import MissingRoleError
from alsolike.reading.sources import listed
from alsolike.reading.table import Table

Log = tuple[Table, bool]  # and whether it was only found in a folder
Outcome = Report | MissingRoleError

UNSLICED = "Shopify orders"  # whose lines take their customer from the order's first


def read_logs(
    logs: list[Log], matcher: Matcher | None, options: Options, report: Report, cluster: Cluster | None
) -> tuple[Tables, list[int]]:
    """The events of each table or slice, and the number of the table that each is of. Uses up `logs`."""
    names, attempt = [table.name for table, _ in logs], partial(_attempt, matcher, options)
    if cluster:
        files, slices = _slices(logs, cluster)
        parts, outcomes = Remote.of(slices, cluster).map_and_sum(partial(_numbered, attempt))
    else:  # a table is let go as soon as it is read
        files, results = list(range(len(logs))), [attempt(logs.pop(0)) for _ in names]
        parts, outcomes = Shards([events for events, _ in results]), [outcome for _, outcome in results]
    kept = [place for place, outcome in enumerate(outcomes) if isinstance(outcome, Report)]
    if not kept:
        raise outcomes[-1]  # type: ignore[misc]
    for file, places in groupby(range(len(files)), files.__getitem__):
        if reports := [outcome for place in places if isinstance(outcome := outcomes[place], Report)]:
            _merge(reports, report)
        else:
            report.note(f"{names[file]} is left out: it lacks an item column, or a user, order or session.")
    if len(kept) < len(parts):
        parts = parts.beside(kept).map(parts.values.__getitem__)
    return parts, [files[place] for place in kept]


def full_paths(source: Any) -> Any:
    """The same files, by paths that mean the same to a worker."""
    if isinstance(source, list | tuple):
        return [full_paths(part) for part in source]
    if not isinstance(source, str | os.PathLike):
        raise InputError("A cluster reads events from Parquet files. Save the table, and give its path.")
    next(listed(source))  # refuses a URL
    return Path(source).expanduser().absolute()


def check_parquet(member: Any) -> None:
    if isinstance(member, Path) and member.is_file():
        with member.open("rb") as file:
            if file.read(4) != b"PAR1":
                raise InputError(
                    f"A cluster reads events from Parquet, and {member} is not. Convert or move it."
                )


def _attempt(matcher: Matcher | None, options: Options, log: Log) -> tuple[pl.DataFrame, Outcome]:
    table, in_folder = log
    try:
        return read_events(table, matcher, options, report := Report(), "events"), report
    except MissingRoleError as error:
        if not in_folder:
            raise
        return pl.DataFrame(), error.with_traceback(None)


def _numbered(attempt: Any, log: Log) -> tuple[pl.DataFrame, list[Outcome]]:
    """With the columns by which rows get their order back after being dealt."""
    events, outcome = attempt(log)
    line = pl.int_range(pl.len(), dtype=pl.Int64) + (log[0].first << 8)  # a row can become several events
    return events.with_columns(file=0, line=line), [outcome]


def _slices(logs: Sequence[Log], cluster: Cluster) -> tuple[list[int], list[Log]]:
    """Each has the whole table's sample, so that all find the same columns and formats."""
    sizes = [int(table.select(pl.len()).item()) for table, _ in logs]
    most = sum(sizes) // cluster.needed(sum(sizes)) + 1
    files, slices = [], []
    for file, ((table, in_folder), size) in enumerate(zip(logs, sizes, strict=True)):
        whole = any(export.name == UNSLICED and export.fits(table) for export in EXPORTS)
        for start, stop in [(0, size)] if whole else spans(size, size // (size // most + 1) + 1):
            part = replace(table, frame=table.frame.slice(start, stop - start), first=table.first + start)
            part.sample = table.sample
            files.append(file)
            slices.append((part, in_folder))
    return files, slices


def _merge(slices: Sequence[Report], report: Report) -> None:
    """Tell of a table's slices as of one table, or stop if they were not read alike."""
    for question in dict.fromkeys(chain.from_iterable(one.conclusions for one in slices)):
        answers = {one.conclusions[question] for one in slices if question in one.conclusions}
        if len(answers) > 1 or (question == "carried down" and len(slices) > 1):
            raise InputError(
                f"{slices[0].files[0].name} cannot be read in slices, since one thing depends on all of its "
                f"rows: {question}. Make the table plain on that point, or leave out --cluster."
            )
    report.files += [_whole(files) for files in zip(*(one.files for one in slices), strict=True)]
    alike: dict[str, dict[str, None]] = {}
    for note in chain.from_iterable(one.notes for one in slices):
        alike.setdefault(re.sub(r"\d[\d, ]*", "", note), {})[note] = None
    for first, *others in alike.values():
        report.note(first + f" Likewise in {count(len(others), 'more slice')} of its rows." * bool(others))


def _whole(slices: Sequence[File]) -> File:
    skipped: dict[str, Skipped] = {}
    for skip in chain.from_iterable(file.skipped for file in slices):
        before = skipped.get(skip.reason, Skipped(skip.reason, 0, []))
        skipped[skip.reason] = Skipped(
            skip.reason, before.rows + skip.rows, (before.lines + skip.lines)[:SHOWN]
        )
    return structs.replace(slices[0], rows=sum(file.rows for file in slices), skipped=list(skipped.values()))
