"""The service without HTTP: what each route does. Its coroutines belong to one event loop."""

import asyncio
import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from alsolike import config, reading
from alsolike.data.restock import trimmed
from alsolike.errors import InputError
from alsolike.ranking.shelf import Shelf
from alsolike.reading.report import some
from alsolike.service import arms, metrics
from alsolike.service.batching import Batcher
from alsolike.service.erasure import forget
from alsolike.service.intake import FieldError, Intake, item_changes, item_id, seconds
from alsolike.service.ledger import Ledger
from alsolike.service.lists import answers
from alsolike.service.lists.answers import Plan, Route, UnknownItemError
from alsolike.service.lists.overlay import Listing, overlaid, written
from alsolike.service.lists.snapshot import Mirror, Snapshot
from alsolike.service.lists.watching import LiveModel, Watched, warm
from alsolike.service.messages import DEEPEST, Answer, Ask, Event, Pair, Prediction, Reason, Receipt
from alsolike.service.store import DELETED, Delivery, Logged, Store
from alsolike.service.store.database import PATIENCE, StoreError

T = TypeVar("T")
log = logging.getLogger("alsolike.service")

READ_PATIENCE = 1.0  # seconds after which a list does without the store
UNLOGGED = 50_000  # lists that may wait for the store; beyond that, the oldest are dropped
REWRITTEN = 2**27  # bytes of SQLite that an erasure rewrites while writes wait


@dataclass(frozen=True)
class Setup:
    """The arguments of `serve`."""

    model: Path
    store: str | None = None
    config: Path | None = None
    items: Path | None = None


