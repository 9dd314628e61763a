"""What simulated shoppers do: view, fill a cart, buy, buy again, rate and return."""

import numpy as np
import polars as pl

from alsolike.simulation.world import CHECKOUT, FIRST_INTEREST, Array, World

MINUTE = 1 / (24 * 60)  # times are in days
GLANCES = 6  # in an average visit
GUESTS = 0.1  # of visits
WITH_PARTNER = 0.55  # of purchases that have one
LOYALTY = 0.65  # the probability that a consumable is bought once more
RATED = 0.35  # of purchases
EVENTS = pl.Enum(["view", "cart", "purchase", "return", "rating"])


def simulate(world: World, rng: np.random.Generator, shoppers: Array, visits: int) -> pl.DataFrame:
    """The events that follow from so many visits, visit by visit, each cause before its effects.

    A repeat order keeps the `visit` that it stems from, and is a `session` of its own.
    """
    views = _views(world, rng, shoppers, visits)
    carts = _some(rng, views, world.carting(*_pairs(views))).with_columns(pl.col("day") + MINUTE / 2)
    purchases = _purchases(world, rng, carts.filter((rng.random(visits) < CHECKOUT)[carts["visit"]]))
    known = purchases.filter(~pl.col("guest"))
    stages = [
        ("view", views),
        ("cart", carts),
        ("purchase", purchases),
        ("purchase", _repeats(world, rng, known, visits)),
        *_verdicts(world, rng, known),
    ]
    log = pl.concat((rows.with_columns(event=pl.lit(name, EVENTS)) for name, rows in stages), how="diagonal")
    return log.filter(pl.col("day") < world.days).sort("visit", maintain_order=True)


def _views(world: World, rng: np.random.Generator, shoppers: Array, visits: int) -> pl.DataFrame:
    zeal = world.shoppers.zeal[shoppers]
    shopper = rng.choice(shoppers, visits, p=zeal / zeal.sum())
    start = np.floor(rng.uniform(world.shoppers.joined[shopper], world.days)) + rng.beta(5, 3, visits) * 0.95
    niche = world.shoppers.interests[shopper, (rng.random(visits) > FIRST_INTEREST).astype(int)]
    glances = rng.geometric(1 / GLANCES, visits)
    visit = np.repeat(np.arange(visits), glances)
    step = np.arange(len(visit)) - (np.cumsum(glances) - glances)[visit]
    product, day = world.glance(rng, niche[visit]), start[visit] + step * MINUTE
    columns = {
        "visit": visit,
        "shopper": shopper[visit],
        "guest": (rng.random(visits) < GUESTS)[visit],
        "product": product,
        "day": day,
        "leaves": (start + glances * MINUTE)[visit],
    }
    return _some(rng, pl.DataFrame(columns), world.viewing(product, day)).with_columns(session="visit")


def _purchases(world: World, rng: np.random.Generator, carts: pl.DataFrame) -> pl.DataFrame:
    """The carts and what goes with them. Only `_repeats` sells a shopper the same product twice."""
    partner = world.products.partner[carts["product"]]
    on_sale = (partner >= 0) & (world.products.launch[partner] <= carts["day"].to_numpy())
    extras = _some(rng, carts.with_columns(product=partner), WITH_PARTNER * on_sale)
    lines = pl.concat([carts, extras]).with_columns(day="leaves").sort("day", maintain_order=True)
    lines = lines.unique(["shopper", "product"], keep="first", maintain_order=True)
    consumable = world.products.lasts[lines["product"]] > 0
    return lines.with_columns(quantity=1 + rng.poisson(0.8 * consumable))


def _repeats(world: World, rng: np.random.Generator, purchases: pl.DataFrame, visits: int) -> pl.DataFrame:
    """Consumables are ordered again at about the interval that they last."""
    lasts = world.products.lasts[purchases["product"]]
    times = (rng.geometric(1 - LOYALTY, len(lasts)) - 1) * (lasts > 0)
    line = np.repeat(np.arange(len(lasts)), times)
    nth = np.arange(len(line)) - (np.cumsum(times) - times)[line] + 1
    wait = np.round(lasts[line] * (nth + rng.uniform(-0.15, 0.15, len(line))))
    return purchases[line].with_columns(day=pl.col("day") + wait, session=visits + np.arange(len(line)))


def _verdicts(
    world: World, rng: np.random.Generator, purchases: pl.DataFrame
) -> list[tuple[str, pl.DataFrame]]:
    """Some days later a buyer may rate the product, and a disappointed one may send it back."""
    shopper, product = _pairs(purchases)
    stars = 3.7 + world.liking(shopper, product) + rng.normal(world.shoppers.generosity[shopper], 0.6)
    later = purchases.with_columns(pl.col("day") + rng.uniform(3, 14, len(stars)))
    rated = later.drop("quantity").with_columns(rating=np.clip(stars.round(), 1, 5).astype(np.int8))
    returned = _some(rng, later, np.where(stars < 2.5, 0.4, 0.02))
    return [("return", returned), ("rating", _some(rng, rated, RATED))]


def _pairs(rows: pl.DataFrame) -> tuple[Array, Array]:
    return rows["shopper"].to_numpy(), rows["product"].to_numpy()


def _some(rng: np.random.Generator, rows: pl.DataFrame, probability: Array | float) -> pl.DataFrame:
    return rows.filter(rng.random(len(rows)) < probability)
