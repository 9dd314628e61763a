"""Exports that have no declaration of their own, and the habits of databases and spreadsheets."""

import json

import polars as pl
import pytest
from reading.views import available, pairs, rows

from alsolike.errors import InputError
from alsolike.reading import Options, inspect, limits, read, read_users


def liked(data):
    return pairs(data, data.tastes.likes)


def stocked(save, products):
    return read(save("user,item / u,A"), items=save(products, "products.csv"))


def test_a_blank_rating_is_skipped_unless_the_rows_are_orders(save, caplog):
    assert rows(read(save("user,item,rating / u,A,4 / u,B,")), "item", "event") == [("A", "rating")]
    assert "no rating (line 3)" in caplog.text
    assert ("B", "purchase") in rows(read(save("user,item,rating,price / u,A,4,9 / u,B,,9")), "item", "event")


@pytest.mark.parametrize(
    "text",
    [
        "Order,Item #,SKU / 1,1,A / 1,2,B / 2,1,C",
        "Order,Item,SKU / 1,10,A / 1,20,B / 2,10,C",
        "order_id,item_id,sku / " + " / ".join(f"{n // 2},{n + 7},{'ABC'[n % 3]}" for n in range(60)),
        "Order,SKU,Listing ID / 1,,A / 1,x,B / 2,,C",
    ],
)
def test_the_item_is_neither_a_line_number_nor_a_sparse_column(save, text):
    assert available(read(save(text))) == set("ABC")


def test_a_lone_column_of_line_numbers_is_not_the_item(save):
    lines = [
        (order, line + 1, "ABC"[(order + line) % 3]) for order in range(9) for line in range(1 + order % 3)
    ]
    text = "".join(" / {},{},{}".format(*line) for line in lines)
    assert available(read(save(f"Order,Item,Description{text} /  / ,, / "))) == set("ABC")
    with pytest.raises(InputError, match=r"Item numbers the lines of each order.*--column item="):
        read(save(f"Order,Item,Material{text}"))
    assert available(read(save(f"Order,Item,Material{text}"), columns={"item": "Item"})) == set("123")
    staple = "".join(f" / {order},1 / {order},{order + 3}" for order in range(9))
    assert len(available(read(save(f"Order,Item{staple}")))) == 10


@pytest.mark.parametrize(
    ("titles", "products"),
    [
        (["Steel kettle", "Frying pan", "Bread knife", "Spade", "Hose reel", "Watering can"], 6),
        (["Tee - S / Red", "Tee - M / Blue", "Tee - L / Tan", "Cap S", "Cap M", "Cap L"], 2),
        (["Red wool hat", "Blue wool hat", "Tan wool hat", "Red scarf", "Blue scarf", "Tan scarf"], 2),
        (["Small", "Medium", "Large"] * 2, 2),
    ],
)
def test_a_group_of_unlike_items_is_a_category(titles, products, caplog):
    events = {"user": ["u"], "item": ["A"]}
    items = {"SKU": list("ABCDEF"), "Name": titles, "Group": list("xxxyyy")}
    catalog = read(events, items=items).catalog
    assert len(catalog) == products
    assert (
        ("category" in catalog.table) == ("Group is not read as variants" in caplog.text) == (products == 6)
    )
    assert len(read(events, items=items, columns={"group": "Group"}).catalog) == 2


def test_large_groups_are_a_category_or_are_told_of(caplog):
    for size, products in ((150, 150), (20, 1)):
        items = {"SKU": [f"s{n}" for n in range(size)], "Group": ["Kitchen"] * size}
        assert len(read({"user": ["u"], "item": ["s0"]}, items=items).catalog) == products
    assert "makes 20 items the variants of 1 product" in caplog.text


@pytest.mark.parametrize(("header", "user"), [("Customer", "some body"), ("First name", "Somebody")])
def test_names_as_ids_are_told_of(header, user, caplog):
    read({header: [user], "item": ["A"]}, columns={"user": header})
    assert "people's names" in caplog.text


