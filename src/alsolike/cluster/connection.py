"""A Dask scheduler, and running a job on its workers."""

import math
import os
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from alsolike.cluster.scratch import Files, Folder
from alsolike.cluster.tasks import Job, versions
from alsolike.errors import InputError
from alsolike.progress import notice

CONNECTING = 5  # seconds
PATIENCE = 60  # seconds without a worker that can work
RESERVED = 400e6  # bytes that a worker takes before it has any data
PER_EVENT = 1000  # bytes that a task may take, with room to spare
SHARD = (20_000, 4_000_000)  # events, at least and at most, for the workers' memory
FEW = 1000  # events, which are not worth a thread


class Cluster:
    """A connection, and a scratch folder inside `scratch`, which every worker must see at the same path.

    Closing it deletes the folder. So does dropping it, with everything that was read through it.
    """

    def __init__(self, address: str, scratch: str | os.PathLike[str] = ".") -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "A cluster needs Dask. In alsolike's folder, run: pip install '.[cluster]'"
            ) from None
        try:
            self.folder = Folder(Path(scratch).expanduser().resolve())
        except OSError as error:
            raise InputError(
                f"Cannot write in {scratch}: {error.strerror}. Choose a --scratch folder."
            ) from None
        try:
            self._client: Any = Client(address or "none://", timeout=CONNECTING, set_as_default=False)
        except (OSError, ValueError):
            self.folder.remove()
            raise InputError(
                f"No Dask scheduler answers at {address!r}. Give its address, such as tcp://10.0.0.5:8786."
            ) from None
        self._disconnect = weakref.finalize(self, self._client.close)
        self._told: set[str] = set()
        self._capacity: tuple[int, float] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._disconnect()
        self.folder.remove()

    def needed(self, events: float) -> int:
        """Enough shards to fit the smallest worker's memory, and to keep all threads busy."""
        if self._capacity is None:
            workers = self._workers()
            rooms = [((one["memory_limit"] or math.inf) - RESERVED) / one["nthreads"] for one in workers]
            size = min(max(min(rooms) / PER_EVENT, SHARD[0]), SHARD[1])
            self._capacity = sum(one["nthreads"] for one in workers), size
        threads, size = self._capacity
        return max(math.ceil(events / size), min(threads, int(events // FEW)), 2)

    def files(self, count: int) -> Files:
        if not self.folder.remove.alive:
            raise InputError("This cluster was closed, and what was read through it is gone. Read it again.")
        return Files(Folder(self.folder), count)

    def run(self, job: Job) -> None:
        """All its tasks. The scheduler gets a path and a number for each, and no data."""
        from distributed import KilledWorker

        stored = self.files(1)
        stored.put(0, job)
        task = _task(os.fspath(stored.folder), versions())
        futures = self._client.map(task, range(len(job.inputs[0])), pure=False)
        try:
            notices = self._results(futures)
        except KilledWorker:
            raise InputError(
                "One task ended several workers in turn, most likely for want of memory. Give each more."
            ) from None
        except ImportError as error:
            raise InputError(str(error)) from None
        except CancelledError:
            raise InputError("The scheduler went away, or dropped the job. Run it again.") from None
        except OSError as error:
            raise InputError(
                f"A worker failed: {error}. Every worker must see the events and {self.folder.path.parent} "
                "at the same paths as this machine, as the same user. To use another folder: --scratch DIR."
            ) from error
        finally:
            for future in futures:
                future.release()
        for line in notices:
            if line not in self._told:
                self._told.add(line)
                notice(line)

    def _results(self, futures: list[Any]) -> list[str]:
        """As soon as all tasks are done. It stops at the first that fails, or if no worker is left."""
        began = checked = time.monotonic()
        while waiting := [future for future in futures if future.status != "finished"]:
            for failed in (future for future in waiting if future.status in ("error", "cancelled")):
                failed.result()
            if time.monotonic() > checked + 1:
                self._workers()
                checked = time.monotonic()
            time.sleep(min(0.002 + (time.monotonic() - began) / 50, 0.1))
        return [line for lines in self._client.gather(futures) for line in lines]

    def _workers(self) -> list[dict[str, Any]]:
        """Those that can work, as soon as there is one."""
        for waited in range(PATIENCE):
            workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
            if running := [one for one in workers if one["status"] == "running"]:
                return running
            if waited == 3:
                notice("Waiting for a worker.")
            time.sleep(1)
        raise InputError(
            f"For {PATIENCE} s the cluster has had no worker, or only some that are short of memory. "
            "Start one with: dask worker ADDRESS"
        )


@contextmanager
def connected(cluster: str | Cluster, keep: bool = True) -> Iterator[Cluster]:
    """One that is made here is closed on failure. With `keep`, it lasts as long as what it was used for."""
    if isinstance(cluster, Cluster):
        yield cluster
        return
    if not isinstance(cluster, str):
        raise InputError("cluster takes a scheduler's address, as in cluster=client.scheduler.address.")
    made = Cluster(cluster)
    try:
        yield made
    except BaseException:
        made.close()
        raise
    if not keep:
        made.close()


def _task(folder: str, ours: dict[str, str]) -> Callable[[int], list[str]]:
    """A local function travels as code: the scheduler needs no alsolike, and a worker can say it has none."""

    def alsolike_task(place: int) -> list[str]:
        fix = "Install the same on every worker, with the cluster extra."
        try:
            from alsolike.cluster import tasks
        except ImportError as error:
            raise ImportError(f"A worker cannot import alsolike ({error}). {fix}") from None
        for name, theirs in tasks.versions().items():
            if theirs != ours.get(name):
                raise ImportError(f"A worker has {name} {theirs}, and this machine {ours.get(name)}. {fix}")
        return tasks.perform(folder, place)

    return alsolike_task
