# The end of a run: the summary page, and the report of failed jobs.

FAILURES = [*cohorts.failures, *comparison.failures, *bmsf.failures]
RESULTS = [
    *cohorts.targets,
    *comparison.targets,
    *neurons.targets,
    *(rules.neuron_results.output if neurons.datasets else []),
    *collect(rules.plot_neurons.output, dataset=neurons.datasets),
    *FAILURES,
]


rule report_page:
    """Summarise the results, rank the methods, and assess each paper's claims."""
    input:
        RESULTS,
    output:
        page=report(
            "<results>/report.html",
            caption="../report/page.rst",
            category="Summary",
            labels={"page": "What this run found"},
        ),
        summary="<results>/summary.txt",
    log:
        "<logs>/report_page.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(1000, 10),
        runtime=scale_with_input(5, 0.05),
    params:
        run_config={
            "cells": cells.datasets,
            "cohorts": cohorts.datasets,
            "neurons": neurons.datasets,
            "cell_methods": comparison.methods,
            "neuron_titles": bmsf.titles,
            "settings": {
                key: config[key]
                for key in ("seeds", "epochs", "label_fraction", "backend", "bmsf")
            },
            "scafg": published["scafg"],
            "bmsf": published["bmsf"],
            "snakemake": snakemake.__version__,
        },
        code=track_code("report/report_page"),
    script:
        "../../scripts/report/report_page.py"


rule name_failures:
    """Fail the run, after all other jobs, if any sample or external method failed."""
    input:
        FAILURES,
        page=rules.report_page.output.page,
    output:
        touch("<logs>/nothing_failed"),
    log:
        "<logs>/name_failures.log",
    retries: 0
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    script:
        "../../scripts/report/name_failures.py"