def test_orders_from_an_api_hold_their_lines(save):
    tent = {"id": 1, "product_id": 7, "sku": "T1", "name": "Tent", "quantity": 2, "price": "90.00"}
    lamp = {"id": 2, "product_id": 8, "sku": "", "name": "Lamp", "quantity": 1, "price": "9.50"}
    day = "2024-03-01T10:00:00"
    shopify = [
        {"id": 5, "name": "#1", "email": "u", "created_at": f"{day}+01:00", "line_items": [tent, lamp]},
        {"id": 6, "name": "#2", "email": "v", "financial_status": "voided", "line_items": [tent]},
        {"id": 7, "name": "#3", "email": "w", "line_items": []},
    ]
    notes = [{"key": "a", "value": "b"}, {"key": "c", "value": {"d": 1}}]
    woocommerce = [
        {"id": 5, "billing": {"email": "u"}, "date_created_gmt": day, "line_items": [tent, lamp]},
        {"id": 6, "billing": {"email": "v"}, "status": "cancelled", "meta_data": notes, "line_items": [tent]},
    ]
    for dump, order, hour in (({"orders": shopify}, "#1", 9), (woocommerce, "5", 10)):
        path = save(json.dumps(dump, indent=2).encode(), "orders.json")
        data = read(path)
        assert liked(data) == {("u", "T1"), ("u", "Lamp")}
        assert rows(data, "order", "item", "quantity", "price")[:2] == [
            (order, "Lamp", 1, 9.5),
            (order, "T1", 2, 90),
        ]
        assert data.events["timestamp"].min().hour == hour
        assert available(read(path, columns={"item": "line_items.product_id"})) == {"7", "8"}


@pytest.mark.parametrize(
    "text",
    [
        "user,order,item,status / u,1,A,Partially refunded / u,2,B,Cancelled by us / u,3,C,Payment failed",
        "user,order,item,status / u,1,A,Refund declined / u,2,B,Annulée / u,3,C,Reembolsado",
        "user,order,item,status,payment status / u,1,A,done,paid / u,2,B,done,refunded / u,3,C,void,paid",
        "user,order,item,financial status / u,1,A,paid / u,2,B,refunded / u,2,C,",
        "user,order,item,date,cancelled / u,1,A,2024-01-02, / u,2,B,2024-01-02,yes / u,2,C,,",
        "user,order,item,date,status / u,1,A,2024-01-02,paid / u,2,B,2024-01-02,void / ,,C,,",
        "user,order,item,returned / u,1,B,yes / u,1,A, / u,2,C,yes",
        "user,item,qty,qty refunded / u,A,3,1 / u,B,1,1 / u,C,1,1.0000",
        "user,item,qty,returned / u,A,3,1 / u,B,2,2 / u,C,1,1",
        "user,item,price / u,A,5 / u,B,5 / u,B,-5 / u,C,(5.00)",
        "user,item,qty,sales / u,A,1,5 / u,B,2,10 / u,B,2,-10 / u,C,-1,-5",
        "Cliente;Codice articolo;Quantità;Stato / u;A;1;Spedito / u;B;1;Annullato / u;C;-1;",
        "Kd.-Nr.;Art.-Nr.;Status / u;A;nicht storniert / u;B;Storniert / u;C;Rückerstattet",
    ],
)
def test_only_what_was_kept_is_liked(save, text):
    assert liked(read(save(text))) == {("u", "A")}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.csv", "order,sku,date,qty / 1,A,2024-01-09,-1 / 1,B,2024-01-09,-1"),
        ("b.csv", "order,sku,return date,qty / 1,A,2024-01-09,1 / 1,B,2024-01-09,1"),
        ("returns-2024.csv", "order,sku,date,qty / 1,A,2024-01-09,1 / 1,B,2024-01-09,1"),
    ],
)
def test_a_file_of_returns_needs_only_the_order(save, name, text):
    orders = save("order,user,sku,date,qty / 1,u,A,2024-01-02,3 / 1,u,B,2024-01-02,1")
    data = read(orders, save(text, name))
    assert liked(data) == {("u", "A")}
    assert data.tastes.unmatched_returns == 0


