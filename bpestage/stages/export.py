"""Write one size of a trained tokenizer as a model folder."""

from bpestage.exchange.model_folder import write_model
from bpestage.stages.runner import Stage, main
from bpestage.tokenizer.tables import read_vocabulary


def run(stage: Stage) -> str:
    settings, base, layout = stage.settings, stage.optional("base"), stage.optional("layout")
    learned = read_vocabulary(stage.input("learned"))
    vocabulary = learned.finished(settings["settings"]["vocab_size"], settings["specials"])
    origin = {**settings, "extends": read_vocabulary(base).digest if base else None}
    write_model(stage.folder, vocabulary, origin, layout.read_text("utf-8") if layout else None)
    return f"{len(vocabulary):,} IDs"


if __name__ == "__main__":
    main(run)
