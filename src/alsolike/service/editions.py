"""Which saved version of a model may go live."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alsolike import storage
from alsolike.errors import InputError
from alsolike.recommender import Recommender, load
from alsolike.recommender.forgetting import without
from alsolike.recommender.verdict import FEW_LISTS, Verdict
from alsolike.service.ledger import Ledger, lock

LEAST = 0.5  # the share of the live model's events that a new one must have learnt from


@dataclass(frozen=True)
class Edition:
    """A loaded model, with the notes of its manifest.

    They are its `version` and when it was `saved`, and perhaps the `catalog_time` and `catalog_columns` of
    the file that it learnt from, why it is `held` back, or that it is `approved` whatever the checks say.
    """

    recommender: Recommender
    notes: dict[str, Any]

    @classmethod
    def load(cls, folder: Path, manifest: str = storage.MANIFEST) -> "Edition":
        with lock(folder):
            return cls(load(folder, manifest), storage.notes(folder, manifest))

    @classmethod
    def live(cls, folder: Path) -> tuple["Edition", str]:
        """The latest version or, with the reason, the one before it."""
        if not (folder / storage.MANIFEST).exists():
            load(folder)  # says what is missing, before anything is written beside it
        try:
            latest = cls.load(folder)
            if not (refusal := latest.notes.get("held", "")) or not (folder / storage.PREVIOUS).exists():
                return latest, ""
        except InputError as error:
            if not (folder / storage.PREVIOUS).exists():
                raise
            refusal = str(error)
        return cls.load(folder, storage.PREVIOUS), refusal


def objection(new: Recommender, old: Recommender) -> str:
    """Why `new` should not replace `old`, or nothing."""
    events, before = (int(model.exposure.events.sum()) for model in (new, old))
    if events < LEAST * before:
        return (
            f"It learnt from {events:,} events, and the live model from {before:,}. Is the export cut short?"
        )
    if (
        new.verdict
        and new.verdict.outcome == "worse"
        and not (old.verdict and old.verdict.outcome == "worse")
    ):
        return f"It is clearly worse: {new.verdict}"
    if (ours := _lift(new.verdict)) and (theirs := _lift(old.verdict)) and ours[1] < theirs[0]:
        return f"It is clearly worse. New: {new.verdict} Live: {old.verdict}"
    return ""


def _lift(verdict: Verdict | None) -> tuple[float, float] | None:
    """The interval of the gain over bestsellers, which can be compared across test periods."""
    if verdict is None or verdict.lists < FEW_LISTS or not verdict.baseline_score:
        return None
    return verdict.low / verdict.baseline_score, verdict.high / verdict.baseline_score


def roll_back(folder: Path) -> Edition:
    """Make the previous version the latest. Doing so twice undoes it."""
    if not (folder / storage.PREVIOUS).exists():
        raise InputError(f"{folder} holds no earlier model to go back to.")
    with lock(folder):
        edition = Edition.load(folder, storage.PREVIOUS)
        storage.annotate(folder, storage.PREVIOUS, approved=True, held="")
        storage.swap(folder)
    return edition


def purge(folder: Path, ledger: Ledger, user: object = None) -> None:
    """Rewrite each kept version that holds someone erased.

    `user` is whoever is being erased now, as the shop writes the id: a model with a key of its own needs that
    to find an address. What cannot be searched for them, a damaged version or a half-saved one, is deleted.
    """
    with lock(folder):
        for manifest in (storage.PREVIOUS, storage.MANIFEST):
            if not (folder / manifest).exists():
                continue
            try:
                edition = Edition.load(folder, manifest)
            except storage.DamagedError:
                if user is not None:
                    storage.discard(folder, manifest)
                continue
            customers = edition.recommender.customers
            names = ledger.among(customers.ids.names) + ([] if user is None else [customers.stored_id(user)])
            if (rest := without(edition.recommender, names)) is not edition.recommender:
                storage.rewrite(rest, folder, manifest, edition.notes)
        if user is not None:
            storage.tidy(folder)
