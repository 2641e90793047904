"""Learn a tokenizer's merges from its counts."""

from bpestage.counts.table import read_counts
from bpestage.inputs.budget import Budget
from bpestage.inputs.layout_yaml import read_layout
from bpestage.inputs.recipe import Learning
from bpestage.stages.runner import Stage, main
from bpestage.tokenizer.tables import read_vocabulary, write_vocabulary
from bpestage.training.phases import grow


def run(stage: Stage) -> None:
    counts = read_counts(stage.input("counts"))
    if "fit_mb" in stage.settings:  # The file has the commonest pieces first.
        counts = counts.first_cells(Budget(stage.settings["fit_mb"]).max_cells)
    base, layout = stage.optional("base"), stage.optional("layout")
    grown = grow(
        counts,
        Learning.of_json(stage.settings["learning"]),
        Budget(**stage.hints["budget"]),
        base=read_vocabulary(base) if base else None,
        layout=read_layout(layout) if layout else None,
    )
    write_vocabulary(stage.folder, grown)


if __name__ == "__main__":
    main(run)
