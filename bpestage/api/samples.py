"""Draws the samples of text that `compare` and `diff` measure on."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from bpestage.core import user_cache
from bpestage.core.digests import digest_value
from bpestage.core.errors import InputError, naming
from bpestage.core.kinds import at_key
from bpestage.core.memo import Memo
from bpestage.corpus.batches import Batch
from bpestage.corpus.listing import examine_contents, list_corpus
from bpestage.corpus.options import Reading
from bpestage.corpus.paths import check_not_among
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Source, Sources, check_field_applies
from bpestage.evaluation.report.spec import TEXTS, pool_of
from bpestage.evaluation.samples.sampling import draw, sample_cuts, shortened
from bpestage.exchange.names import column_names


def list_texts(
    on: Any, reading: Reading, outputs: Sequence[Path], cores: int = 1
) -> dict[str, list[Source]]:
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
            examine = partial(examine_contents, memo, cores=cores)
            files[name] = list_corpus(paths, reading, outputs, examine, held_out=None).sources
        with suppress(OSError):  # Without it, the next comparison is only slower.
            memo.save()
    paths = [source.path for each in files.values() for source in each]
    check_field_applies(paths, reading)
    check_not_among(paths, outputs, "the texts")
    return files


def sample_of(name: str, sources: list[Source], reading: Reading, size: int) -> Batch:
    """Draw the same sample of documents that the workflow would."""
    pool = [source for source, _ in pool_of([Sources.of(sources)], size)]
    sample = draw(Reader(sample_cuts(), reading).batches(pool), size)
    if not len(sample.documents):
        raise InputError(f"on {name}: there is no text in {pool[0].path}")
    return shortened(sample, size)
