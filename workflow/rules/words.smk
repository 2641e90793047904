"""Word BPE. A job's key covers the words and the number of merges, not the file's raw bytes."""

stage = jobs.stage("merge_words")


rule merge_words:
    """Learn the merges of one file's words, and list the tokens that remain in its text."""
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
