"""Draws tokens as HTML, for the reports and for the playground. tokens.css has the styles.

A run of tokens is drawn as the text that it spells, with a colour for each token, so that every
script reads as usual. A character that several tokens share is drawn once, in stripes of all their
colours. A character here is a grapheme: a letter with its marks, or a whole emoji.
"""

import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import regex
from markupsafe import Markup, escape

from bpestage.core.display import printable

Token = tuple[int, bytes]  # An ID and its bytes.

N_COLOURS = 5

_GRAPHEME = regex.compile(r"\X")
_UNSEEN = r"\p{Cc}\p{Cf}\p{Z}\p{Cs}\p{Default_Ignorable_Code_Point}"
_SPECIAL = regex.compile(rf"[{_UNSEEN}]")
_STARTS_UNSEEN = regex.compile(rf"[{_UNSEEN}\p{{M}}]")
_IGNORABLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_BLANKS = {" ": "space", "\t": "tab", "\n": "break"}


def run_of(tokens: Sequence[Token]) -> Markup:
    """Draw consecutive tokens of a text."""
    ends = list(accumulate(len(data) for _, data in tokens))
    own, shared, at = [""] * len(tokens), [""] * len(tokens), 0
    for grapheme in _GRAPHEME.findall(_text(b"".join(data for _, data in tokens))):
        first, at = bisect_right(ends, at), at + len(grapheme.encode(errors="surrogateescape"))
        count = bisect_right(ends, at - 1) - first + 1
        drawn = _shown(grapheme) if _STARTS_UNSEEN.match(grapheme) else escape(grapheme)
        if count == 1:
            own[first] += str(drawn)
        else:
            later = _text(grapheme.encode(errors="surrogateescape")[ends[first] - at :])
            shared[first] = _striped(
                grapheme, str(drawn), tokens[first : first + count], first, later
            )
    return Markup(
        "".join(
            f'<span class="token c{i % N_COLOURS}" {_names(token)}>{own[i]}</span>{shared[i]}'
            for i, token in enumerate(tokens)
        )
    )


def single(token: Token, most_bytes: int = 64) -> Markup:
    """Draw one token without its neighbours. Part of a character is shown as its bytes."""
    text = _text(token[1][:most_bytes]) + "…" * (len(token[1]) > most_bytes)
    return Markup(f'<bdi class="token single" {_names(token)}>{_shown(text)}</bdi>')


def characters(text: str) -> Markup:
    """Draw a short text that is no token, with its invisible characters made visible."""
    return Markup(f'<bdi class="single">{_shown(text)}</bdi>')


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _names(token: Token) -> str:
    return f'data-id="{token[0]}" title="{token[0]}: &quot;{escape(printable(token[1]))}&quot;"'


def _striped(grapheme: str, drawn: str, tokens: Sequence[Token], first: int, later: str) -> str:
    """`later` is the part after the first token. Its joiners and selectors get a sign."""
    signs = " ".join(f"U+{ord(each):04X}" for each in _IGNORABLE.findall(later))
    is_leftward = unicodedata.bidirectional(grapheme[0]) in ("R", "AL")
    style = f"c{first % N_COLOURS} n{min(len(tokens), N_COLOURS)}{' leftward' * is_leftward}"
    ids = ", ".join(str(i) for i, _ in tokens)
    title = f"One character in {len(tokens)} tokens: {ids}"
    data = f'data-signs="{signs}" data-tokens="{len(tokens)}"'
    return f'<span class="cut {style}" {data} title="{title}">{drawn}</span>'


def _shown(text: str) -> str:
    """Escape a text for HTML, and give a sign to each character that has no shape of its own."""
    is_mark = bool(text) and unicodedata.category(text[0])[0] == "M" and not _SPECIAL.match(text)
    return "\u25cc" * is_mark + _SPECIAL.sub(lambda found: _sign(found[0]), str(escape(text)))


def _sign(character: str) -> str:
    if character in _BLANKS:
        return f'<span class="{_BLANKS[character]}">{character}</span>'
    is_byte = character == "\r" or "\udc80" <= character <= "\udcff"
    name = printable(character.encode(errors="surrogateescape"))
    return f'<span class="sign">{name if is_byte else f"U+{ord(character):04X}"}</span>'
