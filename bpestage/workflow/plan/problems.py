"""The jobs of the `problems` section."""

import json
import os

from bpestage.core.code_digests import digest_code
from bpestage.core.errors import InputError
from bpestage.problems.problem_file import read_problem
from bpestage.workflow.plan.builder import EntryPlan, Needs
from bpestage.workflow.store.links import Publication


def plan_problem(entry: EntryPlan, path: str) -> None:
    is_broken = False
    try:
        code = digest_code(read_problem.__module__)
        _, summary = entry.plan.memo.recall(path, _summarize, code)
        corpus_digest, queries_digest, k, n, query_bytes = json.loads(summary)
    except (InputError, OSError):
        # The problem's first job will fail and say why, so that other problems can still finish.
        is_broken = True
        corpus_digest, queries_digest, k, n, query_bytes = f"broken {path}", "broken", 0, 0, 0

    reading = Needs(_memory(10 * (n + query_bytes)), hints={"path": path})
    corpus = entry.add("decode_corpus", {"digest": corpus_digest}, {}, reading).file("corpus.bin")
    gate = {"after": corpus} if is_broken else {}
    decode = entry.add("decode_queries", {"digest": queries_digest}, gate, reading)
    queries = decode.file("queries.parquet")
    train = entry.add("train", {"k": k}, {"corpus": corpus}, Needs(_memory(40 * n)))
    merges, corpus_tokens = train.file("merges.parquet"), train.file("corpus_tokens.parquet")
    needs = Needs(_memory(40 * query_bytes), threads=min(4, 1 + (query_bytes >> 20)))
    encode = entry.add("encode", {}, {"merges": merges, "queries": queries}, needs)
    query_tokens = encode.file("query_tokens.parquet")
    tokens = {"merges": merges, "corpus_tokens": corpus_tokens, "query_tokens": query_tokens}
    fold = entry.add("fold", {}, tokens, Needs(_memory(16 * (n + query_bytes))))
    for files in (
        [corpus],
        [queries],
        [merges, train.file("vocab.parquet"), corpus_tokens],
        [query_tokens],
        [fold.file("hash.txt")],
    ):
        entry.plan.publish(Publication(entry.entry, {os.path.basename(f): f for f in files}))


def _summarize(path: str) -> str:
    problem = read_problem(path)
    sizes = len(problem.corpus), len(problem.query_bytes)
    return json.dumps(
        [problem.corpus_digest(), problem.queries_digest(), problem.max_merges, *sizes]
    )


def _memory(working_bytes: int) -> int:
    return 300 + (working_bytes >> 20)
