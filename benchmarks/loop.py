"""Close the loop on the simulated shop (show, click, retrain), with and without exploration, and plot it."""

import argparse
import logging
from dataclasses import replace
from datetime import timedelta
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from trial import print_header, print_row

import alsolike
from alsolike.simulation.shop import OPENING, Shop

SLOTS = (0, 1, 2)
ROUNDS, LAUNCHING = 20, 8  # weeks in all, and those in which products are launched
LAUNCHES = 3  # in a week
WATCHED = ROUNDS - LAUNCHING + 1  # weeks for which even the last launch is followed
VISITORS, K = 400, 10  # lists in a week, and their length
GOOD = 0.25  # the share of all products that would sell best if everyone saw them
FOUND = 0.05  # the share of a week's lists in whose ordinary places a product must be: half an even share


def close_loop(model: str, slots: int, seed: int) -> pl.DataFrame:
    """A row for each week and product on sale. A seed fixes the shop, its visitors and their luck."""
    shop, random = Shop(seed, users=800, products=100, days=180), np.random.default_rng(seed)
    groups, users = shop.items["group"].unique().sort().to_numpy(), shop.profiles["user"].to_numpy()
    launch = np.full(len(groups), -1)
    launch[random.permutation(len(groups))[: LAUNCHING * LAUNCHES]] = np.arange(LAUNCHING).repeat(LAUNCHES)
    items = shop.items.unique("group", keep="first", maintain_order=True).drop("stock", "item")
    items = items.rename({"group": "item"}).sort("item")
    events = shop.events(3_000).join(shop.items.select("item", "group"), on="item").drop_nulls("user")
    events = events.filter(pl.col("event").is_in(["view", "purchase"]))
    events = events.select("user", "timestamp", "event", item="group").filter(
        pl.col("item").is_in(groups[launch < 0])
    )
    merit = shop.appeal(users[:, None], groups, shop.days + 7 * ROUNDS // 2).purchase.mean(axis=0)
    good, shown, weeks = merit > np.quantile(merit, 1 - GOOD), np.zeros(len(groups)), []

    for week in range(ROUNDS):
        day, on_sale = shop.days + 7 * week, launch <= week
        rec = alsolike.train(alsolike.read(events, items=items.with_columns(published=on_sale)), model)
        rec = replace(rec, exposure=replace(rec.exposure, shown=shown))
        visitors = np.sort(random.choice(users, VISITORS, replace=False))
        lists = rec.recommend_many(visitors, K, explore=slots, seed=week)
        listed = np.searchsorted(groups, lists["item"].to_numpy())

        # Attention falls down a list. Each visitor also comes across one product by chance.
        who = np.append(np.searchsorted(visitors, lists["user"].to_numpy()), np.arange(VISITORS))
        what = np.append(listed, random.choice(np.flatnonzero(on_sale), VISITORS))
        attention = np.append(1 / np.log2(lists["rank"].to_numpy() + 1), np.ones(VISITORS))
        click, purchase = (attention * chance for chance in shop.appeal(visitors[who], groups[what], day))
        luck = random.random((VISITORS, len(groups)))[who, what]
        moment = OPENING + (day + 7 * random.random(VISITORS)[who]) * timedelta(days=1)
        seen = pl.DataFrame({"user": visitors[who], "timestamp": moment.tolist(), "item": groups[what]})
        for event, chance in {"view": click, "purchase": purchase}.items():
            events = pl.concat(
                [events, seen.filter(luck < chance).with_columns(event=pl.lit(event))], how="diagonal_relaxed"
            )

        showings = np.bincount(listed, minlength=len(groups))
        shown = shown + showings
        facts = {
            "item": groups,
            "launch": launch,
            "good": good,
            "shown": showings,
            "ordinary": np.bincount(listed, (lists["source"] != "explore").to_numpy(), len(groups)),
            "purchases": np.bincount(listed, purchase[: len(listed)], len(groups)),  # expected, not drawn
        }
        weeks.append(pl.DataFrame(facts).filter(on_sale).with_columns(week=week + 1))
    return pl.concat(weeks).with_columns(model=pl.lit(model), slots=slots, seed=seed)


def by_week(runs: pl.DataFrame) -> pl.DataFrame:
    shown = pl.col("shown").sort()
    gini = ((2 * pl.int_range(pl.len()) + 1 - pl.len()) * shown).sum() / (pl.len() * shown.sum())
    purchases = pl.col("purchases").sum() * 100 / VISITORS
    return runs.group_by("model", "slots", "seed", "week").agg(concentration=gini, purchases=purchases)


def waits(runs: pl.DataFrame) -> pl.DataFrame:
    """For each good new product, the weeks until it was found; infinite if it never was."""
    age = (pl.col("week") - pl.col("launch") - 1).filter(pl.col("ordinary") >= FOUND * VISITORS)
    launched = runs.filter(pl.col("good") & (pl.col("launch") >= 0))
    return launched.group_by("model", "slots", "seed", "item").agg(
        wait=age.min().cast(float).fill_null(np.inf)
    )


def print_table(runs: pl.DataFrame) -> None:
    """Means over seeds. The change in purchases is paired by seed, with its standard error."""
    names = "concentration", "purchases per 100 lists", "change", "in the last 5 weeks"
    print_header("model", "slots", *names, "good new products found", "mean wait, weeks")
    weeks = by_week(runs)
    weeks = weeks.join(weeks.filter(slots=0), on=["model", "seed", "week"], suffix="_without")
    for (model, slots), its in weeks.sort("model", "slots").group_by("model", "slots", maintain_order=True):
        change = pl.col("purchases").sum() / pl.col("purchases_without").sum() - 1
        spans = (its, its.filter(pl.col("week") > ROUNDS - 5))
        changes = (span.group_by("seed").agg(change)["purchases"] for span in spans)
        wait = waits(runs).filter(model=model, slots=slots)["wait"]
        print_row(
            *(model, slots, f"{its['concentration'].mean():.3f}", f"{its['purchases'].mean():.2f}"),
            *(f"{c.mean():+.1%} ± {(c.std() or 0) / len(c) ** 0.5:.1%}" if slots else "" for c in changes),
            *(f"{(wait < WATCHED).sum()} of {len(wait)}", f"{wait.clip(0, WATCHED).mean():.1f}"),
        )


def plot(runs: pl.DataFrame, path: Path) -> None:
    models, weeks, found = runs["model"].unique(maintain_order=True), by_week(runs), waits(runs)
    figure = Figure((10, 2.7 * len(models)), layout="constrained")
    titles = "Concentration (Gini)", "Purchases per 100 lists", "Good new products found, %"
    for model, panels in zip(
        models, figure.subplots(len(models), 3, squeeze=False, sharey="col"), strict=True
    ):
        for slots, colour in zip(SLOTS, ("#777777", "#0072b2", "#e69f00"), strict=True):
            means = weeks.filter(model=model, slots=slots).drop("model").group_by("week").mean().sort("week")
            wait, style = found.filter(model=model, slots=slots)["wait"], {"color": colour, "label": slots}
            panels[0].plot(means["week"], means["concentration"], **style)
            panels[1].plot(means["week"], means["purchases"], **style)
            panels[2].plot([100 * (wait <= age).mean() for age in range(WATCHED)], **style)
        for panel, title, axis in zip(panels, titles, ("week", "week", "weeks since launch"), strict=True):
            panel.set(
                title=f"{model}: {title}", xlabel=axis, xticks=range(0, int(panel.get_xlim()[1]) + 1, 4)
            )
            panel.title.set_fontsize(10)
            panel.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *panels[0].get_legend_handles_labels(),
        title="exploration\nslots",
        loc="outside right center",
        frameon=False,
    )
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps each run; the results cover all that it holds")
    parser.add_argument("--models", nargs="+", default=["auto", "als"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="a .png or .svg")
    args = parser.parse_args()
    logging.getLogger("alsolike").setLevel(logging.ERROR)
    args.folder.mkdir(parents=True, exist_ok=True)
    for model, seed, slots in product(args.models, range(args.seeds), SLOTS):
        file = args.folder / f"{model}-{slots}-{seed}.parquet"
        if not file.exists():
            close_loop(model, slots, seed).write_parquet(file)
    print_table(runs := pl.read_parquet(args.folder / "*.parquet").sort("model", descending=True))
    if args.plot:
        plot(runs, args.plot)


if __name__ == "__main__":
    main()
