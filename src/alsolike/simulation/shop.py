"""The simulated shop as its owner sees it: a product list, customer profiles and an event log."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from alsolike.errors import InputError
from alsolike.simulation.gear import ACTIVITIES, BRANDS, CATEGORIES, NAMES, PER_ACTIVITY, STYLES, pictogram
from alsolike.simulation.visits import simulate
from alsolike.simulation.world import CHECKOUT, Array, Products, Shoppers, World

OPENING = datetime(2024, 1, 1)  # day 0
EVENTS_PER_USER = 28
CHUNK = 1_000_000  # events
MOST_CLICKS = 0.4  # the share of showings that even the most tempting product turns into clicks


class Appeal(NamedTuple):
    """The probabilities that showing a product to a customer leads to a click, and on to a purchase."""

    click: Array
    purchase: Array


@dataclass(frozen=True)
class Shop:
    """A simulated outdoor gear shop. The same arguments always give the same tables."""

    seed: int = 0
    users: int = 3000
    products: int = 250
    days: int = 540

    def __post_init__(self) -> None:
        if self.users < 1 or self.days < 1 or self.products < len(CATEGORIES):
            raise InputError(f"A simulated shop needs at least a user, a day and {len(CATEGORIES)} products.")

    @cached_property
    def items(self) -> pl.DataFrame:
        """A row for each variant. `group` names its product, and `stock` is as of the last day."""
        return self._variants.drop("product").sort("item")

    @cached_property
    def profiles(self) -> pl.DataFrame:
        """What customers said about themselves, which is mostly true."""
        rng, shoppers = self._random("profiles"), self._world.shoppers
        line, activity = np.divmod(shoppers.interests[:, 0], len(ACTIVITIES))

        def told(truth: Array, answers: list[str]) -> pl.Series:
            stray = rng.integers(len(answers), size=self.users)
            return pl.Series(answers).gather(np.where(rng.random(self.users) < 0.7, truth, stray))

        columns = {
            "user": self._user_ids,
            "region": told(activity, [a.region for a in ACTIVITIES]),
            "age_band": told(line % len(STYLES), ["18-34", "55+", "35-54"]),
            "plan": told((shoppers.thrift < 0.35).astype(int), ["basic", "plus"]),
        }
        return pl.DataFrame(columns)

    def events(self, count: int | None = None) -> pl.DataFrame:
        """Exactly `count` events in order of time; by default 28 for each user. A guest's `user` is null."""
        return pl.concat(self.chunks(count)).sort("timestamp", maintain_order=True)

    def chunks(self, count: int | None = None) -> Iterator[pl.DataFrame]:
        """The same events, unsorted, about a million at a time. No customer spans two chunks."""
        count = EVENTS_PER_USER * self.users if count is None else count
        if count < 1:
            raise InputError(f"Cannot simulate {count} events: ask for at least one.")
        rng, sessions = self._random("events"), 0
        blocks = np.array_split(np.arange(self.users), min(-(-count // CHUNK), self.users))
        for number, shoppers in enumerate(blocks):
            wanted = (count + number) // len(blocks)
            visits = wanted // 5 + 1
            while len(log := simulate(self._world, rng, shoppers, visits)) < wanted:
                visits += visits // 4 + 1
            yield self._exported(log.head(wanted).with_columns(pl.col("session") + sessions))
            sessions += int(log["session"].to_numpy().max()) + 1

    def appeal(self, users: ArrayLike, products: ArrayLike, day: ArrayLike) -> Appeal:
        """The truth behind the events, for customers who are shown products (item or group ids) on a day.

        The arguments broadcast: equal lengths are pairs, and a column of users gives a matrix. Days count
        from the opening, and may lie past the log's end, by when every product is launched.
        Stock and what the customer already has are not taken into account.
        """
        world, variants = self._world, self._variants
        shopper = _numbers(users, pl.DataFrame({"id": self._user_ids}).with_row_index("number"))
        product = _numbers(products, variants.unpivot(["item", "group"], index="product", value_name="id")
                           .select("id", number="product").unique())  # fmt: skip
        lift = self.products * world.attention(shopper, product) * world.viewing(product, np.asarray(day))
        click = MOST_CLICKS * lift / (lift + 10)
        return Appeal(click, click * world.carting(shopper, product) * CHECKOUT)

    def _random(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose.encode()])

    @cached_property
    def _world(self) -> World:
        products = Products.draw(self._random("products"), self.products, self.days)
        shoppers = Shoppers.draw(self._random("shoppers"), self.users, self.days, products.niches)
        return World(products, shoppers, self.days)

    @cached_property
    def _user_ids(self) -> pl.Series:
        return pl.select(_label("c", pl.int_range(self.users), 5)).to_series()

    @cached_property
    def _variants(self) -> pl.DataFrame:
        """The items in order of product. Their ids are shuffled, so that they do not betray popularity."""
        rng, products, rows = self._random("items"), self._world.products, []
        named = [0] * len(CATEGORIES)
        for product, code in enumerate(rng.permutation(self.products)):
            number, style = products.category[product], STYLES[products.style[product]]
            kind, activity = CATEGORIES[number], ACTIVITIES[number // PER_ACTIVITY]
            brand = BRANDS[products.style[product] + len(STYLES) * rng.integers(2)]
            edition, name = divmod(named[number], len(NAMES))
            named[number] += 1
            title = f"{brand} {NAMES[(5 * name + 7 * number) % len(NAMES)]} {kind.noun}"
            title += f" {edition + 1}" if edition else ""
            group, price = f"p{code:04}", float(products.price[product])
            shared = {
                "description": f"{style.pitch}: {style.name} {kind.noun.lower()} for {activity.name}.",
                "category": kind.name,
                "brand": brand,
                "tags": f"{activity.name};{style.name}",
                "price": price,
                "cost": round(price * rng.uniform(0.4, 0.8), 2),
            }
            for option in kind.options or [""]:
                item, full = (f"{group}-{option.lower()}", f"{title}, {option}") if option else (group, title)
                rows.append({"product": product, "item": item, "group": group, "title": full, **shared})
        images = [
            pictogram(c.outline, ACTIVITIES[n // PER_ACTIVITY].colour) for n, c in enumerate(CATEGORIES)
        ]
        variants = pl.DataFrame(rows)
        return variants.with_columns(
            stock=rng.integers(1, 80, len(rows)) * (rng.random(len(rows)) > 0.07),
            image=pl.Series(images).gather(products.category[variants["product"]]),
        )

    def _exported(self, log: pl.DataFrame) -> pl.DataFrame:
        """Numbers become ids, and each column is filled only for the events that would have it."""
        shopper, product = log["shopper"].to_numpy(), log["product"].to_numpy()
        options = np.bincount(self._variants["product"].to_numpy())
        variant = (np.cumsum(options) - options)[product] + self._world.shoppers.size[shopper] % options[
            product
        ]
        event, session = pl.col("event"), pl.col("session")
        traded = event.is_in(["purchase", "return"])
        return log.select(
            user=pl.when(~pl.col("guest")).then(self._user_ids.gather(shopper)),
            item=self._variants["item"].gather(variant),
            timestamp=OPENING + pl.duration(seconds=(pl.col("day") * 86400).cast(int)),
            event=event.cast(pl.String),
            order=_label("o", pl.when(traded).then(session), 6),
            session=_label("s", pl.when(~event.is_in(["return", "rating"])).then(session), 6),
            quantity="quantity",
            price=pl.when(traded).then(pl.Series(self._world.products.price[product])),
            rating="rating",
        )


def _label(prefix: str, number: pl.Expr, digits: int) -> pl.Expr:
    return prefix + number.cast(pl.String).str.zfill(digits)


def _numbers(ids: ArrayLike, known: pl.DataFrame) -> Array:
    asked = pl.Series(np.ravel(ids), dtype=pl.String)
    numbers = asked.replace_strict(known["id"], known["number"], default=None)
    if numbers.has_nulls():
        raise InputError(
            f"The simulated shop has no {asked.filter(numbers.is_null())[0]!r}: use its own ids."
        )
    return numbers.cast(int).to_numpy().reshape(np.shape(ids))
