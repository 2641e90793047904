"""The census: one pass over a corpus for every figure that the audit needs.

The figures of several shards can be added up.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bpestage.core.arrays import Array, Int64s, Ragged
from bpestage.core.budget import Budget
from bpestage.core.errors import InputError
from bpestage.core.jit import kernel
from bpestage.core.parallel import Pool, ordered_map
from bpestage.corpus.batches import Batch
from bpestage.text.counts import pretoken_table as pt
from bpestage.text.counts.counter import Counts, table_of
from bpestage.text.counts.counting import Counting
from bpestage.text.counts.pretoken_table import BLOCK, HIGH, VALUE, PretokenTable
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import Split
from bpestage.text.splitting.pretokens import Pretokens, Workspace
from bpestage.text.splitting.splitter import Splitter
from bpestage.training.design.comments import Lexer, comment_cuts
from bpestage.training.design.whitespace import empty_tallies, tally_whitespace

Figures = dict[str, Any]  # Numbers and lists of numbers, as JSON holds them.


class TokenTally:
    """Counts each token's occurrences as a pre-token of the `code` split, and its documents.

    A space before the token and a `::` after it are ignored. Any number of threads may `add`.
    """

    def __init__(self, tokens: Sequence[str], separators: Sequence[str]) -> None:
        spaced = [" " + token for token in tokens if not token[0].isspace()]
        split = Split("code").keeping_whole([*tokens, *spaced])
        self.pipeline = Pipeline(split=split).with_specials(separators)
        self.splitter = Splitter(self.pipeline)
        forms = {
            form.format(token).encode(): i
            # If two forms are spelled alike, the later one wins.
            for form in (" {}::", "{}::", " {}", "{}")
            for i, token in enumerate(tokens)
            if form == "{}" or not token[0].isspace()
        }
        self._table = table_of(
            Ragged.of_bytes(list(forms)), np.array(list(forms.values()), np.int64)
        )
        self._n_tokens = len(tokens)
        self._pool = Pool(self._new_worker)
        # For each fragment of a cut document, its source and the tokens seen in it.
        self._parts: list[tuple[str, Array]] = []

    def _new_worker(self) -> tuple[PretokenTable, Workspace, Int64s]:
        table = self._table._replace(keys=self._table.keys.copy())
        return table, Workspace(), np.zeros((2, self._n_tokens), np.int64)

    def add(self, batch: Batch, also: Counting | None = None) -> None:
        if batch.counts is not None:
            raise InputError(
                f"{batch.sources[0]}: the audit needs documents, and this file holds counts"
            )
        with self._pool.borrow() as (table, workspace, totals):
            pretokens = self.splitter.pretokens(batch.documents, workspace)
            counts, documents, last_seen = np.zeros((3, self._n_tokens), np.int64)
            _tally(table, pretokens, counts, documents, last_seen)
            totals[0] += counts
            if batch.continues or batch.resumes_at:
                self._parts.append((batch.sources[0], np.packbits(documents > 0)))
            else:
                totals[1] += documents
            if also:
                also.add_pretokens(pretokens)

    def figures(self) -> Figures:
        totals = sum(
            (totals for _, _, totals in self._pool.idle), np.zeros((2, self._n_tokens), np.int64)
        )
        seen: dict[str, Array] = {}
        for source, part in self._parts:
            seen[source] = seen.get(source, part) | part
        for present in seen.values():
            totals[1] += np.unpackbits(present, count=self._n_tokens)
        return {"token_counts": totals[0].tolist(), "token_documents": totals[1].tolist()}


class Census:
    def __init__(
        self, tokens: Sequence[str], separators: Sequence[str], budget: Budget, threads: int
    ) -> None:
        self._tokens = TokenTally(tokens, separators)
        self._counting = Counting(self._tokens.pipeline, budget, threads)
        self.pattern = self._tokens.pipeline.signature
        self.cuts = self._tokens.splitter.cuts & comment_cuts()

    def take(self, batches: Iterable[Batch]) -> tuple[Figures, Counts]:
        """The figures, and the counts of the `code` split's pre-tokens."""
        lexer, whitespace = Lexer(), empty_tallies()
        figures = dict.fromkeys(("documents", "bytes", "comment_bytes"), 0)
        for batch, tallies in ordered_map(self._in_any_order, batches, self._counting.cores):
            whitespace += tallies
            figures["documents"] += len(batch.documents) - batch.continues
            figures["bytes"] += len(batch.documents.values)
            figures["comment_bytes"] += int(np.diff(lexer.comments(batch)).sum())
        figures |= {"lines": lexer.lines, "comment_lines": lexer.comment_lines}
        return {
            **figures,
            "whitespace": whitespace.tolist(),
            **self._tokens.figures(),
        }, self._counting.finish()

    def _in_any_order(self, batch: Batch) -> tuple[Batch, Int64s]:
        self._tokens.add(batch, also=self._counting)
        return batch, tally_whitespace(batch)


def add_figures(parts: Sequence[Figures]) -> Figures:
    return {
        key: np.sum([part[key] for part in parts], axis=0, dtype=np.int64).tolist()
        for key in parts[0]
    }


@kernel
def _tally(
    table: PretokenTable,
    pretokens: Pretokens,
    counts: Int64s,
    documents: Int64s,
    last_seen: Int64s,
) -> None:
    text, bounds, firsts = pretokens.text, pretokens.bounds, pretokens.firsts
    for document in range(1, len(firsts)):
        for first in range(firsts[document - 1], firsts[document], BLOCK):
            stop = min(first + BLOCK, firsts[document])
            pt.prepare_block(table, text, bounds, first, stop)
            for i in range(stop - first):
                low, high = pt.key_in_block(table, i)
                entry = pt.find(
                    table, low, high, pt.home_in_block(table, i), text, bounds[first + i]
                )
                if table.words[entry + HIGH]:
                    token = table.words[entry + VALUE]
                    counts[token] += 1
                    documents[token] += last_seen[token] != document
                    last_seen[token] = document
