# This machine, with the network trained on its GPU, one job at a time.
cores: all
keep-going: true
rerun-incomplete: true
# The default scheduler starts an ILP solver after every job, with no benefit here.
scheduler: greedy
# Providing a GPU turns `device: auto` into `cuda`.
resources:
  gpu: 1
