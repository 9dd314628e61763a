"""The second stage of `auto`: score(x) = x·prior + x·direct + Σ relu(relu(x·first)·second)·output."""

from dataclasses import dataclass

import numpy as np

from alsolike.kernels.jit import Floats
from alsolike.kernels.network import layer
from alsolike.kernels.vectors import holds_vectors, lanes

WIDE, NARROW = 64, 32  # units in the two layers


@dataclass(frozen=True)
class Member:
    """The last row of each layer is its bias."""

    direct: Floats
    first: Floats
    second: Floats
    output: Floats

    def __call__(self, x: Floats) -> Floats:
        units = layer(layer(x, self.first, lanes(self.first)), self.second, lanes(self.second))
        scores: Floats = np.vecdot(x, self.direct) + np.vecdot(units, self.output)
        return scores

    def fits(self, signals: int) -> bool:
        shapes = self.direct.shape, self.first.shape[-1], self.second.shape[-1], self.output.shape
        layers = holds_vectors(self.first, signals + 1) and holds_vectors(self.second, WIDE + 1)
        return layers and shapes == ((signals,), WIDE, NARROW, (NARROW,))


@dataclass(frozen=True)
class Network:
    """A fixed blend, corrected by what its members have learnt. With nothing to learn from it has none."""

    prior: Floats
    low: Floats  # members see signals clipped to the range that they know, since beyond it they would guess
    high: Floats
    members: tuple[Member, ...]

    def __call__(self, table: Floats) -> Floats:
        x = np.maximum(table, self.low)
        np.minimum(x, self.high, out=x)
        scores: Floats = np.vecdot(table, self.prior)
        for member in self.members:
            scores += member(x)
        return scores

    def fits(self, signals: int) -> bool:
        shaped = self.prior.shape == self.low.shape == self.high.shape == (signals,)
        return shaped and all(member.fits(signals) for member in self.members)
