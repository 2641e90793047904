"""Compute the corpus's figures from the census, and a verdict on each proposed token."""

from bpestage.core.budget import Budget
from bpestage.core.files import read_json, write_json
from bpestage.core.formats import parquet
from bpestage.core.formats.versions import stamped
from bpestage.text.counts.counting import add_up
from bpestage.text.counts.counts_file import read_counts
from bpestage.training.design.audit import audit
from bpestage.training.design.audit_table import write_audit
from bpestage.training.design.census import add_figures
from bpestage.training.design.layout import Layout
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    census = add_figures(list(map(read_json, stage.inputs["census"])))
    parts = map(read_counts, stage.inputs["pretokens"])
    pretokens = add_up(parts, Budget(stage.hints["budget"]["memory_mb"]))
    plain = (
        parquet.Table.read(stage.input("plain") / "vocab.parquet", "vocab")
        .binaries("bytes")
        .to_bytes()
    )
    plain_tokens = set(plain[: stage.settings["size"]])
    figures, rows = audit(
        Layout.of_json(stage.settings["layout"]), census, pretokens, plain_tokens.__contains__
    )
    write_json(stage.folder / "audit.json", stamped("audit", figures))
    write_audit(stage.folder / "audit.parquet", rows)


if __name__ == "__main__":
    main(run)
