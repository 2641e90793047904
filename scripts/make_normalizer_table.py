"""Write bpestage/text/unicode/normalizers.txt, by asking tokenizers 0.23.3 about each character.

That library's components know different versions of Unicode, so no one database has their sets.
The file is pinned, because a change to it changes the IDs of released tokenizers.
"""

from pathlib import Path

import regex
from tokenizers import normalizers, pre_tokenizers

FILE = Path(__file__).parent.parent / "bpestage/text/unicode/normalizers.txt"
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]


def bert(**wanted):
    steps = dict.fromkeys(
        ["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False
    )
    return normalizers.BertNormalizer(**steps | wanted).normalize_str


def sets():
    clean, chinese = bert(clean_text=True), bert(handle_chinese_chars=True)
    accents, nmt = bert(strip_accents=True), normalizers.Nmt().normalize_str
    marks, nfd = normalizers.StripAccents().normalize_str, normalizers.NFD().normalize_str
    split = pre_tokenizers.Punctuation("removed").pre_tokenize_str
    return {
        "bert_controls": lambda c: not clean(c),
        "bert_spaces": lambda c: c != clean(c) == " ",
        "bert_chinese": lambda c: chinese(c) != c,
        "bert_accents": lambda c: not accents(c) and nfd(c) == c,
        "marks": lambda c: not marks(c),
        "nmt_controls": lambda c: not nmt(c),
        "nmt_spaces": lambda c: c != nmt(c) == " ",
        "punctuation": lambda c: not split(c),
        "grapheme_controls": regex.compile(r"[\p{GCB=Control}\r\n]").match,
        "grapheme_extenders": regex.compile(r"[\p{GCB=Extend}\p{GCB=SpacingMark}\u200d]").match,
        "grapheme_prepends": regex.compile(r"\p{GCB=Prepend}").match,
    }


def lines():
    for name, is_member in sets().items():
        edges = set()
        for code in map(ord, filter(is_member, CHARACTERS)):
            edges ^= {code, code + 1}
        yield f"{name} {' '.join(f'{edge:x}' for edge in sorted(edges))}"
    lower = normalizers.Lowercase().normalize_str
    for character in CHARACTERS:
        if (lowered := lower(character)) != character:
            yield f"lower {' '.join(f'{ord(each):x}' for each in character + lowered)}"


FILE.write_text("\n".join(lines()) + "\n")
