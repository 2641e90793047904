"""Learn a tokenizer's merges from its counts."""

from bpestage.counts.table import read_counts
from bpestage.inputs.budget import Budget
from bpestage.inputs.layout import Layout
from bpestage.inputs.layout_yaml import read_layout
from bpestage.stages.runner import Stage, main
from bpestage.tokenizer.tables import read_vocabulary, write_vocabulary
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.phases import grow


def run(stage: Stage) -> None:
    settings, counts = dict(stage.settings), read_counts(stage.input("counts"))
    if "fit_mb" in settings:  # The file has the commonest pieces first.
        counts = counts.first_cells(Budget(settings.pop("fit_mb")).max_cells)
    start: Vocabulary | Layout | None = None
    if "base" in stage.inputs:
        start = read_vocabulary(stage.input("base").parent)
    elif "layout" in stage.inputs:
        start = read_layout(stage.input("layout"))
    write_vocabulary(stage.folder, grow(counts, start, Budget(**stage.hints["budget"]), **settings))


if __name__ == "__main__":
    main(run)
