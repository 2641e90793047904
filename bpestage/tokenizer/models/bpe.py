"""The BPE model: its tables for a vocabulary, and each thread's memory."""

from collections.abc import Callable

import numpy as np

from bpestage.bpe.lanes import new_lanes
from bpestage.bpe.merges import Merges
from bpestage.bpe.pretoken_merge import new_links
from bpestage.bpe.ranks import build_ranks
from bpestage.core.arrays import Array, Bytes, Int32s, Int64s, Scratch, as_bytes
from bpestage.core.jit import prepacked
from bpestage.core.jit.ids import Ids, ids_of
from bpestage.text.counts.counter import Counter
from bpestage.text.splits import Split
from bpestage.text.splitting.by_seams import Seams
from bpestage.text.splitting.characters import SPACE
from bpestage.text.splitting.pretokens import SPARE_BOUNDS, Pretokens, Workspace
from bpestage.text.splitting.scan import Scanner
from bpestage.tokenizer.models import late_merges
from bpestage.tokenizer.models.merging import (
    LANES,
    Memory,
    Tables,
    merge_documents,
    scan_and_encode,
)
from bpestage.tokenizer.pretoken_cache import COPIED_BYTES, new_cache
from bpestage.tokenizer.pretoken_encoding import Worker
from bpestage.tokenizer.token_ids import TokenIds
from bpestage.tokenizer.vocabulary import Vocabulary

SHORT_TEXT_BYTES = 1 << 16


class Bpe:
    """`two_levels` forces the method of `late_merges`, which suits long pre-tokens.

    By default that method is used if the vocabulary has merges that join words.
    """

    def __init__(self, vocabulary: Vocabulary, two_levels: bool = False) -> None:
        merges, model, self._dtype = vocabulary.merges, vocabulary.pipeline.model, vocabulary.dtype
        whole, is_bytewise = model.whole_pieces, not (model.characters or vocabulary.lacks_bytes)
        n_early = late_merges.first_late_merge(vocabulary) if is_bytewise else len(merges)
        self.has_two_levels = is_bytewise and (two_levels or n_early < len(merges))
        self._tables = _tables(vocabulary, merges.first(n_early), whole and not self.has_two_levels)
        self._late = None
        if self.has_two_levels:
            self._late = _tables(vocabulary, late_merges.from_rank(merges, n_early), whole)
        self.seams = _seams(vocabulary, self._tables.ranks.seams)

    def new_worker(self) -> Worker:
        return _Worker(self._tables, self._late, self._dtype).encode

    def short_encoder(self, split: Split) -> Callable[[bytes], Array]:
        """Make a function that encodes one short document.

        Only one thread may use it at a time. The kernel's arguments are bound beforehand, because
        the call is most of the cost.
        """
        text, sizes = bytearray(SHORT_TEXT_BYTES + 16), np.zeros(1, np.int64)
        bounds = np.empty(SHORT_TEXT_BYTES + SPARE_BOUNDS, np.int32)
        out = np.empty(SHORT_TEXT_BYTES + COPIED_BYTES, self._dtype)
        run = scan_and_encode.bind(
            Scanner.of(split),
            self._tables,
            _new_memory(),
            as_bytes(text),
            sizes,
            bounds,
            ids_of(out),
        )
        text_view, size_view, out = memoryview(text), sizes.data, out.view(TokenIds)
        heads = [out[:n] for n in range(64)]

        def encode(data: bytes) -> Array:
            size = size_view[0] = len(data)
            text_view[:size] = data
            n = run()
            return (heads[n] if n < 64 else out[:n]).copy()

        return encode


def _seams(vocabulary: Vocabulary, joined: Bytes) -> Seams | None:
    """Text that no split cuts can still be cut wherever no token could span."""
    model = vocabulary.pipeline.model
    if not model.characters or model.whole_pieces or model.has_affixes:
        return None
    if not vocabulary.lacks_bytes:
        return Seams(joined)
    if not (model.unknown and b" " in vocabulary.ids):
        return None
    # Unknown characters may fuse, so only a cut beside a space is safe.
    is_space = np.arange(256) == SPACE
    return Seams(joined | ~(is_space[:, None] | is_space).ravel())


def _tables(vocabulary: Vocabulary, merges: Merges, whole: bool) -> Tables:
    ranks = build_ranks(vocabulary.spelled, vocabulary.alphabet, merges)
    return prepacked(Tables(ranks, vocabulary.id_table if whole else Counter().table))


class _Worker:
    def __init__(self, tables: Tables, late: Tables | None, dtype: np.dtype) -> None:
        self._tables, self._late, self._seams = tables, late, Seams(tables.ranks.seams)
        self._memory, self._workspace, self._early = _new_memory(), Workspace(), Scratch(dtype)

    def encode(self, pretokens: Pretokens, added_ids: Int32s, out: Ids, offsets: Int64s) -> None:
        if len(pretokens.text) >= len(self._memory.links.keys):
            links = prepacked(new_links(2 * len(pretokens.text)))
            self._memory = self._memory._replace(links=links)
        tables, memory = self._tables, self._memory
        if self._late is None:
            merge_documents(tables, memory, pretokens, added_ids, out, offsets)
            return
        parts = self._seams.cut(pretokens.apart(), self._workspace)
        room = len(pretokens.text) + len(pretokens.added) + COPIED_BYTES
        early, starts = ids_of(self._early.at_least(room)), np.empty(len(parts.firsts), np.int64)
        merge_documents(tables, memory, parts, added_ids, early, starts)
        late_merges.merge_on(self._late, memory, pretokens, early, starts, out, offsets)


def _new_memory() -> Memory:
    return Memory(new_cache(), prepacked(new_links(SHORT_TEXT_BYTES)), prepacked(new_lanes(LANES)))
