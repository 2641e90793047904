"""Works out what a training's options mean: the size, the pipeline and the special tokens."""

import os
from dataclasses import replace
from itertools import count, filterfalse, islice
from typing import Any, NamedTuple

from bpestage.core.budget import Budget
from bpestage.core.errors import InputError, excerpt
from bpestage.core.lazy import cached_property
from bpestage.core.limits import MAX_VOCAB_SIZE
from bpestage.core.options import options_of
from bpestage.core.strings import read_text
from bpestage.corpus.parts import WHOLE
from bpestage.exchange.settings_files import chat_templates, roles_of
from bpestage.text.model_settings import BPE, UNIGRAM
from bpestage.text.pipeline import Pipeline, PipelineOptions
from bpestage.text.splits import DEFAULT, REGEX, Split
from bpestage.text.unicode.sets import lookup
from bpestage.tokenizer.token_kinds import SPARE_NAME
from bpestage.training.design.layout_yaml import read_layout
from bpestage.training.learning import Learning, size_after
from bpestage.training.portions import Portion, check_balance
from bpestage.training.spec import UNUSED, TrainingSpec
from bpestage.training.superword_settings import DEFAULT_WORDS, Superwords, widened

_ONLY_FOR_BPE = ("layout", "ties", "balance", "superwords", "max_token_words", "superwords_across")
# The largest draw fits the default memory budget even if no pre-token in it recurs.
_DRAWN_BYTES_PER_ID, _SMALLEST_DRAW, _LARGEST_DRAW = 384, 1 << 23, 1 << 26
_WORDS = " *[^ ]+| +"
# The key of `Pipeline.kept` for the spare tokens that a version had before it filled some. Planning
# knows no IDs, and so not which were filled. All their names therefore stay taken.
_SPARES = "spares"


