"""What any release saved keeps opening, and keeps giving the same answers."""

import json
import shutil
from pathlib import Path

import pytest
from formats.make import answers

import alsolike
from alsolike.storage import FORMAT


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_saved_models_open(version, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"models-{version}.tar.xz"), tmp_path, filter="data")
    recorded = sorted(tmp_path.glob("*.json"))
    assert len(recorded) >= 10
    for file in recorded:
        expected, given = json.loads(file.read_text()), answers(alsolike.load(file.with_suffix("")))
        assert given["items"] == expected["items"], file.stem
        assert given["numbers"] == pytest.approx(expected["numbers"], rel=1e-3, abs=1e-3), file.stem