@pytest.mark.parametrize(
    ("name", "kind"),
    [("item-views.csv", "view"), ("wishlist.csv", "wish"), ("orders-no-returns.csv", "purchase")],
)
def test_a_file_may_be_named_after_its_kind(save, name, kind):
    assert rows(read(save("user,item / u,A", name)), "event") == [(kind,)]


def test_two_shops_may_use_one_order_number(save):
    files = (save(f"order,user,item,date / 1001,u{n},A,2024-0{n}-02", f"{n}.csv") for n in (1, 5))
    assert liked(read(*files)) == {("u1", "A"), ("u5", "A")}


@pytest.mark.parametrize("null", ["NULL", "\\N", "(not set)", "NA"])
def test_a_written_null_joins_nothing(save, null):
    data = read(save(f"user,item,order,event_id / ,A,{null},{null} / ,A,{null},{null} / u,B,1,e1"))
    assert (len(data.events), len(data.histories)) == (3, 3)
    assert available(stocked(save, f"id,parent_id / A,{null} / B,{null} / C,0 / D,0")) == set("ABCD")


def test_a_written_null_is_not_an_item(save):
    assert available(read(save("user,item / u,A / u,NULL / v,\\N"))) == {"A"}


@pytest.mark.parametrize(
    "products",
    [
        "sku,stock / A,In stock / B,Ausverkauft / C,Out of stock (2 weeks)",
        "sku,Current Stock,Discontinued / A,1,0 / B,0,0 / C,1,1",
        "sku,qty,is_in_stock,active,status / A,5,1,1,live / B,5,0,1,live / C,5,1,1,draft",
        "sku,warehouse,stock / A,north,5 / A,south,0 / B,north,0",
        "sku,parent_sku,stock / A,,1 / B,, / B-S,B,0 / B-M,B,0",
        "id,sku,published / A,,1E+00 / 2,B,0.0",
        "ID,Type,SKU,Published,In stock?,Regular price / 1,simple,A,1E+00,1E+00,5 / 2,simple,B,1,0E+00,5",
        "Type,UGS,Publié,En stock ?,Stock,Autoriser les commandes de produits en rupture ?,Tarif régulier"
        " / simple,A,1,1,0,notify,5 / simple,B,1,1,0,0,5 / simple,C,-1,1,,0,5",
    ],
)
def test_only_what_can_be_bought_is_shown(save, products):
    assert available(stocked(save, products)) == {"A"}


def test_what_is_assumed_is_told(save, caplog):
    stocked(save, "sku,stock / A,ask us")
    assert "taken as in stock: ask us" in caplog.text
    read(save("user,item,clicked / u,A,0"))
    assert "each row is read as a purchase; clicked is unused" in caplog.text
    read(save("user,item / 1,A"), save("email,item,rating / a@example.com,A,5", "reviews.csv"))
    assert "count as different people" in caplog.text


def test_names_as_ids_are_told_of_and_not_shown(save):
    lines = [f"Plain Buyer{n},A" for n in range(200)] + ["Big Spender,A"] * 50
    summary = inspect(save("Buyer,item / " + " / ".join(lines)))
    assert "people's names" in summary.notes[0]
    assert [one.user for one in summary.outsized_users] == ["(hidden)"]


def test_a_reviewers_headline_is_not_a_title(save):
    lines = " / ".join(f"u{n},{'AB'[n % 2]},5,My words {n}" for n in range(20))
    assert "title" not in read(save(f"user,item,rating,title / {lines}")).events


def test_a_short_list_of_people_keeps_no_names(save):
    people = "user,first,last,Naam,Addr1,Geburtsdatum,city / u,a,b,c,d,e,Rome / v,f,g,h,i,j,Oslo"
    assert read(save("user,item / u,A"), profiles=save(people, "people.csv")).profiles.columns == [
        "user",
        "city",
    ]


def test_a_parquet_file_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "unpacked", lambda packed: limits.MIB)
    pl.select(user=pl.repeat(1, 100_000), item=1).write_parquet(tmp_path / "many.parquet")
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read(tmp_path / "many.parquet")


def test_a_space_in_a_lone_header_separates_nothing(save):
    assert read_users(save("Customer ID / a 1 / b"), Options()).to_list() == ["a 1", "b"]
