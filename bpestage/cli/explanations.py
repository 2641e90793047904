"""How a text became its tokens, as lines to print."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bpestage.bpe.merges import Merges, merge_steps
from bpestage.bpe.merges_file import read_problem_merges
from bpestage.cli import token_texts
from bpestage.core.arrays import Ragged, as_bytes
from bpestage.core.display import aligned, counted, preview, printable
from bpestage.core.errors import InputError
from bpestage.exchange.model_folder import read_model
from bpestage.exchange.reference import Reference
from bpestage.problems.token_files import read_queries, read_query_tokens
from bpestage.text.model_settings import BPE, UNIGRAM, WORDPIECE
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.models.wordpiece import longest_matches
from bpestage.tokenizer.vocabulary import Vocabulary

_MAX_TOKENS = 200
MAX_PRETOKEN_BYTES = 4096  # Explaining runs the merges in plain Python, which is slow.


def of_query(folder: Path, number: int) -> Iterator[str]:
    if not (folder / "queries.parquet").exists():
        raise InputError(f"{folder}: not a problem's results folder, as it has no queries.parquet")
    queries = read_queries(folder / "queries.parquet")
    if number >= len(queries):
        raise InputError(f"{folder}: no query {number}; it has {len(queries):,}, counted from 0")
    merges = read_problem_merges(folder / "merges.parquet")
    query, ids = (
        queries[number],
        read_query_tokens(folder / "query_tokens.parquet")[number].tolist(),
    )
    spell = token_texts.of_merges(folder / "merges.parquet").__getitem__
    # Each token has one way to form, so the tokens that remain tell which merges applied.
    uses = Counter(ids)
    for left, right, token, _ in reversed(merges.rows()):
        uses.update({left: uses[token]})
        uses.update({right: uses[token]})
    steps = [(rank, uses[token]) for rank, token in enumerate(merges.token.tolist()) if uses[token]]
    shown = preview(query[:64].tobytes(), len(query))
    yield f'query {number}: "{shown}", {counted(len(query), "byte")} in one pre-token'
    yield from _merge_table(steps, merges).lines(spell)
    yield _tokens(ids, spell)


def of_text(model: Reference, text: bytes, allow_special: bool) -> Iterator[str]:
    vocabulary = read_model(model)
    encoder, explainer = Encoder(vocabulary, allow_special=allow_special), explainer_of(vocabulary)
    algorithm = vocabulary.pipeline.model.algorithm
    found = encoder.splitter.pretokens(Ragged.single(as_bytes(text)))
    pretokens = found.rows().to_bytes()
    yield f"{counted(len(pretokens), 'pre-token')}: " + " ".join(
        f'"{printable(p)}"' for p in pretokens
    )
    for number, (pretoken, row) in enumerate(
        zip(pretokens, encoder.encode_each(found), strict=True)
    ):
        if algorithm == BPE and len(pretoken) > MAX_PRETOKEN_BYTES:
            raise InputError(
                f"a pre-token is above the limit of {MAX_PRETOKEN_BYTES:,} bytes to explain"
            )
        ids = row.tolist()
        yield f'\n"{printable(pretoken)}"'
        steps = explainer.whole(ids) if number in found.added else explainer.steps(pretoken, ids)
        yield from steps.lines(explainer.spell)
        yield _tokens(ids, explainer.spell)


class Id(int):
    """A cell that shows the token with this ID."""


Cell = str | bytes | Id | tuple[Id, Id]  # Plain words, some of the text, a token, or a merge.


class Steps(NamedTuple):
    """An explanation: a table under its headings, or else one sentence."""

    rows: list[list[Cell]]
    right: Container[int] = ()  # The columns of numbers.

    def lines(self, spell: Callable[[int], str]) -> Iterator[str]:
        def shown(cell: Cell) -> str:
            if isinstance(cell, tuple):
                return " + ".join(map(shown, cell))
            if isinstance(cell, str):
                return cell
            return f'"{spell(cell) if isinstance(cell, Id) else printable(cell)}"'

        rows = [list(map(shown, row)) for row in self.rows]
        return (f"  {line}" for line in aligned(rows, self.right))


class Explainer:
    """Says how one kind of model comes to a pre-token's IDs."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def steps(self, pretoken: bytes, ids: list[int]) -> Steps:
        raise NotImplementedError

    def whole(self, ids: list[int]) -> Steps:
        return Steps([[f"taken whole, as a {self._vocabulary.kinds[ids[0]]} token"]])

    def spell(self, token: int) -> str:
        return printable(self._vocabulary.tokens[token])


