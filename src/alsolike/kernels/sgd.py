"""Stochastic gradient descent on known ratings."""

import numpy as np

from alsolike.kernels.jit import Floats, Ints, fast_kernel
from alsolike.kernels.vectors import Lanes, dot, load, store


@fast_kernel
def step_through(
    user: Ints,
    item: Ints,
    rating: Floats,
    users: Floats,
    items: Floats,
    rates: Floats,
    penalty: float,
    lanes: Lanes,
) -> float:
    """Take one step per rating down (rating − p·q)² + penalty (‖p‖² + ‖q‖²), and sum the squared errors.

    `rates` has a row for users and one for items, with a learning rate per column; 0 holds a column still.
    """
    user_rate, item_rate = load(rates, 0, lanes), load(rates, 1, lanes)
    squares = 0.0
    for e in range(len(rating)):
        p, q = load(users, user[e], lanes), load(items, item[e], lanes)
        error = rating[e] - dot(p, q)
        store(users, user[e], p + user_rate * (error * q - penalty * p))
        store(items, item[e], q + item_rate * (error * p - penalty * q))
        squares += np.float64(error * error)
    return squares
