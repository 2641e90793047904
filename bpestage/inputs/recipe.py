"""The settings of one training, checked the same way behind every door."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

from bpestage.errors import InputError, excerpt
from bpestage.inputs.budget import DEFAULT_MEMORY_MB, Budget
from bpestage.inputs.layout import Layout
from bpestage.inputs.limits import MAX_VOCAB_SIZE
from bpestage.inputs.pipeline import Pipeline
from bpestage.inputs.splits import DEFAULT, Split
from bpestage.inputs.text import is_text, is_whole

TIES = ("bytes", "huggingface")


class Outline(NamedTuple):
    """What planning needs of a tokenizer that may not be built yet."""

    pipeline: Pipeline
    size: int


@dataclass(frozen=True)
class Learning:
    """All that decides the merges, besides the counts and the phases before."""

    size: int
    split: Split
    ties: str = "bytes"
    max_token_bytes: int | None = None
    min_count: int = 1

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "split": self.split.to_json()}

    @classmethod
    def of_json(cls, data: dict[str, Any]) -> "Learning":
        return cls(**{**data, "split": Split.of_json(data["split"])})


@dataclass(frozen=True)
class Recipe:
    vocab_size: int
    split: str | dict[str, str] | Split | None = None
    special_tokens: list[str] = field(default_factory=list)
    ties: str = "bytes"
    max_token_bytes: int | None = None
    min_count: int = 1
    sample: float = 1
    seed: int = 0
    memory_mb: int = DEFAULT_MEMORY_MB
    text_field: str | None = None
    layout: Layout | None = None
    base: Outline | None = None  # Of the tokenizer to extend.

    def __post_init__(self) -> None:
        self._check_whole("vocab_size", 256, MAX_VOCAB_SIZE)
        self._check_whole("min_count", 1)
        self._check_whole("seed", 0)
        self._check_whole("memory_mb", 256)
        if self.max_token_bytes is not None:
            self._check_whole("max_token_bytes", 1)
        if not isinstance(self.sample, Real) or not 0 < self.sample <= 1:
            raise InputError(
                f"sample: expected a share above 0 and up to 1, found {excerpt(self.sample)}"
            )
        if self.ties not in TIES:
            raise InputError(f"ties: expected {' or '.join(TIES)}, found {excerpt(self.ties)}")
        self._check_special_tokens()
        self._check_room()
        _ = self.bare_split  # A bad one is refused now.

    def _check_whole(self, name: str, lowest: int, highest: int | None = None) -> None:
        value = getattr(self, name)
        if not is_whole(value) or not lowest <= value <= (highest or 1 << 62):
            bounds = f"from {lowest} to {highest:,}" if highest else f"{lowest} or more"
            raise InputError(f"{name}: expected a whole number, {bounds}, found {excerpt(value)}")
        object.__setattr__(self, name, int(value))  # JSON takes no numpy integers.

    def _check_special_tokens(self) -> None:
        for name in self.special_tokens:
            if not is_text(name) or len(name.encode()) < 2:
                raise InputError(
                    f"special_tokens: expected text of two or more bytes, found {excerpt(name)}"
                )
        if len(set(self.special_tokens)) < len(self.special_tokens):
            twice = next(s for s in self.special_tokens if self.special_tokens.count(s) > 1)
            raise InputError(f"special_tokens: {excerpt(twice)} is listed twice")

    def _check_room(self) -> None:
        needed, what = 256, "the bytes"
        if self.base:
            needed, what = self.base.size, "the tokenizer that it extends"
        if self.layout and self.layout.bands:
            what = f"the layout, up to band {self.layout.bands[-1].name!r}, and {what}"
            needed = self.layout.above(needed).end if self.base else self.layout.extent
        if self.vocab_size < needed + len(self.new_specials):
            specials = f" and {len(self.new_specials)} special tokens" if self.new_specials else ""
            raise InputError(
                f"vocab_size: {self.vocab_size} is too small for {what} ({needed} IDs){specials}"
            )

    @cached_property
    def _inherited(self) -> Pipeline:
        pipeline = self.base.pipeline if self.base else Pipeline(split=Split(DEFAULT))
        return pipeline.with_specials(self.layout.specials if self.layout else ())

    @cached_property
    def new_specials(self) -> list[str]:
        """Those that come last, since neither the layout nor the base gives them an ID."""
        known = {token.content for token in self._inherited.added}
        return [name for name in self.special_tokens if name not in known]

    @property
    def budget(self) -> Budget:
        return Budget(self.memory_mb, trains_on_all=self.min_count == 1 and not self.base)

    @cached_property
    def bare_split(self) -> Split:
        """The split before a layout adds its literals."""
        return self._inherited.split if self.split is None else Split.of_setting(self.split)

    @cached_property
    def pipeline(self) -> Pipeline:
        split = self.layout.apply_to(self.bare_split) if self.layout else self.bare_split
        return replace(self._inherited, split=split).with_specials(self.special_tokens)

    @property
    def learning(self) -> Learning:
        return Learning(
            size=self.vocab_size - len(self.new_specials),
            split=self.pipeline.split,
            ties=self.ties,
            max_token_bytes=self.max_token_bytes,
            min_count=self.min_count,
        )

    def plain(self) -> "Recipe":
        """Plain BPE with the same split, size and special tokens, to compare with."""
        specials = self.pipeline.cutting().specials
        return replace(self, layout=None, base=None, split=self.bare_split, special_tokens=specials)

    def recorded(self) -> dict[str, Any]:
        """The settings as a manifest gives them."""
        split = self.bare_split
        names = ("special_tokens", "ties", "max_token_bytes", "min_count", "seed", "text_field")
        return {
            "vocab_size": self.vocab_size,
            "split": {"regex": split.regex} if split.regex else split.name,
            **{name: getattr(self, name) for name in names},
            "sample": float(self.sample),
            "layout": self.layout.digest if self.layout else None,
        }
