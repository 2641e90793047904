"""Tokenizers from corpora: count each shard, combine, learn once, export each size."""


rule tokenizers:
    input:
        jobs.results("tokenizers"),


rule count:
    """Count the pieces of one shard."""
    output:
        counts=jobs.path("count", "counts.parquet"),
    log:
        jobs.log("count"),
    threads: jobs.threads("count")
    resources:
        mem_mb=jobs.mem_mb("count"),
        runtime=jobs.runtime("count"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("count")


rule combine:
    """Add up the shards' counts."""
    input:
        unpack(jobs.inputs("combine")),
    output:
        counts=jobs.path("combine", "counts.parquet"),
    log:
        jobs.log("combine"),
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("combine"),
        runtime=jobs.runtime("combine"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("combine")


rule learn:
    """Learn the merges for an entry's largest size."""
    input:
        unpack(jobs.inputs("learn")),
    output:
        vocab=jobs.path("learn", "vocab.parquet"),
        merges=jobs.path("learn", "merges.parquet"),
    log:
        jobs.log("learn"),
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("learn"),
        runtime=jobs.runtime("learn"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("learn")


rule export:
    """Write one size as a model folder, with tokenizer.tiktoken where that is exact."""
    input:
        unpack(jobs.inputs("export")),
    output:
        vocab=jobs.path("export", "vocab.parquet"),
        merges=jobs.path("export", "merges.parquet"),
        tokenizer=jobs.path("export", "tokenizer.json"),
        config=jobs.path("export", "tokenizer_config.json"),
        manifest=jobs.path("export", "manifest.json"),
    log:
        jobs.log("export"),
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("export"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("export")


rule import_tokenizer:
    """Copy a tokenizer from outside into the store."""
    output:
        vocab=jobs.path("import_tokenizer", "vocab.parquet"),
        merges=jobs.path("import_tokenizer", "merges.parquet"),
    log:
        jobs.log("import_tokenizer"),
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("import_tokenizer"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("import_tokenizer")
