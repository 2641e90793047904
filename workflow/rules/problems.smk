"""Exact BPE on problem files. Each rule runs the module of its name in bpestage/workflow/stages.

The corpus and the queries have separate job keys, so editing the queries does not train again.
The problem file is not an `input:`, because its digests are in the keys and its timestamp must
not cause a rerun.
"""

stage = jobs.stage("decode_corpus")


rule decode_corpus:
    """Decode the problem's corpus from hex to raw bytes."""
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
    """Decode the problem's queries from hex to a table of raw bytes.

    The input `after` is set only for a broken file, so that decode_corpus alone reports the error.
    """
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
    """Learn up to k merges from the corpus."""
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
    """Encode the queries, by replaying the learned merges on them."""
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
    """Fold the merges, the corpus's tokens and the queries' tokens into the problem's hash."""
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
