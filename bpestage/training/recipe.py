"""The settings of one training, checked the same way behind every door."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

from bpestage.core.budget import DEFAULT_MEMORY_MB, Budget
from bpestage.core.errors import InputError, excerpt
from bpestage.core.lazy import cached_property
from bpestage.core.limits import MAX_VOCAB_SIZE
from bpestage.core.strings import any_case, is_text, is_whole
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import DEFAULT, Split
from bpestage.text.unicode.sets import lookup
from bpestage.training.design.layout import Layout
from bpestage.training.portions import WHOLE, Portion, check_balance
from bpestage.training.superword_settings import DEFAULT_WORDS, Superwords, widened

TIES = ("bytes", "huggingface")
ROLES = ("bos", "eos", "pad", "unk", "sep", "cls", "mask")


class Outline(NamedTuple):
    """What planning needs of a tokenizer that may not be built yet."""

    pipeline: Pipeline
    size: int


@dataclass(frozen=True)
class Learning:
    """All that decides the merges, besides the counts, the base and the layout."""

    size: int
    split: Split
    normalize: str = ""
    ties: str = "bytes"
    max_token_bytes: int | None = None
    min_count: int = 1
    prune: int = 0
    add_tokens: int | None = None
    scripts: Sequence[str] = ()
    balance: str = "shares"
    superwords: Superwords | None = None

    def to_json(self) -> dict[str, Any]:
        superwords = self.superwords and self.superwords.to_json()
        return {**vars(self), "split": self.split.to_json(), "superwords": superwords}

    @classmethod
    def of_json(cls, data: dict[str, Any]) -> "Learning":
        superwords = data["superwords"] and Superwords.of_json(data["superwords"])
        return cls(**{**data, "split": Split.of_json(data["split"]), "superwords": superwords})


@dataclass(frozen=True)
class Finishing:
    """What makes one tokenizer of a training's vocabulary, which may serve several."""

    size: int
    specials: list[str]  # Those that come last, since neither layout nor base gives them an ID.
    settings: dict[str, str]  # For tokenizer_config.json.


