"""Stochastic gradient descent on known ratings."""

import numpy as np

from alsolike.kernels.jit import Floats, Ints, fast_kernel
from alsolike.kernels.vectors import Lanes, dot, load, prefetch, store

AHEAD = 6


@fast_kernel
def step_through(
    user: Ints,
    item: Ints,
    rating: Floats,
    errors: Floats,
    users: Floats,
    items: Floats,
    biases: int,
    rate: float,
    penalty: float,
    lanes: Lanes,
) -> None:
    """Take one step per rating down (rating − p·q)² + penalty (‖p‖² + ‖q‖²), and fill in `errors`.

    Unless `biases` is 0, q is held at 1 in that column and p in the next.
    """
    keep, pace = np.float32(1 - rate * penalty), np.float32(rate)
    for e in range(len(rating)):
        soon = np.uint64(min(e + AHEAD, len(rating) - 1))
        prefetch(users, user[soon], lanes)
        prefetch(items, item[soon], lanes)
        u, i = np.uint32(user[e]), np.uint32(item[e])
        error = errors[e] = rating[e] - dot(load(users, u, lanes), load(items, i, lanes))
        p, q = load(users, u, lanes), load(items, i, lanes)  # again, as the registers cannot hold both
        store(users, u, keep * p + pace * error * q)
        store(items, i, keep * q + pace * error * p)
        if biases > 0:
            users[u, biases + 1] = items[i, biases] = 1
