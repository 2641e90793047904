"""The pre-token encoder: text to IDs, for any vocabulary, from any number of threads."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from bpestage.bpe.lanes import new_lanes
from bpestage.bpe.merges import Merges
from bpestage.bpe.pretoken_merge import new_links
from bpestage.bpe.ranks import NO_TOKEN, build_ranks
from bpestage.core.arrays import Array, Ragged, Scratch, as_bytes
from bpestage.core.jit.ids import ids_of
from bpestage.core.lazy import cached_property
from bpestage.core.parallel import Pool
from bpestage.corpus.batches import Batch, Cuts
from bpestage.text.counts.counter import Counter
from bpestage.text.splits import REGEX, Split
from bpestage.text.splitting.by_seams import Seams
from bpestage.text.splitting.pretokens import SPARE_BOUNDS, Pretokens, Workspace
from bpestage.text.splitting.scan import Scanner
from bpestage.text.splitting.splitter import Splitter
from bpestage.tokenizer import late_merges, pretoken_encoding
from bpestage.tokenizer.pretoken_cache import COPIED_BYTES, new_cache
from bpestage.tokenizer.pretoken_encoding import LANES, Framing, Memory, Tables
from bpestage.tokenizer.token_ids import TokenIds
from bpestage.tokenizer.vocabulary import Vocabulary

CACHE_SLOTS = 1 << 20  # Up to 40 MiB for each thread.
SHORT_TEXT_BYTES = 1 << 16


class Encoder:
    """Encodes batches of documents with one vocabulary.

    `two_levels` forces the method of `late_merges`, which suits long pre-tokens. By default that
    method is used if the vocabulary has merges that join words.
    """

    def __init__(
        self, vocabulary: Vocabulary, *, allow_special: bool = False, two_levels: bool = False
    ) -> None:
        pipeline = vocabulary.pipeline if allow_special else vocabulary.pipeline.without_specials()
        merges, whole = vocabulary.merges, pipeline.whole_pieces
        is_bytewise = not (pipeline.characters or vocabulary.lacks_bytes)
        n_early = late_merges.first_late_merge(vocabulary) if is_bytewise else len(merges)
        two_levels = is_bytewise and (two_levels or n_early < len(merges))
        tables = _tables(vocabulary, merges.first(n_early), whole and not two_levels)
        late = (
            _tables(vocabulary, late_merges.from_rank(merges, n_early), whole)
            if two_levels
            else None
        )
        # Text that no split cuts can still be cut wherever no token could span.
        is_loose = pipeline.characters and not (pipeline.whole_pieces or vocabulary.lacks_bytes)
        self.splitter = Splitter(pipeline, Seams(tables.ranks.seams) if is_loose else None)
        self._vocabulary, self.dtype = vocabulary, vocabulary.dtype
        self._added_ids = np.array(
            [vocabulary.added_ids[t.content] for t in pipeline.added], np.int32
        )
        self._workers = Pool(partial(_Worker, tables, late, self.dtype))
        self.workspaces = Pool(Workspace)

        # The fast path: functions that encode one short, plain document in a single call.
        split, *others = pipeline.split.scanned
        is_one_scan = split.name != REGEX and not (others or pipeline.prefix or two_levels)
        self.short_bytes = SHORT_TEXT_BYTES if is_one_scan else -1
        self.short_encoders = Pool(partial(_short_encoder, split, tables, self.dtype))
        signs = {re.escape(each[:2]) for each in self.splitter.sought}
        signs |= {rb"[\x80-\xff]"} if pipeline.normalize or pipeline.characters else set()
        self.needs_more_steps = re.compile(b"|".join(signs)).search if signs else None

    @cached_property
    def cuts(self) -> Cuts:
        return self.splitter.cuts

    def encode(self, batch: Batch, end_of_text: int | None = None) -> Ragged:
        n_ending = 0 if end_of_text is None else len(batch.documents) - batch.continues
        with self._workers.borrow() as worker:
            pretokens = self.pretokens(batch, worker.workspace)
            return worker.encode(pretokens, Framing(self._added_ids, end_of_text or 0, n_ending))

    def pretokens(self, batch: Batch, workspace: Workspace) -> Pretokens:
        resumes = batch.resumes_at > 0
        return self.splitter.pretokens(batch.documents, workspace, resumes, batch.look_alikes)

    def lost_bytes(self, documents: Ragged) -> int:
        """Count the bytes that have no token, and so are dropped or become the unknown token."""
        vocabulary = self._vocabulary
        if not vocabulary.lacks_bytes:
            return 0
        is_lacking = vocabulary.byte_ids == NO_TOKEN
        present = bytes(np.flatnonzero(~is_lacking).tolist())
        if not (
            vocabulary.pipeline.characters or documents.values.tobytes().translate(None, present)
        ):
            return 0
        pretokens = self.splitter.pretokens(documents)
        text = (
            pretokens.rows()
            .where(~np.isin(np.arange(len(pretokens.bounds) - 1), pretokens.added))
            .values
        )
        if vocabulary.pipeline.characters:
            wide = (
                text.tobytes().decode(errors="surrogateescape").encode("utf-32-le", "surrogatepass")
            )
            codes = np.frombuffer(wide, np.uint32)
            others = codes[vocabulary.alphabet.character_ids[codes] == 0].tobytes()
            text = as_bytes(
                others.decode("utf-32-le", "surrogatepass").encode(errors="surrogateescape")
            )
        return int(np.count_nonzero(is_lacking[text]))

    def encode_each(self, pretokens: Pretokens) -> Ragged:
        """The IDs of each pre-token."""
        with self._workers.borrow() as worker:
            return worker.encode(pretokens.apart(), Framing(self._added_ids, 0, 0))

    def encode_pretokens(self, pretokens: Ragged) -> Ragged:
        """Encode rows that are pre-tokens already."""
        portions = map(Pretokens.of_rows, pretokens.portions(1 << 22))
        return Ragged.joined(list(map(self.encode_each, portions)))


def _tables(vocabulary: Vocabulary, merges: Merges, whole: bool) -> Tables:
    ranks = build_ranks(vocabulary.spelled, vocabulary.alphabet, merges)
    return Tables(ranks, vocabulary.id_table if whole else Counter().table)


class _Worker:
    """One thread's cache and buffers."""

    def __init__(self, tables: Tables, late: Tables | None, dtype: np.dtype) -> None:
        self.workspace = Workspace()
        self._out, self._early = Scratch(dtype), Scratch(dtype)
        self._tables, self._late, self._seams = tables, late, Seams(tables.ranks.seams)
        self._memory = _new_memory()

    def encode(self, pretokens: Pretokens, framing: Framing) -> Ragged:
        self._make_room(len(pretokens.text))
        room = len(pretokens.text) + len(pretokens.added) + framing.n_ending + COPIED_BYTES
        out, offsets = self._out.at_least(room), np.empty(len(pretokens.firsts), np.int64)
        if self._late is None:
            pretoken_encoding.encode_documents(
                self._tables, self._memory, pretokens, framing, ids_of(out), offsets
            )
        else:
            parts = self._seams.cut(pretokens.apart(), self.workspace)
            early, starts = (
                ids_of(self._early.at_least(room)),
                np.empty(len(parts.firsts), np.int64),
            )
            pretoken_encoding.encode_documents(
                self._tables, self._memory, parts, framing._replace(n_ending=0), early, starts
            )
            late_merges.merge_on(
                self._late, self._memory, pretokens, early, starts, framing, ids_of(out), offsets
            )
        return Ragged(out[: offsets[-1]].copy(), offsets)

    def _make_room(self, text_bytes: int) -> None:
        if text_bytes >= len(self._memory.links.keys):
            self._memory = self._memory._replace(links=new_links(2 * text_bytes))


def _short_encoder(split: Split, tables: Tables, dtype: np.dtype) -> Callable[[bytes], Array]:
    """Make a function that encodes one short document.

    Only one thread may use it at a time. The kernel's arguments are bound beforehand, because the
    call is most of the cost.
    """
    text, sizes = bytearray(SHORT_TEXT_BYTES + 16), np.zeros(1, np.int64)
    bounds = np.empty(SHORT_TEXT_BYTES + SPARE_BOUNDS, np.int32)
    out = np.empty(SHORT_TEXT_BYTES + COPIED_BYTES, dtype)
    run = pretoken_encoding.scan_and_encode.bind(
        Scanner.of(split),
        tables,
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


def _new_memory() -> Memory:
    return Memory(new_cache(CACHE_SLOTS), new_links(SHORT_TEXT_BYTES), new_lanes(LANES))
