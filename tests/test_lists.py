"""The rules, on shops small enough to work out by hand."""

from collections import Counter

import polars as pl
import pytest
from shops import listed, read, shop, simulated, table, trained

import alsolike

ITEMS = (
    "item,title,category,brand,price,stock / A,Alpha,tents,x,90,1 / B,Beta,tents,x,80,1"
    " / C,Gamma,tents,y,70,0 / D,Delta,tents,y,40,5 / E,Epsilon,Fuel > Gas,x,5,9 / F,Zeta,mugs,y,9,"
)
SALES = " / ".join(
    f"s{buyer},{item},2024-01-01" for place, item in enumerate("ABCDEF") for buyer in range(9 - place)
)


@pytest.fixture(scope="module")
def rec():
    """Bestsellers run from A to F. C is out of stock, and u has A and B."""
    mine = "u,A,2024-01-01 / u,B,2024-01-01 / g,E,2024-01-01 / g,A,2024-01-01 / g,F,2024-01-10"
    return alsolike.train(read(f"user,item,timestamp / {SALES} / {mine}", ITEMS), "popular")


@pytest.mark.parametrize(
    ("user", "rules", "expected"),
    [
        ("u", {"n": 3}, "DEF"),
        ("u", {"allow": ["B", "D"]}, "D"),
        ("u", {"allow": []}, ""),
        ("u", {"in_stock": False, "n": 2}, "CD"),
        (None, {"deny": ["A", "E", "unknown"]}, "BDF"),
        (None, {"filter": "price < 50 AND category = 'tents'"}, "D"),
        (None, {"filter": "lower(title) LIKE '%eta' OR brand IN ('none')"}, "BF"),
        (None, {"caps": {"category": 1}}, "AEF"),
        (None, {"caps": {"category": 2, "brand": 1}}, "AD"),
        (None, {"boosts": {"price < 10": 100}, "n": 3}, "EFA"),
        (None, {"boosts": {"brand = 'x'": 0.01}, "n": 3}, "DFA"),
        (None, {"pins": {"F": 1, "E": 3}, "n": 4}, "FAEB"),
        ("u", {"pins": {"A": 1, "C": 1, "F": 2, "unknown": 1}}, "DFE"),
        (None, {"n": 2, "page": 2}, "DE"),
        (None, {"n": 2, "page": 4}, ""),
        ("g", {"repeats": ["gas"]}, "BDE"),
        ("g", {"repeats": [], "page": 1, "seed": 1}, "BD"),
        ("g", {"repeats": True}, "ABDE"),
        ("g", {"repeats": True, "wait_days": 0}, "ABDEF"),
        ("g", {"repeats": True, "wait_days": 30}, "BD"),
        ("u", {"repeats": True, "wait_days": 0, "cart": ["D"]}, "ABEF"),
    ],
)
def test_rules(rec, user, rules, expected):
    assert "".join(listed(rec.recommend(user, **rules))) == expected


@pytest.mark.parametrize(
    ("item", "rules", "words"),
    [
        ("A", {}, "has already"),
        ("C", {}, "out of stock"),
        ("Z", {}, "unknown"),
        ("D", {"deny": ["D"]}, "deny list"),
        ("D", {"filter": "price < 10"}, "fails the filter price < 10"),
        ("E", {}, "at rank 2"),
        ("F", {"n": 1}, "breaks no rule, and ranks 3"),
        ("F", {"caps": {"brand": 1}}, "cap of 1 per brand"),
        ("A", {"repeats": True, "wait_days": 30}, "wait of 30 days"),
    ],
)
def test_why_not(rec, item, rules, words):
    assert words in rec.why_not(item, "u", **rules)


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"filter": "colour = 'red'"}, "columns are: item, title"),
        ({"filter": "price <"}, "cannot be read"),
        ({"filter": "price"}, "not a condition"),
        ({"filter": "item IN (SELECT item FROM read_csv('items.csv'))"}, "cannot use 'select'"),
        ({"filter": "lpad(title, 999999999, 'x') = ''"}, "cannot use 'lpad'"),
        ({"filter": "(" * 150 + "price < 1" + ")" * 150}, "cannot be read"),
        ({"filter": "price < 1" + " OR price < 1" * 200}, "2,000 characters"),
        ({"caps": {"colour": 1}}, "colour"),
        ({"diversity": 2}, "diversity"),
        ({"diversty": 1}, "diversty"),
        ({"n": 0}, "at least 1"),
    ],
)
def test_mistakes_are_named(rec, rules, words):
    with pytest.raises(alsolike.InputError, match=words):
        rec.top(**rules)


