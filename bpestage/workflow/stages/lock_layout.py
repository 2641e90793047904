"""Prune a layout by the census, and spell out every ID."""

from bpestage.core.files import read_json
from bpestage.tokenizer.vocabulary_files import read_vocabulary
from bpestage.training.design.layout import Layout
from bpestage.training.design.layout_yaml import layout_text
from bpestage.training.design.locking import locked_layout
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    shards = [read_json(path)["token_counts"] for path in stage.inputs.get("census", [])]
    counts = list(map(sum, zip(*shards, strict=True))) if shards else None
    base = stage.optional("base")
    layout = Layout.of_json(stage.settings["layout"])
    locked = locked_layout(layout, counts, read_vocabulary(base) if base else None)
    (stage.folder / "layout.lock.yaml").write_bytes(layout_text(locked).encode())


if __name__ == "__main__":
    main(run)
