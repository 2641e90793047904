"""Draw a tokenizer's page."""

from bpestage.files import read_json
from bpestage.report.page import render
from bpestage.stages.runner import Stage, main


def run(stage: Stage) -> None:
    audit, rows = None, []
    for path in stage.inputs["audit"]:
        from bpestage.formats import parquet

        with parquet.reading(path.with_name("audit.parquet")) as file:
            audit, rows = read_json(path), file.read().to_pylist()
    page = render(read_json(stage.input("metrics")), audit, rows)
    (stage.folder / "report.html").write_bytes(page.encode(errors="backslashreplace"))


if __name__ == "__main__":
    main(run)
