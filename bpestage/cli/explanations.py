"""How a text became its tokens, as lines to print."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

from bpestage.bpe.merges import Merges, merge_steps
from bpestage.bpe.merges_file import read_problem_merges
from bpestage.cli import token_texts
from bpestage.core.arrays import Ragged, as_bytes
from bpestage.core.display import aligned, counted, preview, printable
from bpestage.core.errors import InputError
from bpestage.problems.token_files import read_queries, read_query_tokens
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.exchange.model_folder import read_model
from bpestage.tokenizer.exchange.reference import Reference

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
    encoder, ranks = Encoder(vocabulary, allow_special=allow_special), vocabulary.merges.ranks()

    def spell(token: int) -> str:
        return printable(vocabulary.tokens[token])

    found = encoder.splitter.pretokens(Ragged.single(as_bytes(text)))
    pretokens = found.rows().to_bytes()
    yield f"{counted(len(pretokens), 'pre-token')}: " + " ".join(
        f'"{printable(p)}"' for p in pretokens
    )
    symbols = Encoder(vocabulary.unmerged()).encode_each(found._replace(added=found.added[:0]))
    for pretoken, start, row in zip(pretokens, symbols, encoder.encode_each(found), strict=True):
        if len(pretoken) > MAX_PRETOKEN_BYTES:
            raise InputError(
                f"a pre-token is above the limit of {MAX_PRETOKEN_BYTES:,} bytes to explain"
            )
        ids = row.tolist()
        applied, merged = merge_steps(start.tolist(), ranks)
        yield f'\n"{printable(pretoken)}"'
        if merged == ids:
            steps = [(rank, len(list(run))) for rank, run in groupby(applied)]
            yield from _merge_table(steps, vocabulary.merges, spell)
        else:
            yield f"  taken whole, as a {vocabulary.kinds[ids[0]]} token"
        yield _tokens(ids, spell)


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
