# bpestage run --profile slurm. Add your account and partition: see docs/cluster.md.
executor: slurm
jobs: 100
local-cores: 2
retries: 2  # Each doubles the job's memory and time.
latency-wait: 60
