import json
import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from shops import listed, read, table, trained

import alsolike

MAIL = "email,item / Ana@Example.com,A / ana@example.com,B / bo@example.com,B / bo@example.com,C"


@pytest.fixture
def saved(tmp_path):
    trained("item-knn").save(tmp_path / "model")
    return tmp_path / "model"


def test_every_truncated_or_missing_file_is_a_clear_error(saved):
    for file in [path for path in saved.rglob("*.*") if path.is_file()]:
        whole = file.read_bytes()
        for damage in (lambda: file.write_bytes(whole[: len(whole) // 2]), file.unlink):  # noqa: B023
            damage()
            with pytest.raises(alsolike.InputError, match=r"damaged|no saved model"):
                alsolike.load(saved)
        file.write_bytes(whole)
    assert len(alsolike.load(saved).top()) == 10


def test_an_index_out_of_range_is_caught_before_a_kernel_sees_it(saved):
    for pattern in ("*/*.columns.npy", "*/*.offsets.npy", "*/*histories.item.npy"):
        for file in saved.glob(pattern):
            whole = np.load(file)
            np.save(file, whole + 10_000)
            with pytest.raises(alsolike.InputError, match="damaged"):
                alsolike.load(saved)
            np.save(file, whole)


def test_a_newer_format_asks_for_an_upgrade(saved):
    manifest = json.loads((saved / "manifest.json").read_text())
    (saved / "manifest.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(alsolike.InputError, match=r"format 99.*Upgrade"):
        alsolike.load(saved)


def test_a_manifest_can_build_only_plain_data(saved):
    text = (saved / "manifest.json").read_text()
    (saved / "manifest.json").write_text(text.replace("data.ids:Ids", "storage:Path"))
    with pytest.raises(alsolike.InputError, match="not a part of a model"):
        alsolike.load(saved)


def test_a_kill_during_save_leaves_the_earlier_model_whole(saved):
    code = "import os, sys, alsolike, numpy; rec = alsolike.load(sys.argv[1]); real = numpy.save;"
    code += "numpy.save = lambda *a, **k: real(*a, **k) or 'catalog' in str(a[0]) or os.kill(os.getpid(), 9);"
    done = subprocess.run([sys.executable, "-c", code + "rec.save(sys.argv[1])", saved], check=False)
    assert done.returncode == -signal.SIGKILL
    assert listed(alsolike.load(saved).top()) == listed(trained("item-knn").top())
    trained("popular").save(saved)
    assert alsolike.load(saved).name == "popular"
    assert not list(saved.parent.glob(".model.saving-*"))


def test_other_peoples_files_are_never_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for place in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(alsolike.InputError, match="not a saved model"):
            trained("popular").save(place)
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.skipif(os.name != "posix", reason="POSIX modes")
def test_a_model_is_private_to_its_owner(saved):
    assert not any(path.stat().st_mode & 0o077 for path in (saved, *saved.rglob("*")))


@pytest.mark.parametrize("model", ["auto", "user-knn"])
def test_addresses_are_matched_and_echoed_but_never_stored(tmp_path, model):
    profiles = table("email,plan / ana@example.com,pro / cy@example.com,free")
    alsolike.train(read(MAIL, profiles=profiles), model).save(tmp_path)
    for file in tmp_path.rglob("*.*"):
        held = str(pl.read_parquet(file).rows()).encode() if file.suffix == ".parquet" else file.read_bytes()
        assert b"example.com" not in held.lower()
    rec = alsolike.load(tmp_path)
    assert rec.recommend("ANA@example.com").select("user", "item").rows() == [("ANA@example.com", "C")]
    assert rec.recommend_many(["Bo@example.com"]).select("user", "item").rows() == [("Bo@example.com", "A")]
    assert not len(rec.recommend("ana@example.com", recent=table("email,item / ANA@example.com,C")))


def test_the_key_can_stay_outside_the_model(tmp_path, monkeypatch):
    monkeypatch.setenv("ALSOLIKE_SECRET", "a key of the shop's own")
    alsolike.train(read(MAIL), "popular").save(tmp_path)
    assert "shop's own" not in (tmp_path / "manifest.json").read_text()
    assert listed(alsolike.load(tmp_path).recommend("ana@example.com")) == ["C"]
    monkeypatch.delenv("ALSOLIKE_SECRET")
    with pytest.raises(alsolike.InputError, match="ALSOLIKE_SECRET"):
        alsolike.load(tmp_path).recommend("ana@example.com")
