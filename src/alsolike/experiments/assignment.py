"""Who is in which arm. Any change to the hash would move users in every running experiment."""

from bisect import bisect_right
from collections.abc import Mapping
from hashlib import sha256
from itertools import accumulate
from typing import NamedTuple

from alsolike.experiments.definition import Arm, Experiment


class Assignment(NamedTuple):
    experiment: str
    arm: str
    settings: Arm


def assign(
    experiments: Mapping[str, Experiment], placement: str | None, user: str | None, now: float
) -> Assignment | None:
    """The arm of a user, or of a guest's visitor id, in the experiment running on a placement, if any."""
    for name, experiment in experiments.items():
        if user and experiment.placement == placement and experiment.running(now):
            arm = arm_of(name, experiment, user)
            return None if arm is None else Assignment(name, arm, experiment.arms[arm])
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
