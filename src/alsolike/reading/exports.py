"""The exports of shop systems, each declared as its headers and a function from those to roles."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import polars as pl

from alsolike.reading import cells
from alsolike.reading.headers import keys
from alsolike.reading.options import Options
from alsolike.reading.roles import candidates, chosen
from alsolike.reading.table import ORIGIN, SURPLUS, Table, fields

col = pl.col
WHOLE = "1e29"  # the amount of a refund that states none: enough for any order
_LINE_ID = "line_items.sku,line_items.product_id,line_items.item_id"
ALIASES = "\n"  # between the other names that an item goes by


@dataclass(frozen=True)
class Export:
    name: str
    holds: str
    signs: tuple[str, ...]  # it has a header from each of these lists
    fields: Mapping[str, str]  # name to headers; a field that the file lacks is blank
    shape: Callable[[pl.DataFrame, Collection[str]], pl.DataFrame]  # also told which fields the file has

    def fits(self, table: Table) -> bool:
        return all(set(keys(sign)) & set(table.keys) for sign in self.signs)

    def read(self, table: Table, options: Options) -> Table:
        found = {
            name: next(iter(candidates(table, keys(known))), None) for name, known in self.fields.items()
        }
        found |= chosen(table, self.fields, options, self.holds)
        places = {name: place for name, place in found.items() if place is not None}
        raw = table.select(*(pl.nth(place).alias(name) for name, place in places.items()), *table.surplus)
        frame = raw.with_columns(_plain(raw[name]) for name in places).with_row_index(ORIGIN)
        frame = frame.with_columns(
            pl.lit(None, pl.String).alias(name) for name in found if name not in places
        )
        shaped = self.shape(frame, places)
        needed = ("item", "user", "order", "stock", ORIGIN)
        blank = [column.name for column in shaped if not column.count() and column.name not in needed]
        mapping = {name: table.headers[place] for name, place in places.items() if name in shaped}
        return table.reshaped(self.name, shaped.drop(blank), mapping)


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype.is_temporal():
        return column
    written = cells.text(column)
    return written.str.strip_suffix(".0") if cells.all_floated(written) else written


def _is(name: str, pattern: str) -> pl.Expr:
    return cells.word(col(name)).str.contains(f"^({pattern})$").fill_null(False)


def _keep(*names: str) -> list[pl.Expr]:
    return [col(*names, ORIGIN), col(f"^{SURPLUS}$")]


SKU = col("item").str.replace(r"^'(\d)", "${1}")  # Shopify guards leading zeros with an apostrophe


def _shopify_orders(lines: pl.DataFrame, _: Collection[str]) -> pl.DataFrame:
    """An order's own fields are on its first line only. A partial refund names no line, and removes none."""
    lines = lines.with_columns(
        col("user", "timestamp", "status", "cancelled").drop_nulls().first().over("order")
    )
    return lines.select(
        *_keep("user", "order", "timestamp", "title", "quantity", "price", "brand", "cancelled"),
        item=SKU,
        status=pl.when(_is("fulfilment", "restocked")).then("fulfilment").otherwise("status"),
    )


def _shopify_products(rows: pl.DataFrame, given: Collection[str]) -> pl.DataFrame:
    """A product's own fields are on its first row, and some rows only add an image."""
    shared = (
        "title",
        "description",
        "brand",
        "category",
        "taxonomy",
        "tags",
        "published",
        "status",
        "gift",
        "image",
    )
    rows = rows.with_columns(col(shared).drop_nulls().first().over("group"), item=SKU)
    options = ("option1", "option2", "option3")
    variant = pl.any_horizontal(col("item", "price", "stock", *options).is_not_null())
    rows = rows.filter(variant | col("group").is_first_distinct())
    tracked = col("tracker").is_not_null() | ("tracker" not in given)
    sells_on = _is("policy", "continue|true") & _is("stock", r"0|-.*")
    return rows.select(
        *_keep("group", "title", "description", "brand", "tags", "price", "cost"),
        # An SKU that several products share identifies none of them.
        item=pl.coalesce(pl.when(col("group").n_unique().over("item") == 1).then("item"), "group"),
        category=pl.coalesce("category", "taxonomy"),
        image=pl.coalesce("variant image", "image"),
        stock=pl.when(tracked & ~sells_on & ~_is("stock", "not stocked")).then("stock"),
        published=pl.when(col("published").is_not_null() | col("status").is_not_null()).then(
            ~_is("published", cells.NO) & ~_is("status", cells.NO)
        ),
        fee=pl.when(_is("gift", cells.YES)).then(True),
        alias=pl.format("{} - {}", "title", pl.concat_str(options, separator=" / ", ignore_nulls=True)),
    )


