"""alsolike.toml. None is ever needed, and the command line overrides it."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from alsolike.errors import InputError, checked
from alsolike.experiments import Experiment, check_apart
from alsolike.ranking.rules import Rules
from alsolike.reading import Options

DEFAULT = Path("alsolike.toml")


class Train(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    model: str = "auto"
    params: dict[str, Any] = {}


class Retrain(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    arguments: list[str]  # of `alsolike train`, without -o and --store
    hours: Annotated[float, msgspec.Meta(gt=0)] = 24


class Serve(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    log_days: Annotated[float, msgspec.Meta(gt=0)] = 30  # how long the log of lists is kept
    most_requests: Annotated[int, msgspec.Meta(ge=1)] = 256  # under way in a worker; more are shed
    access_log: bool = False
    banner: str = ""  # words at the top of every page of the console
    retrain: Retrain | None = None


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    data: Options = msgspec.field(default_factory=Options)
    train: Train = msgspec.field(default_factory=Train)
    serve: Serve = msgspec.field(default_factory=Serve)
    rules: dict[str, Any] = {}  # only what was written, so that the rest can come from the model
    placements: dict[str, dict[str, Any]] = {}  # each has rules, and perhaps a length `n`
    experiments: dict[str, Experiment] = {}

    def experiment(self, name: str) -> Experiment:
        if name not in self.experiments:
            known = ", ".join(self.experiments) or "none"
            raise InputError(f"There is no experiment {name!r}. The config has: {known}.")
        return self.experiments[name]

    def placement(self, name: str | None) -> tuple[int, dict[str, Any]]:
        """The length and the rules of a placement, laid over the general rules."""
        if name is not None and name not in self.placements:
            raise InputError(
                f"There is no placement {name!r}. The config has: {', '.join(self.placements) or 'none'}."
            )
        rules = self.rules | self.placements.get(name or "", {})
        return int(rules.pop("n", 10)), rules


class _Placement(Rules, frozen=True):
    n: Annotated[int, msgspec.Meta(ge=1)] = 10


def read_config(path: Path | None) -> Config:
    if path is None and not DEFAULT.exists():
        return Config()
    path = path or DEFAULT
    try:
        config = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=Config)
        checked(Rules, config.rules)
        for placement in config.placements.values():
            checked(_Placement, placement)
        check_apart(config.experiments)
        for experiment in config.experiments.values():
            config.placement(experiment.placement)
            for arm in experiment.arms.values():
                checked(Rules, arm.rules)
                if arm.model:
                    msgspec.structs.force_setattr(arm, "model", str((path.parent / arm.model).resolve()))
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"{path}: {str(error).replace('$.', '')}") from error
    return config
