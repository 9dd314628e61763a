"""The exports of shop systems, product lists and profiles. All people here are made up."""
# ruff: noqa: E501  (rows of files are kept whole)

import json
from datetime import datetime

import msgspec
import polars as pl
import pytest
from reading.views import available, pairs, rows

from alsolike.reading import Options, inspect, read, read_items, read_profiles, read_recent, read_users
from alsolike.training import train

ORDERS = """\
Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,\
Billing Name,Billing Street,Billing Phone,Notes,Cancelled at,Refunded Amount
#1,Ana@Example.com,paid,2024-03-01 09:00:00 -0400,1,Tent - Green / Large,200.00,TENT-GL,SECRET,1 SECRET St,555-0100,"SECRET
note",,0
#1,,,2024-03-01 09:00:00 -0400,1,Stove,30.00,,,,,,,
#2,,paid,2024-03-02 09:00:00 -0400,1,Tent - Red / Small,180.00,,SECRET,,,,,0
#2,,,2024-03-02 09:00:00 -0400,2,Mug - Enamel - Blue,8.00,,,,,,,
#3,bo@example.com,voided,2024-03-03 09:00:00 -0400,1,Stove,30.00,,SECRET,,,,2024-03-09 10:00:00 -0400,0
#3,,,2024-03-03 09:00:00 -0400,1,Lamp,20.00,'007,,,,,,
#4,chi@example.com,refunded,2024-03-04 09:00:00 -0400,1,Stove,30.00,,SECRET,,,,,30
#5,ana@example.com,partially_refunded,2024-03-05 09:00:00 -0400,1,Lamp,20.00,OLD-SKU,SECRET,,,,,5
#5,,,2024-03-05 09:00:00 -0400,1,Present - $10,10.00,,,,,,,
"""
OLD_HEADERS = (
    "Handle,Title,Body (HTML),Vendor,Type,Tags,Published,Option1 Value,Option2 Value,Variant SKU,"
    "Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Variant Price,Image Src,Gift Card,Status"
)
NEW_HEADERS = (
    "URL handle,Title,Description,Vendor,Type,Tags,Published on online store,Option1 value,Option2 value,SKU,"
    "Inventory tracker,Inventory quantity,Continue selling when out of stock,Price,Product image URL,Gift card,Status"
)
PRODUCTS = """
tent,Tent,"<p>Dry &amp; <b>warm</b>.</p><script>x()</script><p>Light.</p>",Acme,Shelter,"camp, rain",true,Green,Large,TENT-GL,shopify,0,deny,200,a.jpg,false,active
tent,,,,,,,Red,Small,TENT-RS,shopify,3,deny,180,,,
tent,,,,,,,,,,,,,,b.jpg,,
stove,Stove,,Acme,Kitchen,,true,Default Title,,,,0,deny,30,,false,active
mug,Mug - Enamel,,Acme,Kitchen,,true,Blue,,,shopify,0,deny,8,,false,active
mug,,,,,,,White,,,shopify,2,deny,8,,,
lamp,Lamp,,Acme,Light,,true,Default Title,,'007,shopify,-1,continue,20,,false,active
poles,Poles,,Acme,Hiking,,true,Default Title,,POLES,shopify,0,deny,50,,false,active
stove-copy,Stove,,Acme,Kitchen,,true,Default Title,,,,9,deny,30,,false,draft
present,Present,,Acme,,,true,$10,,,,0,deny,10,,true,active
"""


@pytest.fixture(params=[OLD_HEADERS, NEW_HEADERS], ids=["older", "newer"])
def shopify(request, save):
    return save(ORDERS.encode(), "orders.csv"), save(request.param + PRODUCTS, "products.csv")


def test_shopify_orders_meet_their_products(shopify):
    data = read(shopify[0], items=shopify[1])
    ana = {("ana@example.com", product) for product in ("tent", "stove", "lamp", "present")}
    assert pairs(data, data.tastes.likes) == ana | {(None, "tent"), (None, "mug")}
    assert {user for user, _ in pairs(data, data.tastes.owned)} == {
        "ana@example.com",
        "chi@example.com",
        None,
    }
    assert available(data) == {"TENT-RS", "stove", "mug", "007"}
    assert ("#2", "TENT-RS") in rows(data, "order", "item")
    assert ("cancel", "007", datetime(2024, 3, 9, 14)) in rows(data, "event", "item", "timestamp")


