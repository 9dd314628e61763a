"""The second stage of `auto`: score(x) = x·direct + relu(x·hidden + bias)·output."""

from dataclasses import dataclass

import numpy as np

from alsolike.kernels.jit import Floats


@dataclass(frozen=True)
class Network:
    """Signals are first clipped to the range that it learnt from, since beyond that it could only guess."""

    prior: Floats  # a fixed blend, which carries whatever weight the learnt part has not earned
    low: Floats
    high: Floats
    direct: Floats
    hidden: Floats  # signals by units
    bias: Floats
    output: Floats

    @classmethod
    def blend(cls, prior: Floats) -> "Network":
        """One that has learnt nothing."""
        zeros, no_units = np.zeros_like(prior), np.zeros(0, np.float32)
        return cls(prior, zeros, zeros, zeros, np.zeros((len(prior), 0), np.float32), no_units, no_units)

    def __call__(self, table: Floats) -> Floats:
        x = np.minimum(np.maximum(table, self.low), self.high)
        units = x @ self.hidden
        units += self.bias
        scores: Floats = np.maximum(units, 0, out=units) @ self.output + x @ self.direct + table @ self.prior
        return scores

    def fits(self, signals: int) -> bool:
        inputs = {array.shape for array in (self.prior, self.low, self.high, self.direct)} == {(signals,)}
        return (
            inputs
            and self.hidden.shape == (signals, *self.bias.shape)
            and self.output.shape == self.bias.shape
        )
