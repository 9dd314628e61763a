"""The `[experiments.NAME]` tables of alsolike.toml."""

from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import combinations
from math import inf
from typing import Annotated, Any, Literal

import msgspec

from alsolike.errors import InputError

Metric = Literal["conversion", "revenue", "profit", "click_through"]
PLANNED_USERS = 20_000  # where nobody planned


class Arm(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """With nothing set, an arm is the placement as it stands."""

    weight: Annotated[float, msgspec.Meta(gt=0, le=1e9)] = 1
    model: str | None = None  # a model folder, instead of the served one
    retrain: list[str] | None = None  # the arguments of `alsolike train` that make that model
    rules: dict[str, Any] = {}  # laid over the placement's
    show: Literal["recommendations", "bestsellers", "nothing"] = "recommendations"

    def __post_init__(self) -> None:
        if self.show == "nothing" and (self.model or self.rules):
            raise ValueError("An arm that shows nothing takes no model or rules")
        if self.retrain is not None and not self.model:
            raise ValueError("Only an arm with a model of its own takes retrain")


class Experiment(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    arms: dict[str, Arm]
    placement: str | None = None  # if none, the requests that name no placement
    control: str = "control"
    traffic: Annotated[float, msgspec.Meta(ge=0, le=1)] = 1
    metric: Metric = "conversion"
    start: Any = None  # given as a date or a time, UTC unless it says otherwise; kept as a datetime
    end: Any = None  # the first moment after the experiment
    planned_users: Annotated[int, msgspec.Meta(ge=1)] = PLANNED_USERS  # intervals are tightest there
    fixed_horizon: bool = False  # narrower intervals, but no verdict before the end

    def __post_init__(self) -> None:
        for name in ("start", "end"):
            msgspec.structs.force_setattr(self, name, _moment(name, getattr(self, name)))
        if len(self.arms) < 2:
            raise ValueError("An experiment needs at least two arms")
        if self.control not in self.arms:
            raise ValueError(
                f"No arm is called {self.control!r}. Set control to one of: {', '.join(self.arms)}"
            )
        if self.period[0] >= self.period[1]:
            raise ValueError("An experiment's end must be after its start")
        if self.fixed_horizon and self.end is None:
            raise ValueError("A fixed horizon needs an end")

    @property
    def period(self) -> tuple[float, float]:
        """In seconds since 1970."""
        return self.start.timestamp() if self.start else -inf, self.end.timestamp() if self.end else inf

    @property
    def weights(self) -> dict[str, float]:
        return {name: arm.weight for name, arm in self.arms.items()}

    def running(self, now: float) -> bool:
        start, end = self.period
        return start <= now < end


def check_apart(experiments: Mapping[str, Experiment]) -> None:
    """A placement can serve only one experiment at a time."""
    for (name, one), (other_name, other) in combinations(experiments.items(), 2):
        starts, ends = zip(one.period, other.period, strict=True)
        if one.placement == other.placement and max(starts) < min(ends):
            raise InputError(
                f"The experiments {name} and {other_name} share a placement at the same time. "
                "Let one end before the other starts."
            )


def _moment(name: str, given: object) -> datetime | None:
    if given is None:
        return None
    try:
        moment = datetime.fromisoformat(str(given))
    except ValueError:
        raise ValueError(f"{name} takes a date such as 2024-11-01, not {given!r}") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
