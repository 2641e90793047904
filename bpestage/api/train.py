"""`train`: the tokenizers workflow in one process, without the cache."""

import os
from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

from bpestage.api.model import BPE, SplitSetting
from bpestage.api.survey import Corpus, Files, Survey, Texts
from bpestage.core import progress
from bpestage.core.budget import DEFAULT_MEMORY_MB
from bpestage.core.errors import InputError
from bpestage.core.files import PathLike
from bpestage.core.parallel import thread_count
from bpestage.core.strings import read_text
from bpestage.corpus.paths import NoSuchPath, Paths, reading_of
from bpestage.corpus.sources import Reading
from bpestage.tokenizer.exchange.model_folder import origin_after, read_model
from bpestage.tokenizer.exchange.reference import Reference
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.design.layout_yaml import layout_text, read_layout
from bpestage.training.design.verdicts import locked_layout
from bpestage.training.phases import finish, grow
from bpestage.training.portions import parts_of, portions_of
from bpestage.training.recipe import Outline, Recipe

_DEFAULT_SIZE = 32768


def train(
    paths: Paths | Mapping[str, Any] | None = None,
    vocab_size: int | None = None,
    *,
    texts: Iterable[str | bytes | Iterable[str | bytes]] | None = None,
    split: SplitSetting | None = None,
    digits: int | None = None,
    normalize: str | None = None,
    special_tokens: Sequence[str] | None = None,
    roles: Mapping[str, str] | None = None,
    reserved_tokens: int = 0,
    chat_template: PathLike | None = None,
    ties: str = "bytes",
    max_token_bytes: int | None = None,
    extend: PathLike | Mapping[str, Any] | BPE | None = None,
    add_tokens: int | None = None,
    prune: int = 0,
    scripts: Sequence[str] = (),
    layout: PathLike | None = None,
    balance: str = "shares",
    superwords: int = 0,
    max_token_words: int | None = None,
    superwords_across: Sequence[str] = (),
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    text_field: str | Sequence[str] | None = None,
    missing_text: str = "error",
    quoting: str | None = None,
    min_count: int = 1,
    sample: float = 1,
    seed: int = 0,
    memory_mb: int = DEFAULT_MEMORY_MB,
    threads: int | None = None,
    _outputs: Sequence[Path] = (),  # For the command: what it writes is not a source.
) -> BPE:
    """Train a tokenizer on files, folders and globs, or on `texts`.

    `paths` may be a mixture, as a config's `corpus` may.
    `texts` yields documents as `str` or bytes, or batches of them as lists or Arrow arrays.
    `vocab_size` counts the 256 bytes, the learned tokens and the special ones, and is 32,768 unless
    `add_tokens` or `prune` decides it. The other options are a tokenizer's config keys, which
    docs/interface.md lists.

    >>> model = train(texts=["low lower lowest"], vocab_size=259, special_tokens=["<e>"])
    >>> [model.decode(i) for i in range(256, 259)]
    ['lo', 'low', '<e>']
    >>> train(texts=["дж дж дж"], extend=model, add_tokens=2, scripts=["Cyrillic"]).vocab_size
    261
    """
    reading = reading_of(
        {
            "text_field": text_field,
            "missing_text": missing_text,
            "quoting": quoting,
            "include": include,
            "exclude": exclude,
        }
    )
    if (paths is None) == (texts is None) or isinstance(texts, str | bytes):
        raise InputError("give either paths, or texts as an iterable of documents")
    if paths is None and reading != Reading():
        raise InputError(
            "text_field, missing_text, include and exclude apply to paths, and not to texts"
        )
    if isinstance(special_tokens, Mapping | Set):
        raise InputError("special_tokens must be a list; to choose their IDs, use a layout")
    base, commit = _base(extend, split)
    parts = parts_of(paths, vars(reading))
    recipe = Recipe(
        vocab_size=_DEFAULT_SIZE
        if (vocab_size, add_tokens, prune) == (None, None, 0)
        else vocab_size,
        split=split,
        digits=digits,
        normalize=normalize,
        special_tokens=_listed(special_tokens),
        roles=roles or {},
        reserved_tokens=reserved_tokens,
        chat_template=read_text(os.path.expanduser(chat_template)) if chat_template else None,
        ties=ties,
        max_token_bytes=max_token_bytes,
        min_count=min_count,
        sample=sample,
        seed=seed,
        memory_mb=memory_mb,
        text_field=reading.text_field,
        missing_text=reading.missing_text,
        layout=read_layout(layout) if layout else None,
        base=Outline(base.pipeline, len(base)) if base else None,
        add_tokens=add_tokens,
        prune=prune,
        scripts=_listed(scripts),
        portions=portions_of(parts),
        balance=balance,
        superwords=superwords,
        max_token_words=max_token_words,
        superwords_across=_listed(superwords_across),
    )
    try:
        corpora: dict[str, Corpus] = {
            name: Texts(texts)
            if paths is None
            else Files(part["paths"], reading_of(part), _outputs)
            for name, part in parts.items()
        }
    except NoSuchPath as error:
        cure = "" if _outputs else "; to train on strings in place of files, pass `texts=`"
        raise InputError(f"{error}{cure}") from None
    return _train(corpora, recipe, base, commit, thread_count(threads))


def _train(
    corpora: Mapping[str, Corpus],
    recipe: Recipe,
    base: Vocabulary | None,
    commit: str | None,
    threads: int,
) -> BPE:
    survey = Survey(corpora, recipe, threads)
    layout = locked_layout(recipe.layout, survey.token_counts, base) if recipe.layout else None
    with progress.bar(
        "Merging", recipe.size + recipe.prune - len(base or range(256)), " merges"
    ) as advance:
        grown = grow(
            survey.mixture,
            recipe.learning,
            recipe.budget,
            base=base,
            layout=layout,
            advance=advance,
        )
    vocabulary = finish(grown, recipe.finishing)
    fields = {"settings": recipe.recorded(commit), "corpus": survey.description}
    return BPE(
        vocabulary, origin_after(fields, vocabulary, base, layout_text(layout) if layout else None)
    )


def _base(extend: Any, split: object) -> tuple[Vocabulary | None, str | None]:
    """The tokenizer to extend, and its commit if it is from the Hub."""
    if not extend or isinstance(extend, BPE):
        return extend._vocabulary if extend else None, None
    reference = Reference.of(extend).as_base(split)
    return read_model(reference), reference.commit


def _listed(names: Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
