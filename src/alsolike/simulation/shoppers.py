"""Simulated shoppers who ask a service for lists, click and buy, and the truth about what they were shown."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from alsolike.simulation.shop import Shop

Call = Callable[[str, Any], Any]  # posts a JSON body to a path, and gives the JSON answer

FOUND = 3  # products that each shopper comes across without any list
WAVE = 100  # shoppers whose events are sent together
BATCH = 1_000  # events in a request


@dataclass(frozen=True)
class Crowd:
    """The customers of a shop, on the day after its log ends. Each one's luck depends only on the seed."""

    shop: Shop
    seed: int = 0
    placement: str | None = None

    def visit(self, call: Call, users: Sequence[str] | None = None, at_once: int = 1) -> pl.DataFrame:
        """Each of `users`, by default everyone, asks for one list and acts on it, on `at_once` threads.

        Gives their `arm` beside what was to be `expected` of them.
        """
        users, waves = self._everyone if users is None else users, []

        def ask(user: str) -> Any:
            return call("/v1/recommend", {"user": user, "placement": self.placement})

        with ThreadPoolExecutor(at_once) as threads:
            for start in range(0, len(users), WAVE):
                wave = users[start : start + WAVE]
                waves.append(self._act(call, dict(zip(wave, threads.map(ask, wave), strict=True))))
        return pl.concat(waves)

    def expected(self, lists: Mapping[str, Sequence[str]]) -> pl.DataFrame:
        """By `user`, the true `conversion`, `click_through`, `revenue` and `profit` if shown those items."""
        return _expected(self._seen(lists))

    def _act(self, call: Call, answers: Mapping[str, Any]) -> pl.DataFrame:
        seen = self._seen({user: [entry["item"] for entry in its["items"]] for user, its in answers.items()})
        events = self._events(seen, {user: answer["id"] for user, answer in answers.items()})
        for first in range(0, len(events), BATCH):
            call("/v1/events", events[first : first + BATCH])
        arms = pl.Series([answer.get("arm") for answer in answers.values()], dtype=pl.String)
        return _expected(seen).with_columns(arm=arms)

    def _seen(self, lists: Mapping[str, Sequence[str]]) -> pl.DataFrame:
        """A row for each shopper and each item that they see, with its appeal and their luck."""
        rows = []
        for user, listed in lists.items():
            rng = np.random.default_rng([self.seed, *user.encode()])
            found = [self._stocked[at] for at in rng.choice(len(self._stocked), FOUND, replace=False)]
            rows += [(user, item, item in listed, rng.random()) for item in dict.fromkeys([*found, *listed])]
        seen = pl.DataFrame(rows, ["user", "item", "listed", "luck"], orient="row")
        appeal = self.shop.appeal(seen["user"], seen["item"], self.shop.days)
        prices = self.shop.items.select("item", "price", "cost")
        return seen.with_columns(**appeal._asdict()).join(prices, on="item", maintain_order="left")

    @staticmethod
    def _events(seen: pl.DataFrame, lists: Mapping[str, str]) -> list[dict[str, Any]]:
        events = []
        for row in seen.filter(pl.col("luck") < pl.col("click")).to_dicts():
            user = row["user"]
            event = {"user": user, "item": row["item"], "list": lists[user] if row["listed"] else None}
            events.append(event | {"event": "view"})
            if row["luck"] < row["purchase"]:
                order = f"{lists[user]} order"
                events.append(event | {"event": "purchase", "price": row["price"], "order": order})
        return events

    @cached_property
    def _everyone(self) -> list[str]:
        return self.shop.profiles["user"].to_list()

    @cached_property
    def _stocked(self) -> list[str]:
        return self.shop.items.filter(pl.col("stock") > 0)["item"].to_list()


def true_lift(visits: pl.DataFrame, arm: str, control: str = "control", metric: str = "conversion") -> float:
    """What an arm adds to the control, as a share of it, free of the luck of clicking and buying."""
    means = dict(visits.group_by("arm").agg(pl.col(metric).mean()).rows())
    return float(means[arm] / means[control] - 1)


def _expected(seen: pl.DataFrame) -> pl.DataFrame:
    purchase, price = pl.col("purchase"), pl.col("price")
    return seen.group_by("user", maintain_order=True).agg(
        conversion=1 - (1 - purchase).product(),
        click_through=1 - (1 - pl.col("click") * pl.col("listed")).product(),
        revenue=(purchase * price).sum(),
        profit=(purchase * (price - pl.col("cost"))).sum(),
    )
