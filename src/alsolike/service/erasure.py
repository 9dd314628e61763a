"""Forgetting a user everywhere."""

from collections.abc import Sequence
from pathlib import Path

from alsolike.errors import InputError
from alsolike.service.editions import purge
from alsolike.service.ledger import Ledger
from alsolike.service.store import Store


def forget(user: str, store: Store, models: Sequence[Path], largest: float) -> int:
    """Remove a user and their guest ids from the store and from every kept model, and count the ids.

    The store comes first: if a later step fails, any running service completes it. See `Database.scrub`
    for `largest`.
    """
    if not (person := store.secret.person(user)):
        raise InputError("Say which user to forget.")
    people = store.erase(person)
    for folder in models:
        purge(folder, Ledger.record(folder, store.secret, store.erasures()), user)
    store.database.scrub(largest)
    return len(people)
