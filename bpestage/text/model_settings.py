"""The settings of a tokenizer's model, which turns each pre-token into IDs."""

import codecs
from dataclasses import dataclass

from bpestage.core.errors import InputError, excerpt
from bpestage.core.strings import byte_alphabet, utf8

BPE, WORDPIECE, UNIGRAM = "bpe", "wordpiece", "unigram"
ALGORITHMS = {BPE: "BPE", WORDPIECE: "WordPiece", UNIGRAM: "Unigram"}  # With their usual names.

# How a token's name spells its bytes. BYTES: each byte as a character of GPT-2's alphabet. MARKED:
# as text, with a metaspace for each space. PLAIN: as text.
BYTES, MARKED, PLAIN = SPELLINGS = "bytes", "marked", "plain"
METASPACE = "\u2581"
TO_BYTES = codecs.charmap_build(byte_alphabet())

_ALPHABET = byte_alphabet()


@dataclass(frozen=True)
class ModelSettings:
    algorithm: str = BPE
    spelling: str = BYTES
    # The token for text that no other token covers. Without it, such text is dropped.
    unknown: str = ""
    fuses_unknown: bool = False  # A run of unknown text becomes a single unknown token.
    whole_pieces: bool = False  # A pre-token that equals a token gets its ID without any merging.
    prefix: str = ""  # What starts each token that continues a pre-token, such as ##.
    suffix: str = ""  # What ends each token that ends a pre-token, such as </w>.
    max_word_characters: int = 0  # WordPiece takes a longer pre-token for unknown.
    # SentencePiece adds scores in 32 bits, and finds its user-defined pieces in normalized text
    # without normalizing them. The tokenizers library does neither.
    follows_sentencepiece: bool = False

    def __post_init__(self) -> None:
        if self.algorithm not in ALGORITHMS or self.spelling not in SPELLINGS:
            raise InputError(f"no such model as {excerpt((self.algorithm, self.spelling))}")
        texts, limit = (self.unknown, self.prefix, self.suffix), self.max_word_characters
        if not all(isinstance(each, str) for each in texts):
            raise TypeError("the model's unknown token, prefix and suffix must be text")
        if type(limit) is not int or not 0 <= limit < 1 << 62:
            raise TypeError("the model's max_input_chars_per_word must be a whole number")

    @property
    def characters(self) -> bool:
        """Whether the smallest tokens are characters, and not bytes."""
        return self.spelling != BYTES

    @property
    def has_affixes(self) -> bool:
        return bool(self.prefix or self.suffix)

    @property
    def prefix_bytes(self) -> bytes:
        return self.bytes_of(self.prefix)

    @property
    def suffix_bytes(self) -> bytes:
        return self.bytes_of(self.suffix)

    def bare(self, token: bytes) -> bytes:
        """A token's text, without the prefix and the suffix."""
        return token.removeprefix(self.prefix_bytes).removesuffix(self.suffix_bytes) or token

    def in_text(self, token: bytes) -> bytes:
        """A token as it reads among others: `##ing` is `ing`, and a word has a space beside it."""
        before = b" " if self.prefix and not token.startswith(self.prefix_bytes) else b""
        after = b" " if self.suffix and token.endswith(self.suffix_bytes) else b""
        return before + self.bare(token) + after if self.has_affixes else token

    def bytes_of(self, name: str) -> bytes:
        """The bytes of the ordinary token that a tokenizer.json spells as `name`."""
        if self.characters:
            return utf8(name.replace(METASPACE, " ") if self.spelling == MARKED else name)
        try:
            return codecs.charmap_encode(name, "strict", TO_BYTES)[0]
        except UnicodeEncodeError:
            return utf8(name)

    def name_of(self, token: bytes) -> str:
        if not self.characters:
            return codecs.charmap_decode(token, "strict", _ALPHABET)[0]
        text = token.decode(errors="replace")
        return text.replace(" ", METASPACE) if self.spelling == MARKED else text
