"""Write a finished tokenizer as a model folder, with its roles, template and manifest."""

from bpestage.adapting.origins import Base, origin_after
from bpestage.core.files import read_json
from bpestage.core.formats.manifest import read_manifest
from bpestage.corpus.strays import skipped_note, with_skipped
from bpestage.exchange.ancestors import Lineage, ancestors_in
from bpestage.exchange.model_folder import pruned_note, write_model
from bpestage.text.counts.counts_file import read_skipped
from bpestage.tokenizer.vocabulary_files import read_vocabulary
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> str:
    settings, layout = stage.settings, stage.optional("layout")
    vocabulary = read_vocabulary(stage.input("finished")).keeping(settings["kept"])
    if counts := stage.optional("counts"):
        skipped = read_skipped(counts)
        n_records = skipped.pop("records", 0)
        settings["corpus"] = with_skipped(settings["corpus"], skipped)
        settings["corpus"] |= {"skipped": n_records} if "skipped" in settings["corpus"] else {}
    trained = read_json(stage.input("finished") / "origin.json")
    fields = {
        "settings": settings["settings"] | {"vocab_size": trained["settings"]["vocab_size"]},
        "corpus": settings["corpus"] | trained["corpus"],
        "pruned": trained["pruned"],
    }
    locked = layout.read_text("utf-8") if layout else None
    origin = origin_after(fields, vocabulary, _base(stage), locked)
    write_model(stage.folder, vocabulary, origin, settings["version"])
    unshared = vocabulary.pipeline.split.why_unshared
    notes = [
        f"{len(vocabulary):,} IDs",
        pruned_note(trained["pruned"]),
        skipped_note(settings["corpus"].get("skipped_files", {})),
        unshared and f"no tokenizer.json: {unshared}",
    ]
    return ", ".join(filter(None, notes))


def _base(stage: Stage) -> Base | None:
    if not (tables := stage.optional("base")):
        return None
    name, ancestors = stage.settings["lineage"]
    if exported := stage.optional("base_export"):
        ancestors = ancestors_in(read_manifest(exported))
    vocabulary = read_vocabulary(tables).keeping(stage.settings["base_kept"])
    return Base(vocabulary, Lineage(name, ancestors))


if __name__ == "__main__":
    main(run)