def test_stock_and_prices_change_without_retraining(rec):
    today = rec.with_items(table("item,stock,price / C,4, / A,0, / F,,99"))
    assert listed(today.top()) == list("BCDEF")
    assert listed(today.top(filter="price > 60")) == list("BCF")
    assert listed(rec.top()) == list("ABDEF")
    whole = rec.with_items(table("item,title,published / A,Alpha,no / D,Delta,yes / N,New,yes"))
    assert listed(whole.top()) == ["D", "N"]


def test_one_variant_is_shown_and_it_passes_the_rules():
    items = "item,group,price,stock / T-s,T,10,0 / T-m,T,12,3 / T-l,T,15,3 / M,,5,1 / X-s,X,5,0"
    rec = alsolike.train(read("user,item / a,T-s / b,T-s / c,T-l / d,M / d,X-s", items), "popular")
    assert rec.top().select("item", "product").rows() == [("T-l", "T"), ("M", "M")]
    assert listed(rec.top(filter="price < 13")) == ["T-m", "M"]
    assert listed(rec.top(pins={"T-m": 2})) == ["M", "T-m"]
    assert listed(rec.recommend("a")) == listed(rec.similar("T")) == listed(rec.top(deny=["T-s"])) == ["M"]
    assert listed(rec.with_items(table("item,stock / T,0")).top()) == ["M"]


def test_a_view_is_not_having_unless_views_are_all_there_is():
    assert listed(
        alsolike.train(read("user,item,event / u,A,view / u,B,purchase"), "popular").recommend("u")
    ) == ["A"]
    views = read("user,item,event / u,A,view / v,B,view")
    assert listed(alsolike.train(views, "popular").recommend("u")) == ["B"]


def test_an_item_outside_the_catalogue_teaches_and_is_never_shown():
    events = "user,item / a,A / a,B / b,A / b,B / c,C / d,C / e,C / f,A"
    rec = alsolike.train(read(events, "item / B / C"), "item-knn")
    assert rec.recommend("f").select("item", "source").rows() == [("B", "item-knn"), ("C", "popular")]
    assert "A" not in listed(rec.top()) + listed(rec.similar("B"))


def test_owned_items_make_way_for_the_next_best():
    data = shop({"me": {"tent": 4.8, "stove": 4.6}, "you": {"poles": 4.5, "fleece": 2.9}})
    assert listed(alsolike.train(data, "top-rated", {"m": 0}).recommend("me", 2)) == ["poles", "fleece"]


def test_guests_are_separate_baskets():
    rec = alsolike.train(read("order,user,item / o1,,A / o1,,B / o2,,C / o3,u,D"), "item-knn")
    assert listed(rec.recommend(cart=["A"]).filter(source="item-knn")) == ["B"]


def test_equal_scores_go_by_id_and_ids_stay_text():
    ids = ["0042", "42", "4.20", "4.2", "1e3", "nan", "NA", "9007199254740993"]
    rec = alsolike.train(
        read("user,item / " + " / ".join(f"u{i},{item}" for i, item in enumerate(ids))), "popular"
    )
    assert listed(rec.top()) == sorted(ids)


def test_a_number_and_its_text_are_one_id():
    rec = alsolike.train(
        alsolike.read(pl.DataFrame({"user": [7, 7, 8, 8], "item": [1, 2, 2, 3]})), "item-knn"
    )
    assert rec.recommend(7).equals(rec.recommend("7"))
    assert (
        listed(rec.recommend(7))
        == listed(rec.recommend_many([7]))
        == listed(rec.recommend(cart=[1, 2]))
        == ["3"]
    )


