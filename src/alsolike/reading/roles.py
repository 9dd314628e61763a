"""Which column plays which role."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from alsolike.errors import InputError
from alsolike.reading import headers
from alsolike.reading.cells import text
from alsolike.reading.headers import Names, key
from alsolike.reading.kinds import UNKNOWN, kinds
from alsolike.reading.options import Options
from alsolike.reading.report import some
from alsolike.reading.table import Table

Roles = dict[str, int]  # the place of each role's column
IDENTITIES = ("user", "session", "order")
SCOPES = {"events": headers.EVENTS, "items": headers.ITEMS, "profiles": headers.PROFILES}


def check_choices(options: Options, tables: Iterable[Table]) -> None:
    """Refuse a --column whose role or header does not exist, so that a typing error is not passed over."""
    tables = [table.source or table for table in tables]
    for name, header in options.columns.items():
        scope, _, role = name.rpartition(".")
        if role not in (SCOPES.get(scope, ()) if scope else {*headers.EVENTS, *headers.ITEMS}):
            raise InputError(
                f"--column {name}: there is no such role. Events have {', '.join(headers.EVENTS)}; "
                f"items have {', '.join(headers.ITEMS)}."
            )
        if header != "" and all(_place(table, str(header)) is None for table in tables):
            raise InputError(f"--column {name}={header}: no such column. {_has(tables[0])}")


def chosen(table: Table, names: Collection[str], options: Options, scope: str) -> dict[str, int | None]:
    """The user's choices for this table; None for a role to leave unused.

    `items.price=3` is for the catalogue only. A plain header is for any file that has it. A plain number or
    blank is for the events, unless the role is one that events lack.
    """
    choices: dict[str, int | None] = {}
    for name, header in sorted(options.columns.items(), key=lambda choice: "." in choice[0]):
        prefix, _, role = name.rpartition(".")
        ours = prefix == scope or scope == "events" or role not in headers.EVENTS
        ours |= scope == "recent" and not table.headed
        if role in names and prefix in ("", scope):
            place = _place(table, str(header), numbered=ours)
            if place is not None or (header == "" and (ours or scope == "recent")):
                choices[role] = place
    return choices


def _place(table: Table, header: str, numbered: bool = True) -> int | None:
    if header and header in table.headers:
        return table.headers.index(header)
    if header.isdecimal():
        return int(header) - 1 if numbered and 0 < int(header) <= len(table.headers) else None
    return table.keys.index(key(header)) if key(header) and key(header) in table.keys else None


def candidates(table: Table, names: Iterable[str]) -> list[int]:
    """The columns with one of these names, best first. "Price (EUR)" and "order.price" count as "Price"."""
    places: dict[str, int] = {}
    plainer = [
        re.sub(r"[(\[].*[)\]]|^\w+\.(?=\w+$)|(?i:\b(utc|usd|eur|gbp)$)", "", name) for name in table.headers
    ]
    for spelling in (table.keys, map(key, plainer)):
        for place, name in enumerate(spelling):
            if not _is_fragment(table.headers[place], name):
                places.setdefault(name, place)
    return list(dict.fromkeys(places[name] for name in names if name in places))


def _is_fragment(header: str, name: str) -> bool:
    """`device.category` is not the item's category, though `order.created_at` is the event's time."""
    record = header.partition(".")[0].lower()
    trusted = ("order", "item", "product", "properties", "data", "event", "ecommerce")
    return bool(re.fullmatch(r"\w+\.\w+", header)) and name != key(header) and record not in trusted


def assign(table: Table, names: Names, options: Options, scope: str, assumed: Iterable[str] = ()) -> Roles:
    """The user's choices, then the usual names, or the `assumed` order where there is no header."""
    choices = {} if table.source else chosen(table, names, options, scope)
    roles = {role: place for role, place in choices.items() if place is not None}
    if not table.headed:
        for place, role in zip(range(len(table.headers)), assumed, strict=False):
            if role and role not in choices and place not in roles.values():
                roles[role] = place
    for role in (role for role in names if role not in choices and role not in roles):
        free = [place for place in candidates(table, names[role]) if place not in roles.values()]
        free = [place for place in free if _suits(table, place, role)]
        filled = [place for place in free if len(table.texts(place))]
        if free:
            roles[role] = (filled or free)[0]
    return roles


