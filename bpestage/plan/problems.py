"""The jobs of the `problems` section."""

import json
from typing import Any

from bpestage.code_digests import digest_code
from bpestage.corpus.paths import Paths
from bpestage.errors import InputError
from bpestage.plan.builder import Plan
from bpestage.plan.names import files_by_stem
from bpestage.problems.problem_file import read_problem
from bpestage.store.job import Job


def plan_problems(plan: Plan, paths: Paths) -> None:
    for name, path in files_by_stem(paths).items():
        _plan_problem(plan, name, path)


def _plan_problem(plan: Plan, name: str, path: str) -> None:
    broken = False
    try:
        _, summary = plan.memo.recall(path, _summarize, digest_code(read_problem.__module__))
        corpus_digest, queries_digest, k, n, query_bytes = json.loads(summary)
    except (InputError, OSError):
        # Its first job will fail and say why, so that the other problems can still finish.
        broken = True
        corpus_digest, queries_digest, k, n, query_bytes = f"broken {path}", "broken", 0, 0, 0

    reading: dict[str, Any] = {"hints": {"path": path}, "mem_mb": _memory(10 * (n + query_bytes))}
    decoded = plan.add(Job.of("decode_corpus", {"digest": corpus_digest}, **reading))
    corpus = decoded.file("corpus.bin")
    gate = {"after": corpus} if broken else {}
    decoded = plan.add(Job.of("decode_queries", {"digest": queries_digest}, gate, **reading))
    queries = decoded.file("queries.parquet")
    train = plan.add(Job.of("train", {"k": k}, {"corpus": corpus}, mem_mb=_memory(40 * n)))
    merges, corpus_tokens = train.file("merges.parquet"), train.file("corpus_tokens.parquet")
    encode = Job.of(
        "encode",
        inputs={"merges": merges, "queries": queries},
        threads=min(4, 1 + (query_bytes >> 20)),
        mem_mb=_memory(40 * query_bytes),
    )
    query_tokens = plan.add(encode).file("query_tokens.parquet")
    tokens = {"merges": merges, "corpus_tokens": corpus_tokens, "query_tokens": query_tokens}
    fold = plan.add(Job.of("fold", inputs=tokens, mem_mb=_memory(16 * (n + query_bytes))))
    files = corpus, queries, merges, corpus_tokens, query_tokens, fold.file("hash.txt")
    plan.publish(f"problems/{name}", {file.rpartition("/")[2]: file for file in files})


def _summarize(path: str) -> str:
    problem = read_problem(path)
    sizes = len(problem.corpus), sum(map(len, problem.queries))
    return json.dumps(
        [problem.corpus_digest(), problem.queries_digest(), problem.max_merges, *sizes]
    )


def _memory(working_bytes: int) -> int:
    return 300 + (working_bytes >> 20)
