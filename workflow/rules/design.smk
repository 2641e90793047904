"""Test a layout against the corpus, and evaluate the finished tokenizer."""

stage = jobs.stage("census")


rule census:
    """Gather the audit's figures from one shard."""
    output:
        census=stage.output("census.json"),
        pretokens=stage.output("pretokens.parquet"),
        seal=stage.seal,
    params:
        contents=stage.setting("contents"),
        job=stage.job_file,
    log:
        stage.log,
    threads: stage.threads
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("census")


stage = jobs.stage("lock_layout")


rule lock_layout:
    """Prune the layout by the census, and write it with every token's ID."""
    input:
        census=stage.input("census"),
        base=stage.input("base"),
    output:
        layout=stage.output("layout.lock.yaml"),
        seal=stage.seal,
    params:
        job=stage.job_file,
    log:
        stage.log,
    localrule: True
    resources:
        mem_mb=stage.mem_mb,
    shell:
        command_of("lock_layout")


stage = jobs.stage("audit")


rule audit:
    """Compute the figures of each token that the layout proposes, and a verdict: keep or drop."""
    input:
        census=stage.input("census"),
        pretokens=stage.input("pretokens"),
        plain=stage.input("plain"),
    output:
        table=stage.output("audit.parquet"),
        figures=stage.output("audit.json"),
        seal=stage.seal,
    params:
        job=stage.job_file,
    log:
        stage.log,
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("audit")


stage = jobs.stage("sample")


rule sample:
    """Draw the documents to evaluate on."""
    output:
        sample=stage.output("sample.parquet"),
        seal=stage.seal,
    params:
        contents=stage.setting("contents"),
        bytes=stage.setting("bytes"),
        job=stage.job_file,
    log:
        stage.log,
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("sample")


stage = jobs.stage("fingerprint")


rule fingerprint:
    """Hash the documents of one shard of a training's corpus."""
    output:
        fingerprints=stage.output("fingerprints.bin"),
        seal=stage.seal,
    params:
        contents=stage.setting("contents"),
        job=stage.job_file,
    log:
        stage.log,
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("fingerprint")


stage = jobs.stage("screen")


rule screen:
    """Take the documents that a training has read out of a holdout's sample."""
    input:
        sample=stage.input("sample"),
        fingerprints=stage.input("fingerprints"),
    output:
        sample=stage.output("sample.parquet"),
        seal=stage.seal,
    params:
        job=stage.job_file,
    log:
        stage.log,
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("screen")


stage = jobs.stage("evaluate")


rule evaluate:
    """Measure a tokenizer, along with the tokenizers that it is compared with."""
    input:
        model=stage.input("model"),
        base=stage.input("base"),
        plain=stage.input("plain"),
        compared=stage.input("compared"),
        samples=stage.input("samples"),
    output:
        metrics=stage.output("metrics.json"),
        seal=stage.seal,
    params:
        job=stage.job_file,
    log:
        stage.log,
    threads: stage.threads
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("evaluate")


stage = jobs.stage("report")


rule report:
    """Render report.html from the metrics and the audit."""
    input:
        metrics=stage.input("metrics"),
        audit=stage.input("audit"),
    output:
        page=stage.output("report.html"),
        seal=stage.seal,
    params:
        job=stage.job_file,
    log:
        stage.log,
    localrule: True
    resources:
        mem_mb=stage.mem_mb,
    shell:
        command_of("report")
