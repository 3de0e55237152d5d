"""The input functions, parameters and resources that Snakemake evaluates to build the DAG.

This code must run where only Snakemake is installed, so it does not import celltaxa.
rules/common.smk loads it.
"""
