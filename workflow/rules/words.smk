"""Word BPE. The text and the number of merges are the key, however the file was saved."""


rule words:
    input:
        jobs.results("words"),


rule merge_words:
    """Merge, and list the tokens that remain."""
    output:
        merges=jobs.path("merge_words", "merges.parquet"),
        vocabulary=jobs.path("merge_words", "vocabulary.txt"),
    log:
        jobs.log("merge_words"),
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("merge_words"),
        runtime=jobs.runtime("merge_words"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("merge_words")