def test_recent_events_join_their_own_user_only_and_count_once(rec):
    recent = table("user,item,timestamp / u,D,2024-02-01 / u,A,2024-01-01 / fresh,A,2024-02-01")
    lists = rec.recommend_all(recent=recent)
    assert listed(lists.filter(user="u")) == listed(rec.recommend("u", recent=recent)) == ["E", "F"]
    assert listed(lists.filter(user="fresh")) == list("BDEF")
    assert lists.filter(user="g").equals(rec.recommend("g"))
    assert rec.query("u", recent=recent).histories.lengths == [3]


def test_reasons_name_what_raised_the_score():
    pairs = " / ".join(
        f"{kind}{n},{item}" for n in range(3) for kind, items in (("a", "AB"), ("b", "DE")) for item in items
    )
    data = read(f"user,item / {pairs} / u,A / u,D / z,F", ITEMS)
    rec = alsolike.train(data, "item-knn")
    reasons = dict(rec.recommend("u", explain=True).select("item", "reason").rows())
    assert (reasons["B"], reasons["E"]) == ("because you bought Alpha", "because you bought Delta")
    assert rec.recommend(cart=["D"], explain=True)["reason"][0] == "goes with Delta in your cart"
    assert rec.similar("A", explain=True)["reason"][0] == "like Alpha"
    assert rec.top(2, explain=True, pins={"F": 1})["reason"].to_list() == ["featured", "popular in tents"]
    assert rec.top(explain=True, allow=["C"], in_stock=False)["reason"].to_list() == ["new in tents"]


def test_the_dials_buy_variety_and_the_long_tail():
    about = simulated().catalog.table.select("item", "category", "sold")

    def measure(**rules):
        lists = (
            trained("item-knn")
            .recommend_many(simulated().users.names.head(60), **rules)
            .join(about, on="item")
        )
        return lists.select("user", "category").n_unique(), lists["sold"].mean()

    assert measure()[0] < measure(diversity=0.3)[0] < measure(diversity=0.8)[0]
    assert measure()[1] > measure(damping=0.3)[1] > measure(damping=1)[1]


def test_with_no_catalogue_variety_comes_from_behaviour():
    tea, tools = ["X", "tea1", "tea2", "tea3"], ["X", "saw", "axe"]
    rec = alsolike.train(
        shop({f"t{n}": tea for n in range(9)} | {f"w{n}": tools for n in range(3)}), "item-knn"
    )
    assert listed(rec.recommend(cart=["X"], n=2)) == ["tea1", "tea2"]
    assert listed(rec.recommend(cart=["X"], n=2, diversity=0.5)) == ["tea1", "axe"]


def test_a_narrow_filter_still_gives_personal_lists():
    rec, narrow = trained("auto"), "price > 100"
    lists = rec.recommend_many(simulated().users.names.head(40), 5, filter=narrow)
    assert len(lists) == 200
    assert set(lists["source"]) == {"auto"}
    assert lists.group_by("user").agg("item")["item"].n_unique() > 25


def test_exploration_is_seeded_and_draws_with_the_probability_that_it_records():
    rec, user = trained("item-knn"), simulated().users.names[0]
    assert "propensity" not in rec.recommend(user)
    assert rec.recommend(user, explore=2, seed=5).equals(
        rec.recommend_all(explore=2, seed=5).filter(user=user)
    )
    draws = pl.concat(rec.recommend(user, explore=1, seed=seed) for seed in range(600))
    assert (draws.filter(pl.col("source") != "explore")["propensity"] == 1).all()
    drawn = draws.filter(source="explore")
    assert len(drawn) == 600
    counts = Counter(drawn.select("item", "propensity").rows())
    assert len(counts) > 3
    for (_, chance), count in counts.items():
        assert abs(count - 600 * chance) < 4 * (600 * chance) ** 0.5 + 1
