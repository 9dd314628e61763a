"""What requests and answers hold, and the limits on them."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from alsolike.ranking.rules import Rules

BODY = 2**20  # bytes
BATCH = 1_000  # events, items or pairs in a request; also ids in a cart or a rule
LONGEST = 200  # items in a list
DEEPEST = 1_000  # the rank at which paging ends

_NO_NUL = r"^[^\x00]*$"
Name = Annotated[str, Meta(max_length=256, pattern=_NO_NUL)]
Text = Annotated[str, Meta(max_length=20_000, pattern=_NO_NUL)]
Id = Name | int | float
Amount = Annotated[float, Meta(ge=0, le=1e12)]


class Message(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    pass


class Who(Message, frozen=True, kw_only=True):
    user: Annotated[Id | None, Meta(description="An account's id")] = None
    visitor: Annotated[Id | None, Meta(description="A guest's lasting id, such as a cookie")] = None
    session: Annotated[Id | None, Meta(description="One visit")] = None


class Ask(Who, frozen=True, kw_only=True):
    """A request for a list. Over HTTP, the fields of `Rules` stand beside these."""

    item: Id | None = None
    cart: Annotated[list[Id], Meta(max_length=BATCH)] = []
    n: Annotated[int, Meta(ge=1, le=LONGEST)] | None = None
    placement: Annotated[Name | None, Meta(description="A set of rules from the config")] = None
    explain: Annotated[bool, Meta(description="Give each item a reason")] = False
    fields: Annotated[list[Name], Meta(max_length=30, description="Catalogue columns to add")] = []
    now: Annotated[Amount | None, Meta(description="Seconds since 1970, in place of the clock")] = None
    rules: dict[str, Any] = {}


OWN = frozenset(Ask.__struct_fields__) - {"rules"}
RULES = frozenset(Rules.__struct_fields__)


class Event(Who, frozen=True, kw_only=True):
    """Something that a user, visitor or session did. A user beside one of the others links the two."""

    item: Id | None = None
    event: Annotated[Name | None, Meta(examples=["view", "cart", "purchase", "return", "login"])] = None
    timestamp: Annotated[datetime | Amount | None, Meta(description="By default, its arrival")] = None
    order: Id | None = None
    rating: Annotated[float, Meta(ge=-100, le=100)] | None = None
    quantity: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    price: Amount | None = None
    value: Amount | None = None
    event_id: Annotated[Id | None, Meta(description="With it, a retry counts once")] = None
    list: Annotated[Name | None, Meta(description="The id of the list that led to it")] = None


class Item(msgspec.Struct, frozen=True, omit_defaults=True):
    """Fields to set. What is absent or null stays. Other columns of the catalogue may stand beside these."""

    item: Id
    group: Id | None = None
    title: Text | None = None
    description: Text | None = None
    category: Text | None = None
    brand: Text | None = None
    tags: list[Name] | Text | None = None
    price: Amount | None = None
    cost: Amount | None = None
    stock: Annotated[float, Meta(ge=-1e12, le=1e12)] | None = None
    published: bool | None = None
    image: Text | None = None
    url: Text | None = None


class Pair(Message, frozen=True, kw_only=True):
    user: Id | None = None
    item: Id
    timestamp: datetime | Amount | None = None


class Entry(Message, frozen=True, kw_only=True, forbid_unknown_fields=False):
    rank: int
    item: str
    score: float
    source: str
    product: str | None = None
    title: str | None = None
    propensity: Annotated[float | None, Meta(description="The chance that exploration put it here")] = None
    probability: Annotated[float | None, Meta(description="Of the objective's event")] = None
    reason: str | None = None


class Answer(Message, frozen=True, kw_only=True):
    id: Annotated[str, Meta(description="For later events to echo as `list`")]
    model: str
    version: str
    items: list[dict[str, Any]]  # each is an `Entry`, with any `fields`
    seed: Annotated[int | None, Meta(description="Of exploration. Send it when asking for a later page")] = (
        None
    )
    experiment: str | None = None
    arm: str | None = None
    notes: Annotated[list[str], Meta(description="Why it is short, or what was passed over")] = []
    degraded: Annotated[bool, Meta(description="The store is down, so live events are missing")] = False


class Receipt(Message, frozen=True, kw_only=True):
    accepted: int
    duplicates: int = 0
    notes: list[str] = []


class Reason(Message, frozen=True, kw_only=True):
    item: str
    reason: str


class Prediction(Message, frozen=True, kw_only=True):
    user: str | None
    item: str
    rating: float
    source: str


class Problem(Message, frozen=True, kw_only=True):
    error: str
    field: str | None = None
