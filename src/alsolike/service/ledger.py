"""What outlives any model: `MODEL.live`, with the key of the hashes and the record of who was erased."""

import os
import secrets
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec
from filelock import FileLock

from alsolike import storage
from alsolike.errors import InputError
from alsolike.reading import canonical_id
from alsolike.recommender.customers import SECRET, Customers, keyed_hash

SESSION = "session:"  # before the id of a visit that stands for a guest


def home(model: Path) -> Path:
    model = model.resolve()
    return model.with_name(f"{model.name}.live")


def lock(model: Path, name: str = "model") -> FileLock:
    """Taken by whatever rewrites the model's folder or its ledger. Reentrant within a thread."""
    home(model).mkdir(0o700, parents=True, exist_ok=True)
    return FileLock(home(model) / f"{name}.lock", is_singleton=True)


class Secret(msgspec.Struct, frozen=True, dict=True):
    """The key under which e-mail addresses and erased ids are hashed."""

    key: str  # empty if it comes from the environment
    check: str

    @classmethod
    def new(cls, customers: Customers | None = None) -> "Secret":
        """That of a model's customers, if they have one."""
        if customers and customers.key_check:
            return cls(customers.key, customers.key_check)
        given, made = os.environ.get(SECRET), secrets.token_hex(32)
        return cls("" if given else made, keyed_hash(given or made, ""))

    def person(self, user: object) -> str:
        """An id as the store holds it."""
        name = canonical_id(user)
        return keyed_hash(self.value, name) if "@" in name else name

    def erased(self, person: str) -> str:
        """A stored id as the record of erasures holds it."""
        return keyed_hash(self.value, person, "")

    @cached_property
    def value(self) -> str:
        key = self.key or os.environ.get(SECRET, "")
        if keyed_hash(key, "") != self.check:
            raise InputError(f"Ids in the store were hashed with {SECRET}. Set it to the same value.")
        return key


class Ledger(msgspec.Struct, frozen=True):
    """A copy of the store's erasures beside the model, so that training honours them without the store."""

    secret: Secret
    erased: frozenset[str] = frozenset()

    @classmethod
    def read(cls, model: Path) -> "Ledger | None":
        path = home(model) / "erased.json"
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else None
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged ({error}). Delete it, and serve restores it.") from error

    @classmethod
    def record(cls, model: Path, secret: Secret, erased: Iterable[str]) -> "Ledger":
        """Add to what is there."""
        with lock(model):
            old = cls.read(model)
            if old and old.erased and old.secret != secret:
                raise InputError(
                    f"The erasures in {home(model)} were hashed with another key than this store's. "
                    "Use the store that this model was served with, or a new one."
                )
            new = cls(secret, frozenset(erased) | (old.erased if old else frozenset()))
            if new != old:
                storage.replace_file(home(model) / "erased.json", msgspec.json.encode(new))
            return new

    def among(self, people: Iterable[str]) -> list[str]:
        """Those of some stored ids that were erased."""
        return [one for one in people if self.secret.erased(one) in self.erased] if self.erased else []
