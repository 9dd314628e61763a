"""From exposures and events to one row per user."""

from datetime import datetime

import polars as pl

from alsolike.progress import notice

TIME = pl.Datetime("us", "UTC")
HOPS = 3  # from a visit to a visitor, an account, and its address in an export


def outcomes(
    exposures: pl.DataFrame,
    events: pl.DataFrame,
    links: pl.DataFrame | None = None,
    until: datetime | None = None,
    quiet: bool = False,
) -> pl.DataFrame:
    """What each exposed user did from their first exposure to just before `until`.

    - `exposures`: `user` (or a guest's visitor id), `arm`, `timestamp`. A user may have many.
    - `events`: `user`, `item`, `timestamp`, `event`, and any of `quantity`, `price` and `cost` (of one unit).
      The events that count are `purchase`, `cancel`, `return`, and `click` (on a recommendation).
    - `links`: `visitor`, `user`, for guests who went on to log in.

    Times without a zone are UTC. Gaps in the events get a notice, unless `quiet`.

    The result has `user`, `arm`, `exposed`, `crossed`, each metric that the events allow, and
    `earlier_conversion` and `earlier_revenue` from before the exposure. Those count only what was done under
    the id that was exposed: whether a guest logs in, and so gains a past, may depend on their arm.

    Someone who `crossed` into a second arm stays in their first: to drop them would select on what they did.
    """
    owners = None if links is None else _owners(links)
    exposures, events = (_aligned(table, owners, until) for table in (exposures, events))
    exposures = exposures.cast({"arm": pl.String})
    users = exposures.sort("timestamp", "arm", "id").unique("user", keep="first")
    users = (
        users.select("user", "arm", exposed="timestamp", exposed_as="id").sort("user").with_row_index("row")
    )
    strays = exposures.join(users, on=["user", "arm"], how="anti")["user"]

    absent = [pl.lit(None).alias(name) for name in ("quantity", "price", "cost") if name not in events]
    events = events.with_columns(absent).cast(dict.fromkeys(("quantity", "price", "cost"), pl.Float64))
    events = events.with_columns(pl.col("event").cast(pl.String), pl.col("quantity").fill_null(1).abs())
    theirs = events.join(users.drop("arm"), on="user", maintain_order="left")
    since = pl.col("timestamp") >= pl.col("exposed")
    later, earlier = theirs.filter(since), _sales(theirs.filter(~since, id=pl.col("exposed_as")))
    earlier = earlier.select("row", earlier_conversion="conversion", earlier_revenue="revenue")
    for part in (_sales(later), _clicks(later), earlier):
        users = users.join(part, on="row", how="left", maintain_order="left")
    users = users.with_columns(
        pl.col(pl.Float64).fill_null(0), crossed=pl.col("user").is_in(strays.implode())
    )
    if not quiet:
        _caution(events, later)
    return users.drop("row", "exposed_as", *_unknown(events))


def _owners(links: pl.DataFrame) -> pl.DataFrame:
    """Whose each id is, by way of up to `HOPS` links. One that several share goes to the first by name."""
    links = links.cast(pl.String).filter(pl.col("visitor") != pl.col("user"))
    owners = step = links.group_by(id="visitor").agg(owner=pl.col("user").min())
    for _ in range(HOPS - 1):
        further = owners.join(step.select(owner="id", next="owner"), on="owner", how="left")
        owners = further.select("id", owner=pl.coalesce("next", "owner"))
    return owners


def _aligned(table: pl.DataFrame, owners: pl.DataFrame | None, until: datetime | None) -> pl.DataFrame:
    """With one `user` for each person, beside the `id` that was given."""
    table = table.cast({"user": pl.String, "timestamp": TIME}).drop_nulls(["user", "timestamp"])
    table = table.with_columns(id="user")
    if until:
        table = table.filter(pl.col("timestamp") < pl.lit(until).cast(TIME))
    if owners is None:
        return table
    owned = table.join(owners, on="id", how="left", maintain_order="left")
    return owned.with_columns(user=pl.coalesce("owner", "user")).drop("owner")


def _sales(events: pl.DataFrame) -> pl.DataFrame:
    """By user. A return or cancellation undoes only what was bought among these events."""
    units = {
        kind: pl.col("quantity") * (pl.col("event") == kind) for kind in ("purchase", "cancel", "return")
    }
    amounts = {
        "paid": units["purchase"] * pl.col("price"),
        "margin": units["purchase"] * (pl.col("price") - pl.col("cost")),
    }
    lines = events.filter(pl.col("event").is_in(list(units))).select("row", "item", **units, **amounts)
    items = lines.group_by("row", "item").sum().filter(pl.col("purchase") > pl.col("cancel"))
    kept = (1 - (pl.col("cancel") + pl.col("return")) / pl.col("purchase")).clip(0)
    items = items.select(
        "row", revenue=kept * pl.col("paid"), profit=kept * pl.col("margin"), returns="return"
    )
    users = items.group_by("row").sum()
    return users.with_columns(conversion=1.0, returns=(pl.col("returns") > 0).cast(pl.Float64))


def _clicks(events: pl.DataFrame) -> pl.DataFrame:
    return events.filter(pl.col("event") == "click").select("row").unique().with_columns(click_through=1.0)


def _unknown(events: pl.DataFrame) -> set[str]:
    """The metrics of which the events say nothing."""
    bought = events.filter(pl.col("event") == "purchase").select("price", "cost")
    needs = {"price": {"revenue", "earlier_revenue", "profit"}, "cost": {"profit"}}
    blank = [needs[column.name] for column in bought if 0 < column.null_count() == len(column)]
    return set(() if (events["event"] == "click").any() else ["click_through"]).union(*blank)


def _caution(events: pl.DataFrame, counted: pl.DataFrame) -> None:
    bought, counted = (table.filter(pl.col("event") == "purchase") for table in (events, counted))
    if len(bought) and not len(counted):
        notice("No purchase follows an exposure of the same user. Check that both use the same ids.")
    if len(bought) > 1 and (bought["timestamp"] == bought["timestamp"].dt.truncate("1d")).all():
        notice("Purchases have dates but no times, so those on the day of a first exposure do not count.")
    for column, metric in (("price", "revenue"), ("cost", "profit")):
        if (gaps := counted[column].null_count()) and bought[column].count():
            notice(f"{gaps:,} of {len(counted):,} purchases have no {column}, and add no {metric}.")