@dataclass(frozen=True)
class Recipe:
    vocab_size: int | None = None
    split: object = None  # As a config gives it, or a `Split`.
    digits: int | None = None
    normalize: str | None = None
    special_tokens: Sequence[str] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    reserved_tokens: int = 0
    chat_template: str | None = None  # Its text.
    ties: str = "bytes"
    max_token_bytes: int | None = None
    min_count: int = 1
    sample: float = 1
    seed: int = 0
    memory_mb: int = DEFAULT_MEMORY_MB
    text_field: str | Sequence[str] | None = None  # As a `Reading` has it.
    missing_text: str = "error"
    layout: Layout | None = None
    base: Outline | None = None  # Of the tokenizer to extend, which the next three need.
    add_tokens: int | None = None
    prune: int = 0
    scripts: Sequence[str] = ()
    portions: Mapping[str, Portion] = field(default_factory=lambda: {WHOLE: Portion()})
    balance: str = "shares"
    superwords: int = 0  # The next two need some.
    max_token_words: int | None = None
    superwords_across: Sequence[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "normalize", any_case(self.normalize))
        for name, lowest in [("min_count", 1), ("seed", 0), ("memory_mb", 256), ("prune", 0)]:
            self._check_whole(name, lowest)
        self._check_whole("reserved_tokens", 0, MAX_VOCAB_SIZE)
        for name, lowest in [("vocab_size", 256), ("add_tokens", 0), ("max_token_bytes", 1)]:
            if getattr(self, name) is not None:
                self._check_whole(
                    name, lowest, MAX_VOCAB_SIZE if name != "max_token_bytes" else None
                )
        if not isinstance(self.sample, Real) or not 0 < self.sample <= 1:
            raise InputError(
                f"sample: expected a share above 0 and up to 1, found {excerpt(self.sample)}"
            )
        if self.ties not in TIES:
            raise InputError(f"ties: expected {' or '.join(TIES)}, found {excerpt(self.ties)}")
        self._check_special_tokens()
        self._check_adapting()
        self._check_superwords()
        self._check_room()
        check_balance(self.portions, self.balance)
        _ = self.pipeline  # A bad one is refused now.

    def _check_whole(self, name: str, lowest: int, highest: int | None = None) -> None:
        value = getattr(self, name)
        if not is_whole(value) or not lowest <= value <= (highest or 1 << 62):
            bounds = f"from {lowest} to {highest:,}" if highest else f"{lowest} or more"
            raise InputError(f"{name}: expected a whole number, {bounds}, found {excerpt(value)}")
        object.__setattr__(self, name, int(value))  # JSON takes no numpy integers.

    def _check_special_tokens(self) -> None:
        if not isinstance(self.roles, Mapping) or set(self.roles) - set(ROLES):
            raise InputError(
                f"roles: expected tokens for {', '.join(ROLES)}, found {excerpt(self.roles)}"
            )
        for key, names in [("special_tokens", self.special_tokens), ("roles", self.roles.values())]:
            for name in names:
                if not is_text(name) or len(name.encode()) < 2:
                    raise InputError(
                        f"{key}: expected text of two or more bytes, found {excerpt(name)}"
                    )
        if len(set(self.special_tokens)) < len(self.special_tokens):
            twice = next(s for s in self.special_tokens if self.special_tokens.count(s) > 1)
            raise InputError(f"special_tokens: {excerpt(twice)} is listed twice")

    def _check_adapting(self) -> None:
        given = {
            "add_tokens": self.add_tokens is not None,
            "prune": self.prune,
            "scripts": self.scripts,
        }
        for name, is_given in given.items():
            if is_given and not self.base:
                raise InputError(f"{name}: it needs a tokenizer to `extend`")
        if self.vocab_size is not None and self.add_tokens is not None:
            raise InputError("`vocab_size` and `add_tokens` both give the size; give only one")
        if self.vocab_size is None and self.add_tokens is None and not self.prune:
            raise InputError("give `vocab_size`, or with `extend`, `add_tokens` or `prune`")
        for name in self.scripts:
            if not (isinstance(name, str) and lookup(name, ["script"])):
                raise InputError(
                    f"scripts: {excerpt(name)} is no Unicode script, such as Han or Cyrillic"
                )
        if self.layout and self.vocab_size is None:
            raise InputError("layout: it needs `vocab_size`")
        if self.layout and self._inherited.characters:
            raise InputError("layout: it needs a tokenizer that merges bytes, not characters")

    def _check_superwords(self) -> None:
        self._check_whole("superwords", 0, MAX_VOCAB_SIZE)
        if self.max_token_words is not None:
            self._check_whole("max_token_words", 0)
        if not self.superwords:
            if self.max_token_words is not None or self.superwords_across:
                raise InputError("max_token_words and superwords_across need `superwords`")
        elif self._inherited.characters:
            raise InputError("superwords: they need a tokenizer that merges bytes")
        elif self.add_tokens is not None or self.shrinks:
            if self.superwords > (self.add_tokens or 0):
                raise InputError("superwords: they are among the `add_tokens`, so cannot be more")
        elif self.superwords > self.size - (self.base.size - self.prune if self.base else 256):
            raise InputError(f"superwords: vocab_size leaves no room for {self.superwords:,}")

    def _check_room(self) -> None:
        needed, what = 256, "the bytes"
        if self.base:
            needed, what = (
                self.base.size - (self.prune if self.shrinks else 0),
                "the tokenizer that it extends",
            )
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

    @property
    def shrinks(self) -> bool:
        """Whether it only prunes. Then no token takes the freed IDs, and later ones move."""
        if not (self.base and self.prune) or self.add_tokens or self.layout:
            return False
        return self.vocab_size in (None, self.base.size - self.prune + len(self.new_specials))

    @property
    def size(self) -> int:
        if self.vocab_size is not None or not self.base:
            return self.vocab_size or 0
        growth = -self.prune if self.shrinks else max((self.add_tokens or 0) - self.prune, 0)
        return self.base.size + growth + len(self.new_specials)

    @cached_property
    def _inherited(self) -> Pipeline:
        pipeline = self.base.pipeline if self.base else Pipeline(split=Split(DEFAULT))
        return pipeline.with_specials(self.layout.specials if self.layout else ())

    @cached_property
    def new_specials(self) -> list[str]:
        known = {token.content for token in self._inherited.added}
        named = [
            name
            for name in dict.fromkeys([*self.special_tokens, *self.roles.values()])
            if name not in known
        ]
        known.update(named)
        spares = (
            f"<|reserved_special_token_{i}|>" for i in range(len(known) + self.reserved_tokens)
        )
        return [*named, *[name for name in spares if name not in known][: self.reserved_tokens]]

    @property
    def budget(self) -> Budget:
        return Budget(self.memory_mb, trains_on_all=self.min_count == 1 and not self.base)

    @cached_property
    def _bare(self) -> Pipeline:
        """Before a layout adds its literals."""
        return self._inherited.changed(self.split, self.digits, self.normalize).with_specials(
            self.new_specials
        )

    @cached_property
    def first_pipeline(self) -> Pipeline:
        """That whose pre-tokens are counted."""
        return self._with_split(self._bare.split)

    @cached_property
    def pipeline(self) -> Pipeline:
        if not self.superwords:
            return self.first_pipeline
        return self._with_split(widened(self._bare.split, self.superwords_across))

    def _with_split(self, split: Split) -> Pipeline:
        return replace(self._bare, split=self.layout.apply_to(split) if self.layout else split)

    @property
    def learning(self) -> Learning:
        words = DEFAULT_WORDS if self.max_token_words is None else self.max_token_words
        last = Superwords(
            self.superwords, self.pipeline.for_counting(), words, self.sample, self.seed
        )
        return Learning(
            size=self.size - len(self.new_specials),
            split=self.first_pipeline.split,
            normalize=self.pipeline.normalize,
            ties=self.ties,
            max_token_bytes=self.max_token_bytes,
            min_count=self.min_count,
            prune=self.prune,
            add_tokens=0 if self.shrinks else self.add_tokens,
            scripts=list(self.scripts),
            balance=self.balance,
            superwords=last if self.superwords else None,
        )

    @property
    def finishing(self) -> Finishing:
        settings = {f"{role}_token": name for role, name in self.roles.items()}
        settings |= {"chat_template": self.chat_template} if self.chat_template else {}
        return Finishing(self.size, self.new_specials, settings)

    def plain(self) -> "Recipe":
        """Plain BPE with the same split, size and special tokens, to compare with."""
        pipeline = self._bare.for_counting()
        shared = {
            name: getattr(self, name)
            for name in ("ties", "max_token_bytes", "min_count", "memory_mb", "portions", "balance")
        }
        specials = [name for name in pipeline.specials if len(name.encode()) > 1]
        return Recipe(self.size, pipeline.split, None, pipeline.normalize, specials, **shared)

    def recorded(self, base_commit: str | None) -> dict[str, Any]:
        """The settings as a manifest gives them."""
        always = ("ties", "max_token_bytes", "min_count", "seed")
        if_given = (
            "digits",
            "normalize",
            "roles",
            "reserved_tokens",
            "add_tokens",
            "prune",
            "scripts",
            "superwords",
            "superwords_across",
        )
        return {
            "vocab_size": self.size,
            "split": self._inherited.changed(self.split, None, None).split.to_setting(),
            "special_tokens": list(self.special_tokens),
            **{name: getattr(self, name) for name in always},
            "text_field": self.text_field,
            **({"missing_text": self.missing_text} if self.missing_text != "error" else {}),
            "sample": float(self.sample),
            "layout": self.layout.digest if self.layout else None,
            **{name: getattr(self, name) for name in if_given if getattr(self, name)},
            **(
                {"max_token_words": self.max_token_words}
                if self.max_token_words is not None
                else {}
            ),
            **({"balance": self.balance} if self.balance != "shares" else {}),
            **({"base_commit": base_commit} if base_commit else {}),
        }
