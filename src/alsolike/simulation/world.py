"""The hidden truth of the simulated shop: its products, its shoppers, and what draws one to the other.

A niche is an activity in one style. Product p lies in niche `p % niches` and serves activity
`p % len(ACTIVITIES)`, so a niche, an activity and the whole shop are each a *shelf*: every so-manieth
product, the most popular first. A shopper follows two niches and browses the shelves that hold them.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from alsolike.simulation.gear import ACTIVITIES, CATEGORIES, PER_ACTIVITY, STYLES

Array = NDArray[Any]

SKEW = 2  # the first share s of a shelf draws s ** (1 / SKEW) of its glances
FIRST_INTEREST = 0.7  # of visits
SHELF_SHARES = (0.5, 0.3, 0.2)  # of glances: the niche, its activity, the whole shop
CHECKOUT = 0.65  # of carts


@dataclass(frozen=True)
class Products:
    niches: int
    category: Array
    style: Array
    price: Array
    premium: Array  # log of the price over its category's usual one
    quality: Array
    peak: Array  # the day of the year on which it sells best
    launch: Array  # its first day on sale
    lasts: Array  # days until it is bought again, or 0
    partner: Array  # the product that is bought with it, or -1

    @classmethod
    def draw(cls, rng: np.random.Generator, count: int, days: int) -> Self:
        niches = len(ACTIVITIES) * round(count**0.5 / 6)
        rank, niche = np.divmod(np.arange(count), niches)
        line, activity = np.divmod(niche, len(ACTIVITIES))
        category = activity * PER_ACTIVITY + (rank + line) % PER_ACTIVITY
        style = line % len(STYLES)
        premium = np.log([s.markup for s in STYLES])[style] + rng.normal(0, 0.2, count)
        price = np.ceil(np.array([c.price for c in CATEGORIES])[category] * np.exp(premium)) - 0.05
        launch = np.where(rng.random(count) < 0.2, rng.integers(days, size=count), 0)
        launch[rng.choice(np.arange(niches, count), count // 60, replace=False)] = days
        partner, names = np.full(count, -1), [c.name for c in CATEGORIES]
        for number, kind in enumerate(CATEGORIES):
            if kind.goes_with:
                fitting = np.flatnonzero(category == names.index(kind.goes_with))
                partner[category == number] = rng.choice(fitting, np.sum(category == number))
        quality = rng.normal(0, 1, count)
        peak = np.array([a.peak for a in ACTIVITIES])[activity]
        lasts = np.array([c.lasts for c in CATEGORIES])[category]
        return cls(niches, category, style, price.round(2), premium, quality, peak, launch, lasts, partner)

    def __len__(self) -> int:
        return len(self.price)


@dataclass(frozen=True)
class Shoppers:
    interests: Array  # two niches each, in the same style
    thrift: Array  # sensitivity to price, from 0 to 1
    generosity: Array  # stars added to each rating
    size: Array  # picks the variant
    joined: Array  # the first day on which they may visit
    zeal: Array  # relative number of visits

    @classmethod
    def draw(cls, rng: np.random.Generator, count: int, days: int, niches: int) -> Self:
        line = rng.integers(niches // len(ACTIVITIES), size=(count, 1))
        interests = line * len(ACTIVITIES) + rng.integers(len(ACTIVITIES), size=(count, 2))
        joined = np.maximum(rng.uniform(-days, days, count), 0)
        zeal = rng.lognormal(0, 0.9, count) * np.sqrt(1 - joined / days)
        thrift, generosity = rng.beta(2, 2, count), rng.normal(0, 0.4, count)
        return cls(interests, thrift, generosity, rng.integers(12, size=count), joined, zeal)


@dataclass(frozen=True)
class World:
    """Methods take shopper numbers, product numbers and days, which broadcast against each other."""

    products: Products
    shoppers: Shoppers
    days: int

    @property
    def strides(self) -> tuple[int, int, int]:
        return self.products.niches, len(ACTIVITIES), 1

    def glance(self, rng: np.random.Generator, niche: Array) -> Array:
        """Draw the product that catches the eye of someone who came for each niche."""
        stride = rng.choice(self.strides, len(niche), p=SHELF_SHARES)
        first = niche % stride
        length = (len(self.products) - first - 1) // stride + 1
        return np.asarray(first + stride * (length * rng.random(len(niche)) ** SKEW).astype(int))

    def attention(self, shopper: Array, product: Array) -> Array:
        """The probability that one of the shopper's glances falls on the product."""
        total = np.zeros(np.broadcast(shopper, product).shape)
        for stride, share in zip(self.strides, SHELF_SHARES, strict=True):
            rank, first = np.divmod(product, stride)
            length = (len(self.products) - first - 1) // stride + 1
            chance = ((rank + 1) / length) ** (1 / SKEW) - (rank / length) ** (1 / SKEW)
            for interest, visits in enumerate((FIRST_INTEREST, 1 - FIRST_INTEREST)):
                on_shelf = self.shoppers.interests[shopper, interest] % stride == first
                total += share * visits * chance * on_shelf
        return total

    def viewing(self, product: Array, day: Array) -> Array:
        """The probability that a glance becomes a view: by season, and never before the launch."""
        angle = ((day - self.products.peak[product]) * (2 * np.pi / 365)).astype(np.float32)
        return np.asarray((0.65 + 0.35 * np.cos(angle)) * (day >= self.products.launch[product]))

    def liking(self, shopper: Array, product: Array) -> Array:
        """How much the product would please, from its quality, activity and style. About -2 to 2."""
        first, second = (self.shoppers.interests[shopper, k] for k in (0, 1))
        kinds = len(ACTIVITIES)
        activity = (product % kinds == first % kinds) | (product % kinds == second % kinds)
        style = self.products.style[product] == first // kinds % len(STYLES)
        return np.asarray(0.5 * self.products.quality[product] + 0.7 * activity + 0.7 * style - 1)

    def carting(self, shopper: Array, product: Array) -> Array:
        """The probability that a view puts the product in the cart."""
        dearness = 2 * self.products.premium[product] + 0.4 * np.log(self.products.price / 50)[product]
        odds = np.exp(self.liking(shopper, product) - self.shoppers.thrift[shopper] * dearness - 1.6)
        return np.asarray(odds / (1 + odds))
