"""Exact BPE on problem files. Corpus and queries have separate keys, so each reruns alone.

The problem file is no `input:`, since its timestamp means nothing: its digests are in the keys.
"""

stage = jobs.stage("decode_corpus")


rule decode_corpus:
    """The corpus, from hex to raw bytes."""
    output:
        corpus=stage.output("corpus.bin"),
        seal=stage.seal,
    params:
        digest=stage.setting("digest"),
        job=stage.job_file,
    log:
        stage.log,
    localrule: True
    resources:
        mem_mb=stage.mem_mb,
    shell:
        command_of("decode_corpus")


stage = jobs.stage("decode_queries")


rule decode_queries:
    """The queries likewise. Only a broken file has `after`, so that one job alone reports it."""
    input:
        after=stage.input("after"),
    output:
        queries=stage.output("queries.parquet"),
        seal=stage.seal,
    params:
        digest=stage.setting("digest"),
        job=stage.job_file,
    log:
        stage.log,
    localrule: True
    resources:
        mem_mb=stage.mem_mb,
    shell:
        command_of("decode_queries")


stage = jobs.stage("train")


rule train:
    """Learn up to k merges."""
    input:
        corpus=stage.input("corpus"),
    output:
        merges=stage.output("merges.parquet"),
        vocab=stage.output("vocab.parquet"),
        corpus_tokens=stage.output("corpus_tokens.parquet"),
        seal=stage.seal,
    params:
        k=stage.setting("k"),
        job=stage.job_file,
    log:
        stage.log,
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("train")


stage = jobs.stage("encode")


rule encode:
    """Replay the merges on the queries."""
    input:
        merges=stage.input("merges"),
        queries=stage.input("queries"),
    output:
        query_tokens=stage.output("query_tokens.parquet"),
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
        command_of("encode")


stage = jobs.stage("fold")


rule fold:
    """Hash the stored merges and tokens."""
    input:
        merges=stage.input("merges"),
        corpus_tokens=stage.input("corpus_tokens"),
        query_tokens=stage.input("query_tokens"),
    output:
        hash=stage.output("hash.txt"),
        seal=stage.seal,
    params:
        job=stage.job_file,
    log:
        stage.log,
    localrule: True
    resources:
        mem_mb=stage.mem_mb,
    shell:
        command_of("fold")
