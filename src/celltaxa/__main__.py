"""`python -m celltaxa`."""

from celltaxa.cli.main import main

main(prog_name="celltaxa")
