"""The HTML report for classified neurons."""
