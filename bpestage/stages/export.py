"""Write one size of a trained tokenizer as a model folder."""

from bpestage.counts.table import read_skipped
from bpestage.exchange.model_folder import origin_after, write_model
from bpestage.files import read_json
from bpestage.inputs.recipe import Finishing
from bpestage.stages.runner import Stage, main
from bpestage.tokenizer.tables import read_vocabulary
from bpestage.training.phases import finish


def run(stage: Stage) -> str:
    settings, base, layout = stage.settings, stage.optional("base"), stage.optional("layout")
    vocabulary = finish(read_vocabulary(stage.input("learned")), Finishing(**settings["finishing"]))
    if counts := stage.optional("counts"):
        settings["corpus"]["skipped"] = read_skipped(counts)
    settings["corpus"] |= read_json(stage.input("learned") / "mixture.json")
    origin = origin_after(
        settings,
        vocabulary,
        read_vocabulary(base) if base else None,
        layout.read_text("utf-8") if layout else None,
    )
    write_model(stage.folder, vocabulary, origin)
    return f"{len(vocabulary):,} IDs"


if __name__ == "__main__":
    main(run)
