"""What a worker does between requests. A chore that fails is listed as a problem and tried again."""

import asyncio
import logging
import os
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from filelock import Timeout

from alsolike.service import arms, metrics
from alsolike.service.editions import purge, roll_back
from alsolike.service.ledger import Ledger, home, lock
from alsolike.service.service import Service
from alsolike.service.store import VARIABLE

log = logging.getLogger("alsolike.service")

ROUND = 900  # seconds for which exploration's seed and counts hold still
Chore = Callable[[], Awaitable[None]]


class Upkeep:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.chores: dict[Chore, float] = {  # with the seconds between turns
            self.write_log: 0.1,
            service.register.write_exposures: 1,
            self.reload: 0.25,
            self.honour_erasures: 1,
            self.count_showings: 30,
            self.expire_lists: 600,
            self.retrain: 1,
        }
        self._failures: dict[str, str] = {}
        self._purged: dict[Path, object] = {}

    @property
    def problems(self) -> dict[str, str]:
        service = self.service
        found = {"store": service.outage, "config": service.config.problem}
        found |= {"items": service.items.problem} if service.items else {}
        found |= {f"model {folder.name}": model.problem for folder, model in service.models.items()}
        return {name: cause for name, cause in (found | self._failures).items() if cause}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._attempt(self.count_showings)  # the round is settled before the first list
        tasks = [asyncio.create_task(self._repeat(*chore)) for chore in self.chores.items()]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._attempt(self.write_log)
            await self._attempt(self.service.register.write_exposures)
            await self._attempt(self.count_showings)
            self.service.store.database.close()

    async def write_log(self) -> None:
        waiting = self.service.unlogged
        while lists := [waiting.popleft() for _ in range(min(len(waiting), 5_000))]:
            try:
                await self.service.write(self.service.store.log, lists)
            except BaseException:
                waiting.extendleft(reversed(lists))
                raise
            self._failures.pop("write_log", None)
            if len(lists) < 5_000:
                return

    async def reload(self) -> None:
        service = self.service

        def look() -> None:
            service.config.refresh()
            if service.items:
                service.items.refresh()
            for model in list(service.models.values()):
                model.refresh(service.listing, service.mirror, service.store.secret)
                model.catch_up(service.listing, service.mirror, service.store.secret)

        await asyncio.to_thread(look)
        metrics.MODEL_SAVED.set((await service.current()).edition.notes["saved"])
        metrics.STORE_UP.set(not service.outage)
        metrics.PROBLEMS.set(len(self.problems))

    async def honour_erasures(self) -> None:
        """For those made on another host, and for a model that was saved without regard to them."""
        store, erased = self.service.store, self.service.mirror.erased
        for folder, model in list(self.service.models.items()):
            state = len(erased), model.edition.notes["version"], model.problem
            if erased and self._purged.get(folder) != state:
                ledger = await asyncio.to_thread(Ledger.record, folder, store.secret, erased)
                await asyncio.to_thread(purge, folder, ledger)
                self._purged[folder] = state

    async def count_showings(self) -> None:
        counts, self.service.showings = self.service.showings, Counter()
        await self.service.write(self.service.store.count_showings, counts, int(time.time() // ROUND))

    async def expire_lists(self) -> None:
        while await self.service.write(self.service.store.expire, self.service.config.value.serve.log_days):
            await asyncio.sleep(0.1)

    async def retrain(self) -> None:
        """In a process of its own, started by whichever worker first finds it due."""
        setup, schedule = self.service.setup, self.service.config.value.serve.retrain
        if schedule is None:
            return
        mark = home(setup.model) / "retrained"
        with suppress(Timeout), lock(setup.model, "retraining").acquire(blocking=False):
            last = max(
                self.service.snapshot().edition.notes["saved"], mark.stat().st_mtime if mark.exists() else 0
            )
            if time.time() - last >= schedule.hours * 3600:
                mark.touch()
                self._failures["training"] = await self.train_alike(schedule.arguments)
                mark.touch()

    async def train_alike(self, arguments: list[str]) -> str:
        """The arms' models and the served one: all of them or none, so that no arm wins by being fresher."""
        served, done = self.service.setup.model, list[Path]()
        others = arms.models(self.service.config.value, served, time.time())
        for folder, its in [*((f, arm.retrain or []) for f, arm in others.items()), (served, arguments)]:
            if cause := await self.train(folder, its):
                for fresher in done:
                    await asyncio.to_thread(roll_back, fresher)
                return f"{folder.name}: {cause}" if others else cause
            done.append(folder)
        return ""

    async def train(self, folder: Path, arguments: list[str]) -> str:
        """Run `alsolike train` with the store, and give its complaint if it fails."""
        setup = self.service.setup
        command = [
            "train",
            *arguments,
            "-o",
            str(folder),
            *(["--config", str(setup.config)] if setup.config else []),
        ]
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "alsolike", *command, "--store"),
            env=os.environ
            | {VARIABLE: self.service.store.address},  # unlike an argument, hidden from other users
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            lines = (await process.communicate())[1].decode(errors="replace").splitlines()
        except asyncio.CancelledError:
            process.terminate()
            await process.communicate()
            raise
        cause = (lines or [f"It ended with {process.returncode}."])[-1] if process.returncode else ""
        metrics.RETRAININGS.labels("failed" if cause else "saved").inc()
        log.log(
            logging.ERROR if cause else logging.INFO, "retraining ended", extra={"facts": {"cause": cause}}
        )
        return cause

    async def _repeat(self, chore: Chore, seconds: float) -> None:
        while True:
            await self._attempt(chore)
            await asyncio.sleep(seconds)

    async def _attempt(self, chore: Chore) -> None:
        name = chore.__name__
        try:
            await chore()
            self._failures.pop(name, None)
        except Exception as error:
            if name not in self._failures:
                facts = {"chore": name, "cause": str(error)}
                log.error("upkeep failed", extra={"facts": facts}, exc_info=not isinstance(error, OSError))
            self._failures[name] = str(error)
