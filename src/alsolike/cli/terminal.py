"""What the terminal shows: results on standard output, progress and notices on standard error."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
from numba.core import event
from rich import box
from rich.console import Console
from rich.table import Table

from alsolike import progress

MOST_ROWS = 1_000  # in a table for people


def printable(text: str) -> str:
    """Users' text, less anything that a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def say(text: str = "", style: str = "") -> None:
    _console().print(printable(text), style=style, soft_wrap=True)


def show(table: pl.DataFrame, title: str = "", header: bool = True) -> None:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=header)
    for column in table:
        numeric = column.dtype.is_numeric()
        drawn.add_column(column.name, justify="right" if numeric else "left", overflow="fold")
    for row in table.head(MOST_ROWS).iter_rows():
        drawn.add_row(*map(_cell, row))
    if title:
        say(f"\n{title}", "bold")
    _console().print(drawn)
    if len(table) > MOST_ROWS:
        progress.notice(
            f"Only the first {MOST_ROWS:,} rows are shown. For all of them, use -o FILE or --json."
        )


def print_json(tables: Iterable[pl.DataFrame]) -> None:
    """One array of rows, a table at a time."""
    out, opening = sys.stdout.buffer, b"["
    for table in tables:
        if len(table):
            out.write(opening + table.write_json().encode()[1:-1])
            opening = b","
    out.write(b"[]\n" if opening == b"[" else b"]\n")
    out.flush()


@contextmanager
def reporting() -> Iterator[None]:
    """Show notices and, on a terminal, progress bars."""
    logger, handler = logging.getLogger("alsolike"), _Notices()
    logger.addHandler(handler)
    token = progress.watcher.set(_bar if sys.stderr.isatty() else None)
    try:
        with event.install_listener("numba:compile", _FirstRun()):
            yield
    finally:
        progress.watcher.reset(token)
        logger.removeHandler(handler)


class _FirstRun(event.Listener):  # type: ignore[misc]
    told = False

    def on_start(self, _: object) -> None:
        if not self.told:
            self.told = True
            progress.notice("Compiling for this machine. Later runs will be quicker.")

    def on_end(self, _: object) -> None:
        pass


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


def _bar(steps: Iterable[Any], label: str, total: int) -> Iterator[Any]:
    """Only the outermost loop gets a bar."""
    from rich.progress import track

    progress.watcher.set(None)
    try:
        yield from track(steps, label, total, console=Console(stderr=True), transient=True)
    finally:
        progress.watcher.set(_bar)


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:z.4f}"
    return "" if value is None else printable(str(value))
