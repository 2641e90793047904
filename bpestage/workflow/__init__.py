"""The cached jobs that Snakemake runs: `plan` makes them, `stages` run them, `store` keeps them."""
