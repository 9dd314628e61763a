"""A tour of the product on the simulated outdoor gear shop."""

from pathlib import Path

import polars as pl

import alsolike
from alsolike.cli import terminal
from alsolike.errors import InputError
from alsolike.simulation import Shop

MARK = "SIMULATED.txt"


def run_demo(folder: Path, threads: int | None) -> None:
    if folder.exists() and not (folder / MARK).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} holds other files, which the demo could overwrite. Name an empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARK).write_text("Everything here is simulated: no shop, customer or product is real.\n")
    shop = Shop()
    files = {"events": shop.events(), "items": shop.items, "profiles": shop.profiles}
    for name, table in files.items():
        table.write_csv(folder / f"{name}.csv")
    terminal.say(f"Wrote a simulated outdoor gear shop to {folder}. None of it is real.", "bold")

    events, items, profiles = (folder / f"{name}.csv" for name in files)
    data = alsolike.read(events, items=items, profiles=profiles)
    recommender = alsolike.train(data, threads=threads)
    recommender.save(folder / "model")
    terminal.say(f"\nOn the simulated shop's last weeks, {recommender.verdict}", "bold")

    sold = data.events.filter(pl.col("order").is_not_null()).group_by(pl.col("user").cast(pl.String)).len()
    user = sold.filter(pl.col("len") == 6)["user"].min()
    stove = (
        data.catalog.faces.filter(pl.col("category").str.contains("(?i)stoves"))
        .sort("sold")
        .row(-1, named=True)
    )
    lists = {
        f"For customer {user!s}": recommender.recommend(user, 5, explain=True),
        f"In the cart: {stove['title']}": recommender.recommend(cart=[stove["item"]], n=5, explain=True),
        f"Alternatives to {stove['title']}": recommender.similar(stove["item"], 5, explain=True),
        "For a first-time visitor": recommender.top(5, explain=True, caps={"category": 1}),
    }
    for title, table in lists.items():
        terminal.show(table.select("rank", "item", "title", "reason"), title)
    terminal.say("\nTry next:", "bold")
    terminal.say(f"  alsolike recommend {folder / 'model'} --user {user!s} --filter 'price < 50' --explain")
    terminal.say(f"  alsolike evaluate {events} --items {items} --report {folder / 'report.html'}")
