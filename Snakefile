"""bpestage: a build system for tokenizers. docs/workflow.md describes the targets."""


include: "workflow/rules/common.smk"


rule all:
    input:
        jobs.results(),
    default_target: True


include: "workflow/rules/problems.smk"
include: "workflow/rules/words.smk"
include: "workflow/rules/tokenizers.smk"
include: "workflow/rules/design.smk"
include: "workflow/rules/datasets.smk"
include: "workflow/rules/publish.smk"
