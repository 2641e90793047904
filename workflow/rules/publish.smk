"""The readable names under results/, which are links into the store."""

rule publish_problem:
    input:
        jobs.published("problems", "hash.txt"),
    output:
        "<results>/problems/{entry,[^/]+}/hash.txt",
        "<results>/problems/{entry,[^/]+}/corpus.bin",
        "<results>/problems/{entry,[^/]+}/queries.parquet",
        "<results>/problems/{entry,[^/]+}/merges.parquet",
        "<results>/problems/{entry,[^/]+}/vocab.parquet",
        "<results>/problems/{entry,[^/]+}/corpus_tokens.parquet",
        "<results>/problems/{entry,[^/]+}/query_tokens.parquet",
    params:
        job=jobs.request("problems", "hash.txt"),
    log:
        "<results>/store/publish/problems/{entry}.log",
    localrule: True
    shell:
        command_of("publish")


rule publish_words:
    input:
        jobs.published("words", "vocabulary.txt"),
    output:
        "<results>/words/{entry,[^/]+}/vocabulary.txt",
        "<results>/words/{entry,[^/]+}/merges.parquet",
    params:
        job=jobs.request("words", "vocabulary.txt"),
    log:
        "<results>/store/publish/words/{entry}.log",
    localrule: True
    shell:
        command_of("publish")


rule publish_tokenizer:
    input:
        jobs.published("tokenizers", "vocab.parquet"),
    output:
        "<results>/tokenizers/{entry,[^/]+}/tokenizer_config.json",
        "<results>/tokenizers/{entry,[^/]+}/vocab.parquet",
        "<results>/tokenizers/{entry,[^/]+}/merges.parquet",
        "<results>/tokenizers/{entry,[^/]+}/manifest.json",
    params:
        job=jobs.request("tokenizers", "vocab.parquet"),
    log:
        "<results>/store/publish/tokenizers/{entry}.log",
    localrule: True
    shell:
        command_of("publish")


rule publish_report:
    input:
        jobs.published(file="report.html"),
    output:
        report(
            "<results>/{section,tokenizers|comparisons}/{entry,[^/]+}/report.html",
            category="{section}",
            labels={"name": "{entry}"},
        ),
    params:
        job=jobs.request(file="report.html"),
    log:
        "<results>/store/publish/{section}/{entry}.report.log",
    localrule: True
    shell:
        command_of("publish")


rule publish_file:
    """Link one of the files that only some entries have, such as tokenizer.tiktoken."""
    input:
        jobs.published(),
    output:
        "<results>/{section}/{entry}/{file}",
    params:
        job=jobs.request(),
    log:
        "<results>/store/publish/{section}/{entry}/{file}.log",
    wildcard_constraints:
        section="tokenizers|datasets|comparisons",
        entry="[^/]+",
        file=r"(data/|llmc/)?[\w.-]+\.(parquet|json|yaml|tiktoken|bin|idx)",
    localrule: True
    shell:
        command_of("publish")


ruleorder: publish_tokenizer > publish_file


checkpoint wait_for_inputs:
    """Wait for files that this run makes, so that the unit which reads them can be planned."""
    input:
        jobs.awaited,
    output:
        touch("<results>/store/wait_for_inputs/{key,[0-9a-f]{32}}.done"),
    localrule: True
