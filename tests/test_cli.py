import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from shops import SIMULATED, listed, simulated, table, trained

import alsolike
from alsolike.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds `model`; give its output, or its message if it exits 2."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("POLARS_MAX_THREADS", raising=False)
    trained("item-knn").save("model")

    def run(*words, code=0):
        assert main([str(word) for word in words]) == code
        out, err = capsys.readouterr()
        return err if code else json.loads(out) if "--json" in words else out

    return run


def items(rows):
    return [row["item"] for row in rows]


def test_from_files_to_lists(run):
    SIMULATED.events(6_000).write_csv("events.csv")
    SIMULATED.items.write_csv("items.csv")
    files, user = ("events.csv", "--items", "items.csv"), simulated().users.names[0]
    assert "6,000" in run("inspect", *files)
    assert (
        run("train", *files, "--model", "als", "--set", "factors=8", "-o", "als", "--json")["events"] == 6_000
    )
    rec = alsolike.load("als")
    assert run("recommend", "als", "--user", user, "--json") == json.loads(rec.recommend(user).write_json())
    assert rec.top()["title"][0] in run("top", "als")
    first = listed(rec.top())[0]
    assert items(run("similar", "als", first, "-n", 3, "--json")) == listed(rec.similar(first, 3))
    assert items(run("recommend", "als", "--cart", first, "--json")) == listed(rec.recommend(cart=[first]))
    shown = run("evaluate", *files, "--model", "ease", "--model", "mf")
    assert all(word in shown for word in ("bestsellers", "ndcg", "rmse", "diversity", "95% interval"))
    assert run("evaluate", *files, "--model", "ease", "--json")[0]["ndcg"] > 0


@pytest.mark.parametrize(
    ("suffix", "load"), [("csv", pl.read_csv), ("parquet", pl.read_parquet), ("jsonl", pl.read_ndjson)]
)
def test_batches_go_to_files(run, suffix, load):
    run("recommend", "model", "--all", "-n", 3, "-o", f"out.{suffix}")
    assert listed(load(f"out.{suffix}")) == listed(trained("item-knn").recommend_all(3))
    assert items(run("recommend", "model", "--users", f"out.{suffix}", "-n", 3, "--json")) == listed(
        load(f"out.{suffix}")
    )


def test_predict_keeps_every_row_and_labels_its_fallback(run):
    pairs = simulated().events.drop_nulls("rating").select("user", "item")
    user, item = trained("item-knn").predict_many(pairs).filter(source="item-knn").row(0)[:2]
    table(f"user,item / {user},{item} / {user},nothing / {user},{item}").write_csv("pairs.csv")
    rows = run("predict", "model", "pairs.csv", "--json")
    assert [row["source"] for row in rows] == ["item-knn", "top-rated", "item-knn"]
    assert rows[0]["rating"] == pytest.approx(trained("item-knn").predict(user, item))


def test_placements_lie_over_the_general_rules_and_under_the_options(run):
    first, second, third = listed(trained("item-knn").top(3))
    Path("alsolike.toml").write_text(
        f'[rules]\ndeny = ["{first}"]\n[placements.home]\nn = 2\npins = {{ "{third}" = 1 }}'
    )
    assert items(run("top", "model", "-n", 1, "--json")) == [second]
    assert items(run("top", "model", "--placement", "home", "--json")) == [third, second]
    assert items(run("top", "model", "--placement", "home", "--deny", third, "--json")) == [first, second]
    assert "deny list" in run("recommend", "model", "--why-not", first)
    assert "no placement 'mail'" in run("top", "model", "--placement", "mail", code=2)


@pytest.mark.parametrize(
    "config", ["[placements.home]\ncolour = 1", "[rules]\ncolour = 1", "colour = 1", "[data]\ncolour = 1"]
)
def test_unknown_keys_are_errors(run, config):
    Path("alsolike.toml").write_text(config)
    assert "colour" in run("top", "model", code=2)


def test_todays_stock_and_conditions_with_equals_signs(run):
    first = trained("item-knn").top(1).row(0, named=True)
    Path("stock.csv").write_text(f"item,stock\n{first['product']},0\n")
    assert first["item"] not in items(run("top", "model", "--items", "stock.csv", "--json"))
    last = listed(trained("item-knn").top(40))[-1]
    assert items(run("top", "model", "--boost", f"item = '{last}'=100", "--json"))[0] == last


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train missing.csv -o new", "missing.csv"),
        ("top nowhere", "no saved model"),
        ("similar model nothing", "unknown"),
        ("recommend model --all --user u", "one of"),
        ("top model -o out.doc", ".csv"),
        ("top model --config none.toml", "none.toml"),
        ("top model --cap category=many", "caps"),
        ("demo .", "other files"),
    ],
)
def test_a_mistake_exits_2_with_one_message(run, words, cause):
    message = run(*words.split(), code=2)
    assert cause in message
    assert message.count("\n") == 1


