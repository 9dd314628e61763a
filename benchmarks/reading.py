"""Reading a simulated CSV into a `Dataset`, beside the usual pandas recipe: time and peak memory.

    python benchmarks/reading.py [--rows 1000000 10000000] [--shape clicks|orders] [--folder DIR]

Each reader runs in a process of its own, after a warm-up on a small file, so imports are not timed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS_PER_USER, ROWS_PER_ORDER, ITEMS = 10, 4, 50_000


def simulate(path: Path, rows: int, shape: str) -> None:
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    baskets = rows // ROWS_PER_ORDER if shape == "orders" else rows
    basket = np.sort(random.integers(0, baskets, rows)) if shape == "orders" else np.arange(rows)
    user = (random.random(baskets) ** 2 * rows / ROWS_PER_USER).astype(int)[basket]
    second = np.sort(random.integers(1_600_000_000, 1_700_000_000, baskets))[basket]
    item = (random.random(rows) ** 3 * ITEMS).astype(int)
    columns = {
        "user": "u" + pl.Series(user).cast(pl.String),
        "item": "sku-" + pl.Series(item).cast(pl.String),
        "timestamp": pl.from_epoch(pl.Series(second)).dt.strftime("%Y-%m-%d %H:%M:%S"),
    }
    if shape == "orders":
        columns["order"] = pl.Series(100_000 + basket)
        columns["quantity"] = pl.Series(random.integers(1, 5, rows))
        columns["price"] = pl.Series((item % 9000 + 100) / 100)
    pl.DataFrame(columns).write_csv(path)


def with_alsolike(path: Path) -> int:
    import alsolike

    return len(alsolike.read(path).histories)


def with_pandas(path: Path) -> int:
    import numpy as np
    import pandas as pd
    from scipy.sparse import csr_matrix

    table = pd.read_csv(path, dtype=str)
    table["timestamp"] = pd.to_datetime(table["timestamp"])
    user, item = pd.factorize(table["user"])[0], pd.factorize(table["item"])[0]
    return csr_matrix((np.ones(len(table), np.float32), (user, item))).shape[0]


READERS = {"alsolike": with_alsolike, "pandas": with_pandas}


def measure(reader: str, path: Path, warm_up: Path) -> None:
    READERS[reader](warm_up)
    start = time.perf_counter()
    users = READERS[reader](path)
    seconds = time.perf_counter() - start
    # Linux's record of the peak includes mapped files, and unlike getrusage owes nothing to the parent.
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    print(json.dumps({"seconds": seconds, "MB": int(status["VmHWM"].split()[0]) / 1000, "users": users}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--shape", choices=["clicks", "orders"], default="clicks")
    parser.add_argument("--folder", type=Path, help="keep the simulated files here, and use them again")
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        measure(args.measure[0], *map(Path, args.measure[1:]))
        return
    with tempfile.TemporaryDirectory() as scratch:
        files = {
            rows: Path(args.folder or scratch, f"{args.shape}-{rows}.csv") for rows in (200_000, *args.rows)
        }
        for rows, path in files.items():
            if not path.exists():
                simulate(path, rows, args.shape)
        print("| rows | alsolike | pandas | times faster | alsolike peak | pandas peak |")
        print("|---" * 6 + "|")
        for rows in args.rows:
            commands = (
                [sys.executable, __file__, "--measure", name, files[rows], files[200_000]] for name in READERS
            )
            ours, theirs = (
                json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
                for command in commands
            )
            assert ours["users"] == theirs["users"]
            print(
                f"| {rows:,} | {ours['seconds']:.2f} s | {theirs['seconds']:.2f} s "
                f"| {theirs['seconds'] / ours['seconds']:.1f} "
                f"| {ours['MB']:,.0f} MB | {theirs['MB']:,.0f} MB |"
            )


if __name__ == "__main__":
    main()
