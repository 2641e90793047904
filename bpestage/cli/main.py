"""Parses the command line, and turns bad input into one message and exit status 2."""

import argparse
import atexit
import gc
import os
import signal
import sys
import warnings
from importlib import import_module

from bpestage.core.errors import InputError, describe
from bpestage.core.version import VERSION

# Each module's commands. Importing all modules would take a tenth of a second.
_MODULES = {
    "workflow": ("run", "init", "status", "gc"),
    "problems": ("solve", "words", "pack"),
    "tokenizers": ("train", "verify", "layout"),
    "compare": ("compare",),
    "playground.command": ("playground",),
    "evolving": ("diff", "transplant"),
    "encoding": ("encode", "count", "decode"),
    "inspect": ("inspect",),
    "explain": ("explain",),
}


def main() -> None:
    # Imports and vocabularies make many objects, and little garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    parser = argparse.ArgumentParser(
        prog="bpestage", description="A build system for tokenizers.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"bpestage {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    named = [module for module, names in _MODULES.items() if set(sys.argv[1:2]) & set(names)]
    for module in named or _MODULES:
        import_module(f"bpestage.cli.{module}").add_commands(commands)
    try:
        if sys.argv[1:2] == ["run"]:  # Its arguments are Snakemake's.
            import_module("bpestage.cli.workflow").run(sys.argv[2:])
        else:
            arguments, unknown = parser.parse_known_args()
            if unknown:  # argparse would show the usage of the program, not of the command.
                arguments.refuse(f"unrecognized arguments: {' '.join(unknown)}")
            _execute(arguments)
    except (InputError, OSError, MemoryError) as error:
        _tell(describe(error))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def _execute(arguments: argparse.Namespace) -> None:
    # Otherwise numpy starts threads that we never use.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    warnings.showwarning = lambda message, *_, **__: _tell(f"warning: {message}")
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    arguments.command(arguments)
    sys.stdout.flush()


def _tell(message: str) -> None:
    print(f"bpestage: {message}", file=sys.stderr)
