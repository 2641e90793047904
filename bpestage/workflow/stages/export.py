"""Write a finished tokenizer as a model folder, with its roles, template and manifest."""

from bpestage.core.files import read_json
from bpestage.corpus.strays import skipped_note, with_skipped
from bpestage.text.counts.counts_file import read_skipped
from bpestage.tokenizer.exchange.model_folder import origin_after, write_model
from bpestage.tokenizer.vocabulary_files import read_vocabulary
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> str:
    settings, base, layout = stage.settings, stage.optional("base"), stage.optional("layout")
    vocabulary = read_vocabulary(stage.input("finished")).keeping(settings["kept"])
    if counts := stage.optional("counts"):
        skipped = read_skipped(counts)
        n_records = skipped.pop("records", 0)
        settings["corpus"] = with_skipped(settings["corpus"], skipped)
        settings["corpus"] |= {"skipped": n_records} if "skipped" in settings["corpus"] else {}
    settings["corpus"] |= read_json(stage.input("finished") / "origin.json")["corpus"]
    origin = origin_after(
        settings,
        vocabulary,
        read_vocabulary(base) if base else None,
        layout.read_text("utf-8") if layout else None,
    )
    write_model(stage.folder, vocabulary, origin, settings["version"])
    note = skipped_note(settings["corpus"].get("skipped_files", {}))
    unshared = vocabulary.pipeline.split.why_unshared
    notes = [f"{len(vocabulary):,} IDs", note, unshared and f"no tokenizer.json: {unshared}"]
    return ", ".join(filter(None, notes))


if __name__ == "__main__":
    main(run)
