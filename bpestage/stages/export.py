"""Write one size of a trained tokenizer as a model folder."""

from bpestage.exchange.model_folder import write_model
from bpestage.stages.runner import Stage, main
from bpestage.tokenizer.tables import read_vocabulary


def run(stage: Stage) -> None:
    origin, layout = stage.settings["origin"], None
    learned = read_vocabulary(stage.input("learned").parent)
    vocabulary = learned.finished(origin["settings"]["vocab_size"], stage.settings["specials"])
    if "base" in stage.inputs:
        origin["extends"] = read_vocabulary(stage.input("base").parent).digest
    if "layout" in stage.inputs:
        layout = stage.input("layout").read_text("utf-8")
    write_model(stage.folder, vocabulary, origin, layout)


if __name__ == "__main__":
    main(run)
