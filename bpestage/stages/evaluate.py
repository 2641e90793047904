"""Measure a tokenizer beside plain BPE and those it is compared with."""

from bpestage.files import write_json
from bpestage.formats.versions import stamped
from bpestage.report.evaluation import Contender, evaluate
from bpestage.report.samples import read_sample
from bpestage.stages.runner import Stage, main
from bpestage.tokenizer.tables import read_vocabulary


def run(stage: Stage) -> str:
    settings, trained = stage.settings, read_vocabulary(stage.input("model"))
    contenders = [Contender(settings["name"], "trained", trained)]
    if base := stage.optional("base"):
        contenders.append(Contender(settings["base"], "base", read_vocabulary(base)))
    if plain := settings["plain"]:
        learned = read_vocabulary(stage.input("plain")).first(plain["size"])
        contenders.append(Contender("plain BPE", "plain", learned.with_specials(plain["specials"])))
    for name, folder in zip(settings["compared"], stage.inputs["compared"], strict=True):
        contenders.append(Contender(name, "compared", read_vocabulary(folder)))
    holdout = read_sample(stage.input("holdout")) if "holdout" in stage.inputs else None
    metrics = evaluate(contenders, read_sample(stage.input("corpus")), holdout, stage.threads)
    metrics["text"] |= settings["facts"]
    write_json(stage.folder / "metrics.json", stamped("metrics", metrics))
    ratio = metrics["tokenizers"][0]["bytes_per_token"]["overall"]
    return f"{ratio:.2f} bytes per token" if ratio else ""


if __name__ == "__main__":
    main(run)
