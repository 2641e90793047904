"""bpestage: a build system for tokenizers. docs/workflow.md describes the targets."""

from bpestage.workflow.snakefile import patches
from bpestage.workflow.snakefile.commands import Standby
from bpestage.workflow.snakefile.commands import command_of
from bpestage.workflow.snakefile.invocation import Invocation
from bpestage.workflow.snakefile.rules import Jobs

invocation = Invocation(workflow, config, checkpoints)
standby = Standby(invocation.is_main_process and not invocation.is_module)
jobs = Jobs(invocation)
patches.quote_python()
patches.let_the_scheduler_sleep()
patches.allow_rebuilding(jobs.store.root)


onstart:
    if not invocation.is_local():
        patches.refuse_unsafe_paths(workflow)
    standby.use(invocation.is_local())


onerror:
    jobs.note_failure()


rule all:
    input:
        jobs.results(),
        jobs.remaining(),


rule problems:
    input:
        jobs.results("problems"),
        jobs.remaining("problems"),


rule words:
    input:
        jobs.results("words"),
        jobs.remaining("words"),


rule tokenizers:
    input:
        jobs.results("tokenizers"),
        jobs.remaining("tokenizers"),


rule datasets:
    input:
        jobs.results("datasets"),
        jobs.remaining("datasets"),


rule comparisons:
    input:
        jobs.results("comparisons"),
        jobs.remaining("comparisons"),


for folder, links in jobs.folder_targets().items():

    rule:
        name:
            folder
        input:
            links,


include: "workflow/rules/problems.smk"
include: "workflow/rules/words.smk"
include: "workflow/rules/tokenizers.smk"
include: "workflow/rules/design.smk"
include: "workflow/rules/datasets.smk"
include: "workflow/rules/comparisons.smk"
include: "workflow/rules/publish.smk"
