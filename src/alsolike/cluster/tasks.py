"""What a worker does."""

import hashlib
import logging
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from alsolike.cluster.scratch import Files
from alsolike.kernels.executor import as_worker


@dataclass(frozen=True)
class Job:
    """A task gives `function` one value of each of `inputs`, and stores a result in each of `outputs`."""

    function: Callable[..., Sequence[Any]]
    inputs: Sequence[Sequence[Any]]
    outputs: Sequence[Files]


def perform(folder: str, place: int) -> list[str]:
    """Do one task of the job that is stored in `folder`, and return its notices."""
    logger, notices = logging.getLogger("alsolike"), _Notices()
    logger.addHandler(notices)
    try:
        with as_worker():
            job: Job = Files(Path(folder), 1)[0]
            results = job.function(*(values[place] for values in job.inputs))
            for output, result in zip(job.outputs, results, strict=True):
                output.put(place, result)
    finally:
        logger.removeHandler(notices)
    return notices.lines


@cache
def versions() -> dict[str, str]:
    """What must be the same everywhere: code and tables travel as pickles, and rows are dealt by hash."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    return {
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "alsolike": f"build {digest.hexdigest()[:8]}",
        "Polars": pl.__version__,
        "NumPy": np.__version__,
    }


class _Notices(logging.Handler):
    """Those of this thread: others may be at work for somebody else."""

    def __init__(self) -> None:
        super().__init__()
        self.lines, self.thread = list[str](), threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.lines.append(record.getMessage())
