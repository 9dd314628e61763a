"""How a model fared against bestsellers."""

import msgspec

FEW_LISTS = 30  # below this an interval cannot be trusted


class Verdict(msgspec.Struct, frozen=True):
    """A paired comparison of NDCG over the same lists. `low` and `high` bound the difference at 95%."""

    model: str
    baseline: str
    k: int
    lists: int
    score: float
    baseline_score: float
    low: float
    high: float
    method: str  # what was held out, in words

    @property
    def outcome(self) -> str:
        """`better`, `worse`, `level` (within a tenth either way), or `thin` if the data cannot tell."""
        if self.lists < FEW_LISTS:
            return "thin"
        if self.low > 0 or self.high < 0:
            return "better" if self.low > 0 else "worse"
        return "level" if max(self.high, -self.low) < self.baseline_score / 10 else "thin"

    def __str__(self) -> str:
        if self.lists < FEW_LISTS:
            return f"Too little data to tell whether {self.model} beats bestsellers ({self.lists} to test)."
        claim = {
            "better": f"{self.model} beats {self.baseline}",
            "worse": f"{self.model} is worse than {self.baseline}",
            "level": f"{self.model} is level with {self.baseline}",
            "thin": f"Too little data to tell whether {self.model} beats {self.baseline}",
        }[self.outcome]
        scores = f"NDCG@{self.k} {self.score:.4f} against {self.baseline_score:.4f}"
        unit, form = (self.baseline_score, "+.0%") if self.baseline_score else (1, "+.4f")
        lift, low, high = (
            format(x / unit, form)
            for x in (self.score - self.baseline_score, max(self.low, -self.baseline_score), self.high)
        )
        return f"{claim}: {scores}, {lift} (95% interval {low} to {high}, {self.lists:,} lists)."
