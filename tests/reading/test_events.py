"""What rows mean: ids, values, dates, guests, returns and repeats."""

from datetime import datetime

import msgspec
import numpy as np
import polars as pl
import pytest
from reading.views import available, pairs, rows

from alsolike.data.feedback import Kind
from alsolike.errors import InputError
from alsolike.reading import canonical_id, inspect, read


def table(**columns):
    size = max(len(cells) for cells in columns.values())
    return pl.DataFrame({"user": [f"u{row:04}" for row in range(size)], "item": ["A"] * size} | columns)


def test_ids_are_text(save):
    ids = ["0042", "42", "4.20", "4.2", "4.0", "1e3", "nan", "NA", "9007199254740993"]
    data = read(save("user,item / " + " / ".join(f"u,{item}" for item in ids)))
    assert data.catalog.products.names.to_list() == sorted(ids)


@pytest.mark.parametrize("ids", [["17850.0", "12.0"], [17850.0, 12.0]])
def test_ids_that_went_through_floats(ids, caplog):
    assert rows(read(table(user=ids, item=ids)), "user", "item") == [("12", "12"), ("17850", "17850")]
    assert "17850.0" in caplog.text


@pytest.mark.parametrize(
    "value", [7, 7.0, np.int64(7), np.float32(7), " 7", "7.0", "007", "Ana@Example.COM ", "Ana", 4.5]
)
def test_one_id_is_spelt_as_a_column_of_them_is(value):
    assert read(table(user=[value])).users.names.to_list() == [canonical_id(value)]


def test_addresses_match_without_regard_to_case():
    assert read(table(user=["Ana@example.com", "ana@EXAMPLE.com", "Ana", "ana"])).users.names.to_list() == [
        "Ana",
        "ana",
        "ana@example.com",
    ]


def test_lost_leading_zeros_are_reported_and_not_merged(save, caplog):
    items = save("item / 0042 / A / B", "items.csv")
    data = read(save("user,item / u,42 / u,A / v,B"), items=items)
    assert available(data) == {"0042", "A", "B"}
    assert "42" in data.catalog.products.names
    assert "leading zeros" in caplog.text
    with pytest.raises(InputError, match=r"leading zeros.*Most events do not match"):
        read(save("user,item / u,42"), items=items)
    assert inspect(save("user,item / u,42"), items=items).events_not_in_catalog == 1


@pytest.mark.parametrize("step", [1, -1])
def test_the_latest_rating_stands(step, save):
    lines = ["u1,A,2,2024-01-01", "u1,A,5,2024-02-01"][::step]
    assert read(save(" / ".join(lines))).tastes.ratings.values.tolist() == [5]


def test_an_event_id_counts_once(save):
    text = "event_id,user,item / e1,u1,A / e2,u1,A / e2,u1,A"
    assert len(read(save(text)).events) == 2
    assert len(read(save(text), save(text, "again.csv")).events) == 2


def test_zero_is_a_rating(save):
    data = read(save("u1,A,0 / u1,B,0 / u2,A,4 / u2,C,5"))
    assert rows(data, "item", "rating") == [("A", 0), ("A", 4), ("B", 0), ("C", 5)]


def test_one_star_a_dislike_and_a_negative_value_are_no_likes(save):
    data = read(
        save("user,item,event,rating,value / u,A,Rated,1, / u,B,thumbs down,, / u,C,view,,-1 / u,D,BUY,5,")
    )
    assert pairs(data, data.tastes.likes) == {("u", "D")}
    assert len(pairs(data, data.tastes.owned)) == 4


def test_bad_rows_are_counted_by_reason_with_their_lines(save, caplog):
    path = save("user,item,rating / u1,A,NaN / u1,B,inf / u1,C,five / u1,,3 / u2,A,4 / u2,B,4 stars")
    assert rows(read(path), "item", "rating") == [("A", 4), ("B", 4)]
    assert "no item (line 5); the rating is not a number (lines 2, 3, 4)" in caplog.text


def test_many_bad_rows_stop():
    with pytest.raises(InputError, match=r"10 of 20 rows.*rating is not a number"):
        read(table(rating=["good", "4"] * 10))


