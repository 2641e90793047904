cores: all
scheduler: greedy
rerun-incomplete: true
# A store path already covers its job's code, settings and inputs.
rerun-triggers: mtime
# The default limiter delays the exit by a second.
max-jobs-per-timespan: 1000/0s
logger: bpestage
