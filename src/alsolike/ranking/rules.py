"""What a shop can ask of a list."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Dial = Annotated[float, Meta(ge=0, le=1)]
Objective = Literal["relevance", "five-star", "click", "purchase", "revenue", "profit", "watch-time"]


class Rules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # What may be shown.
    repeats: bool | tuple[str, ...] = False  # whether what a user has may come again, or in which categories
    wait_days: Annotated[float, Meta(ge=0)] = 2.0  # how soon after its purchase
    in_stock: bool = True
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    filter: str = ""  # a SQL condition on the catalogue's columns
    # In what order.
    caps: dict[str, Annotated[int, Meta(ge=1)]] = {}  # by column, the most items that may share a value
    boosts: Annotated[
        dict[str, Annotated[float, Meta(gt=0, le=1e6)]], Meta(max_length=20)
    ] = {}  # by condition
    pins: dict[str, Annotated[int, Meta(ge=1)]] = {}  # by item, its rank
    diversity: Dial = 0.0
    damping: Dial = 0.0  # of popularity
    objective: Objective = "relevance"
    floor: Dial = 0.6  # the share of its relevance that each place keeps under an objective
    explore: Annotated[int, Meta(ge=0)] = 0  # slots
    seed: Annotated[int, Meta(ge=0)] = 0
    page: Annotated[int, Meta(ge=1, le=100)] = 1

    @property
    def plain(self) -> bool:
        """Whether a list is simply the best that may be shown, exploration aside."""
        return not self.composed and self.objective == "relevance"

    @property
    def composed(self) -> bool:
        """Whether a list must be put together item by item."""
        return bool(self.caps or self.boosts or self.pins or self.diversity or self.damping)
