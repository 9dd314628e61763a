"""From the events and items of a request to what the store keeps."""

import re
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec
import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.data.feedback import Kind
from alsolike.data.restock import STATE
from alsolike.errors import InputError
from alsolike.reading import Options, cells
from alsolike.reading.combining import NOBODY
from alsolike.reading.kinds import CHOICES, IGNORED, UNKNOWN, kinds
from alsolike.reading.report import some
from alsolike.recommender import Recommender
from alsolike.recommender.customers import id_text
from alsolike.service.ledger import SESSION, Secret
from alsolike.service.messages import Event, Item, Name, Text, Who
from alsolike.service.store import DAY, DELETED, Delivery, StoredEvent

DERIVED = {"listed", "sold", "fee", "alias"}  # columns of a catalogue that no request sets


class FieldError(InputError):
    """A mistake in one field of a request."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def converted(value: Any, kind: Any, place: str = "") -> Any:
    """`value` as a `kind`. Text is read as the type that a field needs."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise explained(error, place) from None


def explained(error: Exception, place: str = "") -> FieldError:
    """With the field that a validation message names."""
    message, _, path = str(error).partition(" - at ")
    own = re.search(r"field `(.*)`", message)
    field = f"{place}{path.strip('`$.')}{'.' + own[1] if own else ''}".lstrip(".")
    return FieldError(field, f"{field or 'The body'}: {message}.")


def item_id(value: object) -> str:
    return "" if value is None else id_text(value).strip(cells.PADDING)


class Intake:
    """Reads requests as the config's `[data]` table says."""

    def __init__(self, options: Options, secret: Secret) -> None:
        self.secret = secret
        self.nobody = {"", *(NOBODY if options.guests is None else map(str.lower, options.guests))}
        self.kind = lru_cache(256)(lambda name: int(kinds(pl.Series([name]), options.events)[0] or 0))

    def people(self, who: Who) -> list[str]:
        """Their stored ids, the most lasting first. A placeholder such as `undefined` is nobody's."""
        found = []
        for prefix, given in (("", who.user), ("", who.visitor), (SESSION, who.session)):
            if given is not None and (name := self.secret.person(given)).lower() not in self.nobody:
                found.append(prefix + name)
        return list(dict.fromkeys(found))

    def events(self, events: Sequence[Event], recommender: Recommender) -> Delivery:
        """Events that are in no order and have no time of their own keep their sequence."""
        delivery, now = Delivery([], set()), time.time()
        for place, event in enumerate(events):
            people, order = self.people(event), item_id(event.order) or None
            if len(people) > 1:
                delivery.links.update((people[0], guest) for guest in people[1:])
            try:
                if (kind := self._kind(event, recommender)) == IGNORED:
                    continue
                if not (item := item_id(event.item)):
                    raise FieldError("item", "an event needs an item")
                if not people and not order:
                    raise FieldError("user", "an event needs a user, visitor, session or order")
                moment = now + 1e-6 * (0 if order else place)
                moment = moment if event.timestamp is None else _past(seconds(event.timestamp), moment)
            except FieldError as error:
                raise FieldError(field := f"[{place}].{error.field}", f"{field}: {error}.") from None
            delivery.events.append(
                StoredEvent(
                    people[0] if people else f"{SESSION}order {order}",
                    item,
                    kind,
                    moment,
                    now,
                    order,
                    people[-1].removeprefix(SESSION) if people and people[-1].startswith(SESSION) else None,
                    event.rating if kind == Kind.RATING else None,
                    event.quantity,
                    event.price,
                    event.value,
                    item_id(event.event_id) or None,
                    event.list,
                )
            )
        return delivery

    def _kind(self, event: Event, recommender: Recommender) -> int:
        if not event.event and event.rating is None:
            raise FieldError("event", f"say what happened, as one of {CHOICES} or login")
        kind = self.kind(event.event) if event.event else Kind.RATING.value
        if kind == UNKNOWN:
            raise FieldError("event", f"use one of {CHOICES} or login, or define yours under [data.events]")
        if kind == Kind.RATING:
            low, high = min(recommender.feedback.low, 0), recommender.feedback.high
            if event.rating is None or not low <= event.rating <= high:
                raise FieldError("rating", f"a rating must be from {low:g} to {high:g}, as the model's were")
        elif event.rating is not None:
            raise FieldError("rating", "send a rating as an event of its own")
        return kind


def seconds(given: datetime | float) -> float:
    """A time with no zone is UTC."""
    if isinstance(given, datetime):
        return (given if given.tzinfo else given.replace(tzinfo=UTC)).timestamp()
    return given


def _past(given: float, now: float) -> float:
    """A clock that runs a little ahead is forgiven."""
    if not 0 <= given <= now + DAY:
        raise FieldError("timestamp", "give a past time, in RFC 3339 or as seconds since 1970")
    return min(given, now)


def item_changes(
    rows: Sequence[Mapping[str, Any]], catalog: Catalog
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """By item, the fields to set; and notes on what will have no effect."""
    changes: dict[str, dict[str, Any]] = {}
    schema, ignored, unknown = catalog.table.schema, set(), []
    for place, row in enumerate(rows):
        fields = msgspec.to_builtins(converted(row, Item, f"[{place}]."))
        if not (item := item_id(fields.pop("item"))):
            raise FieldError(f"[{place}].item", f"[{place}].item: an item needs an id.")
        for name in row.keys() - Item.__struct_fields__:
            if name not in schema or name in DERIVED:
                ignored.add(name)
            elif row[name] is not None:
                fields[name] = converted(row[name], _attribute(schema[name]), f"[{place}].{name}")
        if "group" in fields:
            fields["group"] = item_id(fields["group"]) or item
        if isinstance(fields.get("tags"), str):
            fields["tags"] = cells.tags(pl.Series([fields["tags"]])).to_list()[0] or []
        described = bool(fields.keys() - STATE)
        if catalog.number(item) < 0 and described:
            fields.setdefault("published", True)
        elif catalog.number(item) < 0 and item not in changes:
            unknown.append(item)
        if fields.get("published", described):
            fields[DELETED] = False
        changes.setdefault(item, {}).update(fields)
    notes = [f"The catalogue has no such columns: {some(sorted(ignored))}."] if ignored else []
    notes += [f"Unknown, and not offered until they have a title: {some(unknown)}."] if unknown else []
    return changes, notes


def _attribute(kind: pl.DataType) -> Any:
    if kind.is_nested():
        return list[Name]
    return float if kind.is_numeric() else bool if kind == pl.Boolean else Text
