"""The commands for problem files: solve, pack and words."""

import sys
from argparse import Namespace
from pathlib import Path

from bpestage.cli.commands import Commands, add_command, add_threads, count
from bpestage.core.errors import InputError
from bpestage.core.strings import STANDARD_INPUT
from bpestage.problems.problem_file import MAX_BYTES, MAX_MERGES, Problem, read_problem


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "solve", solve)
    parser.add_argument("file", nargs="?", default=STANDARD_INPUT, help="default: standard input")
    add_threads(parser)
    parser = add_command(commands, "words", words)
    parser.add_argument("file", nargs="?", default=STANDARD_INPUT, help="default: standard input")
    parser = add_command(commands, "pack", pack)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("queries", type=Path, nargs="*", metavar="query")
    parser.add_argument("--merges", type=count, required=True, metavar="K", help="at most K merges")


def solve(arguments: Namespace) -> None:
    """Print a problem's hash, without the workflow."""
    from bpestage.core.parallel import thread_count

    threads, problem = thread_count(arguments.threads), read_problem(arguments.file)

    from bpestage.core.arrays import Ragged, as_bytes
    from bpestage.problems import exact
    from bpestage.problems.fold import fold

    merges, tokens = exact.train(as_bytes(problem.corpus), problem.max_merges)
    queries = Ragged.of_sizes(problem.query_bytes, problem.query_sizes)
    print(fold(merges, tokens, exact.encode(queries, merges, threads)))


def pack(arguments: Namespace) -> None:
    """Print raw files as a problem."""
    if arguments.merges > MAX_MERGES:
        raise InputError(f"--merges is above the limit of {MAX_MERGES:,}")
    for paths in ([arguments.corpus], arguments.queries):
        if sum(path.stat().st_size for path in paths) > MAX_BYTES:
            raise InputError(
                f"{', '.join(map(str, paths))}: above the limit of {MAX_BYTES:,} bytes"
            )
    queries = [path.read_bytes() for path in arguments.queries]
    sys.stdout.writelines(
        Problem.of(arguments.corpus.read_bytes(), arguments.merges, queries).lines()
    )


def words(arguments: Namespace) -> None:
    """Print the tokens that word BPE leaves in a text."""
    from bpestage.problems.words import merge_words
    from bpestage.problems.words_file import read_words

    print(" ".join(merge_words(*read_words(arguments.file)).remaining))