def test_users_text_stays_text_in_the_terminal(run):
    Path("odd.csv").write_text("user,item,title\nu,A,[bold]x[/nope] :smile: \x1b[2J\n")
    run("train", "odd.csv", "--model", "popular", "-o", "odd")
    shown = run("top", "odd")
    assert "[bold]x[/nope] :smile:" in shown
    assert "\x1b" not in shown


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "alsolike", "--help"], capture_output=True, text=True
    )
    assert "recommend" in done.stdout
    assert not any(name in done.stderr for name in ("numba", "polars", "numpy"))


def test_the_demo(run):
    shown = run("demo", "shop")
    assert all(words in shown for words in ("simulated", "auto beats", "because you", "in your cart"))
    assert len(run("top", "shop/model", "--json")) == 10


@pytest.fixture
def tiny(run, capsys):
    """Run `recommend` for a user who bought A, in a shop of four items; give the rows and the notices."""
    Path("events.csv").write_text("user,item\nu,A\n" + "".join(f"v,{item}\n" for item in "ABCD"))
    Path("items.csv").write_text("item,title,category,price\nA,a,tea,1\nB,b,tea,2\nC,c,mug,3\nD,d,mug,4\n")
    run("train", "events.csv", "--items", "items.csv", "--model", "item-knn", "-o", "tiny")

    def tiny(*words, file=""):
        Path("side.csv").write_text(file)
        who = [] if "--users" in words else ["--user", "u"]
        assert main(["recommend", "tiny", "--json", *who, *words]) == 0
        out, err = capsys.readouterr()
        return json.loads(out or "[]"), err

    return tiny


def test_a_stock_list_with_other_columns_changes_only_its_rows(tiny):
    rows, told = tiny("--items", "side.csv", file="sku,stock,updated_at\nB,0,2024-01-02\nZ,1,2024-01-02\n")
    assert items(rows) == ["C", "D"]
    assert "passed over: Z" in told
    rows, told = tiny("--items", "side.csv", file="sku,name,stock\nB,b,1\n")
    assert items(rows) == ["B"]
    assert "3 of the model's products are not shown" in told


def test_what_a_request_names_in_vain_is_told(tiny):
    assert "under deny were passed over: b" in tiny("--deny", "b")[1]
    assert "under pins were passed over: Z" in tiny("--pin", "Z=1")[1]
    assert "Check its spelling" in tiny("--repeats-in", "teas")[1]
    assert "recent events were passed over: Z" in tiny("--recent", "side.csv", file="user,item\nu,Z\n")[1]
    assert "no history for 1 of the 2 users" in tiny("--users", "side.csv", file="user\nu\nw\n")[1]
    with pytest.raises(SystemExit, match="2"):
        tiny("--repeats", "--repeats-in", "tea")


def test_a_filter_takes_columns_in_any_case_and_no_stray_word(tiny, run):
    assert items(tiny("--filter", "Price < 4 AND CATEGORY = 'mug'")[0]) == ["C"]
    assert "cannot be read" in run("top", "tiny", "--filter", "price < 4 mug", code=2)


def test_reasons_in_a_tiny_shop(tiny):
    assert {row["reason"] for row in tiny("--explain")[0]} == {"because you bought a"}
    tiny("--why-not", "A", "-o", "why.csv")
    assert "has already" in Path("why.csv").read_text()


@pytest.mark.parametrize(
    ("bought", "flags", "hinted"), [("AAAB", [], True), ("AAAB", ["--repeats"], False), ("ABCD", [], False)]
)
def test_a_shop_of_repeat_purchases_is_told_of_repeats(run, capsys, bought, flags, hinted):
    pl.DataFrame({"user": "u", "order": list("1234"), "item": list(bought)}).write_csv("orders.csv")
    assert main(["train", "orders.csv", "--model", "popular", "-o", "new", *flags]) == 0
    assert ("50% of purchases are repeats" in capsys.readouterr().err) == hinted