def _woocommerce(rows: pl.DataFrame, _: Collection[str]) -> pl.DataFrame:
    """A variation takes what it leaves blank from its parent, which is not itself for sale."""
    rows = rows.with_columns(
        item=pl.coalesce("item", pl.when(col("group").is_null()).then("id")),
        published=(_is("published", "1|true") | col("published").is_null()) & ~_is("visibility", "hidden"),
        description=pl.concat_str("summary", "description", separator=" ", ignore_nulls=True).replace(
            "", None
        ),
    )
    names = pl.concat([rows.with_columns(name=name) for name in (col("item"), "id:" + col("id"))])
    parents = names.filter(col("group").is_null()).unique("name").select(pl.all().name.prefix("parent "))
    rows = rows.join(parents, left_on="group", right_on="parent name", how="left", maintain_order="left")
    rows = rows.with_columns(
        *(pl.coalesce(f"parent {name}", name).alias(name) for name in ("title", "description")),
        *(pl.coalesce(name, f"parent {name}").alias(name) for name in ("category", "tags", "brand", "image")),
        alias=pl.concat_str(
            "id", pl.when(col("group").is_not_null()).then("title"), separator=ALIASES, ignore_nulls=True
        ),
        group=pl.coalesce("parent item", col("group").str.strip_prefix("id:"), "item"),
        stock=pl.when(_is("stock", "parent")).then("parent stock").otherwise("stock"),
    )
    is_parent = col("item").is_in(col("parent item").drop_nulls().implode()).fill_null(False)
    sells_on = _is("in stock", "backorder") | (_is("backorders", "1|notify") & _is("stock", r"0|-.*"))
    return rows.filter(~is_parent).select(
        *_keep("group", "title", "description", "tags", "brand", "url"),
        item=pl.coalesce("item", "group"),
        category=col("category").str.extract(r"^((?:\\,|[^,])+)").str.replace_all(r"\,", ",", literal=True),
        image=col("image").str.extract("^([^,]+)"),
        price=pl.coalesce("sale price", "price"),
        stock=pl.when(_is("in stock", "0|false")).then(pl.lit("0")).when(~sells_on).then("stock"),
        published=col("published") & col("parent published").fill_null(True),
        alias=pl.concat_str("alias", "parent id", separator=ALIASES, ignore_nulls=True),
    )


def _merchant(rows: pl.DataFrame, _: Collection[str]) -> pl.DataFrame:
    return rows.select(
        *_keep("item", "group", "title", "description", "brand", "image", "url", "cost", "stock"),
        col("color", "size", "gender", "material"),
        category=pl.coalesce("category", "taxonomy"),
        price=pl.coalesce("sale price", "price"),
    )


def _ga4(events: pl.DataFrame, _: Collection[str]) -> pl.DataFrame:
    """One row for each item of each event. A visitor who is not logged in is known by their browser."""
    inner = {"item": "item_id", "title": "item_name", "brand": "item_brand", "category": "item_category"}
    inner |= {"price": "price", "quantity": "quantity"}
    visit = pl.lit(None, pl.String)
    if "value" in fields(events["parameters"].dtype):
        value = pl.element().struct["value"].struct.field("^int_value$").cast(pl.String)
        wanted = value.filter(pl.element().struct["key"] == "ga_session_id")
        has_numbers = "int_value" in str(events["parameters"].dtype)
        visit = col("parameters").list.eval(wanted).list.first() if has_numbers else visit
    given = fields(events["items"].dtype)
    events = events.with_columns(session=pl.concat_str("browser", visit, separator="/"))
    if given:
        events = events.explode("items", empty_as_null=True, keep_nulls=True)
    lines = events.with_columns(
        (col("items").struct[name] if name in given else pl.lit(None, pl.String)).alias(role)
        for role, name in inner.items()
    )
    named = ("item", "title", "brand", "category", "order", "user")
    lines = lines.with_columns(col(named).cast(pl.String).replace(["(not set)", ""], None))
    return lines.select(
        *_keep("event", "timestamp", "order", "session", *inner),
        user=pl.coalesce("user", "browser"),
        refund=pl.when(col("event") == "refund", col("item").is_null(), col("title").is_null()).then(
            pl.coalesce("refund", pl.lit(WHOLE))
        ),
    )


def _api_orders(lines: pl.DataFrame, _: Collection[str]) -> pl.DataFrame:
    """Shopify's `name`, such as #1001, is the order's number in its CSV export too."""
    return lines.select(
        *_keep("user", "item", "title", "timestamp", "quantity", "price", "brand", "status", "cancelled"),
        order=pl.when(col("name").str.contains(r"\d")).then("name").otherwise("order"),
    )


