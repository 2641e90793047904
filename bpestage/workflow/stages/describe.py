"""Write a dataset's manifest. Only this small job depends on names and the version number."""

from bpestage.core.display import counted
from bpestage.core.files import read_json
from bpestage.datasets.description import describe, losses
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> str:
    figures = read_json(stage.input("figures") / "figures.json")
    fields = describe(stage.folder, figures, stage.settings)
    sizes = [counted(fields[f"{noun}s"], noun) for noun in ("document", "token")]
    if any(each["passes"] != 1 for each in fields["sources"].values()):
        sizes.append(f"blended to {counted(fields['splits']['train']['tokens'], 'train token')}")
    return ", ".join([*sizes, *losses(fields)])


if __name__ == "__main__":
    main(run)
