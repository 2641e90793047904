"""Finds the config and checks it. The classes here say which keys it may have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

from bpestage.core.errors import InputError, warn
from bpestage.core.kinds import PATH, Either, ListOf, Misfit, Named, TypeMisfit
from bpestage.core.options import Keys, Options, option, options_of, redeclared
from bpestage.core.yaml_files import as_written, read_config
from bpestage.corpus.options import Sharding
from bpestage.datasets.spec import DatasetSpec
from bpestage.evaluation.language_model.spec import LanguageModelSpec
from bpestage.evaluation.report.spec import TEXTS, ComparisonSpec, SampleOptions
from bpestage.exchange.reference import TOKENIZER
from bpestage.training.spec import VOCAB_SIZE, TrainingSpec
from bpestage.workflow.plan.sweeps import MAX_COMBINATIONS, Sweep, combinations

DEFAULT_CONFIG = Path("config/config.yaml")

_SIZES = ListOf(VOCAB_SIZE, are_distinct=True, may_be_empty=False)


@dataclass(frozen=True, kw_only=True)
class TokenizerEntry(Sharding, SampleOptions, TrainingSpec):
    """One name under `tokenizers`: a training or a sweep of trainings, and their evaluation."""

    vocab_size: Any = redeclared(
        TrainingSpec,
        "vocab_size",
        kind=Either(VOCAB_SIZE, _SIZES, expected=_SIZES.expected),
    )
    holdout: Any = option(
        TEXTS,
        help="Text to evaluate on, which is left out of training. A mapping gives several texts.",
        recorded="never",
    )
    compare: tuple[Any, ...] = option(
        ListOf(TOKENIZER), (), help="Other tokenizers to show in the report.", recorded="never"
    )
    sweep: Mapping[str, Any] | None = option(
        Sweep(),
        help="Lists of values for some of the keys above. Each combination makes a tokenizer.",
        recorded="never",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.corpus is None and (self.needs_corpus or self.sweep or not self.extend):
            raise Misfit("it is required, unless `extend` only adds special tokens", "corpus")
        for key in self.sweep or ():
            if getattr(self, key) != options_of(TrainingSpec)[key].default:
                raise Misfit(f"the entry gives `{key}` too; keep only one of the two", "sweep")
        sizes = len(self.vocab_size) if isinstance(self.vocab_size, tuple) else 1
        if (count := sizes * prod(map(len, (self.sweep or {}).values()))) > MAX_COMBINATIONS:
            cause = f"{count:,} combinations are more than the limit of {MAX_COMBINATIONS}"
            raise Misfit(cause, "sweep" if self.sweep else "vocab_size")

    def designs(self, name: str) -> dict[str, "TokenizerEntry"]:
        """The entry once for each combination of its sweep, by that combination's name.

        Sizes stay together in one design, because they can share a training.
        """
        swept = dict(self.sweep or {})
        sizes = swept.pop("vocab_size", self.vocab_size)
        return {
            design: replace(self, **keys, vocab_size=sizes, sweep=None)
            for design, keys in combinations(name, swept)
        }

    def results(self, name: str) -> dict[str, "TokenizerEntry"]:
        """A design once for each of its sizes, by the name of that size's folder."""
        if not isinstance(self.vocab_size, tuple):
            return {name: self}
        return {f"{name}-{size}": replace(self, vocab_size=size) for size in self.vocab_size}


@dataclass(frozen=True, kw_only=True)
class DatasetEntry(Sharding, DatasetSpec):
    """One name under `datasets`."""


@dataclass(frozen=True, kw_only=True)
class ComparisonEntry(Sharding, ComparisonSpec):
    """One name under `comparisons`."""

    tokenizers: tuple[Any, ...] = option(
        ListOf(TOKENIZER, may_be_empty=False),
        required=True,
        help="The candidates. An entry's name stands for all the tokenizers that it makes.",
    )
    holdout: Any = option(
        TEXTS, required=True, help="Text to measure on. A mapping gives several texts."
    )
    language_model: dict[str, Any] | None = option(
        Keys(LanguageModelSpec), help="Train a small transformer for each candidate, to rank by."
    )


@dataclass(frozen=True, kw_only=True)
class Config(Options):
    problems: tuple[str, ...] = option(
        ListOf(PATH), (), help="Problem files. Each result is named after its file's stem."
    )
    words: tuple[str, ...] = option(
        ListOf(PATH), (), help="Word BPE files. Each result is named after its file's stem."
    )
    tokenizers: dict[str, Any] | None = option(
        Named(Keys(TokenizerEntry), "settings"), help="The tokenizers to train, by name."
    )
    datasets: dict[str, Any] | None = option(
        Named(Keys(DatasetEntry), "settings"), help="The datasets to build, by name."
    )
    comparisons: dict[str, Any] | None = option(
        Named(Keys(ComparisonEntry), "settings"), help="The leaderboards to build, by name."
    )


def complete_config(
    given: Mapping[str, Any], files: Sequence[Path], is_module: bool
) -> Mapping[str, Any]:
    """Load and check the whole config.

    The default file is read unless other files, or a module's config, replace it.
    """
    config, origin = given, "--config"
    written: Mapping[str, Any] = {}  # The config without `--config`.
    if is_module:
        written, origin = given, "the module's config"
    elif files:
        origin = ", ".join(map(str, files))
        for file in files:
            written = _overlaid(written, read_config(file))  # Snakemake lets a repeated key pass.
        config = as_written(given, written)
    elif DEFAULT_CONFIG.exists():
        written, origin = read_config(DEFAULT_CONFIG), str(DEFAULT_CONFIG)
        config = _overlaid(written, given)
    elif not given:
        raise InputError(f"{DEFAULT_CONFIG}: no such file; `bpestage init` writes one")
    checked = _checked(config)
    if isinstance(checked, Misfit):
        is_written = str(checked) == str(_checked(written))
        needs_quotes = isinstance(checked, TypeMisfit) and checked.cause.startswith("expected text")
        advice = "; if that is what you wrote, put it in quotes" if needs_quotes else ""
        raise InputError(f"{origin if is_written else '--config'}: {checked}{advice}")
    if not any(checked.values()):
        warn(f"{origin}: every section is empty, so there is nothing to do")
    return checked


def _checked(config: Mapping[str, Any]) -> dict[str, Any] | Misfit:
    try:
        return Keys(Config).checked(Keys(Config).parsed(config))
    except Misfit as fault:
        return fault


def _overlaid(base: Any, top: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(top, Mapping)):
        return top
    return {**base, **{key: _overlaid(base.get(key), value) for key, value in top.items()}}