EXPORTS = (
    Export(
        "Shopify orders",
        "events",
        ("Name", "Lineitem name"),
        {
            "user": "Email",
            "item": "Lineitem sku",
            "title": "Lineitem name",
            "order": "Name",
            "timestamp": "Created at,Processed at,Paid at",
            "quantity": "Lineitem quantity",
            "price": "Lineitem price",
            "brand": "Vendor",
            "status": "Financial Status",
            "cancelled": "Cancelled at,Canceled at",
            "fulfilment": "Lineitem fulfillment status",
        },
        _shopify_orders,
    ),
    Export(
        "orders with line items",
        "events",
        (_LINE_ID,),
        {
            "user": "email,billing.email,customer.email,customer.id,user_id",
            "item": _LINE_ID,
            "title": "line_items.name,line_items.title",
            "name": "name",
            "order": "order_id,order_number,number,id",
            "timestamp": "created_at,date_created_gmt,date_created,date,timestamp",
            "quantity": "line_items.quantity",
            "price": "line_items.price",
            "brand": "line_items.vendor",
            "status": "financial_status,status",
            "cancelled": "cancelled_at",
        },
        _api_orders,
    ),
    Export(
        "GA4",
        "events",
        ("event_name", "event_timestamp", "items"),
        {
            "user": "user_id",
            "browser": "user_pseudo_id",
            "event": "event_name",
            "timestamp": "event_timestamp",
            "order": "ecommerce.transaction_id",
            "refund": "ecommerce.refund_value",
            "items": "items",
            "parameters": "event_params",
        },
        _ga4,
    ),
    Export(
        "Shopify products",
        "items",
        ("Handle,URL handle", "Option1 Value,Variant SKU,Variant Price,Body (HTML),URL handle"),
        {
            "item": "Variant SKU,SKU",
            "group": "Handle,URL handle",
            "title": "Title",
            "description": "Body (HTML),Description",
            "brand": "Vendor",
            "category": "Type",
            "taxonomy": "Product Category",
            "tags": "Tags",
            "price": "Variant Price,Price",
            "cost": "Cost per item",
            "stock": "Variant Inventory Qty,Inventory quantity,Available",
            "policy": "Variant Inventory Policy,Continue selling when out of stock",
            "tracker": "Variant Inventory Tracker,Inventory tracker",
            "published": "Published,Published on online store",
            "status": "Status",
            "gift": "Gift Card",
            "image": "Image Src,Product image URL",
            "variant image": "Variant Image,Variant image URL",
            "option1": "Option1 Value",
            "option2": "Option2 Value",
            "option3": "Option3 Value",
        },
        _shopify_products,
    ),
    Export(
        "WooCommerce products",
        "items",
        (
            "Type,Typ,Tipo",
            "Regular price,Regulärer Preis,Tarif régulier,Precio normal",
            "Parent,Übergeordnetes Produkt,Superior,In stock?,Vorrätig?,En stock ?,¿En inventario?,"
            "Visibility in catalog",
        ),
        {
            "item": "SKU,Artikelnummer,UGS",
            "id": "ID",
            "group": "Parent,Übergeordnetes Produkt,Superior",
            "title": "Name,Nom,Nombre",
            "description": "Description,Beschreibung,Descripción",
            "summary": "Short description,Kurzbeschreibung,Description courte,Descripción corta",
            "category": "Categories,Kategorien,Categorías",
            "tags": "Tags,Schlagwörter,Étiquettes,Etiquetas",
            "brand": "Brands",
            "image": "Images,Bilder,Imágenes",
            "url": "External URL,Externe URL,URL externe,URL externa",
            "price": "Regular price,Regulärer Preis,Tarif régulier,Precio normal",
            "sale price": "Sale price,Angebotspreis,Tarif promo,Precio rebajado",
            "stock": "Stock,Lagerbestand,Bestand,Lager,Inventario",
            "in stock": "In stock?,Vorrätig?,En stock ?,¿En inventario?,¿Existencias?",
            "backorders": "Backorders allowed?,Lieferrückstände erlaubt?,Rückstände erlaubt?,"
            "Autoriser les commandes de produits en rupture ?,¿Permitir reservas de productos agotados?",
            "published": "Published,Veröffentlicht,Publié,Publicado",
            "visibility": "Visibility in catalog,Sichtbarkeit im Katalog,"
            "Visibilité dans le catalogue,Visibilidad en el catálogo",
        },
        _woocommerce,
    ),
    Export(
        "Google Merchant feed",
        "items",
        ("id", "availability", "link,image_link"),
        {
            "item": "id",
            "group": "item_group_id",
            "title": "title",
            "description": "description",
            "brand": "brand",
            "category": "product_type,category",
            "taxonomy": "google_product_category",
            "price": "price",
            "sale price": "sale_price",
            "cost": "cost_of_goods_sold",
            "stock": "availability",
            "image": "image_link",
            "url": "link",
            "color": "color,colour",
            "size": "size",
            "gender": "gender",
            "material": "material",
        },
        _merchant,
    ),
)


def recognise(table: Table, holds: str, options: Options) -> Table:
    """A known export with its columns named after roles; any other table as it is."""
    export = next((export for export in EXPORTS if export.holds == holds and export.fits(table)), None)
    return export.read(table, options) if export else table
