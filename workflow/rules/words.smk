"""Word BPE. The text and the number of merges are the key, however the file was saved."""

stage = jobs.stage("merge_words")


rule merge_words:
    """Merge, and list the tokens that remain."""
    output:
        merges=stage.output("merges.parquet"),
        vocabulary=stage.output("vocabulary.txt"),
        seal=stage.seal,
    params:
        digest=stage.setting("digest"),
        job=stage.job_file,
    log:
        stage.log,
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("merge_words")