def explainer_of(vocabulary: Vocabulary) -> Explainer:
    kinds = {BPE: _Merging, WORDPIECE: _Matching, UNIGRAM: _Scoring}
    return kinds[vocabulary.pipeline.model.algorithm](vocabulary)


class _Merging(Explainer):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self._unmerged, self._ranks = Encoder(vocabulary.unmerged()), vocabulary.merges.ranks()

    def steps(self, pretoken: bytes, ids: list[int]) -> Steps:
        symbols = self._unmerged.encode_pretokens(Ragged.of_bytes([pretoken])).values
        applied, merged = merge_steps(symbols.tolist(), self._ranks)
        if merged != ids:
            return self.whole(ids)
        steps = [(rank, len(list(run))) for rank, run in groupby(applied)]
        return _merge_table(steps, self._vocabulary.merges)


class _Matching(Explainer):
    def steps(self, pretoken: bytes, ids: list[int]) -> Steps:
        model = self._vocabulary.pipeline.model
        if len(model.name_of(pretoken)) > model.max_word_characters:
            return Steps(
                [[f"unknown, since it has more than {model.max_word_characters} characters"]]
            )
        rows: list[list[Cell]] = [["the rest", "longest match", "token"]]
        rest = pretoken
        for number, token in enumerate(longest_matches(self._vocabulary, pretoken)[0]):
            rows.append([rest, Id(token), str(token)])
            n_marks = len(model.prefix_bytes) if number else 0
            rest = rest[len(self._vocabulary.tokens[token]) - n_marks :]
        if rest:
            rows.append([rest, "none, so all is unknown", ""])
        return Steps(rows, right={2})


class _Scoring(Explainer):
    def steps(self, pretoken: bytes, ids: list[int]) -> Steps:
        vocabulary = self._vocabulary
        rows: list[list[Cell]] = [["best path", "token", "score"]]
        scores = np.where(vocabulary.is_ordinary[ids], vocabulary.scores[ids], np.nan).tolist()
        for token, score in zip(ids, scores, strict=True):
            rows.append([Id(token), str(token), "unknown" if np.isnan(score) else f"{score:.3f}"])
        if not np.isnan(sum(scores)):
            rows.append(["sum", "", f"{sum(scores):.3f}"])
        return Steps(rows, right={1, 2})


def _merge_table(steps: Iterable[tuple[int, int]], merges: Merges) -> Steps:
    """`steps` has each merge's rank, and how often it applied. `count` is from the training."""
    rows: list[list[Cell]] = [
        [
            str(rank),
            f"{merges.count[rank]:,}" if merges.count[rank] else "-",
            (Id(merges.left[rank]), Id(merges.right[rank])),
            str(merges.token[rank]),
            f"{times:,}",
        ]
        for rank, times in steps
    ]
    if not rows:
        return Steps([["no merge applies"]])
    return Steps([["rank", "count", "merge", "token", "times"], *rows], right={0, 1, 3, 4})


def _tokens(ids: list[int], spell: Callable[[int], str]) -> str:
    shown = " ".join(f'{i}:"{spell(i)}"' for i in ids[:_MAX_TOKENS])
    return f"  {counted(len(ids), 'token')}: {shown}{' …' if len(ids) > _MAX_TOKENS else ''}"
