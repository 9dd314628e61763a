"""The HTTP routes. Each parses, calls the service and replies; the same table describes them in OpenAPI."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from alsolike.service import metrics
from alsolike.service.messages import Answer, Event, Item, Message, Pair, Prediction, Reason, Receipt
from alsolike.service.service import Service
from alsolike.service.web import parsing

LIST = ("user", "visitor", "session", "n", "placement", "explain", "fields", "now")
FOR_SHOPPER, FOR_ITEM = (*LIST, "cart"), (*LIST, "item")


class Health(Message, frozen=True, kw_only=True):
    status: str


class Status(Message, frozen=True, kw_only=True):
    model: str
    version: str
    saved: float
    users: int
    products: int
    verdict: str | None
    problems: dict[str, str]


async def recommend(service: Service, request: Request) -> Answer:
    """A list for a user, a guest, a cart, or any mix of them"""
    return await service.answer("recommend", await parsing.ask(request, FOR_SHOPPER))


async def similar(service: Service, request: Request) -> Answer:
    """Alternatives to an item"""
    return await service.answer("similar", await parsing.ask(request, FOR_ITEM))


async def top(service: Service, request: Request) -> Answer:
    """The list for a visitor of whom nothing is known"""
    return await service.answer("top", await parsing.ask(request, LIST))


async def why_not(service: Service, request: Request) -> Reason:
    """The rule that keeps an item out of a list, or else its rank"""
    return await service.why_not(await parsing.ask(request, (*FOR_SHOPPER, "item")))


async def predict(service: Service, request: Request) -> list[Prediction]:
    """The rating that each user would give each item"""
    return await service.predict(await parsing.batch(request, Pair))


async def post_events(service: Service, request: Request) -> Receipt:
    """Record events. The answer comes once they are on disk"""
    return await service.record(await parsing.batch(request, Event))


async def post_items(service: Service, request: Request) -> Receipt:
    """Add items, or change their stock, price, visibility or description"""
    return await service.update(await parsing.batch(request, dict[str, Any]))


async def delete_item(service: Service, request: Request) -> Receipt:
    """Take an item out of every list, until it is posted again"""
    return await service.delete(parsing.one_id(request, "item"))


async def delete_user(service: Service, request: Request) -> Receipt:
    """Erase a user and their guest ids from the store, the log and every kept model"""
    return await service.forget(parsing.one_id(request, "user"))


async def status(service: Service, request: Request) -> Status:
    """The live model, and whatever needs attention"""
    snapshot = await service.current()
    recommender, notes = snapshot.recommender, snapshot.edition.notes
    return Status(
        model=recommender.name,
        version=notes["version"],
        saved=notes["saved"],
        users=len(recommender.customers.ids),
        products=len(recommender.catalog),
        verdict=str(recommender.verdict) if recommender.verdict else None,
        problems=request.app.state.upkeep.problems,
    )


async def health(service: Service, request: Request) -> Health:
    """Whether lists are served: `ok`, or `degraded` if /v1/status lists a problem"""
    return Health(status="degraded" if request.app.state.upkeep.problems else "ok")


async def ready(service: Service, request: Request) -> Health:
    """Whether the store answers too. If not, 503"""
    await service.current()
    if service.outage:
        raise OSError("The store is down")
    return Health(status="ok")


async def prometheus(service: Service, request: Request) -> Response:
    """Prometheus metrics"""
    return Response(metrics.exposition(), media_type="text/plain; version=0.0.4")


@dataclass(frozen=True)
class Endpoint:
    path: str
    methods: tuple[str, ...]
    handler: Callable[[Service, Request], Awaitable[Any]]  # gives a message or a `Response`
    asks: tuple[str, ...] = ()  # fields of `Ask`, which come with those of `Rules`
    needs: str = ""  # a parameter that must be given
    batch: Any = None  # the message that its body is an array of


BOTH = ("GET", "POST")
ENDPOINTS = [
    Endpoint("/v1/recommend", BOTH, recommend, FOR_SHOPPER),
    Endpoint("/v1/events", ("POST",), post_events, batch=Event),
    Endpoint("/v1/similar", BOTH, similar, FOR_ITEM, "item"),
    Endpoint("/v1/top", BOTH, top, LIST),
    Endpoint("/v1/why-not", BOTH, why_not, (*FOR_SHOPPER, "item"), "item"),
    Endpoint("/v1/predict", ("POST",), predict, batch=Pair),
    Endpoint("/v1/items", ("POST",), post_items, batch=Item),
    Endpoint("/v1/items", ("DELETE",), delete_item, needs="item"),
    Endpoint("/v1/users", ("DELETE",), delete_user, needs="user"),
    Endpoint("/v1/status", ("GET",), status),
    Endpoint("/health", ("GET",), health),
    Endpoint("/ready", ("GET",), ready),
    Endpoint("/metrics", ("GET",), prometheus),
]
