"""The Snakefile's interface to bpestage. No other code touches Snakemake's objects."""
