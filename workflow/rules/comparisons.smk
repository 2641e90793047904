"""Rank several tokenizers, perhaps by the language models that are trained on their tokens."""

stage = jobs.stage("train_language_model")


rule train_language_model:
    """Train one language model for one candidate and one seed, and score it on the holdout."""
    input:
        model=stage.input("model"),
        text=stage.input("text"),
        samples=stage.input("samples"),
    output:
        trial=stage.output("trial.json"),
        seal=stage.seal,
    params:
        job=stage.job_file,
    log:
        stage.log,
    threads: stage.threads
    resources:
        mem_mb=stage.mem_mb,
        runtime=stage.runtime,
        gpu=stage.gpus,
    shell:
        command_of("train_language_model")


stage = jobs.stage("rank")


rule rank:
    """Measure the candidates of a comparison, and write its leaderboard."""
    input:
        candidates=stage.input("candidates"),
        samples=stage.input("samples"),
        trials=stage.input("trials"),
    output:
        leaderboard=stage.output("leaderboard.parquet"),
        metrics=stage.output("metrics.json"),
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
        command_of("rank")
