# Every core of this machine.
cores: all
keep-going: true
rerun-incomplete: true
# The default scheduler starts an ILP solver after every job, with no benefit here.
scheduler: greedy
