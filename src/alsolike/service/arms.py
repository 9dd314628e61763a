"""Serving experiments: which arm answers a request, and the record of who met it."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from alsolike.config import Config
from alsolike.errors import InputError
from alsolike.experiments import Arm, arm_of, running
from alsolike.reading import canonical_id
from alsolike.service.batching import Batcher
from alsolike.service.lists.answers import Plan
from alsolike.service.messages import Answer, Ask
from alsolike.service.store import Delivery, Store, trials
from alsolike.service.store.database import StoreError
from alsolike.service.store.trials import Exposure

PATIENCE = 0.25  # seconds that a first list waits for its exposure to reach the disk
MOST = 100_000  # sightings that a worker remembers, and that may wait for the store
PLAIN = {"explore": 0, "objective": "relevance", "diversity": 0, "damping": 0}  # for bestsellers


class Sighting(msgspec.Struct, frozen=True):
    """Someone asked at an experiment's placement. Without an arm, only the link between their ids counts."""

    people: tuple[str, ...]
    experiment: str
    arm: str | None


def direct(plan: Plan, config: Config, store: Store) -> None:
    """Give a plan the model and rules of its arm, if it has one."""
    if plan.people and (name := running(config.experiments, plan.ask.placement, time.time())):
        experiment = config.experiments[name]
        plan.experiment, plan.arm = name, arm_of(name, experiment, _unit(plan, store))
        if plan.arm is not None:
            _apply(experiment.arms[plan.arm], plan)


def models(config: Config, served: Path, after: float = -math.inf) -> dict[Path, Arm]:
    """The other model folders that arms name, in experiments that end after some time."""
    experiments = (one for one in config.experiments.values() if one.period[1] > after)
    named = {Path(arm.model): arm for one in experiments for arm in one.arms.values() if arm.model}
    return {folder: arm for folder, arm in named.items() if folder != served.resolve()}


def kept_models(config: Config, served: Path) -> list[Path]:
    """Every folder that an erasure must reach: an ended experiment's too."""
    return [served, *(folder for folder in models(config, served) if folder.is_dir())]


def check_edit(new: Config, old: Config, served: Path) -> None:
    """Refuse what would make a comparison unfair."""
    now = time.time()
    for name, was in old.experiments.items():
        if (edited := new.experiments.get(name)) and was.running(now) and edited.weights != was.weights:
            raise InputError(
                f"The experiment {name} is running, and other arms or weights would move its users. "
                "To widen it, raise traffic. Otherwise end it, and start one with a new name."
            )
    for folder, arm in models(new, served, now).items():
        if new.serve.retrain and arm.retrain is None:
            raise InputError(
                f"The served model is retrained, and {folder} would go stale beside it. "
                "Give its arm `retrain`, a list of the arguments of `alsolike train`."
            )


def samples(config: Config, served: Path) -> Iterator[Plan]:
    """A plan for each arm that has lists yet to make."""
    for name, experiment in config.experiments.items():
        n, rules = config.placement(experiment.placement)
        for label, arm in experiment.arms.items() if experiment.period[1] > time.time() else ():
            plan = Plan("recommend", Ask(), [], served, n, rules, label, name)
            _apply(arm, plan)
            yield plan


def _apply(arm: Arm, plan: Plan) -> None:
    """An arm's rules lie over the placement's, and under the request's."""
    plan.rules = plan.rules | (PLAIN if arm.show == "bestsellers" else {}) | arm.rules | plan.ask.rules
    plan.show = arm.show
    if arm.model:
        plan.folder = Path(arm.model)


def _unit(plan: Plan, store: Store) -> str:
    """An address is assigned as it is written, so that its arm does not depend on the store's key."""
    given = (canonical_id(one) for one in (plan.ask.user, plan.ask.visitor) if "@" in str(one))
    return next((one for one in given if store.secret.person(one) == plan.people[0]), plan.people[0])


class Register:
    """A worker's way of storing exposures. Only the first of each costs a write."""

    def __init__(self, store: Store, write: Callable[..., Awaitable[Any]]) -> None:
        self._store, self._write = store, write
        self._waiting: dict[Sighting, float] = {}
        self._stored, self._erasures = set[Sighting](), 0
        self._showings = Counter[tuple[str, str, str]]()
        self._flushes = Batcher[None, None](self._flush, most=MOST)

    async def enter(self, plan: Plan, erasures: int, outage: bool) -> None:
        """Before the list is made, so that an arm which fails keeps its users.

        If the store is slow or down, the list goes ahead and the exposure waits in the worker.
        """
        if plan.arm is None and len(plan.people) < 2:
            return
        if erasures != self._erasures or len(self._stored) > MOST:  # someone erased may come back
            self._stored, self._erasures = set(), erasures
        sighting = Sighting(tuple(plan.people), plan.experiment, plan.arm)
        if sighting in self._stored or len(self._waiting) >= MOST:
            return
        self._waiting.setdefault(sighting, time.time())
        if not outage:
            with suppress(StoreError, TimeoutError):
                await asyncio.wait_for(self._flushes(None), PATIENCE)

    def shown(self, plan: Plan, answer: Answer) -> None:
        if plan.arm is not None:
            self._showings.update((plan.experiment, plan.arm, entry["item"]) for entry in answer.items)

    async def write_exposures(self) -> None:
        """Those that are still waiting, and the counts of what each arm showed."""
        if self._waiting:
            await self._flushes(None)
        counts, self._showings = self._showings, Counter()
        try:
            if counts:
                await self._write(trials.count_showings, self._store, counts)
        except StoreError:
            self._showings.update(counts)
            raise

    async def _flush(self, callers: list[None]) -> Sequence[None]:
        if sightings := dict(self._waiting):
            await self._write(self._keep, sightings)
            self._stored.update(sightings)
            self._waiting = {one: when for one, when in self._waiting.items() if one not in sightings}
        return callers

    def _keep(self, sightings: dict[Sighting, float]) -> None:
        """Less those who were erased while they waited."""
        exposures: dict[Exposure, float] = {}
        links = set[tuple[str, str]]()
        sql = "SELECT hash, time FROM alsolike_erasures WHERE time >= ?"
        erased = dict[str, float](self._store.rows(sql, min(sightings.values())))
        for one, when in sightings.items():
            if erased and any(erased.get(self._store.secret.erased(p), 0) >= when for p in one.people):
                continue
            links.update((one.people[0], guest) for guest in one.people[1:])
            if one.arm is not None:
                exposures.setdefault(Exposure(one.people[0], one.experiment, one.arm), when)
        trials.expose(self._store, exposures)
        if links:
            self._store.deliver([Delivery([], links)])
