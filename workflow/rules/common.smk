"""Reads the config and plans the jobs. Each rule then looks its job up by the `key` wildcard."""

from pathlib import Path

from bpestage.plan.rules import Rules


wildcard_constraints:
    key="[0-9a-f]{32}",


jobs = Rules(workflow.pathvars.apply("<results>"))

if workflow.is_main_process:
    jobs.plan(
        config,
        files=workflow.overwrite_configfiles,
        is_module=workflow.modifier.skip_configfile,
        schema=Path(str(workflow.current_basedir)).parent / "schemas/config.schema.yaml",
    )


def mark_report(link):
    """Have `snakemake --report` show each tokenizer's page."""
    if Path(link).name != "report.html":
        return link
    return report(link, category="Tokenizers", labels={"tokenizer": Path(link).parent.name})
