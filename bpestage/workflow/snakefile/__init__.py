"""What the Snakefile imports. No other code touches Snakemake's objects."""
