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
    users: Floats,
    items: Floats,
    biases: int,
    rate: float,
    penalty: float,
    lanes: Lanes,
) -> float:
    """Take one step per rating down (rating − p·q)² + penalty (‖p‖² + ‖q‖²), and sum the squared errors.

    Unless `biases` is 0, q is held at 1 in that column and p in the next.
    """
    keep, pace, squares = np.float32(1 - rate * penalty), np.float32(rate), 0.0
    for e in range(len(rating)):
        soon = np.uint64(min(e + AHEAD, len(rating) - 1))
        prefetch(users, user[soon], lanes)
        prefetch(items, item[soon], lanes)
        p, q = load(users, user[e], lanes), load(items, item[e], lanes)
        error = rating[e] - dot(p, q)
        store(users, user[e], keep * p + pace * error * q)
        store(items, item[e], keep * q + pace * error * p)
        if biases > 0:
            users[np.uint32(user[e]), biases + 1] = items[np.uint32(item[e]), biases] = 1
        squares += np.float64(error * error)
    return squares
