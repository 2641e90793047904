"""`compare`: measures tokenizers side by side in one process, without the workflow."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from bpestage.api.model import BPE
from bpestage.api.progress import Progress
from bpestage.core import user_cache
from bpestage.core.digests import digest_value
from bpestage.core.errors import InputError, naming
from bpestage.core.files import PathLike, write_bytes, write_json
from bpestage.core.formats.versions import stamped
from bpestage.core.kinds import at_key, path_argument
from bpestage.core.memo import Memo
from bpestage.core.options import taking
from bpestage.core.parallel import thread_count
from bpestage.corpus.batches import Batch
from bpestage.corpus.listing import examine_contents, list_corpus
from bpestage.corpus.options import Reading
from bpestage.corpus.paths import Paths, check_not_among
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Source, Sources, check_field_applies
from bpestage.tokenizer.exchange.model_folder import origin_of, read_model
from bpestage.tokenizer.exchange.reference import Reference
from bpestage.training.report.evaluation import Contender, evaluate
from bpestage.training.report.names import column_names
from bpestage.training.report.sampling import draw, sample_cuts
from bpestage.training.report.spec import TEXTS, ComparisonSpec, pool_of

Named = BPE | PathLike | Mapping[str, Any]


@taking(ComparisonSpec)
def compare(
    tokenizers: Iterable[Named] | Mapping[str, Named],
    on: Paths | Mapping[str, Paths],
    *,
    output: PathLike | None = None,
    metrics: PathLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Measure tokenizers side by side on some texts, as `bpestage compare` does.

    Args:
        tokenizers: A list of tokenizers, or a dict from names to tokenizers. Each is a `BPE`, a
            name that `load` takes, or a dict with `path` and the options of `load`. The first
            is set against the others.
        on: The files, folders or globs to measure on, each of which gets figures of its own. A
            dict gives them names, and may group several paths under one.
        output: A file to write the HTML page to.
        metrics: A file to write the figures to, as JSON.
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
    references = [each for each in named.values() if isinstance(each, Reference)]
    check_not_among([file for each in references for file in each.files], outputs, "the models")
    files = _list_texts(on, spec.reading, outputs)

    contenders, samples, size = [], {}, spec.bytes_of_each(len(files))
    with Progress(progress).bar("Comparing", len(named) + len(files) + 1, " steps") as advance:
        for name, each in named.items():
            contenders.append(_contender(name, each))
            advance(1)
        for name, sources in files.items():
            samples[name] = _sample(name, sources, spec.reading, size)
            advance(1)
        figures = stamped("metrics", evaluate(contenders, samples, None, threads))
    if table:
        write_json(table, figures)
    if page:
        from bpestage.training.report.page import render

        write_bytes(page, render(figures, None, []).encode(errors="backslashreplace"))
    return figures


def _by_name(tokenizers: Any) -> dict[str, BPE | Reference]:
    has_options = isinstance(tokenizers, Mapping) and "path" in tokenizers
    if has_options or isinstance(tokenizers, str) or not isinstance(tokenizers, Iterable):
        tokenizers = [tokenizers]
    given = list(tokenizers.values() if isinstance(tokenizers, Mapping) else tokenizers)
    if not given:
        raise InputError("there is no tokenizer to compare")
    found = [each if isinstance(each, BPE) else Reference.named(each) for each in given]
    paths = [each.path if isinstance(each, Reference) else "tokenizer" for each in found]
    names = map(str, tokenizers) if isinstance(tokenizers, Mapping) else column_names(paths)
    return dict(zip(names, found, strict=True))


def _contender(name: str, tokenizer: BPE | Reference) -> Contender:
    if isinstance(tokenizer, BPE):
        return Contender(name, "compared", tokenizer._vocabulary, tokenizer._origin.fields)
    return Contender(name, "compared", read_model(tokenizer), origin_of(tokenizer).fields)


def _list_texts(on: Any, reading: Reading, outputs: Sequence[Path]) -> dict[str, list[Source]]:
    """List the files of each named text. Their digests choose the sample, so they are cached."""
    with at_key("on"):
        texts = TEXTS.checked(on)
    if not texts:
        raise InputError("on: there is no text to measure on")
    if not isinstance(texts, dict):
        texts = {name: [path] for name, path in zip(column_names(texts), texts, strict=True)}
    files = {}
    for name, paths in texts.items():
        memo = Memo(user_cache.path_for(f"digests-{digest_value([os.getcwd(), paths])}.json"))
        with naming(f"on {name}"):
            examine = partial(examine_contents, memo)
            files[name] = list_corpus(paths, reading, outputs, examine, held_out=None).sources
        with suppress(OSError):  # Without it, the next comparison is only slower.
            memo.save()
    paths = [source.path for each in files.values() for source in each]
    check_field_applies(paths, reading)
    check_not_among(paths, outputs, "the texts")
    return files


def _sample(name: str, sources: list[Source], reading: Reading, size: int) -> Batch:
    """Draw the same sample of documents that the workflow would."""
    pool = [source for source, _ in pool_of([Sources.of(sources)], size)]
    sample = draw(Reader(sample_cuts(), reading).batches(pool), size)
    if not len(sample.documents):
        raise InputError(f"on {name}: there is no text in {pool[0].path}")
    return sample
