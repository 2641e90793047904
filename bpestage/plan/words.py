"""The jobs of the `words` section."""

from bpestage.code_digests import digest_code
from bpestage.corpus.paths import Paths
from bpestage.errors import InputError
from bpestage.plan.builder import Plan
from bpestage.plan.names import files_by_stem
from bpestage.problems.words_file import read_words
from bpestage.store.job import Job


def plan_words(plan: Plan, paths: Paths) -> None:
    for name, path in files_by_stem(paths).items():
        try:
            kind = digest_code(read_words.__module__)
            size, digest = plan.memo.recall(path, lambda path: read_words(path).digest(), kind)
        except (InputError, OSError):  # Its job will fail and say why.
            size, digest = 0, f"broken {path}"
        job = Job.of(
            "merge_words", {"digest": digest}, hints={"path": path}, mem_mb=400 + (size >> 15)
        )
        plan.add(job)
        plan.publish(
            f"words/{name}", {file: job.file(file) for file in ("merges.parquet", "vocabulary.txt")}
        )
