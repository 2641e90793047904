"""The settings of one training, checked the same way behind every door."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

from bpestage.errors import InputError, excerpt
from bpestage.inputs.budget import DEFAULT_MEMORY_MB, Budget
from bpestage.inputs.layout import Layout
from bpestage.inputs.limits import MAX_VOCAB_SIZE
from bpestage.inputs.splits import DEFAULT, Split
from bpestage.inputs.text import is_text, is_whole

TIES = ("bytes", "huggingface")


class Outline(NamedTuple):
    """What planning needs of a stored tokenizer."""

    split: Split
    specials: list[str]
    size: int


@dataclass(frozen=True)
class Recipe:
    vocab_size: int
    split: str | dict[str, str] | None = None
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
        if self.layout and self.base:
            raise InputError("`layout` and `extend` both decide the first IDs; give only one")
        self._check_special_tokens()
        self._check_room()
        self.bare_split()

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
        if self.layout and self.layout.bands:
            needed = self.layout.extent
            what = f"the layout, up to band {self.layout.bands[-1].name!r}, and the bytes"
        elif self.base:
            needed, what = self.base.size, "the tokenizer that it extends"
        if self.vocab_size < needed + len(self.new_specials):
            specials = f" and {len(self.new_specials)} special tokens" * bool(self.new_specials)
            raise InputError(
                f"vocab_size: {self.vocab_size} is too small for {what} ({needed} IDs){specials}"
            )

    @property
    def _old_specials(self) -> list[str]:
        return self.layout.specials if self.layout else self.base.specials if self.base else []

    @property
    def new_specials(self) -> list[str]:
        """Those that come last, since neither the layout nor the base gives them an ID."""
        return [name for name in self.special_tokens if name not in self._old_specials]

    @property
    def separators(self) -> list[str]:
        return sorted({*self.special_tokens, *self._old_specials})

    @property
    def budget(self) -> Budget:
        return Budget(self.memory_mb, trains_on_all=self.min_count == 1 and not self.base)

    def bare_split(self) -> Split:
        """The split before a layout adds its literals."""
        if self.split is None:
            return self.base.split if self.base else Split(DEFAULT)
        return Split.of_setting(self.split)

    def full_split(self) -> Split:
        return self.layout.apply_to(self.bare_split()) if self.layout else self.bare_split()

    def learning(self) -> dict[str, Any]:
        """All that decides the merges, besides the counts and the base or layout."""
        return {
            "size": self.vocab_size - len(self.new_specials),
            "pattern": self.bare_split().pattern,
            "ties": self.ties,
            "max_token_bytes": self.max_token_bytes,
            "min_count": self.min_count,
        }

    def recorded(self) -> dict[str, Any]:
        """The settings as a manifest gives them."""
        split = self.bare_split()
        names = ("special_tokens", "ties", "max_token_bytes", "min_count", "seed", "text_field")
        return {
            "vocab_size": self.vocab_size,
            "split": {"regex": split.regex} if split.regex else split.name,
            **{name: getattr(self, name) for name in names},
            "sample": float(self.sample),
            "layout": self.layout.digest if self.layout else None,
        }
