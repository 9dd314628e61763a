"""Doing together what arrives together: one commit for many writes, one pass of the model for many lists."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Batcher(Generic[Job, Result]):
    """Nothing waits for company: a batch is whatever arrived while the last one ran."""

    def __init__(
        self, work: Callable[[list[Job]], Awaitable[Sequence[Result | Exception]]], most: int
    ) -> None:
        self._work, self._most = work, most
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []
        self._runner: asyncio.Task[None] | None = None

    def __call__(self, job: Job) -> Awaitable[Result]:
        loop = asyncio.get_running_loop()
        self._waiting.append((job, promise := loop.create_future()))
        if self._runner is None or self._runner.done():
            self._runner = loop.create_task(self._run())
        return promise

    async def _run(self) -> None:
        while batch := self._waiting[: self._most]:
            del self._waiting[: self._most]
            try:
                results = await self._work([job for job, _ in batch])
            except Exception as error:
                results = [error] * len(batch)
            for (_, promise), result in zip(batch, results, strict=True):
                if promise.cancelled():
                    continue
                if isinstance(result, Exception):
                    promise.set_exception(result)
                else:
                    promise.set_result(result)
            if self._waiting:
                await asyncio.sleep(0)  # let the answers leave
