"""A tour of the product on the simulated outdoor gear shop."""

import asyncio
import shutil
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

import alsolike
from alsolike.cli import terminal
from alsolike.errors import InputError
from alsolike.service import server
from alsolike.service.intake import converted
from alsolike.service.ledger import home
from alsolike.service.messages import Ask, Event
from alsolike.service.service import Service, Setup
from alsolike.service.store import DAY
from alsolike.service.upkeep import Upkeep
from alsolike.simulation import Shop
from alsolike.simulation.shoppers import Crowd

MARK = "SIMULATED.txt"
DAYS, WEEK = 14, (4, 4, 5, 5, 6, 8, 7)  # of traffic, and how busy each day is
CONFIG = """\
[serve]
banner = "A simulated shop: no customer, product, visit or result here is real."

[placements.home]
caps = { category = 2 }

[placements.cart]
n = 5
caps = { category = 1 }

[placements.bargains]
filter = "price < 40"

[experiments.home-page]
placement = "home"
control = "bestsellers"
planned_users = 3000
arms.bestsellers.show = "bestsellers"
arms.personal = {}
"""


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
    terminal.say(f"  alsolike demo {folder} --serve")


def serve_demo(folder: Path, port: int) -> None:
    """Open the console on what `run_demo` left, after two weeks of simulated traffic."""
    model, config = folder / "model", folder / "alsolike.toml"
    config.write_text(CONFIG, encoding="utf-8")
    shutil.rmtree(home(model), ignore_errors=True)  # an earlier demo's traffic
    setup = Setup(model, str(home(model) / "store.sqlite"), config)  # named, so never a real shop's store
    terminal.say(f"\nSimulating {DAYS} days of shoppers, in an A/B test against bestsellers.", "bold")
    asyncio.run(_simulate(Service(setup), Shop()))
    terminal.say(f"Open the console at {f'http://127.0.0.1:{port}' if port else 'the URL below'}", "bold")
    server.serve(setup, port=port)


async def _simulate(service: Service, shop: Shop) -> None:
    """Each customer visits the home page once. As each day ends, all that is stored becomes a day older."""
    loop = asyncio.get_running_loop()

    def call(path: str, body: Any) -> Any:
        work: Coroutine[Any, Any, Any] = (
            service.record(converted(body, list[Event]))
            if path == "/v1/events"
            else service.answer("recommend", converted(body, Ask))
        )
        return msgspec.to_builtins(asyncio.run_coroutine_threadsafe(work, loop).result())

    crowd, users = Crowd(shop, placement="home"), shop.profiles["user"]
    bustle = np.resize(WEEK, DAYS)
    days = np.random.default_rng(0).choice(DAYS, len(users), p=bustle / bustle.sum())
    for day in range(DAYS):
        with service.store.database.writing() as session:
            session.rows("UPDATE alsolike_events SET time = time - ?, received = received - ?", DAY, DAY)
            for table in ("alsolike_lists", "alsolike_exposures"):
                session.rows(f"UPDATE {table} SET time = time - ?", DAY)
        async with Upkeep(service).running():
            await asyncio.to_thread(crowd.visit, call, users.filter(days == day).to_list(), at_once=32)
