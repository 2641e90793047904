"""`train`: the steps of a training in one process, without the workflow's cache."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bpestage.adapting.origins import Base, origin_after
from bpestage.api.model import Model, model_of
from bpestage.api.progress import Progress
from bpestage.api.survey import Corpus, Files, Survey, Texts
from bpestage.core.errors import InputError, InputTypeError
from bpestage.core.options import taking
from bpestage.core.parallel import thread_count
from bpestage.corpus.options import Reading
from bpestage.corpus.parts import WHOLE
from bpestage.corpus.paths import NoSuchPath, Paths, check_not_among
from bpestage.exchange.model_folder import (
    check_can_save,
    files_replaced_in,
    origin_of,
    read_model,
)
from bpestage.exchange.reference import Reference
from bpestage.training.design.layout_yaml import layout_text
from bpestage.training.design.locking import locked_layout
from bpestage.training.phases import finish, grow
from bpestage.training.recipe import Outline, Recipe
from bpestage.training.spec import TrainingSpec

_DEFAULT_SIZE = 32768


@taking(TrainingSpec, "corpus", "vocab_size")
def train(
    paths: Paths | Mapping[str, Any] | None = None,
    vocab_size: int | None = None,
    *,
    texts: Iterable[str | bytes | Iterable[str | bytes]] | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Model:
    """Train a tokenizer on files or on strings, and return it.

    Args:
        paths: The files, folders or globs to learn from, or a mixture as in a config's `corpus`.
        vocab_size: The number of IDs, with the 256 bytes and the special tokens. Default: 32,768,
            unless `add_tokens` or `prune` decides it, or `extend` only adds special tokens.
        texts: Documents to learn from in place of `paths`: strings or bytes, or batches of them
            as lists or Arrow arrays.
        threads: The number of threads. Default: one for each core.
        progress: Whether to show progress bars. Default: only on a terminal.
        {options}

    Examples:
        >>> model = train(texts=["low lower lowest"], vocab_size=259, special_tokens=["<e>"])
        >>> [model.decode(i) for i in range(256, 259)]
        ['lo', 'low', '<e>']

        `extend` also takes a tokenizer that is in memory:

        >>> train(texts=["дж дж дж"], extend=model, add_tokens=2, scripts=["Cyrillic"]).vocab_size
        261
    """
    if "corpus" in options:
        raise InputTypeError("corpus: in Python, pass the corpus as the first argument, `paths`")
    if others := sorted(options.keys() & {"holdout", "compare", "evaluation_bytes", "shard_bytes"}):
        raise InputTypeError(f"{others[0]}: only the workflow takes this key; see `compare`")
    base = None
    if isinstance(options.get("extend"), Model):
        given = options.pop("extend")
        base = Base(given._vocabulary, given._origin.lineage)
    spec = TrainingSpec.of({**options, "corpus": paths, "vocab_size": vocab_size})
    if not spec.gives_size(bool(base or spec.extend)):
        spec = replace(spec, vocab_size=_DEFAULT_SIZE)
    n_given = (paths is not None) + (texts is not None)
    if not spec.needs_corpus <= n_given <= 1 or isinstance(texts, str | bytes):
        raise InputError("give either paths, or texts as an iterable of documents")
    if texts is not None and spec.reading != Reading():
        raise InputError("text_field, include and the like apply to paths, and not to texts")
    try:
        return _train(spec, threads, Progress(progress), texts=texts, base=base)
    except NoSuchPath as error:
        raise InputError(f"{error}; to train on strings, and not files, pass `texts=`") from None


def train_into(folder: Path, spec: TrainingSpec, threads: int | None, force: bool) -> None:
    """Train and save. A folder that cannot take the tokenizer is refused before the training."""
    outputs = [folder, *files_replaced_in(folder)]
    base = [Reference.named(spec.extend).path] if spec.extend else []
    starts = [*base, *filter(None, [spec.layout, spec.chat_template])]
    check_not_among(starts, outputs, "what the training starts from")
    check_can_save(folder, force)
    _train(spec, threads, Progress(), outputs=outputs).save(folder, force=force)


def _train(
    spec: TrainingSpec,
    threads: int | None,
    progress: Progress,
    *,
    texts: object = None,
    base: Base | None = None,
    outputs: Sequence[Path] = (),
) -> Model:
    """Run a training. `outputs` are paths that the caller will write, so they are not sources."""
    commit = None
    if spec.extend:
        reference = Reference.named(spec.extend).as_base(spec.split)
        base, commit = Base(read_model(reference), origin_of(reference).lineage), reference.commit
    start = base.vocabulary if base else None
    recipe = Recipe(spec, Outline(start.pipeline, len(start)) if start else None)
    cores = thread_count(threads)
    corpora: dict[str, Corpus] = {
        name: Files(part.paths, part.reading, outputs, cores) for name, part in spec.parts.items()
    }
    survey = Survey(
        corpora or {WHOLE: Texts(() if texts is None else texts)}, recipe, cores, progress
    )
    layout = locked_layout(recipe.layout, survey.token_counts, start) if recipe.layout else None
    n_merges = recipe.size + spec.n_pruned - len(start or range(256))
    label = "Pruning" if spec.algorithm != "bpe" and not start else "Merging"
    with progress.bar(label, n_merges, " tokens") as advance:
        grown = grow(
            survey.mixture,
            recipe.learning,
            recipe.budget,
            base=start,
            layout=layout,
            advance=advance,
        )
    finished = finish(grown, spec.vocab_size, recipe.new_specials)
    vocabulary = finished.vocabulary.keeping(recipe.pipeline.kept)
    settings = recipe.recorded(commit) | {"vocab_size": finished.size}
    fields = {"settings": settings, "corpus": survey.description, "pruned": finished.pruned}
    locked = layout_text(layout) if layout else None
    return model_of(vocabulary, origin_after(fields, vocabulary, base, locked))
