"""Slow pages are drawn by a process of their own. A thread would hold the interpreter, and lists would wait."""

import asyncio
import os
import sys
import time
from contextlib import suppress
from typing import Literal

import msgspec

from alsolike.service.metrics import SHARED
from alsolike.service.service import Service
from alsolike.service.store import VARIABLE

FRESH = 30  # seconds for which a drawn page is shown again
SLOWEST = 120  # seconds

Page = Literal["activity", "experiments"]


class Order(msgspec.Struct, frozen=True):
    """What to draw, and for which service."""

    page: Page
    days: int
    model: str
    config: str | None
    items: str | None


class Studio:
    """Draws one page at a time, however many ask."""

    def __init__(self, service: Service) -> None:
        self.service, self._turn = service, asyncio.Lock()
        self._drawn: dict[Order, tuple[float, object, str]] = {}  # when, of what, and the HTML

    async def draw(self, page: Page, days: int = 0) -> str:
        service, setup = self.service, self.service.setup
        config, items = (str(path) if path else None for path in (setup.config, setup.items))
        order = Order(page, days, str(setup.model), config, items)
        async with self._turn:
            state = service.snapshot().edition.notes["version"], service.config.value
            when, of, html = self._drawn.get(order, (0, None, ""))
            if of != state or time.monotonic() - when > FRESH:
                html = await self._run(order)
                self._drawn[order] = time.monotonic(), state, html
            return html

    async def _run(self, order: Order) -> str:
        environment = os.environ | {VARIABLE: self.service.store.address, "POLARS_MAX_THREADS": "1"}
        environment.pop(SHARED, None)  # it is no worker, and has no metrics to add
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "alsolike.service.console.drawing"),
            env=environment,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
        try:
            html, said = await asyncio.wait_for(process.communicate(msgspec.json.encode(order)), SLOWEST)
        except TimeoutError:
            raise OSError(f"The page was not ready within {SLOWEST} seconds.") from None
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        if process.returncode:
            lines = said.decode(errors="replace").splitlines()
            raise OSError(lines[-1] if lines else f"Drawing the page ended with {process.returncode}.")
        return html.decode()
