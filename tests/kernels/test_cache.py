"""Compiled kernels are kept on disk, and loaded only if they are fresh, whole and from a trusted owner."""

import os
import runpy
import tempfile

import numba
import pytest

from alsolike.cli import terminal
from alsolike.kernels import cache

SOURCE = "from alsolike.kernels.jit import kernel\n@kernel\ndef shifted(x):\n    return x + {}\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Load a module afresh, as a new process would. Gives its kernel's answer, and whether it compiled."""
    package = tmp_path / "package"
    package.mkdir()
    for name in cache.SHARED:
        (package / name).touch()
    monkeypatch.setattr(cache, "HERE", package)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(cache, "user_cache_dir", lambda *_: tmp_path / "home")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))

    def start(x=1, shift=1):
        (package / "module.py").write_text(SOURCE.format(shift))
        cache._stamp.cache_clear()
        shifted = runpy.run_path(str(package / "module.py"), run_name=cache.__name__)["shifted"]
        return shifted(x), bool(shifted.stats.cache_misses)

    yield start
    cache._stamp.cache_clear()


def kept(folder):
    return list(folder.rglob("*.kernel"))


def test_a_kernel_compiles_once_for_each_type_until_a_source_changes(start, tmp_path):
    assert [start(), start(0.5), start(), start(0.5)] == [(2, True), (1.5, True), (2, False), (1.5, False)]
    assert start(shift=5) == (6, True)
    (cache.HERE / "vectors.py").write_text("# edited")
    assert [start(shift=5), start(shift=5)] == [(6, True), (6, False)]
    assert len(kept(tmp_path)) == 2


def test_a_command_says_once_that_it_is_compiling(start, capsys):
    for times in (1, 0):
        with terminal.reporting():
            start(), start(0.5)
        assert capsys.readouterr().err.count("Compiling") == times


@pytest.mark.parametrize(("blocked", "used"), [(1, "home"), (2, "temporary"), (3, None)])
def test_the_first_folder_that_can_be_written_is_used(start, tmp_path, blocked, used):
    for place in ("package/__pycache__", "home", "temporary")[:blocked]:
        (tmp_path / place).touch()  # a file in the way stops root too
    assert [start(), start()] == [(2, True), (2, used is None)]
    assert [path.relative_to(tmp_path).parts[0] for path in kept(tmp_path)] == [used] * bool(used)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-1])


def opened_to_all(path):
    path.chmod(0o666)


def linked(path):
    path.symlink_to(path.rename(path.with_suffix(".elsewhere")))


def given_away(path):
    if os.geteuid():
        pytest.skip("Only root can give a file away.")
    os.chown(path, 54321, -1)


@pytest.mark.parametrize("spoil", [cut_short, opened_to_all, linked, given_away])
def test_a_doubtful_file_is_replaced(start, tmp_path, spoil):
    start()
    spoil(*kept(tmp_path))
    assert [start(), start()] == [(2, True), (2, False)]
