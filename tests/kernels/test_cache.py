"""A copy of the package, started afresh each time: where its kernels are kept, and when they go stale."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import alsolike
from alsolike.cli import terminal

PROGRAM = """
import numpy as np
from alsolike.kernels.rows import thin
assert thin(np.array([0, 2]), np.array([True, False])).tolist() == [0, 1]
print("compiled" if thin.stats.cache_misses else "loaded", end="")
"""


@pytest.fixture
def kernels(tmp_path):
    """The kernels' folder in an install that cannot be written to. A file in the way stops root too."""
    package = tmp_path / "alsolike"
    shutil.copytree(Path(alsolike.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "kernels" / "__pycache__").touch()
    return package / "kernels"


def start(folder):
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder / "home")}
    return subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=folder, env=environment, text=True)


def test_a_read_only_install_caches_in_the_home_folder_until_a_shared_file_changes(kernels, tmp_path):
    assert [start(tmp_path), start(tmp_path)] == ["compiled", "loaded"]
    with (kernels / "vectors.py").open("a") as file:
        file.write("# a later release\n")
    assert start(tmp_path) == "compiled"


def test_it_runs_with_nowhere_to_write(kernels, tmp_path):
    (tmp_path / "home").touch()
    assert start(tmp_path) == "compiled"


def test_a_command_says_once_that_it_is_compiling(capsys):
    doubled = numba.njit(lambda x: 2 * x)
    for times in (1, 0):
        with terminal.reporting():
            doubled(1), doubled(0.5)
        assert capsys.readouterr().err.count("Compiling") == times
