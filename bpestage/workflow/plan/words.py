"""The jobs of the `words` section."""

from bpestage.core.code_digests import digest_code
from bpestage.core.errors import InputError
from bpestage.problems.words_file import read_words
from bpestage.workflow.plan.builder import EntryPlan, Needs
from bpestage.workflow.store.links import Publication


def plan_words(entry: EntryPlan, path: str) -> None:
    try:
        code = digest_code(read_words.__module__)
        size, digest = entry.plan.memo.recall(path, lambda path: read_words(path).digest(), code)
    except (InputError, OSError):  # The job will fail and say why.
        size, digest = 0, f"broken {path}"
    needs = Needs(400 + (size >> 15), hints={"path": path})
    job = entry.add("merge_words", {"digest": digest}, {}, needs)
    links = {name: job.file(name) for name in ("vocabulary.txt", "merges.parquet")}
    entry.plan.publish(Publication(entry.entry, links))
