"""Exact BPE on problem files. Corpus and queries have separate keys, so each reruns alone."""


rule problems:
    input:
        jobs.results("problems"),


rule decode_corpus:
    """No input: the file's digest is in the key, and its timestamp means nothing."""
    output:
        corpus=jobs.path("decode_corpus", "corpus.bin"),
    log:
        jobs.log("decode_corpus"),
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("decode_corpus"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("decode_corpus")


rule decode_queries:
    """Has an input only if the file is broken, so that one job alone reports it."""
    input:
        unpack(jobs.inputs("decode_queries")),
    output:
        queries=jobs.path("decode_queries", "queries.parquet"),
    log:
        jobs.log("decode_queries"),
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("decode_queries"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("decode_queries")


rule train:
    """Learn the merges."""
    input:
        unpack(jobs.inputs("train")),
    output:
        merges=jobs.path("train", "merges.parquet"),
        corpus_tokens=jobs.path("train", "corpus_tokens.parquet"),
    log:
        jobs.log("train"),
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("train"),
        runtime=jobs.runtime("train"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("train")


rule encode:
    """Replay the merges on the queries."""
    input:
        unpack(jobs.inputs("encode")),
    output:
        query_tokens=jobs.path("encode", "query_tokens.parquet"),
    log:
        jobs.log("encode"),
    threads: jobs.threads("encode")
    resources:
        mem_mb=jobs.mem_mb("encode"),
        runtime=jobs.runtime("encode"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("encode")


rule fold:
    """Hash the stored merges and tokens."""
    input:
        unpack(jobs.inputs("fold")),
    output:
        hash=jobs.path("fold", "hash.txt"),
    log:
        jobs.log("fold"),
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("fold"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("fold")
