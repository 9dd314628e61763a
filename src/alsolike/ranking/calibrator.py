"""From clues to a probability, by logistic regression."""

from dataclasses import dataclass

import numpy as np

from alsolike.kernels.jit import Bools, Doubles

RIDGE = 3.0  # on each weight, per standard deviation of its clue
STEPS = 25


@dataclass(frozen=True)
class Calibrator:
    """p = σ(bias + weights · clues), with each clue held within the range that it had in fitting."""

    bias: float
    weights: Doubles
    low: Doubles
    high: Doubles

    @classmethod
    def of(cls, clues: Doubles, happened: Bools) -> "Calibrator":
        """By Newton's method, with steps of limited length. `clues` has a row for each case."""
        mean, spread = clues.mean(axis=0), clues.std(axis=0) + 1e-6
        x = np.column_stack([np.ones(len(clues)), (clues - mean) / spread])
        ridge, w = np.append(0, np.full(len(mean), RIDGE)), np.zeros(len(mean) + 1)
        w[0] = np.log(happened.sum() / (~happened).sum())
        for _ in range(STEPS):
            p = _sigmoid(x @ w)
            curvature = (x.T * (p * (1 - p))) @ x + np.diag(ridge)
            step = np.linalg.solve(curvature, (happened - p) @ x - ridge * w)
            w += step / max(2 * np.abs(step).max(), 1)
            if np.abs(step).max() < 1e-3:
                break
        weights = w[1:] / spread
        return cls(float(w[0] - weights @ mean), weights, clues.min(axis=0), clues.max(axis=0))

    def __call__(self, clues: Doubles) -> Doubles:
        return _sigmoid(self.bias + (clues.clip(self.low, self.high) * self.weights).sum(axis=1))

    def fits(self, clues: int) -> bool:
        return self.weights.shape == self.low.shape == self.high.shape == (clues,)


def _sigmoid(odds: Doubles) -> Doubles:
    return np.exp(-np.logaddexp(0, -odds))
