"""`compare`: measures tokenizers side by side in one process, without the workflow."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bpestage.api.loading import Named, files_of, loaded, referenced
from bpestage.api.model import Model
from bpestage.api.progress import Progress
from bpestage.api.samples import list_texts, sample_of
from bpestage.core.errors import InputError
from bpestage.core.files import PathLike, json_bytes, read_json
from bpestage.core.formats.versions import stamped
from bpestage.core.kinds import path_argument
from bpestage.core.options import taking
from bpestage.core.outputs import check_single_file, write_single_file
from bpestage.core.parallel import thread_count
from bpestage.corpus.paths import Paths, check_not_among
from bpestage.evaluation.report.metrics import Contender, evaluate
from bpestage.evaluation.report.spec import ComparisonSpec
from bpestage.exchange.names import column_names
from bpestage.exchange.reference import Reference


@taking(ComparisonSpec)
def compare(
    tokenizers: Iterable[Named] | Mapping[str, Named],
    on: Paths | Mapping[str, Paths],
    *,
    output: PathLike | None = None,
    metrics: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Measure tokenizers side by side on some texts, as `bpestage compare` does.

    Args:
        tokenizers: A list of tokenizers, or a dict from names to tokenizers. Each is a `Model`, a
            name that `load` takes, or a dict with `path` and the options of `load`. The first
            is set against the others.
        on: The files, folders or globs to measure on, each of which gets figures of its own. A
            dict gives them names, and may group several paths under one.
        output: A file to write the HTML page to.
        metrics: A file to write the figures to, as JSON.
        force: Whether to replace a page or figures that `compare` did not write.
        threads: The number of threads. Default: one for each core.
        progress: Whether to show a progress bar. Default: only on a terminal.
        {options}

    Returns:
        The figures, as a workflow's metrics.json has them.

    Examples:
        >>> _ = Path("notes.txt").write_text("slow low")
        >>> figures = compare({"mine": model}, on="notes.txt")
        >>> [(each["name"], each["bytes_per_token"]["overall"]) for each in figures["tokenizers"]]
        [('mine', 2.0)]
    """
    spec, named, threads = ComparisonSpec.of(options), _by_name(tokenizers), thread_count(threads)
    page, table = (
        None if path is None else path_argument(name, path)
        for name, path in [("output", output), ("metrics", metrics)]
    )
    outputs = [path for path in (page, table) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError(f"{outputs[0]}: it cannot hold both the page and the figures")
    check_not_among(files_of(named.values()), outputs, "the models")
    files = list_texts(on, spec.reading, outputs, threads)
    if page:
        check_single_file(page, _is_our_page, force)
    if table:
        check_single_file(table, _are_our_metrics, force)

    contenders, samples, size = [], {}, spec.bytes_of_each(len(files))
    with Progress(progress).bar("Comparing", len(named) + len(files) + 1, " steps") as advance:
        for name, each in named.items():
            contenders.append(_contender(name, each))
            advance(1)
        for name, sources in files.items():
            samples[name] = sample_of(name, sources, spec.reading, size)
            advance(1)
        figures = stamped("metrics", evaluate(contenders, samples, None, threads))
    if table:
        write_single_file(table, json_bytes(figures))
    if page:
        from bpestage.evaluation.report.page import render

        write_single_file(page, render(figures, None, []).encode(errors="backslashreplace"))
    return figures


def _is_our_page(path: Path) -> bool:
    with open(path, "rb") as file:
        return b'<meta name="generator" content="bpestage">' in file.read(1000)


def _are_our_metrics(path: Path) -> bool:
    found = read_json(path)
    return isinstance(found, dict) and found.get("kind") == "metrics" and "format_version" in found


def _by_name(tokenizers: Any) -> dict[str, Model | Reference]:
    has_options = isinstance(tokenizers, Mapping) and "path" in tokenizers
    if has_options or isinstance(tokenizers, str) or not isinstance(tokenizers, Iterable):
        tokenizers = [tokenizers]
    given = list(tokenizers.values() if isinstance(tokenizers, Mapping) else tokenizers)
    if not given:
        raise InputError("there is no tokenizer to compare")
    found = list(map(referenced, given))
    paths = [each.path if isinstance(each, Reference) else "tokenizer" for each in found]
    names = map(str, tokenizers) if isinstance(tokenizers, Mapping) else column_names(paths)
    return dict(zip(names, found, strict=True))


def _contender(name: str, tokenizer: Model | Reference) -> Contender:
    model = loaded(tokenizer)
    return Contender(name, "compared", model._vocabulary, model._origin.fields)
