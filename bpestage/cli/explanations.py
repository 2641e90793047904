"""How a text became its tokens, as lines to print."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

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
    yield from _merge_table(steps, merges, spell)
    yield _tokens(ids, spell)


def of_text(model: Reference, text: bytes, allow_special: bool) -> Iterator[str]:
    vocabulary = read_model(model)
    encoder, algorithm = (
        Encoder(vocabulary, allow_special=allow_special),
        vocabulary.pipeline.model.algorithm,
    )
    explainer = {BPE: _Merging, WORDPIECE: _Matching, UNIGRAM: _Scoring}[algorithm](vocabulary)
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
        yield from explainer.whole(ids) if number in found.added else explainer.lines(pretoken, ids)
        yield _tokens(ids, explainer.spell)


class _Explainer:
    """Says how one kind of model comes to a pre-token's IDs."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def lines(self, pretoken: bytes, ids: list[int]) -> Iterable[str]:
        raise NotImplementedError

    def whole(self, ids: list[int]) -> list[str]:
        return [f"  taken whole, as a {self._vocabulary.kinds[ids[0]]} token"]

    def spell(self, token: int) -> str:
        return printable(self._vocabulary.tokens[token])


class _Merging(_Explainer):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self._unmerged, self._ranks = Encoder(vocabulary.unmerged()), vocabulary.merges.ranks()

    def lines(self, pretoken: bytes, ids: list[int]) -> Iterable[str]:
        symbols = self._unmerged.encode_pretokens(Ragged.of_bytes([pretoken])).values
        applied, merged = merge_steps(symbols.tolist(), self._ranks)
        if merged != ids:
            return self.whole(ids)
        steps = [(rank, len(list(run))) for rank, run in groupby(applied)]
        return _merge_table(steps, self._vocabulary.merges, self.spell)


class _Matching(_Explainer):
    def lines(self, pretoken: bytes, ids: list[int]) -> Iterable[str]:
        model = self._vocabulary.pipeline.model
        if len(model.name_of(pretoken)) > model.max_word_characters:
            return [f"  unknown, since it has more than {model.max_word_characters} characters"]
        rows, rest = [["the rest", "longest match", "token"]], pretoken
        for number, token in enumerate(longest_matches(self._vocabulary, pretoken)[0]):
            rows.append([f'"{printable(rest)}"', f'"{self.spell(token)}"', str(token)])
            rest = rest[
                len(self._vocabulary.tokens[token]) - len(model.prefix_bytes) * (number > 0) :
            ]
        if rest:
            rows.append([f'"{printable(rest)}"', "none, so all is unknown", ""])
        return (f"  {line}" for line in aligned(rows, right={2}))


class _Scoring(_Explainer):
    def lines(self, pretoken: bytes, ids: list[int]) -> Iterable[str]:
        vocabulary, rows = self._vocabulary, [["best path", "token", "score"]]
        scores = np.where(vocabulary.is_ordinary[ids], vocabulary.scores[ids], np.nan).tolist()
        for token, score in zip(ids, scores, strict=True):
            shown = "unknown" if np.isnan(score) else f"{score:.3f}"
            rows.append([f'"{self.spell(token)}"', str(token), shown])
        if not np.isnan(sum(scores)):
            rows.append(["sum", "", f"{sum(scores):.3f}"])
        return (f"  {line}" for line in aligned(rows, right={1, 2}))


def _merge_table(
    steps: Iterable[tuple[int, int]], merges: Merges, spell: Callable[[int], str]
) -> Iterator[str]:
    """Format the applied merges as a table.

    `steps` has each rank and how often it applied. The column `count` is the pair's count during
    training.
    """
    rows = [
        [
            str(rank),
            f"{merges.count[rank]:,}" if merges.count[rank] else "-",
            f'"{spell(merges.left[rank])}" + "{spell(merges.right[rank])}"',
            str(merges.token[rank]),
            f"{times:,}",
        ]
        for rank, times in steps
    ]
    table = aligned([["rank", "count", "merge", "token", "times"], *rows], right={0, 1, 3, 4})
    return (f"  {line}" for line in (table if rows else ["no merge applies"]))


def _tokens(ids: list[int], spell: Callable[[int], str]) -> str:
    shown = " ".join(f'{i}:"{spell(i)}"' for i in ids[:_MAX_TOKENS])
    return f"  {counted(len(ids), 'token')}: {shown}{' …' if len(ids) > _MAX_TOKENS else ''}"
