"""Files that may change under a running service."""

import logging
import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from alsolike import storage
from alsolike.errors import InputError
from alsolike.service.editions import Edition, objection
from alsolike.service.ledger import Secret, lock
from alsolike.service.lists import answers
from alsolike.service.lists.overlay import Listing
from alsolike.service.lists.snapshot import Mirror, Snapshot
from alsolike.service.messages import Ask

T = TypeVar("T")
log = logging.getLogger("alsolike.service")

RETRY = 3  # seconds until a damaged model is tried again: it may have been caught being copied in


def stamp(path: Path) -> object:
    """Something that differs after a file is written."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


class Watched(Generic[T]):
    """What was last read from a file without error."""

    def __init__(self, path: Path, read: Callable[[], T]) -> None:
        self.path, self._read = path, read
        self._seen = self._glimpsed = stamp(path)
        self.value, self.problem = read(), ""
        self.vet: Callable[[T], T] = lambda value: value  # may refuse what is read from now on

    def refresh(self) -> None:
        """A file is read once it has held still between two calls, so that none is read half written."""
        glimpsed, self._glimpsed = self._glimpsed, stamp(self.path)
        if glimpsed != self._glimpsed or glimpsed == self._seen or glimpsed is None:
            return
        self._seen = glimpsed
        try:
            self.value, self.problem = self.vet(self._read()), ""
            log.info("reloaded", extra={"facts": {"file": str(self.path)}})
        except (InputError, OSError) as error:
            self.problem = str(error)
            log.error("file refused", extra={"facts": {"file": str(self.path), "cause": self.problem}})


class LiveModel:
    """The version of a model folder that is being served."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._seen = folder, stamp(folder / storage.MANIFEST)
        self.edition, self.problem = Edition.live(folder)
        self._snapshot: Snapshot | None = None
        self._retry, self._building = math.inf, threading.Lock()
        if self.problem:
            log.error("model refused", extra={"facts": {"cause": self.problem}})

    def snapshot(self, listing: Listing | None, mirror: Mirror) -> Snapshot:
        old, edition = self._snapshot, self.edition
        current = old and old.edition is edition and (old.listing is listing or old.large)
        self._snapshot = new = old.at(mirror) if old and current else Snapshot.of(edition, listing, mirror)
        return new

    def catch_up(self, listing: Listing | None, mirror: Mirror, secret: Secret) -> None:
        """Make the snapshot that a large catalogue's requests did not wait for."""
        with self._building:
            if (old := self._snapshot) and (old.behind or old.listing is not listing):
                warm(snapshot := Snapshot.of(self.edition, listing, mirror), secret)
                self._snapshot = snapshot

    def refresh(self, listing: Listing | None, mirror: Mirror, secret: Secret) -> None:
        """Take up a new version if it passes. The old one serves until then."""
        if stamp(self.folder / storage.MANIFEST) == self._seen and time.monotonic() < self._retry:
            return
        self._retry = math.inf
        try:
            with lock(self.folder):
                self._seen = stamp(self.folder / storage.MANIFEST)
                edition = self._vetted()
            warm(snapshot := Snapshot.of(edition, listing, mirror), secret)
        except Exception as error:
            if isinstance(error, storage.DamagedError):
                self._retry = time.monotonic() + RETRY
            if self.problem != (cause := str(error)):
                log.error("model refused", extra={"facts": {"cause": cause}})
            self.problem = cause
            return
        self._snapshot, self.edition, self.problem = snapshot, edition, ""
        log.info("model live", extra={"facts": {"version": edition.notes["version"]}})

    def _vetted(self) -> Edition:
        new = Edition.load(self.folder)
        if not (held := new.notes.get("held")) and not new.notes.get("approved"):
            held = objection(new.recommender, self.edition.recommender)
            if held:  # so that a restart and the next save know
                storage.annotate(self.folder, storage.MANIFEST, held=held)
                self._seen = stamp(self.folder / storage.MANIFEST)
        if held:
            raise InputError(held)
        return new


def warm(snapshot: Snapshot, secret: Secret) -> None:
    """Make one list, so that no request waits for a kernel or an index."""
    recommender = snapshot.recommender
    ask = Ask(user=0, cart=[recommender.catalog.table["item"][0]])
    recommender.customers.stored_id("@")  # a wrong key fails here
    plan = answers.Plan("recommend", ask, [""], Path(), 10, {})
    answers.personal(snapshot, snapshot.shelf({}), [plan], secret)
