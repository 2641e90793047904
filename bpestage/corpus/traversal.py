"""One pass over a corpus, in which each worker does all the work of one piece at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from bpestage.core.errors import InputError
from bpestage.core.progress import Advance, ignore
from bpestage.core.workers import Workers
from bpestage.corpus.batches import Batch, Cuts
from bpestage.corpus.pieces import Piece
from bpestage.corpus.reader import Reader, all_skipped, import_readers
from bpestage.corpus.sources import Source
from bpestage.corpus.spans import SeenSpan, source_of

Result = TypeVar("Result")
Work = Callable[[int, Iterator[Batch]], Result]  # It takes a piece's number and its batches.

_SLACK = 1.2  # A worker's largest piece may be this much more than an even share of the corpus.
_PROGRESS_BYTES = 1 << 18


class _Outcome(NamedTuple):
    result: Any
    sources: list[Source]
    skipped_files: Counter[str]
    span: SeenSpan | None


class Traversal:
    """Shares `cores` among worker processes, each of which may use `threads` on its piece.

    Many pieces get a worker on each core. One large compressed file gets one worker with a thread
    on each core. After `map`, the attributes describe what was read.
    """

    def __init__(self, pieces: Sequence[Piece], cores: int, advance: Advance = ignore) -> None:
        self.pieces, weights = pieces, [piece.weight for piece in pieces]
        # Rendering a chat holds Python's lock, so threads would only be in each other's way.
        has_chats = any(piece.reading.chat for piece in pieces)
        useful = len(pieces) if has_chats else int(_SLACK * sum(weights) / max(weights))
        self.workers = Workers(min(cores, len(pieces), useful))
        self.threads = 1 if has_chats else cores // self.workers.count
        self._advance = advance if advance is ignore else self.workers.in_parent(advance)

        self.sources: list[Source] = []
        self.skipped_files: Counter[str] = Counter()  # The strays within archives, by reason.
        # For each piece, the lines or rows of its file that lie before it. A piece's batches count
        # their records from its own start, because no worker knows what the others have read.
        self.records_before: list[int] = []
        self._spans: list[SeenSpan] = []  # The spans so far of the file at hand.

    def map(
        self,
        work: Work[Result],
        cuts: Cuts,
        take: Callable[[Result], object] = lambda _: None,
        at_exit: Callable[[], object] = lambda: None,
    ) -> list[Result]:
        """Return the `work`'s result for each piece. `take` and `at_exit` are as for `Workers`."""
        run = partial(self._run, work, cuts)

        def accept(outcome: _Outcome | InputError) -> None:
            number, before = len(self.records_before), sum(s.n_records for s in self._spans)
            if isinstance(outcome, InputError):
                # Now that the lines before the piece are counted, its error can name the right one.
                again = run(number, before) if before else outcome
                raise again if isinstance(again, InputError) else outcome
            self.records_before.append(before)
            self._note(self.pieces[number], outcome)
            take(outcome.result)

        if self.workers.count > 1:
            import_readers(self.pieces)
        outcomes: list[Any] = self.workers.map(run, range(len(self.pieces)), accept, at_exit)
        return [outcome.result for outcome in outcomes]

    def _run(
        self, work: Work[Result], cuts: Cuts, number: int, before: int = 0
    ) -> _Outcome | InputError:
        piece, unreported = self.pieces[number], 0

        def advance(size: int) -> None:
            nonlocal unreported
            if (unreported := unreported + size) >= _PROGRESS_BYTES:
                self._advance(unreported)
                unreported = 0

        reader = Reader(cuts, piece.reading, advance)
        try:
            result = work(number, reader.piece_batches(piece, before))
        except InputError as error:
            return error
        self._advance(unreported)
        return _Outcome(result, reader.sources, reader.skipped_files, reader.span)

    def _note(self, piece: Piece, outcome: _Outcome) -> None:
        self.sources += outcome.sources
        self.skipped_files += outcome.skipped_files
        if outcome.span:
            self._spans.append(outcome.span)
        if len(self._spans) == piece.span.total:
            (listed,), spans, self._spans = piece.sources, self._spans, []
            self.sources.append(source_of(listed, spans))
            n_skipped = sum(span.n_skipped for span in spans)
            if n_skipped and not any(span.n_documents for span in spans):
                raise all_skipped(listed.path, piece.reading, n_skipped)