@pytest.mark.parametrize("model", ["auto", "item-knn"])
def test_shopify_files_give_lists_that_the_storefront_can_use(shopify, save, model):
    def products(lists):
        return sorted(lists.select("product", "item").rows())

    tent, stove, mug, lamp = ("tent", "TENT-RS"), ("stove", "stove"), ("mug", "mug"), ("lamp", "007")
    rec = train(read(shopify[0], items=shopify[1]), model)
    assert products(rec.top()) == products(rec.recommend("bo@example.com")) == [lamp, mug, stove, tent]
    assert products(rec.recommend("ANA@example.com")) == [mug]
    assert products(rec.recommend("chi@example.com")) == [lamp, mug, tent]
    assert rec.recommend(cart=["mug"])["item"][0] == "TENT-RS"
    reviews = save(
        "rating,reviewer_email,product_handle / 1,bo@example.com,tent / 5,bo@example.com,mug", "r.csv"
    )
    rec = train(read(shopify[0], reviews, items=shopify[1]), model)
    assert products(rec.recommend("bo@example.com")) == [lamp, stove]


def test_shopify_variants_share_their_product(shopify):
    tent = read_items(shopify[1], Options()).filter(group="tent")
    assert tent.select("item", "stock", "price").rows() == [("TENT-GL", 0, 200), ("TENT-RS", 3, 180)]
    assert tent.select("title", "description", "category", "tags").rows() == 2 * [
        ("Tent", "Dry & warm. Light.", "Shelter", ["camp", "rain"])
    ]


def test_the_export_serves_as_recent_events_and_as_a_list_of_users(shopify):
    data = read(shopify[0], items=shopify[1])
    assert rows(read_recent(shopify[0], data.catalog.table, Options())) == rows(data)
    assert read_users(shopify[0], Options()).to_list() == [
        "Ana@Example.com",
        "bo@example.com",
        "chi@example.com",
    ]


def test_orders_and_reviews_together(shopify, save):
    reviews = save(
        "title,body,rating,review_date,reviewer_name,reviewer_email,product_id,product_handle / "
        "SECRET,SECRET,1,2024-04-01,SECRET,ANA@example.com,8812,tent / SECRET,,5,2024-04-02,,di@example.com,8813,mug",
        "reviews.csv",
    )
    data = read(shopify[0], reviews, items=shopify[1])
    likes = pairs(data, data.tastes.likes)
    assert ("ana@example.com", "tent") not in likes
    assert {("ana@example.com", "stove"), ("di@example.com", "mug")} <= likes
    assert "SECRET" not in data.events.write_ndjson()


def test_personal_columns_reach_nothing(shopify, save, caplog):
    people = save(
        "Email,First Name,Name,Default Address City,Zip,Mobile,Note,Backup,Age,Country / "
        "ana@example.com,SECRET,SECRET,SECRET,SECRET,555-0100,SECRET,SECRET@example.com,31,NZ",
        "people.csv",
    )
    data = read(shopify[0], items=shopify[1], profiles=people)
    summary = msgspec.json.encode(inspect(shopify[0], items=shopify[1], profiles=people)).decode()
    kept = data.events.write_ndjson() + data.catalog.table.write_ndjson()
    assert data.profiles.rows(named=True) == [{"user": "ana@example.com", "age": 31, "country": "NZ"}]
    assert not any(word in kept + summary + caplog.text for word in ("SECRET", "555-0100"))
    assert "@" not in summary + caplog.text


def test_an_order_file_given_as_the_product_list_leaves_its_customers_behind(save):
    path = save("order,customer,sku,product name,town / o1,SECRET,A,Tent,SECRET")
    assert read_items(path, Options()).rows() == [("A", "Tent")]


WOO = """\
ID,Type,SKU,Name,Published,Visibility in catalog,Description,In stock?,Stock,Sale price,Regular price,Categories,Parent
1,variable,tee,Tee,1,visible,<p>Soft\\ncotton</p>,1,7,,,"Clothing > Tops, Sale",
2,variation,tee-red,Tee - Red,1,visible,,0,,,20,,tee
3,variation,tee-blue,Tee - Blue,1,visible,,1,parent,15,20,,id:1
4,simple,,Cap,1,visible,,backorder,0,,9,Clothing,
5,simple,belt,Belt,1,hidden,,1,,,9,Clothing,
6,variable,coat,Coat,-1,visible,,1,,,,Clothing,
7,variation,coat-s,Coat - S,1,visible,,1,4,,90,,coat
"""


