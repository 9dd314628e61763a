"""The `alsolike` command. Nothing heavy is imported until the arguments have been read."""

import atexit
import gc
import os
import sys

from alsolike.cli.arguments import parser


def main(argv: list[str] | None = None) -> int:
    args = parser().parse_args(argv)
    if args.threads:
        os.environ["POLARS_MAX_THREADS"] = str(args.threads)  # read once, when Polars is imported
    # Importing and compiling make many objects and little garbage, and at the end none of it matters.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)

    from alsolike.cli import commands, terminal
    from alsolike.config import read_config
    from alsolike.errors import InputError

    try:
        with terminal.reporting():
            getattr(commands, args.command)(args, read_config(args.config))
    except BrokenPipeError:  # `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        print(f"alsolike: {terminal.printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
