"""A seeded, simulated outdoor gear shop, for the demo, the tests and the benchmarks."""

from alsolike.simulation.shop import Shop

__all__ = ["Shop"]
