"""`train`: the tokenizers workflow in one process, without the cache."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path

from bpestage import progress
from bpestage.api.model import BPE, load
from bpestage.corpus.batches import batches_of
from bpestage.corpus.driving import feed
from bpestage.corpus.paths import Paths, check_not_among, find_corpus, reading_of, total_bytes
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Reading, describe_corpus
from bpestage.counts.counter import Counts
from bpestage.counts.counting import Counting, Share
from bpestage.design.census import TokenTally
from bpestage.design.verdicts import lock
from bpestage.digests import Hasher
from bpestage.errors import InputError
from bpestage.files import PathLike
from bpestage.inputs.budget import DEFAULT_MEMORY_MB
from bpestage.inputs.layout_yaml import layout_text, read_layout
from bpestage.inputs.recipe import Outline, Recipe
from bpestage.inputs.text import documents_in
from bpestage.parallel import thread_count
from bpestage.training.phases import grow

Texts = Iterable[str | bytes | Iterable[str | bytes]]


def train(
    paths: Paths | None = None,
    vocab_size: int = 32768,
    *,
    texts: Texts | None = None,
    split: str | dict[str, str] | None = None,
    special_tokens: Sequence[str] | None = None,
    ties: str = "bytes",
    max_token_bytes: int | None = None,
    extend: PathLike | BPE | None = None,
    layout: PathLike | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    text_field: str | None = None,
    min_count: int = 1,
    sample: float = 1,
    seed: int = 0,
    memory_mb: int = DEFAULT_MEMORY_MB,
    threads: int | None = None,
    _outputs: Sequence[Path] = (),  # For the command: what it writes is not a source.
) -> BPE:
    """Train a tokenizer on files, folders and globs, or on `texts`.

    `texts` yields documents as `str` or bytes, or batches of them as lists or Arrow arrays.
    `vocab_size` counts the 256 bytes, the learned tokens and the special ones. The other options
    are a tokenizer's config keys, which docs/interface.md lists.

    >>> model = train(texts=["low lower lowest"], vocab_size=259, special_tokens=["<e>"])
    >>> [model.decode(i) for i in range(256, 259)]
    ['lo', 'low', '<e>']
    """
    if (paths is None) == (texts is None) or isinstance(texts, str | bytes):
        raise InputError("give either paths, or texts as an iterable of documents")
    if isinstance(special_tokens, Mapping | Set):
        raise InputError("special_tokens must be a list; to choose their IDs, use a layout")
    if extend and not isinstance(extend, BPE):
        extend = load(extend)
    base = extend._vocabulary if isinstance(extend, BPE) else None
    recipe = Recipe(
        vocab_size=vocab_size,
        split=split,
        special_tokens=[special_tokens]
        if isinstance(special_tokens, str)
        else list(special_tokens or ()),
        ties=ties,
        max_token_bytes=max_token_bytes,
        min_count=min_count,
        sample=sample,
        seed=seed,
        memory_mb=memory_mb,
        text_field=text_field,
        layout=read_layout(layout) if layout else None,
        base=Outline(base.pipeline, len(base)) if base else None,
    )
    reading = reading_of(text_field, include, exclude)
    if paths is None and reading != Reading():
        raise InputError("text_field, include and exclude apply to paths, and not to texts")
    files = [] if paths is None else find_corpus(paths, reading, _outputs)
    sources = [file.path for file in files]
    check_not_among(sources, _outputs, "the sources")
    counts, token_counts, corpus = _survey(recipe, reading, sources, texts, thread_count(threads))
    locked = lock(recipe.layout, token_counts, base) if recipe.layout else None
    with progress.bar("Merging", recipe.vocab_size - len(base or range(256)), " merges") as advance:
        grown = grow(
            counts, recipe.learning, recipe.budget, base=base, layout=locked, advance=advance
        )
    origin = {
        "settings": recipe.recorded(),
        "corpus": corpus,
        "extends": base.digest if base else None,
    }
    vocabulary = grown.finished(recipe.vocab_size, recipe.new_specials)
    return BPE(vocabulary, origin, layout_text(locked) if locked else None)


def _survey(
    recipe: Recipe, reading: Reading, paths: list[str], texts: Texts | None, threads: int
) -> tuple[Counts, list[int] | None, dict[str, object]]:
    """Read the corpus once: its counts, those of a layout's tokens, and its description."""
    pipeline, layout = recipe.pipeline, recipe.layout
    counting = Counting(pipeline, recipe.budget, Share(recipe.sample, recipe.seed))
    takers, cuts = [counting.add], counting.splitter.cuts
    tokens = TokenTally(layout.audited, pipeline.specials) if layout and layout.prunes else None
    if tokens:
        takers, cuts = [*takers, tokens.add], cuts & tokens.splitter.cuts
    with progress.bar("Counting", total_bytes(paths), "B") as advance:
        reader, tally = Reader(cuts, reading, advance), _Tally(advance)
        batches = reader.batches(paths) if texts is None else batches_of(tally.of(texts), cuts)
        feed(batches, takers, threads)
    token_counts = tokens.figures()["token_counts"] if tokens else None
    corpus = describe_corpus(reader.sources) if texts is None else tally.describe()
    return counting.finish(), token_counts, corpus


class _Tally:
    """Describes texts as they pass. Digests are added up, so their order plays no part."""

    def __init__(self, advance: progress.Advance) -> None:
        self._advance = advance
        self._digests = self._texts = self._bytes = 0

    def of(self, texts: Texts) -> Iterator[tuple[str, bytes]]:
        for data in documents_in(texts):
            self._advance(len(data))
            self._digests += Hasher(data).intdigest()
            self._bytes += len(data)
            self._texts += 1
            yield f"text {self._texts - 1}", data

    def describe(self) -> dict[str, object]:
        return {
            "digest": f"xxh128:{self._digests % 2**128:032x}",
            "texts": self._texts,
            "bytes": self._bytes,
        }
