"""Slow pages are drawn by another process. A thread would hold the interpreter, and lists would wait."""

import asyncio
import logging
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from typing import Literal

import msgspec

from alsolike.service.metrics import SHARED
from alsolike.service.service import Service
from alsolike.service.store import VARIABLE

log = logging.getLogger("alsolike.service")

SLOWEST, IDLE = 120, 300  # seconds that a page may take, and that the process waits for another
LARGEST = 2**26  # bytes of a page

Page = Literal["activity", "experiments"]


class Order(msgspec.Struct, frozen=True):
    """What to draw, and for which service."""

    page: Page
    days: int
    model: str
    config: str | None
    items: str | None


class Drawn(msgspec.Struct, frozen=True):
    html: str = ""
    error: str = ""
    trace: str = ""  # for the log, if the error is ours


class Studio:
    """Draws one page at a time, however many ask. Its process also ends when the service does."""

    def __init__(self, service: Service) -> None:
        self.service, self._turn = service, asyncio.Lock()
        self._process: Process | None = None
        self._idle: asyncio.TimerHandle | None = None

    async def draw(self, page: Page, days: int = 0) -> str:
        setup = self.service.setup
        config, items = (str(path) if path else None for path in (setup.config, setup.items))
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            try:
                async with asyncio.timeout(SLOWEST):
                    drawn = await self._ask(Order(page, days, str(setup.model), config, items))
            except (OSError, ValueError) as error:
                self._end()
                raise OSError(f"Drawing the page broke off, or took over {SLOWEST} seconds.") from error
            except asyncio.CancelledError:
                self._end()  # or the next page would get this one's answer
                raise
            self._idle = asyncio.get_running_loop().call_later(IDLE, self._end)
        if drawn.trace:
            log.error("page failed", extra={"facts": {"trace": drawn.trace}})
        if drawn.error:
            raise OSError(drawn.error)
        return drawn.html

    async def _ask(self, order: Order) -> Drawn:
        if self._process is None or self._process.returncode is not None:
            environment = os.environ | {VARIABLE: self.service.store.address, "POLARS_MAX_THREADS": "1"}
            environment.pop(SHARED, None)  # it is no worker, and has no metrics to add
            command = sys.executable, "-P", "-m", "alsolike.service.console.drawing"
            self._process = await asyncio.create_subprocess_exec(
                *command, env=environment, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, limit=LARGEST
            )
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(msgspec.json.encode(order) + b"\n")
        return msgspec.json.decode(await self._process.stdout.readline(), type=Drawn)

    def _end(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