def _suits(table: Table, place: int, role: str) -> bool:
    kind = table.sample.dtypes[place]
    if kind.is_nested() or kind in (pl.Binary, pl.Object):
        return role in ("tags", "category") and isinstance(kind, pl.List) and not kind.inner.is_nested()
    if role in ("timestamp", "time_of_day"):
        cells = table.texts(place)
        only_clock = len(cells) > 0 and cells.str.contains(r"^(1899-12-3\d )?\d\d?:\d\d[^/]{0,16}$").all()
        return only_clock == (role == "time_of_day")
    return True


def event_roles(table: Table, options: Options, scope: str, known_items: pl.Series | None) -> Roles:
    """`known_items` settle which of several id columns is the item."""
    roles = assign(table, headers.EVENTS, options, scope, () if table.headed else assumed_order(table))
    if table.source:
        return {role: place for place, role in enumerate(table.headers)}
    choices = chosen(table, headers.EVENTS, options, scope)
    rivals = [place for place in candidates(table, headers.EVENTS["item"]) if _suits(table, place, "item")]
    if len(rivals) > 1 and "item" not in choices:
        roles["item"] = _best_item(table, rivals, roles.get("order"), known_items)
    if "event" not in roles and "event" not in choices:
        for place in candidates(table, headers.VAGUE_EVENT):
            if _names_events(table.texts(place), options):
                roles["event"] = place
    if "timestamp" not in {*roles, *choices} and table.headed:
        dated = [
            place
            for place in range(len(table.headers))
            if place not in roles.values() and _is_dated(table, place)
        ]
        roles |= {"timestamp": dated[0]} if len(dated) == 1 else {}
    title = table.keys[roles["title"]] if "title" in roles and "title" not in choices else ""
    if title in ("title", "description") and {"rating", "item"} <= set(roles) and _is_review(table, roles):
        del roles["title"]  # the reviewer's own words
    if "item" in roles and "item" not in choices and _only_numbers_lines(table, roles):
        header = table.headers[roles.pop("item")]
        if "title" not in roles:
            raise InputError(
                f"{table.name}: the column {header} numbers the lines of each order, and names no product. "
                f"{_has(table)} Name the product's with --column item=HEADER."
            )
    if "item" not in roles and "title" in roles:
        roles["item"] = roles["title"]
    if "rating" in roles and not set(IDENTITIES) & set(roles) and "name" in table.keys:
        roles["user"] = table.keys.index("name")
    if "price" in roles and "total" not in choices:
        roles.pop("total", None)
    return roles


def _best_item(table: Table, rivals: list[int], order: int | None, known: pl.Series | None) -> int:
    """The id column that the catalogue knows best, or else the first that is about as full as any."""
    rivals = [place for place in rivals if not _numbers_lines(table, place, order)] or rivals
    ids = {place: text(table.texts(place)) for place in rivals}
    fullest = max(map(len, ids.values()))

    def merit(place: int) -> tuple[int, bool]:
        listed = 0 if known is None else int(ids[place].is_in(known.implode()).sum())
        return listed, len(ids[place]) >= 0.9 * fullest

    return max(rivals, key=merit)


def _numbers_lines(table: Table, place: int, order: int | None) -> bool:
    """Whether an "Item #" counts the lines of each order, or an "item_id" those of the whole file."""
    if order is None or (lines := _numbered(table, place, order)).is_empty():
        return False
    numbers, firsts = lines["number"], lines.group_by("order").min()["number"]
    restarts = 1 < len(firsts) < len(lines) and firsts.n_unique() == 1 and firsts[0] in (0, 1, 10)
    return restarts or (len(lines) >= 50 and numbers.is_unique().all() and numbers.is_sorted())