def test_a_slip_does_not_stretch_the_scale():
    assert read(table(rating=[1, 5] * 100 + [55])).feedback.high == 5


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("user,item / u,A", ["purchase"]),
        ("session,item / s,A", ["view"]),
        ("session,order,item / s,o,A", ["purchase"]),
        ("user,order,item,rating / u,o,A,5 / u,o,B,", ["purchase", "purchase", "rating"]),
        ("user,item,type / u,A,Add To Cart / u,B,remove_from_cart", ["cart"]),
        ("user,item,type / u,A,Shoes", ["purchase"]),
        ("user,item,event,value / u,A,rating,4 / u,B,view,30", ["rating", "view"]),
        ("user,item,Order Status / u,A,wc-cancelled / u,B,pending", ["cancel", "purchase", "purchase"]),
        ("user,item,Returned / u,A,Yes / u,B,No", ["purchase", "purchase", "return"]),
    ],
)
def test_the_kind_of_a_row(text, kinds, save):
    assert [kind for (kind,) in rows(read(save(text)), "event")] == kinds


def test_own_event_names_and_weights():
    events = table(event=["1", "-1", "ping"] * 4)
    with pytest.raises(InputError, match=r"unknown event -1, 1, ping.*--event NAME=KIND"):
        read(events)
    data = read(events, events={"1": "like", "-1": "dislike", "Ping": "ignore"}, weights={"like": 2})
    assert set(rows(data, "event")) == {("like",), ("dislike",)}
    assert data.weights == {Kind.LIKE: 2}


@pytest.mark.parametrize(
    "options", [{"weights": {"look": 1}}, {"weights": {"view": -1}}, {"events": {"a": "b"}}, {"colums": {}}]
)
def test_a_mistaken_option_is_refused(options):
    with pytest.raises(InputError):
        read(table(event=["view"]), **options)


def test_returns_and_cancellations(save):
    path = save(
        "user,item,quantity,status / u1,A,3,paid / u1,A,-1,refunded / u2,B,1,Cancelled / "
        "u3,C,1,paid / u3,C,-1, / u4,D,-1,"
    )
    data = read(path)
    assert pairs(data, data.tastes.likes) == {("u1", "A")}
    assert ("u3", "C") in pairs(data, data.tastes.owned)
    assert inspect(path).unmatched_returns == 1


def test_a_cancellation_that_names_only_the_order_undoes_its_lines(save):
    data = read(save("user,order,item,event / u,o1,A,buy / u,o1,B,buy / u,o2,C,buy / u,o1,,cancel"))
    assert pairs(data, data.tastes.likes) == {("u", "C")}


@pytest.mark.parametrize(
    "text", ["order,user,item / o1,,A / o1,,B / o2,,C", "order,item / o1,A / o1,B / o2,C"]
)
def test_guests_are_one_basket_per_order(text, save):
    histories = read(save(text)).histories
    assert (histories.offsets.tolist(), histories.item.tolist()) == ([0, 2, 3], [0, 1, 2])


def test_guests_without_an_order_are_neither_dropped_nor_one_user(save):
    assert read(save("user,item / u,A / ,A / ,A / guest,B")).histories.lengths.tolist() == [1, 1, 1, 1]


def test_an_order_lends_its_customer_to_its_other_lines(save):
    data = read(save("order,user,item,date / o1,u,A,2024-01-01 / o1,,B, / o2,,C,2024-01-02"))
    assert rows(data, "item", "user", "timestamp")[1:] == [
        ("B", "u", datetime(2024, 1, 1)),
        ("C", None, datetime(2024, 1, 2)),
    ]


@pytest.mark.parametrize("name", ["0", "NA", "guest", "Anonymous"])
def test_a_placeholder_on_many_orders_is_a_guest(name, caplog):
    events = table(user=[name] * 30 + [f"u{number // 2}" for number in range(70)], order=list(range(100)))
    assert read(events).events["user"].null_count() == 30
    assert "guest" in caplog.text
    assert name in read(events, guests=[]).users.names


def test_a_customer_numbered_zero_is_a_customer():
    assert len(read(table(user=[number % 5 for number in range(100)], order=list(range(100)))).users) == 5


def test_the_title_is_the_one_on_most_sales(save):
    data = read(
        save("user,item,description,quantity / u,A,TEA SET,1 / v,A,TEA SET,1" + " / ,A,damaged,-5" * 3)
    )
    assert data.catalog.table["title"].to_list() == ["TEA SET"]


@pytest.mark.parametrize("step", [1, -1])
def test_across_files_a_purchase_counts_once_and_the_newest_export_wins(step, save):
    header = "order,user,item,quantity,date / "
    old = save(header + "o1,u,A,1,2024-01-01 / o0,u,B,1,2023-12-01", "old.csv")
    new = save(header + "o1,u,A,2,2024-01-01 / o2,u,C,1,2024-01-02 / o2,u,C,1,2024-01-02", "new.csv")
    assert rows(read(*[old, new][::step]), "item", "quantity") == [("A", 2), ("B", 1), ("C", 1), ("C", 1)]


