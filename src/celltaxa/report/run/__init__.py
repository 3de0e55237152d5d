"""results/report.html: the one-page summary of a run."""
