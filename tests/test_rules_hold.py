"""No combination of model, rules and request breaks a rule, repeats a product or comes up short."""

from collections import Counter
from functools import cache

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from shops import SIMULATED, simulated, trained

from alsolike.training import MODELS

VARIANTS = {row["item"]: row for row in SIMULATED.items.iter_rows(named=True)}
CONDITIONS = {
    "": lambda row: True,
    "price < 40": lambda row: row["price"] < 40,
    "price > 200 OR stock > 40": lambda row: row["price"] > 200 or row["stock"] > 40,
    "price < 0": lambda row: False,
}
ids = st.sampled_from(sorted(VARIANTS))
dial = st.sampled_from([0, 0.4, 1])
rules = st.fixed_dictionaries(
    {},
    optional={
        "repeats": st.booleans(),
        "allow": st.lists(ids, min_size=5, max_size=60),
        "deny": st.lists(ids, max_size=20),
        "filter": st.sampled_from(sorted(CONDITIONS)),
        "caps": st.dictionaries(st.sampled_from(["category", "brand"]), st.integers(1, 3)),
        "boosts": st.dictionaries(st.sampled_from(sorted(CONDITIONS)[1:]), st.sampled_from([0.1, 50])),
        "pins": st.dictionaries(ids, st.integers(1, 12), max_size=4),
        "diversity": dial,
        "damping": dial,
        "objective": st.sampled_from(["purchase", "revenue", "profit"]),
        "explore": st.integers(0, 4),
    },
)


@cache
def barred(user, repeats):
    """The products that a user has or, with repeats, disliked, sent back or bought in the last two days."""
    events = SIMULATED.events(6_000)
    recently = pl.col("timestamp") > events["timestamp"].max() - pl.duration(days=2)
    own = events.filter(pl.col("user") == (user or "")).join(
        SIMULATED.items.select("item", "group"), on="item"
    )
    units = {
        kind: pl.col("quantity").abs().filter(pl.col("event") == kind).sum()
        for kind in ("purchase", "return")
    }
    lost = (units["return"] > 0) & (units["return"] >= units["purchase"])
    disliked = pl.col("rating").sort_by("timestamp").drop_nulls().last() < 3
    just = (recently & (pl.col("event") == "purchase")).any()
    had = pl.col("event").is_in(["purchase", "return"]).any() | pl.col("rating").is_not_null().any()
    return set(
        own.group_by("group").agg(out=lost | disliked | just if repeats else had).filter("out")["group"]
    )


@settings(derandomize=True, deadline=None, max_examples=600)
@given(
    model=st.sampled_from(MODELS),
    rules=rules,
    user=st.none() | st.integers(0, 40).map(lambda number: simulated().users.names[number]),
    cart=st.lists(ids, max_size=2),
    like=st.none() | ids,
    n=st.sampled_from([1, 3, 10, 25, 200]),
)
def test_every_page_obeys_every_rule(model, rules, user, cart, like, n):
    rec = trained(model)
    out = {VARIANTS[item]["group"] for item in ([like] if like else cart) + rules.get("deny", [])}
    out |= set() if like else barred(user, rules.get("repeats", False))
    eligible = {
        item: row
        for item, row in VARIANTS.items()
        if row["stock"] > 0
        and item in rules.get("allow", [item])
        and CONDITIONS[rules.get("filter", "")](row)
    }
    for page in (1, 2):
        asked = rules | {"n": n, "page": page}
        lists = rec.similar(like, **asked) if like else rec.recommend(user, cart=cart, **asked)
        assert lists["rank"].to_list() == [(page - 1) * n + 1 + place for place in range(len(lists))]
        assert lists["score"].is_finite().all()
        for item in lists["item"]:
            assert eligible[item]["group"] not in out
            out.add(eligible[item]["group"])
        left = [row for row in eligible.values() if row["group"] not in out]
        for column, most in rules.get("caps", {}).items():
            used = Counter(eligible[item][column] for item in lists["item"])
            assert max(used.values(), default=0) <= most
            left = [row for row in left if used[row[column]] < most]
        assert len(lists) == n or (len(lists) < n and not left)
