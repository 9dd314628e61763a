"""A real scheduler and worker processes must give what one machine gives."""

import json
import os
import signal
import socket
import stat
import subprocess
import sys
from contextlib import suppress
from dataclasses import astuple, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from shops import SIMULATED, simulated, trained

import alsolike
from alsolike.cli import main
from alsolike.cluster import Cluster, Remote, connection
from alsolike.evaluation import splits
from alsolike.evaluation.exams import Exams
from alsolike.recommender.customers import SECRET
from alsolike.service.ledger import Ledger, Secret
from alsolike.training import MODELS

pytestmark = pytest.mark.xdist_group("cluster")
col = pl.col
EVENTS = SIMULATED.events(6_000)
PEAK = "from alsolike.cli import main; assert not main(); print(open('/proc/self/status').read())"
SIDES = {"items": SIMULATED.items, "profiles": SIMULATED.profiles}


def parts(events, folder="events", count=4):
    """In order of time, so a user's events, and even an order's, lie in several files."""
    Path(folder).mkdir()
    for number, part in enumerate(events.iter_slices(len(events) // count + 1)):
        part.write_parquet(Path(folder, f"part-{number}.parquet"))
    return folder


def scratch():
    return list(Path().glob(".alsolike-*"))


def assert_same_histories(ours, theirs):
    """The numbers of baskets and steps depend on the other rows, so only who shares one is compared."""
    for name in ("offsets", "item", "time", "kind", "value"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    same = [(np.diff([log.basket, log.step]) == 0) & (np.diff(log.rows) == 0) for log in (ours, theirs)]
    np.testing.assert_array_equal(*same)


def assert_same_lists(ours, theirs):
    """Rounding may swap two items whose scores are all but equal."""
    assert_frame_equal(ours["user", "rank", "score"], theirs["user", "rank", "score"], abs_tol=1e-3)
    assert (ours["item"] == theirs["item"]).mean() > 0.995


@pytest.fixture(scope="module")
def sharded(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with Cluster(client.scheduler.address, folder) as cluster:
        data = alsolike.read(parts(EVENTS, folder / "events"), cluster=cluster, **SIDES)
        assert len(data.shards) > 1
        yield data


@pytest.mark.parametrize(
    ("model", "params"),
    [("popular", {}), ("item-knn", {"max_pairs": 200}), ("ease", {}), ("als", {"iterations": 3})],
)
def test_training_gives_the_lists_of_one_machine(sharded, model, params, tmp_path):
    expected = alsolike.train(simulated(), model, params)
    alsolike.train(sharded, model, params).save(tmp_path / "model")
    found = alsolike.load(tmp_path / "model")
    assert_same_lists(found.recommend_all(), expected.recommend_all())
    pairs = EVENTS.select("user", "item").drop_nulls().head(300)
    assert_frame_equal(found.predict_many(pairs), expected.predict_many(pairs), abs_tol=1e-4)
    assert_same_histories(found.customers.histories, expected.customers.histories)
    for part in ("exposure", "objectives", "feedback"):
        ours, theirs = (repr(astuple(getattr(one, part))) for one in (found, expected))
        assert ours == theirs  # to the eight digits that NumPy prints


@pytest.mark.parametrize("model", MODELS)
def test_every_model_scores(address, model):
    assert_same_lists(trained(model).recommend_all(cluster=address), trained(model).recommend_all())
    assert not scratch()


def test_only_the_histories_outlast_training_and_they_go_with_the_model(address):
    model = alsolike.train(parts(EVENTS.select("user", "item").drop_nulls()), "popular", cluster=address)
    files = [file for file in scratch()[0].rglob("*") if file.is_file()]
    assert {file.name for file in files} == {"joined.npy"}
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (*scratch(), *files))
    assert len(model.recommend(EVENTS["user"].drop_nulls()[0])) == 10
    del model
    assert not scratch()


def test_chosen_users_recent_events_and_rules(address):
    users = [*SIMULATED.profiles["user"][::-3], "a stranger"]
    recent = pl.DataFrame({"user": ["a stranger", users[0]], "item": EVENTS["item"][:2]})
    asked = {"recent": recent, "explain": True, "filter": "price < 90", "explore": 1}
    model = trained("item-knn")
    assert_frame_equal(
        model.recommend_many(users, 5, cluster=address, **asked), model.recommend_many(users, 5, **asked)
    )


def test_evaluation_agrees(sharded):
    found, expected = (alsolike.evaluate(data, "item-knn") for data in (sharded, simulated()))
    assert found.method == expected.method
    for table in ("table", "objectives", "calibration"):
        assert_frame_equal(getattr(found, table), getattr(expected, table))
    for question in ("carts", "visits"):
        ours, theirs = (
            Exams.of(splits.split(data), False, question).sample(50) for data in (sharded, simulated())
        )
        assert len(ours) > 10
        assert_same_histories(ours.query.histories, theirs.query.histories)
        np.testing.assert_array_equal(ours.answers.columns, theirs.answers.columns)


def test_a_hold_out_without_times_agrees(address):
    folder = parts(EVENTS.select("user", "session", "item"))
    found, expected = (splits.split(alsolike.read(folder, cluster=where)) for where in (address, None))
    assert_same_events(found.future, expected.future)


def assert_same_events(sharded, whole):
    ours, theirs = (
        pl.concat(data.tables.values).cast({pl.Categorical: pl.String}) for data in (sharded, whole)
    )
    assert len(theirs)
    assert_frame_equal(ours, theirs, check_row_order=False)


def test_conclusions_about_the_whole_are_those_of_one_machine(address, caplog, monkeypatch):
    """Overlapping exports, in which what belongs together is far apart."""
    monkeypatch.setenv(SECRET, "a key")
    number = pl.int_range(pl.len())
    events = EVENTS.with_columns(
        user=pl.when(number % 9 == 0)
        .then(pl.lit("unknown"))
        .when(number % 9 > 1)
        .then(col("user") + "@x.test"),
        session=pl.when(number % 90 != 1).then("session"),
        timestamp=pl.when(number % 2500 == 7).then(datetime(1970, 1, 1)).otherwise("timestamp"),
        event_id=(number % 2000).cast(pl.String),
    )
    orders = events.filter(event="purchase").select("order", "item", col("timestamp") + timedelta(days=3))
    exports = {
        "spring": events[:4000],
        "autumn": events[3500:],
        "returns": orders[::10].with_columns(event=pl.lit("return")),
        "cancelled": orders[::45].with_columns(item=pl.lit(None, pl.String), event=pl.lit("cancel")),
    }
    Path("shop").mkdir()
    for name, table in exports.items():
        table.write_parquet(f"shop/{name}.parquet")
    whole, notices = alsolike.read("shop"), caplog.messages.copy()
    for words in ("more than one file", "repeated event id", "read as a guest", "one-off", "without a time"):
        assert words in " ".join(notices)
    caplog.clear()
    sharded = alsolike.read("shop", cluster=address)
    assert caplog.messages == notices
    assert_same_events(sharded, whole)
    assert_frame_equal(sharded.catalog.table, whole.catalog.table)
    assert sharded.period == whole.period
    found, expected = (alsolike.train(data, "popular").customers for data in (sharded, whole))
    assert found.ids.names.to_list() == expected.ids.names.to_list()
    assert not found.ids.names.str.contains("@").any()
    assert_same_histories(found.histories, expected.histories)


def test_slices_that_would_be_read_differently_are_refused(address):
    ratings = pl.DataFrame({"user": range(400), "item": 1, "rating": [*[3] * 199, 9, *[8] * 200]})
    with pytest.raises(alsolike.InputError, match="depends on all of its rows: whether ratings beyond 5"):
        alsolike.read(parts(ratings), cluster=address)
    assert not scratch()


def test_the_commands_honour_erasures_and_leave_only_private_output(address, capsys):
    gone = EVENTS["user"].drop_nulls()[0]
    visit = EVENTS.filter(user=gone).head(3).with_columns(user=pl.lit(None, pl.String))  # before signing in
    parts(pl.concat([EVENTS, visit]))
    secret = Secret.new()
    Ledger.record(Path("model"), secret, [secret.erased(gone)])
    main(["train", "events", "--model", "popular", "-o", "model", "--cluster", address, "--json"])
    assert json.loads(capsys.readouterr().out)["events"] == len(EVENTS) - len(EVENTS.filter(user=gone))
    expected = alsolike.load("model").recommend_all()
    assert gone not in expected["user"]

    listing = ["recommend", "model", "--all", "--cluster", address, "-o"]
    assert main([*listing, "lists"]) == 0
    Path("lists/part-00099.parquet").write_bytes(Path("lists/part-00000.parquet").read_bytes())
    assert main([*listing, "lists"]) == main([*listing, "lists.parquet"]) == 0
    for path in ("lists/*.parquet", "lists.parquet"):
        assert_frame_equal(pl.read_parquet(path), expected)
    assert main([*listing, "events"]) == 2
    assert len(list(Path("events").iterdir())) == 4
    assert not scratch()
    for path in (Path("lists"), *Path("lists").iterdir(), *Path("model").rglob("*")):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077


def test_mistakes_are_told_plainly(address, capsys, monkeypatch):
    def message(*words, cluster=address):
        assert main([*words, "-o", "out", "--cluster", cluster]) == 2
        assert not scratch() and not Path("out").exists()
        return capsys.readouterr().err

    EVENTS.write_csv("events.csv")
    training = ("train", parts(EVENTS), "--model", "als")
    assert "auto cannot be trained on a cluster. Choose one of popular," in message("train", "events")
    assert "from Parquet" in message("train", "events.csv", "--model", "als")
    assert "No Dask scheduler" in message(*training, cluster="nonsense")
    with monkeypatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        patch.setattr(connection, "CONNECTING", 0.1)
        assert "No Dask scheduler" in message(*training, cluster=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    with monkeypatch.context() as patch:
        patch.setattr(connection, "versions", lambda: {"Python": "2.7"})
        assert "and this machine 2.7" in message(*training)
    with Cluster(address) as cluster, pytest.raises(alsolike.InputError, match="Every worker must see"):
        Remote.of([Path("only here").absolute()], cluster).map(Path.read_bytes)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_more_data_than_a_worker_or_the_coordinator_can_hold(client, address):
    """One process needs more than a worker may have. The workers live, and the coordinator stays small."""
    random, size = np.random.default_rng(0), 1_700_000
    numbers = pl.DataFrame({"user": random.integers(0, 20_000, size), "item": random.zipf(1.5, size) % 500})
    parts(numbers.with_columns(session=pl.int_range(pl.len()).cast(pl.String).str.zfill(24)), count=16)

    workers = client.scheduler_info()["workers"]
    limit = max(worker["memory_limit"] for worker in workers.values())
    command = [sys.executable, "-c", PEAK, "train", "events", "--model", "popular", "-o"]
    with (
        subprocess.Popen([*command, "alone"], stdout=subprocess.PIPE) as alone,
        subprocess.Popen([*command, "together", "--cluster", address], stdout=subprocess.PIPE) as coordinator,
    ):
        peaks = [int(run.stdout.read().split(b"VmHWM:")[1].split()[0]) * 1024 for run in (alone, coordinator)]
    assert peaks[0] > limit > 2 * peaks[1]
    assert client.scheduler_info()["workers"].keys() == workers.keys()
    assert_same_lists(*(alsolike.load(name).recommend_all(3) for name in ("together", "alone")))


def test_a_worker_killed_in_mid_task_changes_nothing(sharded, client, tmp_path, monkeypatch):
    """It dies in the item step, having changed its vectors in place but not yet stored them."""
    run, killed, params = Cluster.run, tmp_path / "killed", {"iterations": 2}
    expected, steps = alsolike.train(sharded, "als", params), []

    def fatal(function):
        def task(*values):
            results = function(*values)
            with suppress(FileExistsError):
                killed.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            return results

        return task

    def sabotaged(cluster, job):
        steps.extend([job] * (len(job.outputs) == 2))
        run(cluster, replace(job, function=fatal(job.function)) if len(steps) == 2 else job)

    workers = set(client.nthreads())
    monkeypatch.setattr(Cluster, "run", sabotaged)
    found = alsolike.train(sharded, "als", params)
    assert killed.exists() and workers - set(client.nthreads())
    np.testing.assert_array_equal(found.model.factors.vectors, expected.model.factors.vectors)
