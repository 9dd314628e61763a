"""What long work tells its user. Notices go to the `alsolike` logger; bars show only to a watcher."""

import logging
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Watcher = Callable[[Iterable[Any], str, int], Iterable[Any]]

notice = logging.getLogger("alsolike").warning
watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def track(steps: Iterable[T], label: str, total: int) -> Iterable[T]:
    """Pass `steps` through, under a progress bar if there is a watcher."""
    watch = watcher.get()
    return watch(steps, label, total) if watch else steps
