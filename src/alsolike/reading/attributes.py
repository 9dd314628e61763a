"""Product lists and user profiles: a row for each id, with roles and further attributes."""

import re
from collections.abc import Sequence

import polars as pl

from alsolike.data.ids import Ids
from alsolike.kernels.executor import run
from alsolike.reading import cells, headers, limits
from alsolike.reading.exports import ALIASES, recognise
from alsolike.reading.numerals import numbers
from alsolike.reading.options import Options
from alsolike.reading.report import Report, count, printable, some
from alsolike.reading.roles import Roles, assign, candidates, chosen, require
from alsolike.reading.rows import IDS, Rows
from alsolike.reading.table import Table

col = pl.col
RESERVED = {*headers.ITEMS, "user", "listed", "sold", "offered", "available", "alias"}
SOLD_OUT = (
    r"(?i)out.?of.?stock|sold.?out|unavailable|not (available|in stock)|ausverkauft|agotado|épuisé|rupture|"
    rf"nicht (vorrätig|auf lager|verfügbar)|esaurito|esgotado|uitverkocht|^(oos|out|{cells.NO})$"
)
ON_SALE = rf"(?i)in.?stock|available|(back|pre).?order|unlimited|tracked|^({cells.YES})$|{cells.ABSENT}"
PLAIN_NUMBER = r"^\p{Sc}?-?(0|[1-9][\d.,]{0,13}|0[.,]\d+) ?\p{Sc}?$"
EMAIL_OR_PHONE = r"[^@\s]+@[^@\s]+\.\w\w|^\+\d[\d ().-]{7,}$|^\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}$"
JUDGED = 500  # groups that show what kind a product list's groups are
VARIANTS = 100  # more differently named items than one product is likely to have
MERGED = {
    "stock": pl.when(~col("stock").has_nulls()).then(col("stock").clip(0).sum()),
    "price": col("price").min(),
    "alias": col("alias").str.join(ALIASES),
}


def read_catalog(table: Table, options: Options, report: Report) -> pl.DataFrame:
    table = recognise(table, "items", options)
    roles = _with_true_groups(_item_roles(table, options), table, options, report)
    require(table, roles, "item", prefix="items.")
    rows = Rows(table, roles, "items", options, report)
    frame = rows.read()
    rows.note_garbled(frame, "price", "cost")
    items = pl.DataFrame(run(lambda role: _item_column(frame[role], rows), list(roles)))
    # A table of orders may be given as the product list. Its other columns describe customers, not items.
    if table.source or not any(candidates(table, headers.EVENTS[role]) for role in ("user", "order")):
        items = items.with_columns(_attributes(rows, about_people=False))
    if not table.source:
        items = _with_families(_with_vetoes(items, rows), rows)
    rows.skip("no item", col("item").is_null())
    kept = rows.kept(frame.with_columns(items["item"]).with_row_index("place"))
    items = items[kept["place"]]
    return _merge_variants(items) if table.source or candidates(table, headers.LOCATION) else items


