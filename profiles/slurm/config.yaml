# `bpestage run --workflow-profile slurm`. It replaces the default profile, whose `cores: all` would
# cut each job's threads down to those of the login node.
executor: slurm
jobs: 100
local-cores: 2
retries: 2  # Each doubles the job's memory and time.
latency-wait: 60
scheduler: greedy
rerun-incomplete: true
rerun-triggers: mtime
logger: bpestage