@pytest.mark.parametrize(
    "cell",
    [
        *(1700000000 * 1000**power for power in range(4)),
        "1700000000",
        "1700000000000",
        "1700000000000000",
        "2023-11-14T23:13:20+01:00",
        "2023-11-14 17:13:20 -0500",
        "2023-11-14 22:13:20.000000 UTC",
        "Nov 14, 2023 2:13:20 PM PST",
        "Tue Nov 14 22:13:20 +0000 2023",
        "14. November 2023 22:13:20",
        "14-Nov-23 22:13:20",
        "20231114221320",
    ],
)
def test_spellings_of_one_instant(cell):
    assert read(table(timestamp=[cell])).period[0] == 1700000000


@pytest.mark.parametrize(
    "cell", ["20231114", 20231114, "2023/11/14", "11/14/23", "November 14th, 2023", 45244]
)
def test_spellings_of_one_day(cell):
    assert rows(read(table(date=[cell])), "timestamp") == [(datetime(2023, 11, 14),)]


def test_a_month_or_a_year_is_its_first_day():
    assert rows(read(table(date=[201903])), "timestamp") == [(datetime(2019, 3, 1),)]
    assert rows(read(table(date=[2019])), "timestamp") == [(datetime(2019, 1, 1),)]


def test_a_negative_amount_is_a_return(save):
    assert rows(read(save("user,item,amount / u,A,-9.5")), "event") == [("return",)]


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(InputError, match=r"03/04/2024.*--date-order"):
        read(table(date=["03/04/2024", "01/01/2024"]))
    with pytest.raises(InputError, match="mixes day-first and month-first"):
        read(table(date=["13/04/2024", "04/14/2024"]))
    assert read(table(date=["03/04/2024"]), date_order="mdy").events["timestamp"][0] == datetime(2024, 3, 4)


@pytest.mark.parametrize("first", ["03/04/2024", "01/01/2024"])
def test_a_late_row_settles_the_order_of_day_and_month(first):
    data = read(table(date=[first] * 2000 + ["03/04/2024", "04/13/2024"]))
    assert data.events["timestamp"][2000] == datetime(2024, 3, 4)


def test_thousands_or_a_fraction_is_never_guessed(save):
    path = save("user;item;price / u;A;1.234")
    with pytest.raises(InputError, match=r"1\.234.*--decimal"):
        read(path)
    assert rows(read(path, decimal=","), "price") == [(1234,)]
    assert rows(read(save("user;item;price;quantity / u;A;2,50;1.000")), "quantity") == [(1000,)]
    assert read(table(price=["1"] * 2000 + ["1.234,5", "0,125"])).events["price"][-2:].to_list() == [
        1234.5,
        0.125,
    ]


@pytest.mark.parametrize("stray", ["2099-01-01", "1970-01-01"])
def test_a_stray_date_is_reported_and_bounds_nothing(stray, caplog):
    data = read(table(date=["2024-01-01", "2024-02-01", stray]))
    assert data.period == (1704067200, 1706745600)
    assert len(data.events) == 3
    assert stray in caplog.text


FEES = [
    "POSTAGE",
    "Next Day Carriage",
    "Shipping & Handling",
    "AMAZON FEE",
    "Discount",
    "Gift Card - $10",
    "Tip",
]
GOODS = ["Carriage clock", "Gift card holder", "Shipping box", "Fitbit Charge 5", "Manual grinder", "Coffee"]


def test_fees_are_named_and_kept_out_unless_asked_for(caplog):
    events = table(item=FEES + GOODS)
    assert available(read(events)) == set(GOODS)
    assert "AMAZON FEE" in caplog.text
    assert available(read(events, keep_fees=True)) == {*FEES, *GOODS}
    assert available(read(table(item=["Postage"], rating=[5]))) == {"Postage"}


def test_inspect_counts_and_masks():
    users = ["whale@example.com"] * 200 + [f"u{number}" for number in range(100)] + [None]
    events = table(user=users, order=list(range(301)), quantity=[1] * 300 + [-1], date=["2024-01-02"] * 301)
    summary = inspect(events)
    assert (summary.events, summary.users, summary.guest_events, summary.returns) == (301, 101, 1, 1)
    assert (summary.first, summary.sparsity) == ("2024-01-02 00:00:00", 0)
    assert [one.events for one in summary.outsized_users] == [200]
    assert "whale" not in msgspec.json.encode(summary).decode() + str(summary.sections())
