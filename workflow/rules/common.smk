"""Reads the config and plans the jobs. Each rule then looks its job up by the `key` wildcard."""

from pathlib import Path

from bpestage.plan.rules import Rules, refuse

DEFAULT_CONFIG = "config/config.yaml"

if not workflow.overwrite_configfiles:
    if Path(DEFAULT_CONFIG).exists():

        configfile: DEFAULT_CONFIG

    elif not config:
        refuse(f"{DEFAULT_CONFIG}: no such file; `bpestage init` writes one")


wildcard_constraints:
    key="[0-9a-f]{32}",


jobs = Rules(workflow.pathvars.apply("<results>"))

if workflow.is_main_process:
    jobs.plan(
        config,
        schema=Path(str(workflow.current_basedir)).parent / "schemas/config.schema.yaml",
        origin=", ".join(map(str, dict.fromkeys(workflow.configfiles))) or "config",
    )


def mark_report(link):
    """Have `snakemake --report` show each tokenizer's page."""
    if Path(link).name != "report.html":
        return link
    return report(link, category="Tokenizers", labels={"tokenizer": Path(link).parent.name})
