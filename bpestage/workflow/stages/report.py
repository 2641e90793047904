"""Render a tokenizer's or a comparison's report.html."""

from bpestage.core.files import read_json
from bpestage.evaluation.report.page import render
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    audit, rows = None, []
    if stage.inputs["audit"]:
        from bpestage.core.formats import parquet

        figures, table = stage.inputs["audit"]
        with parquet.reading(table) as file:
            audit, rows = read_json(figures), file.read().to_pylist()
    page = render(read_json(stage.input("metrics")), audit, rows, stage.settings.get("name", ""))
    (stage.folder / "report.html").write_bytes(page.encode(errors="backslashreplace"))


if __name__ == "__main__":
    main(run)