class Outline(NamedTuple):
    """What planning needs of a tokenizer that may not be built yet."""

    pipeline: Pipeline
    size: int
    may_be_smaller: bool = False  # Only the training can count the unused tokens, or a script's.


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
        self._check_algorithm()
        self._check_adapting()
        self._check_superwords()
        self._check_room()
        check_balance(self.portions, spec.balance)
        _ = self.pipeline  # Building it here refuses a bad pipeline early.

    @property
    def size(self) -> int:
        """The number of IDs, or an upper bound if the outline says `may_be_smaller`."""
        spec = self.spec
        if spec.vocab_size is not None or not self.base:
            return spec.vocab_size or 0
        return size_after(self.base.size, spec.n_pruned, spec.add_tokens) + len(self.new_specials)

    @property
    def algorithm(self) -> str:
        return self.base.pipeline.model.algorithm if self.base else self.spec.algorithm

    @property
    def outline(self) -> Outline:
        is_open = self.spec.vocab_size is None and not self._knows_base_size
        return Outline(self.pipeline, self.size, is_open)

    @property
    def is_prefix_of_larger(self) -> bool:
        """Whether cutting the same training at a larger size would give this one's result."""
        grows = not self.base or self.size - len(self.new_specials) > self.base.size
        return grows and not self.spec.superwords and self.algorithm == BPE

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

    @property
    def sampling(self) -> dict[str, Any]:
        """What is counted of each part: a share of its documents, or a draw of `sample_bytes`."""
        spec, size = self.spec, 0
        is_drawn = spec.algorithm == UNIGRAM and not self.base and spec.sample is None
        if is_drawn and self._bare.split.spans_words:
            wanted = max(_DRAWN_BYTES_PER_ID * self.size, _SMALLEST_DRAW)
            size = min(wanted, _LARGEST_DRAW // len(self.portions))
        return {
            "sample": spec.sample or 1.0,
            "sample_bytes": size,
            "seed": spec.seed,
        }

    @cached_property
    def counting_pipeline(self) -> Pipeline:
        """The pipeline that cuts the corpus for counting."""
        split = self._bare.split
        if self.spec.prune == UNUSED and self._bare.model.characters and split == Split("none"):
            split = Split(REGEX, _WORDS)  # The usual, finer cuts would hide some tokens' uses.
        return self._with_split(split).for_counting()

    @cached_property
    def pipeline(self) -> Pipeline:
        """The finished tokenizer's pipeline, with its roles and its chat template."""
        spec, split = self.spec, self._bare.split
        split = widened(split, spec.superwords_across) if spec.superwords else split
        settings = {f"{role}_token": name for role, name in (spec.roles or {}).items()}
        settings |= {"chat_template": self._chat_template} if self._chat_template else {}
        pipeline = self._with_split(split).configured(settings).with_model(algorithm=self.algorithm)
        if not spec.placed:
            return pipeline
        spares = sorted(filter(SPARE_NAME.fullmatch, self._inherited.specials))
        return replace(pipeline, kept={**pipeline.kept, _SPARES: spares})

    @property
    def learning(self) -> Learning:
        spec, superwords, templates = self.spec, None, chat_templates(self.pipeline)
        if spec.superwords:
            words = DEFAULT_WORDS if spec.max_token_words is None else spec.max_token_words
            pipeline = self.pipeline.for_counting()
            superwords = Superwords(spec.superwords, pipeline, words, spec.sample or 1, spec.seed)
        return Learning(
            size=self.size - len(self.new_specials) if spec.vocab_size else 0,
            n_specials=len(self.new_specials) if spec.vocab_size and spec.prune else 0,
            split=self._with_split(self._bare.split).split,
            normalize=self.pipeline.normal_form,
            ties=spec.ties,
            max_token_bytes=spec.max_token_bytes,
            min_count=spec.min_count,
            prune=spec.n_pruned,
            pruned_scripts=list(spec.pruned_scripts),
            prunes_unused=spec.prune == UNUSED,
            placed=spec.placed,
            named_spares=self._named_spares,
            # These two are given only where they matter, so that changing them seldom trains again.
            templates=list(templates.values()) if spec.prune or spec.placed else [],
            role_tokens=sorted(roles_of(self.pipeline).values()) if spec.placed else [],
            add_tokens=spec.add_tokens,
            scripts=list(spec.scripts),
            balance=spec.balance,
            superwords=superwords,
            algorithm=spec.algorithm,
        )

    def plain(self) -> "Recipe":
        """The recipe of a baseline: plain BPE with the same split, size and special tokens."""
        pipeline = self._bare.for_counting()
        shared = (
            "corpus",
            "ties",
            "max_token_bytes",
            "min_count",
            "memory_mb",
            "balance",
            "sample",
            "seed",
        )
        spec = TrainingSpec(
            vocab_size=self.size,
            split=pipeline.split,
            normalize=pipeline.normal_form or None,
            special_tokens=tuple(name for name in pipeline.specials if len(name.encode()) > 1),
            **{name: getattr(self.spec, name) for name in shared},
        )
        return Recipe(spec)

    def recorded(self, base_commit: str | None) -> dict[str, Any]:
        """The settings as a manifest gives them. The training corrects a size that is a bound."""
        split = self._inherited.changed(PipelineOptions(split=self.spec.split)).split
        return self.spec.recorded() | {
            "vocab_size": self.size,
            "sample": None if self.sampling["sample_bytes"] else self.sampling["sample"],
            "split": split.to_setting(),
            "layout": self.layout.digest if self.layout else None,
            **({"algorithm": self.algorithm} if self.algorithm != BPE else {}),
            **({"base_commit": base_commit} if base_commit else {}),
        }

    @cached_property
    def _inherited(self) -> Pipeline:
        pipeline = self.base.pipeline if self.base else Pipeline(split=Split(DEFAULT))
        in_layout = self.layout.specials if self.layout else ()
        spares = pipeline.kept.get(_SPARES, ())
        return pipeline.with_specials([*spares, *self.spec.placed, *in_layout])

    @property
    def _named_spares(self) -> list[str]:
        """The base's spare tokens that the options name, and that a version may have replaced."""
        named = {*self.spec.special_tokens, *(self.spec.roles or {}).values()}
        return sorted(named.intersection(self._inherited.kept.get(_SPARES, ())))

    @property
    def _knows_base_size(self) -> bool:
        """Whether it is known before the training how many of the base's tokens will stay."""
        is_open = self.spec.prune and not self.spec.n_pruned
        return not (is_open or (self.base and self.base.may_be_smaller))

    @property
    def _n_given(self) -> int:
        """The fewest tokens that the training can start from."""
        if self.base and self._knows_base_size:
            return self.base.size - self.spec.n_pruned
        return 0 if self.base else 256

    @cached_property
    def _bare(self) -> Pipeline:
        """The pipeline before a layout adds its literals to the split."""
        return self._inherited.changed(self.spec).with_specials(self.new_specials)

    def _with_split(self, split: Split) -> Pipeline:
        return replace(self._bare, split=self.layout.apply_to(split) if self.layout else split)

    def _check_algorithm(self) -> None:
        spec, model = self.spec, self._inherited.model
        if self.base and spec.algorithm not in (BPE, model.algorithm):
            raise InputError(
                f"algorithm: an extension keeps that of its base, which is {model.algorithm}"
            )
        for key in _ONLY_FOR_BPE if self.algorithm != BPE else ():
            if getattr(spec, key) != options_of(TrainingSpec)[key].default:
                advice = "; for tokens across words, set `split: lines`" * (
                    key == "superwords" and not self.base
                )
                raise InputError(
                    f"{key}: only BPE has it, and the algorithm is {self.algorithm}{advice}"
                )
        if model.algorithm == BPE and model.has_affixes:
            raise InputError(
                "extend: a BPE with a subword prefix or a word suffix cannot be extended"
            )
        is_unusual = self._inherited.is_lossy or self._inherited.split.over_bytes
        if (spec.layout or spec.superwords) and (is_unusual or self._inherited.early_splits):
            raise InputError(
                "layout and superwords: the base's normalizers or splits rule them out"
            )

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
        if spec.prune == UNUSED and ((spec.sample or 1) < 1 or spec.min_count > 1):
            raise InputError(
                "prune: `unused` must see the whole corpus, so leave out `sample` and `min_count`"
            )
        if (
            spec.prune == UNUSED
            and self._bare.for_counting()
            != self._inherited.with_specials(self.new_specials).for_counting()
        ):
            raise InputError(
                "prune: `unused` keeps the base's cuts, so keep its split and normal form"
            )
        if not spec.gives_size(bool(self.base)):
            raise InputError("give `vocab_size`, or with `extend`, `add_tokens` or `prune`")
        for key, names in [("scripts", spec.scripts), ("prune.scripts", spec.pruned_scripts)]:
            for name in names:
                if not lookup(name, ["script"]):
                    raise InputError(
                        f"{key}: {excerpt(name)} is no Unicode script, such as Han or Cyrillic"
                    )
        if spec.placed and not self.base:
            raise InputError(
                "special_tokens: only an extension can give them IDs; list them, or use a `layout`"
            )
        for name in spec.placed:
            if self.layout and name in [*self.layout.specials, *self.layout.fixed]:
                raise InputError(f"special_tokens: the layout gives {excerpt(name)} its ID already")
        if self.layout and spec.vocab_size is None:
            raise InputError("layout: it needs `vocab_size`")
        if self.layout and self._inherited.model.characters:
            raise InputError("layout: it needs a tokenizer that merges bytes, not characters")

    def _check_superwords(self) -> None:
        spec = self.spec
        if not spec.superwords:
            if spec.max_token_words is not None or spec.superwords_across:
                raise InputError("max_token_words and superwords_across need `superwords`")
        elif self._inherited.model.characters:
            raise InputError("superwords: they need a tokenizer that merges bytes")
        elif spec.vocab_size is None:
            if spec.superwords > (spec.add_tokens or 0):
                raise InputError("superwords: they are among the `add_tokens`, so cannot be more")
        elif spec.superwords > self.size - self._n_given:
            raise InputError(f"superwords: vocab_size leaves no room for {spec.superwords:,}")

    def _check_room(self) -> None:
        """Refuse a size that is sure to be too small. The phases check what depends on a base."""
        needed, what = self._n_given, "the tokenizer that it extends" if self.base else "the bytes"
        if self.layout and self.layout.bands and not self.base:
            what = f"the layout, up to band {self.layout.bands[-1].name!r}, and {what}"
            needed = self.layout.extent
        if self.size < needed + len(self.new_specials):
            specials = f" and {len(self.new_specials)} special tokens" if self.new_specials else ""
            raise InputError(
                f"vocab_size: {self.size} is too small for {what} ({needed} IDs){specials}"
            )
        if self.size > MAX_VOCAB_SIZE:
            raise InputError(f"{self.size:,} IDs are more than the limit of {MAX_VOCAB_SIZE:,}")
