"""Each token's offsets in the text, as the tokenizers library reports them."""

import numpy as np

from bpestage.core.arrays import Array, Bytes, Ragged, offsets_of
from bpestage.text.normalize.edits import Edits
from bpestage.text.splitting.pretokens import Workspace
from bpestage.text.templates import trimming_of
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.token_kinds import NAMED
from bpestage.tokenizer.vocabulary import Vocabulary


def byte_spans(vocabulary: Vocabulary, encoder: Encoder, documents: Ragged) -> tuple[Array, Array]:
    """The IDs, and a row for each with its start and end in the documents' bytes."""
    workspace = Workspace()
    pretokens = encoder.splitter.pretokens(documents, workspace)
    ids = encoder.encode_each(pretokens)
    sizes = vocabulary.spelled.lengths[ids.values]
    sizes[ids.offsets[pretokens.added]] = np.diff(pretokens.bounds)[pretokens.added]
    _size_unknowns(vocabulary, pretokens.rows(), ids, sizes)
    # Dropped bytes shift the rest of their own pre-token only.
    edges = offsets_of(sizes)
    starts = edges[:-1] + np.repeat(pretokens.bounds[:-1] - edges[ids.offsets[:-1]], ids.lengths)
    spans, text = np.column_stack([starts, starts + sizes]), pretokens.text
    for earlier, edits in reversed(workspace.edits):
        spans, text = _before(spans, text, earlier, edits), earlier
    return ids.values, spans


def in_characters(spans: Array, text: Bytes) -> Array:
    """Convert byte spans to character spans. A token with part of a character covers all of it."""
    starts_so_far = offsets_of(_starts_character(text))
    first = starts_so_far[np.minimum(spans[:, 0] + 1, len(text))] - (spans[:, 0] < len(text))
    return np.column_stack([first, np.maximum(starts_so_far[spans[:, 1]], first)])


def trimmed(spans: Array, ids: Array, vocabulary: Vocabulary, text: str | bytes) -> Array:
    """Trim the spaces at each token's ends from its span, if the template asks for that."""
    step = trimming_of(vocabulary.pipeline.template)
    for i, token in enumerate(ids.tolist() if step else ()):
        start, end = spans[i]
        own = text[start:end] if vocabulary.kinds[token] in NAMED else vocabulary.tokens[token]
        blank = None if vocabulary.kinds[token] in NAMED else b" "
        leading, trailing = len(own) - len(own.lstrip(blank)), len(own) - len(own.rstrip(blank))  # type: ignore[arg-type]
        if step and step.get("add_prefix_space") and leading == 1 and not (i and start):
            leading = 0
        start = min(start + leading, end)
        spans[i] = start, max(end - trailing, start) if end >= trailing else end
    return spans


def _size_unknowns(vocabulary: Vocabulary, pretokens: Ragged, ids: Ragged, sizes: Array) -> None:
    """Set each unknown token's size: the length of the text before the next known token."""
    unknown = vocabulary.alphabet.unknown
    for row in np.unique(
        np.searchsorted(ids.offsets, np.flatnonzero(ids.values == unknown), "right") - 1
    ):
        text, at, stop = pretokens[row].tobytes(), 0, ids.offsets[row + 1]
        for i in range(ids.offsets[row], stop):
            if ids.values[i] == unknown:
                following = ids.values[i + 1] if i + 1 < stop else None
                if following == unknown:
                    is_text = vocabulary.pipeline.characters
                    sizes[i] = (
                        len(
                            text[at : at + 4]
                            .decode(errors="surrogateescape")[0]
                            .encode(errors="surrogateescape")
                        )
                        if is_text
                        else 1
                    )
                else:
                    found = (
                        -1 if following is None else text.find(vocabulary.tokens[following], at + 1)
                    )
                    sizes[i] = (len(text) if found < 0 else found) - at
            at += sizes[i]


def _before(spans: Array, text: Bytes, earlier: Bytes, edits: Edits) -> Array:
    """Map spans in the edited `text` back to the `earlier` text.

    Within an edit, the n-th new character maps to the n-th old one, or to the last if there are
    fewer.
    """
    new_starts, shifts = edits.starts + edits.shifts[:-1], edits.shifts
    numbers, old_numbers = (offsets_of(_starts_character(each)) for each in (text, earlier))
    old_bounds = np.append(np.flatnonzero(_starts_character(earlier)), len(earlier))

    def origin(at: Array, is_end: int) -> Array:
        edit = np.searchsorted(new_starts, at, "right") - 1
        is_inside = (edit >= 0) & (at < new_starts[edit] + edits.texts.lengths[edit])
        nth = numbers[np.minimum(at + 1, len(text))] - 1 - numbers[new_starts[edit]]
        first, last = old_numbers[edits.starts[edit]], old_numbers[edits.stops[edit]] - 1
        character = np.clip(first + nth, first, np.maximum(first, last))
        return np.where(is_inside, old_bounds[character + is_end], at - shifts[edit + 1] + is_end)

    return np.column_stack([origin(spans[:, 0], 0), origin(spans[:, 1] - 1, 1)])


def _starts_character(text: Bytes) -> Array:
    return (text & 0xC0) != 0x80
