"""Measure a tokenizer, along with its base, plain BPE and the tokenizers in `compare`."""

from bpestage.core.files import write_json
from bpestage.core.formats.versions import stamped
from bpestage.evaluation.report.metrics import Contender, evaluate
from bpestage.evaluation.report.summaries import seen_note
from bpestage.tokenizer.vocabulary_files import read_vocabulary
from bpestage.workflow.stages.drawn import samples_of
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> str:
    settings = stage.settings
    contenders = [Contender.stored(settings["name"], "trained", stage.input("model"))]
    if base := stage.optional("base"):
        contenders.append(Contender.stored(settings["base"], "base", base))
    if plain := settings["plain"]:
        learned = read_vocabulary(stage.input("plain")).first(plain["size"])
        vocabulary = learned.with_specials(plain["specials"])
        contenders.append(Contender(plain["name"], "plain", vocabulary))
    for name, folder in zip(settings["compared"], stage.inputs["compared"], strict=True):
        contenders.append(Contender.stored(name, "compared", folder))
    metrics = evaluate(contenders, samples_of(stage), settings["held_out"], stage.threads)
    metrics["text"] |= settings["facts"]
    write_json(stage.folder / "metrics.json", stamped("metrics", metrics))
    ratio = metrics["tokenizers"][0]["bytes_per_token"]["overall"]
    notes = [f"{ratio:.2f} bytes per token" if ratio else "", seen_note(metrics)]
    return ", ".join(filter(None, notes))


if __name__ == "__main__":
    main(run)
