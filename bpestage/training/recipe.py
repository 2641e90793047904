"""Works out what a training's options mean: the size, the pipeline and the special tokens."""

import os
from dataclasses import replace
from itertools import count, filterfalse, islice
from typing import Any, NamedTuple

from bpestage.core.budget import Budget
from bpestage.core.errors import InputError, excerpt
from bpestage.core.lazy import cached_property
from bpestage.core.limits import MAX_VOCAB_SIZE
from bpestage.core.strings import read_text
from bpestage.text.pipeline import Pipeline, PipelineOptions
from bpestage.text.splits import DEFAULT, Split
from bpestage.text.unicode.sets import lookup
from bpestage.training.design.layout_yaml import read_layout
from bpestage.training.learning import Learning
from bpestage.training.portions import WHOLE, Portion, check_balance
from bpestage.training.spec import TrainingSpec
from bpestage.training.superword_settings import DEFAULT_WORDS, Superwords, widened


class Outline(NamedTuple):
    """What planning needs of a tokenizer that may not be built yet."""

    pipeline: Pipeline
    size: int


class Recipe:
    """One training's resolved settings, shared by the command, Python and the workflow.

    Creating a recipe reads the layout and the chat template, and refuses options that conflict.
    `base` is the outline of the tokenizer to extend.
    """

    def __init__(self, spec: TrainingSpec, base: Outline | None = None) -> None:
        self.spec, self.base = spec, base
        self.layout = read_layout(spec.layout) if spec.layout else None
        template = spec.chat_template
        if template and ("{{" in template or "{%" in template):
            raise InputError("chat_template: expected the path of a file, found a template's text")
        self._chat_template = read_text(os.path.expanduser(template)) if template else None
        self.portions = {name: part.portion for name, part in spec.parts.items()}
        self.portions = self.portions or {WHOLE: Portion()}
        self._check_adapting()
        self._check_superwords()
        self._check_room()
        check_balance(self.portions, spec.balance)
        _ = self.pipeline  # Building it here refuses a bad pipeline early.

    @property
    def shrinks(self) -> bool:
        """Whether the training only prunes. Then later IDs move down to close the gaps."""
        spec = self.spec
        if not (self.base and spec.prune) or spec.add_tokens or self.layout:
            return False
        return spec.vocab_size in (None, self.base.size - spec.prune + len(self.new_specials))

    @property
    def size(self) -> int:
        spec = self.spec
        if spec.vocab_size is not None or not self.base:
            return spec.vocab_size or 0
        growth = -spec.prune if self.shrinks else max((spec.add_tokens or 0) - spec.prune, 0)
        return self.base.size + growth + len(self.new_specials)

    @cached_property
    def new_specials(self) -> list[str]:
        """The special tokens that come last, since neither the layout nor the base has them."""
        spec, known = self.spec, {token.content for token in self._inherited.added}
        names = (f"<|reserved_special_token_{i}|>" for i in count())
        taken = known.union(spec.special_tokens)
        spares = list(islice(filterfalse(taken.__contains__, names), spec.reserved_tokens))
        # A role may name a spare token, which then keeps its place.
        roles = [name for name in (spec.roles or {}).values() if name not in spares]
        named = dict.fromkeys([*spec.special_tokens, *roles])
        return [*(name for name in named if name not in known), *spares]

    @property
    def budget(self) -> Budget:
        trains_on_all = self.spec.min_count == 1 and not self.base
        return Budget(self.spec.memory_mb, trains_on_all)

    @cached_property
    def counting_pipeline(self) -> Pipeline:
        """The pipeline that cuts the corpus for counting."""
        return self._with_split(self._bare.split).for_counting()

    @cached_property
    def pipeline(self) -> Pipeline:
        """The finished tokenizer's pipeline, with its roles and its chat template."""
        spec, split = self.spec, self._bare.split
        split = widened(split, spec.superwords_across) if spec.superwords else split
        settings = {f"{role}_token": name for role, name in (spec.roles or {}).items()}
        settings |= {"chat_template": self._chat_template} if self._chat_template else {}
        return self._with_split(split).configured(settings)

    @property
    def learning(self) -> Learning:
        spec, superwords = self.spec, None
        if spec.superwords:
            words = DEFAULT_WORDS if spec.max_token_words is None else spec.max_token_words
            pipeline = self.pipeline.for_counting()
            superwords = Superwords(spec.superwords, pipeline, words, spec.sample, spec.seed)
        return Learning(
            size=self.size - len(self.new_specials),
            split=self._with_split(self._bare.split).split,
            normalize=self.pipeline.normalize,
            ties=spec.ties,
            max_token_bytes=spec.max_token_bytes,
            min_count=spec.min_count,
            prune=spec.prune,
            add_tokens=0 if self.shrinks else spec.add_tokens,
            scripts=list(spec.scripts),
            balance=spec.balance,
            superwords=superwords,
        )

    def plain(self) -> "Recipe":
        """The recipe of a baseline: plain BPE with the same split, size and special tokens."""
        pipeline = self._bare.for_counting()
        shared = ("corpus", "ties", "max_token_bytes", "min_count", "memory_mb", "balance")
        spec = TrainingSpec(
            vocab_size=self.size,
            split=pipeline.split,
            normalize=pipeline.normalize or None,
            special_tokens=tuple(name for name in pipeline.specials if len(name.encode()) > 1),
            **{name: getattr(self.spec, name) for name in shared},
        )
        return Recipe(spec)

    def recorded(self, base_commit: str | None) -> dict[str, Any]:
        """The settings as a manifest gives them."""
        split = self._inherited.changed(PipelineOptions(split=self.spec.split)).split
        return self.spec.recorded() | {
            "vocab_size": self.size,
            "split": split.to_setting(),
            "layout": self.layout.digest if self.layout else None,
            **({"base_commit": base_commit} if base_commit else {}),
        }

    @cached_property
    def _inherited(self) -> Pipeline:
        pipeline = self.base.pipeline if self.base else Pipeline(split=Split(DEFAULT))
        return pipeline.with_specials(self.layout.specials if self.layout else ())

    @cached_property
    def _bare(self) -> Pipeline:
        """The pipeline before a layout adds its literals to the split."""
        return self._inherited.changed(self.spec).with_specials(self.new_specials)

    def _with_split(self, split: Split) -> Pipeline:
        return replace(self._bare, split=self.layout.apply_to(split) if self.layout else split)

    def _check_adapting(self) -> None:
        spec = self.spec
        given = {
            "add_tokens": spec.add_tokens is not None,
            "prune": spec.prune,
            "scripts": spec.scripts,
        }
        for name, is_given in given.items():
            if is_given and not self.base:
                raise InputError(f"{name}: it needs a tokenizer to `extend`")
        if spec.vocab_size is not None and spec.add_tokens is not None:
            raise InputError("`vocab_size` and `add_tokens` both give the size; give only one")
        if spec.vocab_size is None and spec.add_tokens is None and not spec.prune:
            raise InputError("give `vocab_size`, or with `extend`, `add_tokens` or `prune`")
        for name in spec.scripts:
            if not lookup(name, ["script"]):
                raise InputError(
                    f"scripts: {excerpt(name)} is no Unicode script, such as Han or Cyrillic"
                )
        if self.layout and spec.vocab_size is None:
            raise InputError("layout: it needs `vocab_size`")
        if self.layout and self._inherited.characters:
            raise InputError("layout: it needs a tokenizer that merges bytes, not characters")

    def _check_superwords(self) -> None:
        spec = self.spec
        if not spec.superwords:
            if spec.max_token_words is not None or spec.superwords_across:
                raise InputError("max_token_words and superwords_across need `superwords`")
        elif self._inherited.characters:
            raise InputError("superwords: they need a tokenizer that merges bytes")
        elif spec.add_tokens is not None or self.shrinks:
            if spec.superwords > (spec.add_tokens or 0):
                raise InputError("superwords: they are among the `add_tokens`, so cannot be more")
        elif spec.superwords > self.size - (self.base.size - spec.prune if self.base else 256):
            raise InputError(f"superwords: vocab_size leaves no room for {spec.superwords:,}")

    def _check_room(self) -> None:
        needed, what = 256, "the bytes"
        if self.base:
            needed = self.base.size - (self.spec.prune if self.shrinks else 0)
            what = "the tokenizer that it extends"
        if self.layout and self.layout.bands:
            what = f"the layout, up to band {self.layout.bands[-1].name!r}, and {what}"
            needed = self.layout.above(needed).end if self.base else self.layout.extent
        if self.size < needed + len(self.new_specials):
            specials = f" and {len(self.new_specials)} special tokens" if self.new_specials else ""
            raise InputError(
                f"vocab_size: {self.size} is too small for {what} ({needed} IDs){specials}"
            )
        if self.size > MAX_VOCAB_SIZE:
            raise InputError(f"{self.size:,} IDs are more than the limit of {MAX_VOCAB_SIZE:,}")