def test_woocommerce_products(save):
    data = read(save("user,product_id / u,2 / u,4 / v,1"), items=save(WOO, "products.csv"))
    assert data.items.select("item", "group", "title", "price", "stock", "published").rows() == [
        ("tee-red", "tee", "Tee", 20, 0, True),
        ("tee-blue", "tee", "Tee", 15, 7, True),
        ("4", "4", "Cap", 9, None, True),
        ("belt", "belt", "Belt", 9, None, False),
        ("coat-s", "coat", "Coat", 90, 4, False),
    ]
    assert data.items.select("category", "description").row(0) == ("Clothing > Tops", "Soft cotton")
    assert pairs(data, data.tastes.likes) == {("u", "tee"), ("u", "4"), ("v", "tee")}
    assert available(data) == {"tee-blue", "4"}


def test_a_merchant_feed(save):
    feed = (
        "id|title|link|availability|price|sale_price|item_group_id|color / "
        'a1|"Big" 12" pan|http://x|out_of_stock|1,015.00 USD||a|red / a2|Pan|http://y|preorder|15.00 USD|9.50 USD|a|'
    )
    items = read_items(save(feed.replace("|", "\t")), Options())
    assert items.select("item", "group", "title", "price", "stock", "color").rows() == [
        ("a1", "a", '"Big" 12" pan', 1015, 0, "red"),
        ("a2", "a", "Pan", 9.5, None, None),
    ]


def ga4(name, second, user, items=(), **ecommerce):
    return {
        "event_name": name,
        "event_timestamp": str((1700000000 + second) * 10**6),
        "event_params": [{"key": "ga_session_id", "value": {"int_value": "5", "string_value": None}}],
        "user_id": user,
        "user_pseudo_id": "123.450",
        "device": {"category": "mobile"},
        "ecommerce": {"transaction_id": "(not set)", "refund_value": None} | ecommerce,
        "items": [
            {"item_id": item, "item_name": f"The {item}", "price": 10.0, "quantity": "1"} for item in items
        ],
    }


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_ga4(form, save, tmp_path):
    records = [
        ga4("page_view", 0, None),
        ga4("view_item", 1, None, "A"),
        ga4("view_item_list", 2, None, "ABC"),
        ga4("purchase", 3, "u", "AB", transaction_id="t1"),
        ga4("purchase", 4, "v", "AB", transaction_id="t2"),
        ga4("purchase", 5, "w", "AB", transaction_id="t3"),
        ga4("refund", 6, "u", "A", transaction_id="t1"),
        ga4("refund", 7, None, transaction_id="t2"),
        ga4("refund", 8, "w", transaction_id="t3", refund_value=4.0),
    ]
    path = save("\n".join(map(json.dumps, records)), "events.jsonl")
    if form == "parquet":
        pl.DataFrame(records).write_parquet(path := tmp_path / "events.parquet")
    data = read(path)
    assert pairs(data, data.tastes.likes) == {("123.450", "A"), ("u", "B"), ("w", "A"), ("w", "B")}
    assert data.period == (1700000001, 1700000007)
    assert data.catalog.table["title"].to_list() == ["The A", "The B"]
    assert set(data.events["session"]) == {"123.450/5"}


def test_a_plain_product_list(save):
    path = save(
        "Product ID;SKU;Name;Genres;In stock;Price;Weight (kg);Sold;Supplier email;Status / "
        "p1;a;Tea;green|smoked, loose;yes;1,50 €;0,25;3;x@example.com;Active / p1;b;Tea;;no;2;1;4;;Draft"
    )
    first, second = read_items(path, Options()).rows(named=True)
    assert first == {
        "item": "a",
        "group": "p1",
        "title": "Tea",
        "tags": ["green", "smoked", "loose"],
        "price": 1.5,
        "stock": None,
        "published": True,
        "weight_kg": 0.25,
        "sold_2": 3,
    }
    assert (second["stock"], second["published"]) == (0, False)


def test_a_partial_product_list_has_only_what_it_gives():
    assert read_items(pl.DataFrame({"item": [7], "stock": [0]}), Options()).rows(named=True) == [
        {"item": "7", "stock": 0}
    ]


def test_the_id_that_the_catalogue_knows_is_the_item(save):
    data = read(
        save("user,product_id,sku / u,1,A / u,2,B"), items=save("sku,name / A,Tent / B,Mug", "items.csv")
    )
    assert rows(data, "item") == [("A",), ("B",)]


def test_profiles_without_a_header_keep_nothing_that_singles_a_person_out(save):
    path = save(
        " / ".join(
            f"{user}|{20 + user % 5}|{'FM'[user % 2]}|{90000 + user}|Name {user}" for user in range(50)
        )
    )
    assert read_profiles(path, Options()).row(1) == ("1", 21, "M")
