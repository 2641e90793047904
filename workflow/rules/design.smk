"""Testing a layout against the corpus, and judging the finished tokenizer."""


rule census:
    """Gather the audit's figures from one shard."""
    output:
        census=jobs.path("census", "census.json"),
    log:
        jobs.log("census"),
    threads: jobs.threads("census")
    resources:
        mem_mb=jobs.mem_mb("census"),
        runtime=jobs.runtime("census"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("census")


rule lock_layout:
    """Prune the layout, and spell out every ID."""
    input:
        unpack(jobs.inputs("lock_layout")),
    output:
        layout=jobs.path("lock_layout", "layout.lock.yaml"),
    log:
        jobs.log("lock_layout"),
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("lock_layout"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("lock_layout")


rule audit:
    """Give each proposed token its figures and its verdict."""
    input:
        unpack(jobs.inputs("audit")),
    output:
        table=jobs.path("audit", "audit.parquet"),
        figures=jobs.path("audit", "audit.json"),
    log:
        jobs.log("audit"),
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("audit"),
        runtime=jobs.runtime("audit"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("audit")


rule sample:
    """Draw the documents to evaluate on."""
    output:
        sample=jobs.path("sample", "sample.parquet"),
    log:
        jobs.log("sample"),
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("sample"),
        runtime=jobs.runtime("sample"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("sample")


rule evaluate:
    """Measure a tokenizer beside those it is compared with."""
    input:
        unpack(jobs.inputs("evaluate")),
    output:
        metrics=jobs.path("evaluate", "metrics.json"),
    log:
        jobs.log("evaluate"),
    threads: jobs.threads("evaluate")
    resources:
        mem_mb=jobs.mem_mb("evaluate"),
        runtime=jobs.runtime("evaluate"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("evaluate")


rule report:
    """Draw the page."""
    input:
        unpack(jobs.inputs("report")),
    output:
        page=jobs.path("report", "report.html"),
    log:
        jobs.log("report"),
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("report"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("report")
