"""One script per rule: `python -m bpestage.stages.NAME JOB_FILE`."""