def _with_vetoes(items: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """Any one column can take an item off sale: a status of "draft" beside an "active" of 1, say."""
    for role, names, stops, veto in (
        ("published", headers.ITEMS["published"], lambda column: ~cells.flags(column), False),
        ("published", headers.WITHDRAWN, cells.flags, False),
        ("stock", headers.AVAILABILITY, lambda column: cells.text(column).str.contains(SOLD_OUT), 0.0),
    ):
        if role in chosen(rows.table, headers.ITEMS, rows.options, "items"):
            continue
        for place in candidates(rows.table, names):
            if place in rows.roles.values() or rows.table.sample.dtypes[place].is_nested():
                continue
            if (stopped := stops(rows.table.select(pl.nth(place)).to_series())).count():
                otherwise = col(role) if role in items else True if role == "published" else None
                items = items.with_columns(pl.when(stopped).then(veto).otherwise(otherwise).alias(role))
            if stopped.any():
                header = printable(rows.table.headers[place])
                rows.report.note(
                    f"{rows.table.name}, column {header}: {count(int(stopped.sum()), 'item')} not on sale."
                )
    return items


def _with_families(items: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """With no SKU an item goes by its other id. A parent of 0 is none; a parent has its variants' stock."""
    if "alias" in items:
        items = items.with_columns(pl.coalesce("item", "alias"))
    if "group" not in items:
        return items
    if rows.table.keys[rows.roles["group"]].startswith("parent"):
        items = items.with_columns(col("group").replace("0", None))
    if "stock" in items:
        stocks = items.filter(col("group") != col("item")).group_by("group").agg(MERGED["stock"])
        inherited = col("item").replace_strict(stocks["group"], stocks["stock"], default=None)
        items = items.with_columns(pl.coalesce("stock", pl.when(col("group").is_null()).then(inherited)))
    return items


def _item_roles(table: Table, options: Options) -> Roles:
    roles = assign(table, headers.ITEMS, options, "items", () if table.headed else _assumed(table))
    choices = chosen(table, headers.ITEMS, options, "items")
    if table.source:
        return roles | ({"alias": table.headers.index("alias")} if "alias" in table.headers else {})
    if "item" not in roles and "title" in roles:
        roles["item"] = roles["title"]
    untitled = "title" not in {*roles, *choices} and "description" in roles
    if untitled and table.texts(roles["description"]).str.len_chars().le(100).all():
        roles["title"] = roles.pop("description")
    for role in ("published", "fee"):  # a "Status" of "new" is an attribute
        if role in roles and role not in choices and not cells.flags(table.texts(roles[role])).count():
            del roles[role]
    if "item" in roles and "item" not in choices and table.keys[roles["item"]] != "item":
        for place in candidates(table, headers.ITEMS["item"]):  # such as a product id beside the SKU
            if place not in roles.values() and len(ids := table.texts(place)):
                of_product = table.keys[place].startswith("product") and ids.n_unique() < len(ids)
                roles.setdefault("group" if of_product and "group" not in choices else "alias", place)
    return roles


def _with_true_groups(roles: Roles, table: Table, options: Options, report: Report) -> Roles:
    """A "Group" holds the variants of a product in some shops, and a category in others."""
    if table.source or not {"group", "item"} <= set(roles) or table.keys[roles["group"]] != "group":
        return roles
    if "group" in chosen(table, headers.ITEMS, options, "items"):
        return roles
    named = {"group": roles["group"], "title": roles.get("title", roles["item"])}
    items = table.select(*(pl.nth(place).cast(pl.String).alias(role) for role, place in named.items()))
    grouped = items.filter(col("group").str.strip_chars() != "")
    judged = grouped.filter(col("group").is_in(col("group").unique().bottom_k(JUDGED).implode()))
    groups = _groups(judged)
    header, products = printable(table.headers[roles["group"]]), grouped["group"].n_unique()
    # Titles such as "Small" recur from product to product, and say nothing of how alike its items are.
    telling = "title" in roles and judged["title"].n_unique() > len(judged) / 2
    unlike = (col("titles") > VARIANTS) | (~col("alike") & telling)
    share = groups.select(col("items").filter(unlike).sum() / col("items").sum()).item()
    if share * len(grouped) > len(items) / 2:
        report.note(
            f"{table.name}, column {header} is not read as variants, since it groups unlike items. "
            f"If each group is one product's variants: --column 'group={header}'."
        )
        others = {role: place for role, place in roles.items() if role != "group"}
        return {"category": roles["group"]} | others
    if len(grouped) > (5 if telling else 2) * products:
        report.note(
            f"{table.name}, column {header} makes {count(len(grouped), 'item')} the variants of "
            f"{count(products, 'product')}. If it is a category: --column 'category={header}'."
        )
    return roles


def _groups(items: pl.DataFrame) -> pl.DataFrame:
    """By group, its items, its titles and whether those start alike or share half of their words."""
    words = col("title").str.to_lowercase().str.extract_all(r"\w+")
    items = items.with_columns(
        first=words.list.first(), word=words.list.unique(), items=pl.len().over("group")
    )
    uses = items.explode("word", empty_as_null=True).group_by("group", "word", "items").len()
    shared = uses.group_by("group").agg(
        shared=(col("len") * (col("len") == col("items"))).sum() / col("len").sum()
    )
    groups = items.group_by("group").agg(
        col("items").first(), titles=col("title").n_unique(), starts=col("first").n_unique()
    )
    return groups.join(shared, on="group").with_columns(alike=(col("starts") == 1) | (col("shared") >= 0.5))


def _assumed(table: Table) -> list[str]:
    """An id, then a title; later columns only where their cells tell."""
    signs = {
        "image": r"^https?://.*\.(jpe?g|png|webp|gif)",
        "url": "^https?://",
        "tags": r"^[^\d|]+(\|[^|]+)+$",
    }
    roles = ["item", "title"]
    for place in range(2, len(table.headers)):
        texts = table.texts(place)
        told = (role for role, sign in signs.items() if texts.str.contains(sign).sum() > len(texts) / 4)
        roles.append(next((role for role in told if role not in roles), ""))
    return roles


def _item_column(column: pl.Series, rows: Rows) -> pl.Series:
    role = column.name
    if role == "stock":
        written = cells.text(column)
        out = written.str.contains(SOLD_OUT).fill_null(False)
        counted = rows.numbers(role, written if column.dtype == pl.Boolean else column)
        odd = written.filter(counted.is_null() & ~out & ~written.str.contains(ON_SALE)).unique().sort()
        if len(odd):
            rows.report.note(f"{rows.where(role)}: taken as in stock: {some(odd)}. For sold out, write 0.")
        return counted.set(out & ~(counted < 0).fill_null(False), 0).alias(role)
    if role == "category" and column.dtype.is_nested():
        return column.cast(pl.List(pl.String)).list.join(" > ")
    if role in ("price", "cost", *IDS):
        return column
    if role == "description":  # variants share theirs
        return cells.per_value(column, cells.prose)
    convert = {"tags": cells.tags, "published": cells.flags, "fee": cells.flags}
    return convert.get(role, cells.text)(column).alias(role)


def _merge_variants(items: pl.DataFrame) -> pl.DataFrame:
    """An id with several rows, for warehouses or for variants without an SKU, is in stock if any row is."""
    if items["item"].is_unique().all():
        return items
    if "published" in items:
        live = col("published").fill_null(True)
        items = items.filter(live == live.max().over("item"))
    others = (MERGED.get(name, col(name).first()).alias(name) for name in items.columns if name != "item")
    return items.group_by("item", maintain_order=True).agg(others)


def read_people(table: Table, options: Options, report: Report) -> pl.DataFrame:
    roles = assign(table, headers.PROFILES, options, "profiles", ["user"])
    require(table, roles, "user", prefix="profiles.")
    rows = Rows(table, roles, "profiles", options, report)
    frame = rows.read()
    people = frame.select(col("user").cast(pl.String)).with_columns(_attributes(rows, about_people=True))
    rows.skip("no user", col("user").is_null(), fault=False)
    return people[rows.kept(frame.with_row_index("place"))["place"]]


def _attributes(rows: Rows, about_people: bool) -> list[pl.Series]:
    """The other columns, as numbers where they all are, less any whose header or cells are personal."""
    table, names = rows.table, dict[str, int]()
    ids = candidates(table, headers.PROFILES["user"]) if about_people else []
    for place, header in enumerate(table.headers):
        name = re.sub(r"\W+", "_", header.lower()).strip("_")
        if (
            name
            and place not in (*rows.roles.values(), *ids)
            and not headers.is_personal(header, about_people)
        ):
            taken = name == "user" if about_people else name in RESERVED
            names.setdefault(f"{name}_2" if taken else name, place)
    if not names:
        return []
    found = []
    for raw in table.select(*(pl.nth(place).alias(name) for name, place in names.items())):
        rows.refuse_long(f"{table.name}, column {raw.name}", raw, limits.FIELD)
        column = _attribute(raw, rows)
        if column is not None and column.count() and not _identifies(column, about_people, table.headed):
            found.append(column.alias(raw.name))
    rows.file.attributes = [column.name for column in found]
    used = {table.headers[names[name]] for name in rows.file.attributes}
    rows.file.unused = [header for header in rows.file.unused if header not in used]
    return found


def _attribute(column: pl.Series, rows: Rows) -> pl.Series | None:
    kind = column.dtype
    if isinstance(kind, pl.List):
        return None if kind.inner.is_nested() else cells.tags(column)
    if kind.is_nested() or kind in (pl.Binary, pl.Object):
        return None
    if kind.is_numeric() or kind == pl.Boolean:
        return column if kind == pl.Boolean else numbers(column, "", None, None)
    written = cells.text(column)
    filled = written.set(written.str.contains(cells.ABSENT).fill_null(False), None)
    if filled.str.contains(PLAIN_NUMBER).all():
        values = numbers(filled, "", rows.options.decimal, rows.table.decimal or ",")
        if values.count() == filled.count():
            return values
    return written


def _identifies(column: pl.Series, about_people: bool, headed: bool) -> bool:
    """Whether the cells are contact details, or so nearly unique to each person that they could be."""
    filled = column.drop_nulls()
    if column.dtype == pl.String and filled.str.contains(EMAIL_OR_PHONE).sum() > (
        0 if about_people else len(filled) / 4
    ):
        return True
    if not about_people or column.dtype.is_nested():
        return False
    if column.dtype == pl.String:
        return filled.n_unique() > max(20, len(filled) / 2)
    return column.dtype.is_numeric() and bool((filled >= (1e8 if headed else 1e4)).any())  # phones, postcodes


def one_row_each(parts: Sequence[pl.DataFrame], role: str, report: Report) -> pl.DataFrame:
    """Where an id comes again, its last filled cell in each column stands."""
    table = pl.concat(parts, how="diagonal_relaxed")
    repeated = Ids.of(table[role].filter(table[role].is_duplicated())).names
    if not len(repeated):
        return table
    examples = f" ({some(repeated)})" if role == "item" else ""
    report.note(f"The last row stands for {count(len(repeated), role)} listed more than once{examples}.")
    return table.group_by(role, maintain_order=True).agg(pl.all().drop_nulls().last())
