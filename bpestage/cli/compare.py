"""The compare command."""

import os
import re
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bpestage.cli.arguments import (
    MODEL_HELP,
    Commands,
    add_command,
    add_source_options,
    add_threads,
    count,
)
from bpestage.core.errors import InputError, excerpt, naming

if TYPE_CHECKING:
    from bpestage.corpus.batches import Batch
    from bpestage.corpus.sources import Reading, Source
    from bpestage.tokenizer.exchange.reference import Reference

_NAMED = re.compile(r"(\w[\w.+ -]*(?: \([^()=]+\))*)=(.*)", re.DOTALL)
_OPTIONS = {"split": "SPLIT", "regex": "PATTERN", "digits": "N", "normalize": "FORM"}


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "compare", compare)
    parser.add_argument("models", nargs="+", metavar="[NAME=]MODEL", help=MODEL_HELP)
    parser.add_argument(
        "--on",
        action="extend",
        nargs="+",
        required=True,
        metavar="[NAME=]PATH",
        help="a text to measure on: a file, folder or glob; a name may be repeated",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="PAGE.html", help="write the page")
    parser.add_argument("--metrics", type=Path, metavar="FILE.json", help="write the figures")
    parser.add_argument(
        "--evaluation-bytes", type=count, metavar="N", help="of all texts together (default: 8 MiB)"
    )
    for option, value in _OPTIONS.items():
        parser.add_argument(
            f"--{option}",
            dest="options",
            action="append",
            default=[],
            type=partial(_flagged, option),
            metavar=f"[NAME=]{value}",
            help="for the tokenizer of that name, or else for every rank file",
        )
    add_source_options(parser)
    add_threads(parser)


def _flagged(option: str, word: str) -> tuple[str, str]:
    return option, word


def compare(arguments: Namespace) -> None:
    """Measure tokenizers side by side, without the workflow."""
    from bpestage.core.files import write_bytes, write_json
    from bpestage.core.formats.versions import stamped
    from bpestage.core.parallel import thread_count
    from bpestage.corpus.paths import check_not_among, reading_of
    from bpestage.tokenizer.exchange.model_folder import origin_of, read_model
    from bpestage.training.report import printout
    from bpestage.training.report.evaluation import Contender, evaluate

    threads, reading = thread_count(arguments.threads), reading_of(vars(arguments))
    outputs = [path for path in (arguments.output, arguments.metrics) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError(f"{outputs[0]}: it cannot hold both the page and the figures")
    references = _references(arguments.models, arguments.options)
    files = _files(arguments.on, reading, outputs)
    check_not_among([f for each in references.values() for f in each.files], outputs, "the models")
    check_not_among([s.path for each in files.values() for s in each], outputs, "the texts")
    contenders = [
        Contender(name, "compared", read_model(each), origin_of(each).fields)
        for name, each in references.items()
    ]
    samples = _samples(files, reading, arguments.evaluation_bytes)
    metrics = evaluate(contenders, samples, None, threads)
    if arguments.metrics:
        write_json(arguments.metrics, stamped("metrics", metrics))
    if arguments.output:
        from bpestage.training.report.page import render

        write_bytes(arguments.output, render(metrics, None, []).encode(errors="backslashreplace"))
    for line in printout.lines(metrics):
        print(line)


def _named(word: str) -> tuple[str, str]:
    match = _NAMED.fullmatch(word)
    if match and not match[2]:
        raise InputError(f"{excerpt(word)}: nothing follows the name")
    return (match[1], match[2]) if match else ("", word)


def _named_paths(words: list[str]) -> list[tuple[str, str]]:
    """A path that exists is a path, even if it is `lang=en`."""
    from bpestage.training.report.names import column_names

    pairs = [("", word) if os.path.lexists(word) else _named(word) for word in words]
    taken = [name for name, _ in pairs if name]
    derived = iter(column_names([path for name, path in pairs if not name], taken))
    return [(name or next(derived), path) for name, path in pairs]


def _references(words: list[str], options: list[tuple[str, str]]) -> dict[str, "Reference"]:
    from bpestage.tokenizer.exchange.reference import Reference

    paths: dict[str, str] = {}
    for name, path in _named_paths(words):
        if name in paths:
            raise InputError(f"two tokenizers are named {excerpt(name)}")
        paths[name] = path
    given: dict[str, dict[str, Any]] = {name: {} for name in ["", *paths]}
    for option, word in options:
        name, value = _named(word)
        with naming(f"--{option} {excerpt(word)}"):
            if name not in given:
                raise InputError(f"no tokenizer has that name; they are {', '.join(paths)}")
            _set(given[name], option, value)
    # Listing its files tells of a missing tokenizer before anything else is blamed.
    found = {name: Reference(path) for name, path in paths.items()}
    ranks = [name for name, each in found.items() if each.files and each.needs_options]
    if given[""] and not ranks:
        raise InputError(
            f"--{next(iter(given['']))}: without NAME= it is for rank files, and there is none"
        )
    return {
        name: Reference(path, **(given[""] if name in ranks else {}) | given[name])
        for name, path in paths.items()
    }


def _set(given: dict[str, Any], option: str, value: str) -> None:
    """Several of --split and --regex make a chain, in their order."""
    if option in ("split", "regex"):
        given.setdefault("split", []).append({option: value} if option == "regex" else value)
    elif option in given:
        raise InputError("it is given twice, and the first would be lost")
    else:
        given[option] = int(value) if option == "digits" and value.isdecimal() else value


def _files(words: list[str], reading: "Reading", outputs: list[Path]) -> dict[str, list["Source"]]:
    from bpestage.corpus.listing import list_corpus
    from bpestage.corpus.sources import check_field_applies

    patterns: dict[str, list[str]] = {}
    for name, path in _named_paths(words):
        patterns.setdefault(name, []).append(path)
    files = {}
    for name, paths in patterns.items():
        with naming(f"--on {name}"):
            files[name] = list_corpus(paths, reading, outputs, held_out=None).sources
    check_field_applies([source.path for each in files.values() for source in each], reading)
    return files


def _samples(
    files: dict[str, list["Source"]], reading: "Reading", total: int | None
) -> dict[str, "Batch"]:
    """The documents that the workflow would draw."""
    from bpestage.corpus.reader import Reader
    from bpestage.corpus.sources import Sources
    from bpestage.training.report.sampling import draw, sample_cuts
    from bpestage.workflow.plan.evaluation import DEFAULT_EVALUATION_BYTES, bytes_of_each, pool_of

    if total == 0:
        raise InputError("--evaluation-bytes: expected a number above 0")
    size, samples = bytes_of_each(total or DEFAULT_EVALUATION_BYTES, len(files)), {}
    for name, paths in files.items():
        sources = Sources.of(list(map(_digested, paths)))
        pool = [source for source, _ in pool_of([sources], size)]
        samples[name] = draw(Reader(sample_cuts(), reading).batches(pool), size)
        if not len(samples[name].documents):
            raise InputError(f"--on {name}: there is no text in {pool[0].path}")
    return samples


def _digested(source: "Source") -> "Source":
    from bpestage.core.digests import digest_file

    if source.digest or source.path == "-":
        return source
    return source._replace(digest=digest_file(os.path.expanduser(source.path)))
