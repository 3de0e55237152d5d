"""Train the GCN."""

from typing import TYPE_CHECKING

import numpy as np

from celltaxa.io.intermediate_files import read_json
from celltaxa.io.job_log import log_job
from celltaxa.papers.scafg.gcn.grid import group_fractions_by_level, train_grid

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    gcn_config, fusion = snakemake.params["gcn"], read_json(snakemake.input["fusion"])
    train_grid(
        np.load(snakemake.input["levels"]),
        np.load(snakemake.input["classes"]),
        group_fractions_by_level(gcn_config["fractions"], fusion),
        seeds=list(range(snakemake.params["seeds"])),
        epoch_counts=snakemake.params["epochs"],
        recipe=gcn_config["recipe"],
        shuffled=gcn_config["shuffled"],
        backend=snakemake.params["backend"],
        device=snakemake.params["device"],
    ).save(snakemake.output["predictions"])
