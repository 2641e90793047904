"""Train one language model for one candidate of a comparison, and score it on the holdout."""

from bpestage.core.files import write_json
from bpestage.core.formats.versions import stamped
from bpestage.evaluation.language_model.spec import Trial
from bpestage.evaluation.language_model.trial import run_trial
from bpestage.tokenizer.vocabulary_files import read_vocabulary
from bpestage.workflow.stages.drawn import holdout_of, joined
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    trial, vocabulary = Trial(**stage.settings["trial"]), read_vocabulary(stage.input("model"))
    text = joined(stage.inputs["text"], trial.most_text_bytes)
    figures, _ = run_trial(trial, vocabulary, text, holdout_of(stage), stage.threads)
    write_json(stage.folder / "trial.json", stamped("trial", figures))


if __name__ == "__main__":
    main(run)
