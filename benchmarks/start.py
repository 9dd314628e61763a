"""Time the command from a cold start, on the demo's simulated shop, and print a Markdown table.

It runs a read-only copy of the package with a new home folder, so the first run finds nothing compiled.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from trial import print_header, print_row

import alsolike

REPEATS = 5


def install(folder: Path) -> dict[str, str]:
    """The environment of a copy, with bytecode as pip leaves it, that cannot keep kernels beside itself."""
    package = folder / "site" / "alsolike"
    shutil.copytree(Path(alsolike.__file__).parent, package, ignore=shutil.ignore_patterns("*.nb?"))
    compileall.compile_dir(package, quiet=1)
    shutil.rmtree(package / "kernels" / "__pycache__")
    (package / "kernels" / "__pycache__").touch()  # a file in the way stops root too
    kept = {
        name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    return kept | {"PYTHONPATH": str(package.parent), "HOME": str(folder / "home")}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        environment = install(Path(folder))

        def timed(words: str, compiles: bool = False) -> float:
            command, start = [sys.executable, "-m", "alsolike", *words.split()], time.perf_counter()
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
            if done.returncode or ("Compiling" in done.stderr) != compiles:
                sys.exit(f"`{words}` should {'' if compiles else 'not '}compile, and succeed:\n{done.stderr}")
            return time.perf_counter() - start

        first, again = timed("demo first", compiles=True), timed("demo again")
        print_header("command", "time", "target")
        print_row("`demo`, the first time", f"{first:.1f} s", "")
        print_row("`demo`, once compiled", f"{again:.1f} s", "")
        print_row("the difference: compiling", f"{first - again:.1f} s", "20 s")
        for words, target in {"recommend again/model --user c00012": "1 s", "--help": "0.2 s"}.items():
            best = min(timed(words) for _ in range(REPEATS))
            print_row(f"`{words.split()[0]}`", f"{best:.2f} s", target)


if __name__ == "__main__":
    main()
