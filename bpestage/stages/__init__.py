"""One script per rule: `python -m bpestage.stages.NAME LOG THREADS`."""