def _numbered(table: Table, place: int, order: int) -> pl.DataFrame:
    """The sample's `order` and whole `number`; nothing unless nine lines in ten have one."""
    number = text(table.sample.to_series(place)).str.strip_suffix(".0").cast(pl.Int64, strict=False)
    lines = pl.DataFrame({"order": text(table.sample.to_series(order)), "number": number}).drop_nulls("order")
    return lines.drop_nulls() if lines["number"].null_count() <= len(lines) / 10 else lines.clear()


def _only_numbers_lines(table: Table, roles: Roles) -> bool:
    """`_numbers_lines` for a column that has no rival, so on stronger evidence.

    Nearly every order counts 1, 2, 3 or 10, 20, 30, or else the numbers never repeat where the titles do.
    """
    if not _numbers_lines(table, roles["item"], roles.get("order")):
        return False
    lines = _numbered(table, roles["item"], roles["order"])
    if lines["number"].is_unique().all():
        return "title" in roles and table.texts(roles["title"]).n_unique() < 0.9 * len(lines)
    low, high = pl.col("number").min(), pl.col("number").max()
    orders = lines.group_by("order").agg(pl.len(), counted=high - low == (pl.len() - 1) * low.clip(1))
    several = orders.filter(pl.col("len") > 1)
    titled = "title" in roles and table.texts(roles["title"]).n_unique() > lines["number"].n_unique()
    return (titled or len(several) >= 5) and several["counted"].sum() >= 0.9 * len(several)


def _is_dated(table: Table, place: int) -> bool:
    """Whether a column of any name holds dates that may be those of the events."""
    if re.search(
        "birth|dob|born|geburt|releas|publish|launch|expir|sign|join|regist|since|export|first|last",
        table.keys[place],
    ):
        return False
    cells = table.texts(place)
    return len(cells) > 0 and bool(
        cells.str.contains(r"^((19|20)\d\d[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.](19|20)\d\d)([ T]|$)").all()
    )


def _is_review(table: Table, roles: Roles) -> bool:
    """Whether the titles are those of reviews, which differ between the rows of one item."""
    if any(re.search("review|comment|^body$|^text$|^content$", name) for name in table.keys):
        return True
    rows = table.sample.select(item=pl.nth(roles["item"]), title=pl.nth(roles["title"])).drop_nulls()
    items = rows["item"].n_unique()
    return rows.n_unique() - items > max(5, (len(rows) - items) / 2)


def _names_events(cells: pl.Series, options: Options) -> bool:
    return (kinds(cells, options.events) != UNKNOWN).sum() > len(cells) / 2


def assumed_order(table: Table) -> list[str]:
    """User, item, rating, timestamp, unless the later columns plainly hold something else."""
    roles = ["user", "item"]
    for place in range(2, min(len(table.headers), 5)):
        cells = table.texts(place)
        if cells.str.contains(r"^\d{8,}|\d+[-/.]\w+[-/.]\d+").sum() > len(cells) / 2:
            role = "timestamp"
        elif cells.str.contains(r"^\W?\d").sum() > len(cells) / 2:
            role = "rating" if place == 2 else "timestamp" if place == 3 and "rating" in roles else ""
        else:
            role = "event" if _names_events(cells, Options()) else ""
        roles.append("" if role in roles else role)
    return roles


class MissingRoleError(InputError):
    """The table lacks a column that its use needs."""


def require(table: Table, roles: Roles, *needs: str, prefix: str = "") -> None:
    """Stop unless one of `needs` has a column."""
    if not any(role in roles for role in needs):
        raise MissingRoleError(
            f"{table.name}: found no {' or '.join(needs)} column. {_has(table.source or table)} "
            f"Name it with --column {prefix}{needs[0]}=HEADER, or give its number."
        )


def _has(table: Table) -> str:
    if not table.headed:
        return f"{table.name} has {len(table.headers)} columns and no header that is recognised."
    return f"The columns of {table.name} are: {some(table.headers, shown=30)}."
