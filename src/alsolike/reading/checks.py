"""What a user must know about the data as a whole."""

import polars as pl

from alsolike.data.dataset import Dataset
from alsolike.errors import InputError
from alsolike.reading.report import Report, count, printable, some

col = pl.col
LOOSE = col("item").str.to_lowercase().str.strip_suffix(".0").str.strip_chars_start("0")


def unlisted(data: Dataset) -> pl.DataFrame:
    """The products that have events but are not in the catalogue that was given, most events first."""
    table = data.catalog.table
    if data.items is None:
        return table.clear()
    given = data.items.select(pl.concat_list(col("^(item|group)$")).explode()).to_series()
    return table.filter(~col("item").is_in(given.implode()), ~col("fee")).sort(
        "sold", "item", descending=[True, False]
    )


def check_join(data: Dataset, report: Report, stop: bool) -> None:
    missing = unlisted(data)
    if data.items is None or not len(missing):
        return
    events, products = int(missing["sold"].sum()), int(data.catalog.table.filter(~col("fee"))["sold"].sum())
    message = (
        f"Not in the catalogue: {count(len(missing), 'item')} ({some(missing['item'], len(missing), 3)}), "
        f"with {events:,} of {count(products, 'event')}."
    )
    near = missing.select("item", loose=LOOSE).join(data.items.select(given="item", loose=LOOSE), on="loose")
    if len(near):
        ours, _, theirs = map(printable, near.sort("item", "given").row(0))
        cause = (
            "letter case"
            if ours.lower() == theirs.lower()
            else "leading zeros or a decimal point, as after a spreadsheet"
        )
        message += (
            f" The events have {ours} and the catalogue {theirs}, which differ in {cause} and are not merged."
        )
    if events <= products / 2:
        report.note(f"{message} Such items teach the model but are never recommended.")
        return
    message += (
        f" Most events do not match the catalogue, whose ids are like {some(data.items['item'].head(3), 0)}. "
        "Give the matching product file, or name the id columns: "
        "--column item=HEADER --column items.item=HEADER."
    )
    if stop:
        raise InputError(message)
    report.note(message)


def note_fees(data: Dataset, report: Report) -> None:
    fees = fee_names(data)
    if fees:
        report.note(f"Not products, so kept out of lists: {some(fees)}. --keep-fees restores them.")


def fee_names(data: Dataset) -> list[str]:
    fees = data.catalog.table.filter("fee").sort("sold", "item", descending=[True, False])
    named = pl.when(col("title") != col("item")).then(pl.format("{} ({})", "item", "title")).otherwise("item")
    return fees.select(named).to_series().to_list()


def note_twins(data: Dataset, report: Report) -> None:
    """Item ids that a person would take for the same."""
    sold = data.catalog.table.filter(col("sold") > 0)
    twins = sold.group_by(LOOSE.alias("loose")).agg(col("item").sort()).filter(col("item").list.len() > 1)
    if len(twins):
        first, second = map(printable, twins.sort("loose")["item"][0][:2])
        report.note(
            f"Kept apart: {count(len(twins), 'set')} of item ids that differ only in letter case or zeros, "
            f"such as {first} and {second}."
        )
