"""Links under results/. Their names vary from job to job, so each job is a rule of its own."""

for publication in jobs.publications:

    rule:
        name:
            jobs.rule_name(publication)
        input:
            **jobs.inputs_of(publication),
            request=jobs.job_file(publication),
        output:
            [mark_report(link) for link in jobs.links(publication)],
        log:
            jobs.log("publish", publication.key),
        localrule: True
        threads: 1
        resources:
            mem_mb=50,
        conda:
            "../envs/python.yaml"
        shell:
            jobs.command("publish")
