"""The training and test tables that both sides of a job are given."""

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import polars as pl

from alsolike.simulation import Shop

SIMULATED = "simulated"
TEST_USERS = 5000  # the most whose lists are scored
DENSE_ITEMS = 10_000  # the most that a dense item-by-item model is given

Split = tuple[pl.DataFrame, pl.DataFrame]


@dataclass(frozen=True)
class Workloads:
    """Each method writes `train.parquet` and `test.parquet` for a named data set into a folder."""

    tasks: Path | None
    events: int  # to simulate

    def pairs(self, name: str, folder: Path) -> None:
        """Distinct user-item pairs, so that everybody sees the same binary matrix."""
        _write(folder, *self._pairs(name))

    def popular_pairs(self, name: str, folder: Path) -> None:
        train, test = self._pairs(name)
        popular = train.group_by("item").len().top_k(DENSE_ITEMS, by=["len", "item"])
        _write(folder, train.join(popular, on="item", how="semi", maintain_order="left"), test)

    def ratings(self, name: str, folder: Path) -> None:
        for part, table in zip(("train", "test"), self._given(name), strict=True):
            table.select("user", "item", "rating").write_parquet(folder / f"{part}.parquet")

    def whole(self, name: str, folder: Path) -> None:
        """The events with all their columns, and the catalogue."""
        _write(folder, *self._given(name))
        shutil.copyfile(self.tasks / name / "items.parquet", folder / "items.parquet")

    def _given(self, name: str) -> Split:
        return tuple(pl.read_parquet(self.tasks / name / f"{part}.parquet") for part in ("train", "test"))

    def _pairs(self, name: str) -> Split:
        split = _simulated(self.events) if name == SIMULATED else self._given(name)
        return tuple(table.select("user", "item").unique(maintain_order=True) for table in split)


@cache
def _simulated(events: int) -> Split:
    """Who met which product, a guest's visit counting as a user. A twentieth is held out."""
    shop = Shop(users=max(events // 20, 1), products=max(events // 500, 250))
    group = pl.col("item").replace_strict(shop.items["item"], shop.items["group"])
    met = (chunk.select(user=pl.coalesce("user", "session"), item=group) for chunk in shop.chunks(events))
    pairs = pl.concat(chunk.unique(maintain_order=True) for chunk in met).sample(
        fraction=1, shuffle=True, seed=0
    )
    return pairs[len(pairs) // 20 :], pairs[: len(pairs) // 20]


def _write(folder: Path, train: pl.DataFrame, test: pl.DataFrame) -> None:
    """Lists are scored on a sample of the test users that the peers can serve: those with a history."""
    known = test.join(train, on="user", how="semi")["user"].unique().sort()
    asked = known.sample(min(TEST_USERS, len(known)), seed=0)
    train.write_parquet(folder / "train.parquet")
    test.filter(pl.col("user").is_in(asked.implode())).write_parquet(folder / "test.parquet")