class Service:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.config = Watched(setup.config or config.DEFAULT, lambda: config.read_config(setup.config))
        self.models = {setup.model: (model := LiveModel(setup.model))}  # upkeep refreshes each of them
        self.items = Watched(setup.items, self._read_listing) if setup.items else None
        self.store = Store(setup.model, setup.store, model.edition.recommender.customers)
        self.mirror = Mirror().at(self.store.recall([])[0], self.store)
        self.outage = ""  # why the last read of the store failed
        self.unlogged, self.showings = deque[Logged](maxlen=UNLOGGED), Counter[str]()
        self._intake = self.config.value, Intake(self.config.value.data, self.store.secret)
        self._lists = Batcher(self._answer, most=32)
        self._recalls = Batcher(self._recall, most=64)
        self._deliveries = Batcher[Delivery, int](
            lambda batch: self.write(self.store.deliver, batch), most=64
        )
        self._reader, self._reading = ThreadPoolExecutor(1), False
        self.register = arms.Register(self.store, self.write)
        warm(self.snapshot(), self.store.secret)
        self.config.vet = self._with_arms
        self._with_arms(self.config.value)

    def snapshot(self, folder: Path | None = None) -> Snapshot:
        """As of this worker's last read of the store. See `current`."""
        return self.models[folder or self.setup.model].snapshot(self.listing, self.mirror)

    def view(self, plan: Plan) -> Snapshot:
        """What answers a plan."""
        snapshot = self.snapshot(plan.folder).seeded(plan.rules.get("seed"))
        return snapshot.bestsellers if plan.show == "bestsellers" else snapshot

    async def current(self) -> Snapshot:
        await self._recalls([])
        return self.snapshot()

    async def settled(self) -> Snapshot:
        """`current`, once it has every change to the catalogue. Lists go on meanwhile."""
        if (await self.current()).behind:
            model = self.models[self.setup.model]
            await asyncio.to_thread(model.catch_up, self.listing, self.mirror, self.store.secret)
        return self.snapshot()

    def plan(self, route: Route, ask: Ask) -> Plan:
        """Which model answers, under which rules."""
        try:
            n, rules = self.config.value.placement(ask.placement)
        except InputError as error:
            raise FieldError("placement", str(error)) from None
        plan = Plan(route, ask, self.intake.people(ask), self.setup.model, ask.n or n, rules | ask.rules)
        arms.direct(plan, self.config.value, self.store)
        return plan

    async def answer(self, route: Route, ask: Ask, logged: bool = True) -> Answer:
        """A list. One that is not `logged` counts as shown to nobody."""
        plan = self.plan(route, ask)
        if logged and plan.experiment:
            await self.register.enter(plan, self.mirror.versions.erasures, bool(self.outage))
        answer = await self._lists(plan)
        if logged:
            self.register.shown(plan, answer)
            self._log(plan, answer)
        return answer

    async def why_not(self, ask: Ask) -> Reason:
        await self._recalls([plan := self.plan("recommend", ask)])
        reason = answers.why_not(self.view(plan), plan, self.store.secret)
        return Reason(item=item_id(ask.item), reason=reason)

    async def predict(self, pairs: Sequence[Pair]) -> list[Prediction]:
        await self._recalls(plans := [self.plan("recommend", Ask(user=p.user, item=p.item)) for p in pairs])
        times = [math.nan if pair.timestamp is None else seconds(pair.timestamp) for pair in pairs]
        found = answers.ratings(self.snapshot(), plans, times, self.store.secret)
        return [
            Prediction(user=item_id(pair.user) or None, item=item_id(pair.item), rating=rating, source=source)
            for pair, (rating, source) in zip(pairs, found, strict=True)
        ]

    async def record(self, events: Sequence[Event]) -> Receipt:
        """Returns once all of them are on disk. If one is wrong, none is stored."""
        delivery = self.intake.events(events, self.snapshot().recommender)
        new = await self._deliveries(delivery)
        metrics.EVENTS.inc(new)
        items, catalog = {event.item for event in delivery.events}, self.snapshot().recommender.catalog
        if any(catalog.number(item) < 0 for item in items):
            catalog = (await self.current()).recommender.catalog
        unknown = [item for item in items if catalog.number(item) < 0]
        notes = [f"Stored, but these items are unknown: {some(sorted(unknown))}."] if unknown else []
        duplicates = len(delivery.events) - new
        return Receipt(accepted=len(events) - duplicates, duplicates=duplicates, notes=notes)

    async def update(self, items: Sequence[Mapping[str, Any]]) -> Receipt:
        changes, notes = item_changes(items, (await self.current()).recommender.catalog)
        await self.write(self.store.change, changes)
        await self.settled()
        return Receipt(accepted=len(items), notes=notes)

    async def delete(self, item: str) -> Receipt:
        if (await self.settled()).recommender.catalog.number(item) < 0:
            raise UnknownItemError(item)
        await self.write(self.store.change, {item: {DELETED: True}})
        return Receipt(accepted=1)

    async def forget(self, user: str) -> Receipt:
        folders = arms.kept_models(self.config.value, self.setup.model)
        ids = await asyncio.to_thread(forget, user, self.store, folders, REWRITTEN)
        return Receipt(accepted=ids)

    async def write(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a blocking method of the store, off the event loop."""
        try:
            async with asyncio.timeout(1.5 * PATIENCE):  # unlike wait_for, never swallows a cancellation
                return await asyncio.to_thread(function, *arguments)
        except TimeoutError:
            raise StoreError("The store did not answer in time, and the write may yet happen.") from None

    @property
    def listing(self) -> Listing | None:
        return self.items.value if self.items else None

    @property
    def intake(self) -> Intake:
        if self._intake[0] is not (settings := self.config.value):
            self._intake = settings, Intake(settings.data, self.store.secret)
        return self._intake[1]

    async def _answer(self, plans: list[Plan]) -> list[Answer | Exception]:
        await self._recalls(plans)
        results: dict[int, Answer | Exception] = {}
        groups: dict[object, tuple[Snapshot, Shelf, list[Plan]]] = {}
        for plan in plans:
            try:
                shelf = (snapshot := self.view(plan)).shelf(plan.rules)
                if (shelf.rules.page - 1) * plan.n >= DEEPEST:
                    raise FieldError("page", f"page: lists end at rank {DEEPEST:,}.")
                for name in plan.ask.fields:
                    snapshot.column(name)
                if plan.show == "nothing":
                    results[id(plan)] = answers.nothing(snapshot, shelf, plan)
                elif plan.route == "similar":
                    results[id(plan)] = answers.alternatives(snapshot, shelf, plan)
                else:
                    groups.setdefault((id(shelf), plan.n), (snapshot, shelf, []))[2].append(plan)
            except Exception as error:
                results[id(plan)] = error
        for snapshot, shelf, group in groups.values():
            try:
                found = answers.personal(snapshot, shelf, group, self.store.secret)
                results.update(zip(map(id, group), found, strict=True))
            except Exception as error:
                results.update(dict.fromkeys(map(id, group), error))
        ordered = [results[id(plan)] for plan in plans]
        if self.outage:
            return [
                msgspec.structs.replace(r, degraded=True) if isinstance(r, Answer) else r for r in ordered
            ]
        return ordered

    async def _recall(self, batches: list[list[Plan]]) -> list[None]:
        """Give plans their events and bring the mirror up to date, or note that the store is down."""
        plans, outage = [plan for batch in batches for plan in batch], ""

        def read() -> tuple[Mirror, list[Any]]:
            try:
                versions, found = self.store.recall(
                    plan.people * (plan.route == "recommend") for plan in plans
                )
                return self.mirror.at(versions, self.store), found
            finally:
                self._reading = False

        try:
            if self._reading:
                raise TimeoutError
            self._reading = True
            if self.store.database.remote:
                job = asyncio.wrap_future(self._reader.submit(read))
                async with asyncio.timeout(READ_PATIENCE + len(plans) / 100):
                    self.mirror, found = await asyncio.shield(job)
            else:  # quicker than a hand-over to a thread, and readers of SQLite wait for nobody
                self.mirror, found = read()
            for plan, (guests, events) in zip(plans, found, strict=True):
                plan.guests, plan.events = guests, events
        except (StoreError, TimeoutError) as error:
            outage = str(error) or "The store does not answer."
        if bool(outage) != bool(self.outage):
            log.warning("store down" if outage else "store back", extra={"facts": {"cause": outage}})
        self.outage = outage
        return [None] * len(batches)

    def _log(self, plan: Plan, answer: Answer) -> None:
        entries, encode = answer.items, msgspec.json.encode
        self.showings.update(items := [entry["item"] for entry in entries])
        if len(self.unlogged) == UNLOGGED:
            metrics.UNLOGGED.inc()
        self.unlogged.append(
            Logged(
                answer.id,
                time.time(),
                plan.people[0] if plan.people else None,
                plan.route,
                plan.ask.placement,
                answer.version,
                plan.arm,
                entries[0]["rank"] if entries else 1,
                encode(items).decode(),
                encode([entry["source"] for entry in entries]).decode(),
                encode([entry.get("propensity", 1) for entry in entries]).decode(),
            )
        )

    def _with_arms(self, settings: config.Config) -> config.Config:
        """Load the models of a config's arms, and try each arm, before any request meets it."""
        served, needed = self.setup.model, {self.setup.model}
        arms.check_edit(settings, self.config.value, served)
        for plan in arms.samples(settings, served):
            try:
                if plan.folder not in self.models:
                    own = plan.folder != served.resolve()
                    model = LiveModel(plan.folder) if own else self.models[served]
                    Ledger.record(plan.folder, self.store.secret, self.mirror.erased)
                    warm(model.snapshot(self.listing, self.mirror), self.store.secret)
                    self.models = self.models | {plan.folder: model}
                snapshot = self.view(plan)
                answers.personal(snapshot, snapshot.shelf(plan.rules), [plan], self.store.secret)
            except InputError as error:
                raise InputError(f"The arm {plan.arm} of {plan.experiment}: {error}") from error
            needed.add(plan.folder)
        needed |= {served.resolve(), *arms.models(self.config.value, served)}  # for requests under way
        self.models = {folder: model for folder, model in self.models.items() if folder in needed}
        return settings

    def _read_listing(self) -> Listing:
        assert self.setup.items
        when, items = written(self.setup.items), reading.read_items(self.setup.items, self.config.value.data)
        known = self.models[self.setup.model].edition.recommender.catalog
        if not (known.numbers(items["item"]) >= 0).any():
            raise InputError(f"{self.setup.items} has no item that the model knows. Is it the right file?")
        listing = Listing(trimmed(items, known), when)
        overlaid(known, [], listing)  # a fault shows here, and not in a request
        return listing
