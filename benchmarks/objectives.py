"""What the revenue objective gains and costs on a frozen split, and whether its probabilities come true."""

import argparse
from datetime import datetime
from pathlib import Path

import polars as pl
import scores
from trial import print_header, print_row

import alsolike
from alsolike.ranking.rules import Rules

K = 10


def periods(args: argparse.Namespace) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events to learn from, and the pairs to find. Only a validation period says what was `paid`."""
    events, time = pl.read_parquet(args.task / "train.parquet"), pl.col("timestamp")
    if not args.validate:
        return events, pl.read_parquet(args.task / "test.parquet").with_columns(paid=None)
    past = events.filter(time < args.validate[0])
    later = events.filter(time.is_between(*args.validate, closed="left")).drop_nulls("user")
    test = later.group_by("user", "item").agg(paid=(pl.col("price") * pl.col("quantity")).sum())
    return past, test if args.repeats else test.join(past, on=["user", "item"], how="anti")


def measure(lists: pl.DataFrame, test: pl.DataFrame, prices: pl.DataFrame) -> list[float]:
    """NDCG; the revenue of the hits per list, at one unit each and as paid; the mean price shown."""
    shown = lists.join(prices, on="item", how="left")
    hits, users = shown.join(test, on=["user", "item"]), test["user"].n_unique()
    revenues = (hits[name].cast(pl.Float64).sum() / users for name in ("price", "paid"))
    return [scores.ndcg(lists, test, K), *revenues, shown["price"].mean()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="holds train.parquet, test.parquet and items.parquet")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--repeats", action="store_true")
    parser.add_argument("--floors", type=float, nargs="+", default=[Rules().floor])
    parser.add_argument("--validate", type=datetime.fromisoformat, nargs=2, metavar=("FROM", "UNTIL"))
    args = parser.parse_args()
    past, test = periods(args)
    data = alsolike.read(past, items=args.task / "items.parquet")
    rec = alsolike.train(data, args.model, repeats=args.repeats, objective="revenue")
    users, prices = test["user"].unique().sort(), past.group_by("item").agg(pl.col("price").median())

    plain = measure(rec.recommend_many(users, K, objective="relevance"), test, prices)
    print_header("objective", f"NDCG@{K}", "revenue at one unit", "revenue as paid", "price shown")
    print_row("relevance", *(f"{figure:.4g}" if figure else "" for figure in plain))
    for floor in args.floors:
        pairs = zip(measure(rec.recommend_many(users, K, floor=floor), test, prices), plain, strict=True)
        print_row(f"revenue, floor {floor}", *(f"{a:.4g} ({a / b - 1:+.1%})" if b else "" for a, b in pairs))

    lists = rec.recommend_many(users, K, objective="purchase")
    lists = lists.join(test.with_columns(hit=1), on=["user", "item"], how="left").sort("probability", "user")
    means = pl.col("probability").mean(), pl.col("hit").fill_null(0).mean()
    bins = lists.group_by(tenth=pl.int_range(pl.len()) * 10 // pl.len() + 1).agg(*means).sort("tenth")
    print()
    print_header("tenth", *map(str, bins["tenth"]), "all")
    for label, name in {"predicted": "probability", "bought": "hit"}.items():
        print_row(label, *(f"{share:.1%}" for share in (*bins[name], bins[name].mean())))
    print(f"\nMean gap between them: {(bins['probability'] - bins['hit']).abs().mean():.1%} points.")


if __name__ == "__main__":
    main()
