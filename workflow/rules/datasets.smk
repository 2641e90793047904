"""Datasets: encode each shard, then describe them and join the flat formats."""

stage = jobs.stage("encode_shard")


rule encode_shard:
    """One shard's tokens, in the formats that are wanted."""
    input:
        model=stage.input("model"),
    output:
        shard=directory(stage.folder),
    params:
        contents=stage.setting("contents"),
        end_of_text=stage.setting("end_of_text"),
        job=stage.job_file,
    log:
        stage.log,
    threads: stage.threads
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("encode_shard")


stage = jobs.stage("assemble")


rule assemble:
    """The manifest, and the flat files that are wanted."""
    input:
        shards=stage.input("shards"),
    output:
        dataset=directory(stage.folder),
    params:
        job=stage.job_file,
    log:
        stage.log,
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("assemble")
