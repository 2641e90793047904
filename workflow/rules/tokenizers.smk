"""Tokenizers from corpora: count each shard, combine, learn once, export each size."""

stage = jobs.stage("count")


rule count:
    """Count the pre-tokens of one shard. `contents` is a digest that stands for its files."""
    output:
        counts=stage.output("counts.parquet"),
        seal=stage.seal,
    params:
        contents=stage.setting("contents"),
        sample=stage.setting("sample"),
        job=stage.job_file,
    log:
        stage.log,
    threads: stage.threads
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("count")


stage = jobs.stage("combine")


rule combine:
    """Add up the shards' counts."""
    input:
        shards=stage.input("shards"),
    output:
        counts=stage.output("counts.parquet"),
        seal=stage.seal,
    params:
        job=stage.job_file,
    log:
        stage.log,
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("combine")


stage = jobs.stage("learn")


rule learn:
    """Learn the merges from the counts. With superwords, this also reads the corpus again.

    An entry's sizes share one job for the largest size where they can.
    """
    input:
        counts=stage.input("counts"),
        base=stage.input("base"),
        layout=stage.input("layout"),
    output:
        tables=directory(stage.folder),
    params:
        learning=stage.setting("learning"),
        job=stage.job_file,
    log:
        stage.log,
    threads: stage.threads
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("learn")


stage = jobs.stage("finish")


rule finish:
    """Cut the vocabulary to one size. Datasets and reports read this output, not the export."""
    input:
        learned=stage.input("learned"),
    output:
        tables=directory(stage.folder),
    params:
        size=stage.setting("size"),
        job=stage.job_file,
    log:
        stage.log,
    localrule: True
    resources:
        mem_mb=stage.mem_mb,
    shell:
        command_of("finish")


stage = jobs.stage("export")


rule export:
    """Write the model folder, with the roles, the chat template and the manifest."""
    input:
        finished=stage.input("finished"),
        counts=stage.input("counts"),
        base=stage.input("base"),
        base_export=stage.input("base_export"),
        layout=stage.input("layout"),
    output:
        model=directory(stage.folder),
    params:
        settings=stage.setting("settings"),
        job=stage.job_file,
    log:
        stage.log,
    localrule: True
    resources:
        mem_mb=stage.mem_mb,
    shell:
        command_of("export")


stage = jobs.stage("import_tokenizer")


rule import_tokenizer:
    """Copy a tokenizer from outside the workflow into the store, as our tables."""
    output:
        tables=directory(stage.folder),
    params:
        meaning=stage.setting("meaning"),
        job=stage.job_file,
    log:
        stage.log,
    localrule: True
    resources:
        mem_mb=stage.mem_mb,
    shell:
        command_of("import_tokenizer")
