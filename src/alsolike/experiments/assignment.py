"""Who is in which arm. Any change to the hash would move users in every running experiment."""

from bisect import bisect_right
from collections.abc import Mapping
from hashlib import sha256
from itertools import accumulate

from alsolike.experiments.definition import Experiment


def running(experiments: Mapping[str, Experiment], placement: str | None, now: float) -> str | None:
    """The name of the experiment that runs on a placement, if any."""
    for name, experiment in experiments.items():
        if experiment.placement == placement and experiment.running(now):
            return name
    return None


def arm_of(name: str, experiment: Experiment, user: str) -> str | None:
    """One draw admits the user and another picks the arm, so that widening the traffic moves nobody.

    The draws are the first two 32-bit big-endian words of SHA-256(name, a zero byte, user), over 2³².
    Arms are taken in the order of their names.
    """
    digest = sha256(f"{name}\0{user}".encode(errors="surrogatepass")).digest()
    admission, choice = (int.from_bytes(digest[at : at + 4], "big") / 2**32 for at in (0, 4))
    if admission >= experiment.traffic:
        return None
    arms = sorted(experiment.arms)
    edges = list(accumulate(experiment.arms[arm].weight for arm in arms))
    return arms[bisect_right(edges, choice * edges[-1])]
