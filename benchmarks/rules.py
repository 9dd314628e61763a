"""What rules add to the time of one list, on a simulated shop with variants and stock."""

import argparse
import time
from functools import partial

import numpy as np
from trial import print_header, print_row

import alsolike
from alsolike.data.sparse import Sparse
from alsolike.models.protocol import Allowed
from alsolike.ranking.lists import MODEL, Ranked
from alsolike.simulation import Shop

CHOICES = {
    "the default rules": {},
    "a filter": {"filter": "price < 50"},
    "caps": {"caps": {"category": 2}},
    "diversity": {"diversity": 0.3},
    "exploration": {"explore": 1},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["auto", "als"])
    shop, random = Shop(users=5_000, products=2_000), np.random.default_rng(0)
    data = alsolike.read(shop.events(), items=shop.items)
    print_header("model", "no rules", *CHOICES)
    for model in parser.parse_args().models:
        rec = alsolike.train(data, model)
        ways = [partial(without_rules, rec), *(partial(rec.recommend, **rules) for rules in CHOICES.values())]
        times = np.zeros((2_000, len(ways)))
        for row, user in zip(times, data.users.names, strict=False):
            for way in random.permutation(len(ways)):  # whichever goes first warms the cache for the rest
                start = time.perf_counter()
                ways[way](user)
                row[way] = time.perf_counter() - start
        bare, *others = np.median(times, axis=0)
        print_row(model, f"{bare * 1e3:.2f} ms", *(f"{other / bare - 1:+.0%}" for other in others))


def without_rules(rec: alsolike.Recommender, user: str) -> object:
    """The model's best ten of all products, as the same table."""
    items = len(rec.catalog)
    best = rec.model.candidates(rec.query(user), Allowed(np.ones(items, bool), Sparse.empty(1, items)), 10)
    return rec.tables.of(Ranked.of(best, MODEL), rec.shelf({}), 10, [user], None)


if __name__ == "__main__":
    main()
