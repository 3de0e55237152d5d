# A Slurm cluster, with a GPU for each job that trains the network. See docs/cluster.md.
executor: slurm
jobs: 100
local-cores: 2
keep-going: true
rerun-incomplete: true
# The default scheduler starts an ILP solver after every job, with no benefit here.
scheduler: greedy
show-failed-logs: true
# Each retry requests twice the memory and time.
retries: 2
# Shared file systems can be slow to show a new file.
latency-wait: 60
# Most jobs here take seconds, so poll for the first result sooner than the default 40.
slurm-init-seconds-before-status-checks: 10
# At most this many GPUs at once. Providing any turns `device: auto` into `cuda`.
resources:
  gpu: 8
