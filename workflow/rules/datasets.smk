"""Datasets: encode each shard, arrange the documents in chunks if asked to, and join the chunks."""

stage = jobs.stage("encode_shard")


rule encode_shard:
    """Encode one shard, and record the length and hash of each of its documents."""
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


stage = jobs.stage("arrange")


rule arrange:
    """Choose the documents of the train set and the validation set, and shuffle and pack them."""
    input:
        model=stage.input("model"),
        shards=stage.input("shards"),
    output:
        arranged=directory(stage.folder),
    params:
        arrangement=stage.setting("arrangement"),
        job=stage.job_file,
    log:
        stage.log,
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("arrange")


stage = jobs.stage("gather")


rule gather:
    """Write the rows of some Parquet files, by copying tokens from the encoded shards."""
    input:
        arranged=stage.input("arranged"),
        shards=stage.input("shards"),
    output:
        chunks=directory(stage.folder),
    params:
        chunks=stage.setting("chunks"),
        job=stage.job_file,
    log:
        stage.log,
    threads: stage.threads
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
    shell:
        command_of("gather")


stage = jobs.stage("assemble")


rule assemble:
    """Write the index of documents, and the flat files that `formats` asks for."""
    input:
        train=stage.input("train"),
        validation=stage.input("validation"),
        arranged=stage.input("arranged"),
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


stage = jobs.stage("describe")


rule describe:
    """Write the manifest, which records the settings, the tokenizer's name and our version."""
    input:
        figures=stage.input("figures"),
    output:
        manifest=stage.output("manifest.json"),
        seal=stage.seal,
    params:
        job=stage.job_file,
    log:
        stage.log,
    localrule: True
    resources:
        mem_mb=stage.mem_mb,
    shell:
        command_of("describe")
