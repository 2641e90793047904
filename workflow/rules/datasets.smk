"""Datasets: encode each shard, then describe them and join the flat formats."""


rule datasets:
    input:
        jobs.results("datasets"),


rule encode_shard:
    """Beside its totals it writes the shard's tokens, in the formats that are wanted."""
    input:
        unpack(jobs.inputs("encode_shard")),
    output:
        totals=jobs.path("encode_shard", "shard.json"),
    log:
        jobs.log("encode_shard"),
    threads: jobs.threads("encode_shard")
    resources:
        mem_mb=jobs.mem_mb("encode_shard"),
        runtime=jobs.runtime("encode_shard"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("encode_shard")


rule assemble:
    """Beside the manifest it writes tokens.bin and megatron.idx, if they are wanted."""
    input:
        unpack(jobs.inputs("assemble")),
    output:
        manifest=jobs.path("assemble", "manifest.json"),
    log:
        jobs.log("assemble"),
    threads: 1
    resources:
        mem_mb=jobs.mem_mb("assemble"),
        runtime=jobs.runtime("assemble"),
    conda:
        "../envs/python.yaml"
    shell:
        jobs.command("assemble")
