"""Write the files of bpestage/text/unicode.

This needs `pip install unicodedata2==16.0.0 tokenizers==0.23.3`.

The files are pinned, because a change to them changes the IDs of released tokenizers. They say what
tokenizers does: its patterns know Unicode 16, and its normal forms Unicode 9.
"""

from collections import defaultdict
from pathlib import Path

import unicodedata2 as ucd
from fontTools.unicodedata.Scripts import NAMES as SCRIPTS
from tokenizers import Regex, normalizers

FOLDER = Path(__file__).parent.parent / "bpestage/text/unicode"
BINARY = """Alphabetic,Alpha Lowercase,Lower Uppercase,Upper White_Space,Space Join_Control Cased
Ideographic Emoji Emoji_Presentation Emoji_Modifier Extended_Pictographic ASCII"""
LONG_NAMES = """L,Letter Lu,Uppercase_Letter Ll,Lowercase_Letter Lt,Titlecase_Letter
Lm,Modifier_Letter Lo,Other_Letter M,Mark Mn,Nonspacing_Mark Mc,Spacing_Mark Me,Enclosing_Mark
N,Number Nd,Decimal_Number Nl,Letter_Number No,Other_Number P,Punctuation S,Symbol Z,Separator
C,Other Cc,Control Cf,Format Cn,Unassigned"""

CATEGORIES = [ucd.category(chr(code)) for code in range(0x110000)]
ASSIGNED = [chr(code) for code, each in enumerate(CATEGORIES) if each not in ("Cn", "Co", "Cs")]


def bounds_of(codes: list[int]) -> str:
    """Where each range starts, and where the next gap does."""
    members = set(codes)
    edges = {edge for code in codes for edge in (code, code + 1)}
    return " ".join(f"{e:x}" for e in sorted(edges) if (e in members) != (e - 1 in members))


def probed(name: str, characters: list[str]) -> list[int]:
    others = normalizers.Replace(Regex(rf"\P{{{name}}}+"), "")
    return list(map(ord, others.normalize_str("".join(characters))))


def properties():
    long_names = {each.split(",")[0]: each for each in LONG_NAMES.split()}
    codes = defaultdict(list)
    for code, category in enumerate(CATEGORIES):
        codes[category].append(code)
        codes[category[0]].append(code)
    for category in sorted(codes):
        yield f"category {long_names.get(category, category)} {bounds_of(codes[category])}"
    everything = [chr(code) for code in range(0x20000) if CATEGORIES[code] == "Cn"] + ASSIGNED
    for names in BINARY.split():
        yield f"binary {names} {bounds_of(probed(names.split(',')[0], everything))}"
    for short, name in sorted(SCRIPTS.items()):
        try:
            members = probed(name, ASSIGNED)
        except Exception:  # Newer than Unicode 16.
            continue
        if members:
            yield f"script {name},{short} {bounds_of(members)}"


def cases():
    """The characters that are equal where case is ignored, and those that fold into several."""
    groups = defaultdict(list)
    for character in map(chr, probed("Cased", ASSIGNED)):
        same = normalizers.Replace(Regex(f"(?i:[^{character}])"), "")
        groups[same.normalize_str(CASED)].append(character)
    yield from (f"case {' '.join(f'{ord(c):x}' for c in group)}" for group in groups if group[1:])
    yield "folds " + " ".join(f"{ord(c):x}" for c in CASED if len(c.casefold()) > 1)


def normal_forms():
    nfd, nfkd, nfc = (getattr(normalizers, n)().normalize_str for n in ("NFD", "NFKD", "NFC"))
    for character in (each for each in ASSIGNED if not "\uac00" <= each <= "\ud7a3"):
        code, probe = ord(character), f"a\u0345{character}\u0334"
        if ucd.combining(character) and nfd(character) == character and nfd(probe)[1] != "\u0345":
            yield f"order {code:x} {ucd.combining(character):x}"
        for form, decomposed in [("nfc", nfd(character)), ("nfkc", nfkd(character))]:
            if decomposed != (character if form == "nfc" else nfd(character)):
                yield f"{form} {code:x} {' '.join(f'{ord(c):x}' for c in decomposed)}"
        parts = ucd.decomposition(character).split()
        if (
            len(parts) == 2
            and "<" not in parts[0]
            and nfd(character) != character == nfc(character)
        ):
            yield f"pair {code:x} {int(parts[0], 16):x} {int(parts[1], 16):x}"


CASED = "".join(map(chr, probed("Cased", ASSIGNED)))
(FOLDER / "properties.txt").write_text("\n".join([*properties(), *cases()]) + "\n")
(FOLDER / "normal_forms.txt").write_text("\n".join(normal_forms()) + "\n")
