# A multi-sample study: one annotation job per sample, then a comparison of their compositions.


checkpoint read_sheet:
    """Read a sample sheet, or make one from a GEO series' metadata."""
    input:
        unpack(cells.get_inputs),
    output:
        summary="<results>/cells/{dataset}/sheet.json",
    log:
        "<logs>/cells/{dataset}/read_sheet.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 100),
        runtime=scale_with_input(5),
    params:
        dataset_config=cells.get_config,
        geo_url=config["geo_url"],
        digests=cells.get_digests,
        code=track_code("cells/read_sheet"),
    script:
        "../../scripts/cells/read_sheet.py"


rule fetch_sample:
    """Download one sample's files. An error is written to the directory, for the next job."""
    output:
        folder=directory("<resources>/cells/{dataset}/samples/{sample}"),
    log:
        "<logs>/cells/{dataset}/fetch/{sample}.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500),
        runtime=scale_with_input(60),
    params:
        sample=cohorts.get_row,
        mirror_digests=cohorts.get_mirror_digests,
    script:
        "../../scripts/datasets/fetch_sample.py"


rule annotate_sample:
    """Annotate one sample, as `celltaxa annotate --report` does. A failure is only recorded."""
    input:
        unpack(cells.get_label_sources),
        unpack(cohorts.get_matrix_input),
        # Read only to detect a merged object, so an edit to the sheet must not rerun the job.
        sheet=ancient("<results>/cells/{dataset}/sheet.json"),
    output:
        labels="<results>/cells/{dataset}/samples/{sample}/labels.csv",
        report=directory("<results>/cells/{dataset}/samples/{sample}/report"),
        failure="<results>/cells/{dataset}/failures/samples/{sample}.json",
    log:
        "<logs>/cells/{dataset}/samples/{sample}.log",
    retries: cohorts.max_attempt_count
    conda:
        "../../envs/celltaxa.yaml"
    threads: cohorts.get_thread_count
    resources:
        mem_mb=cohorts.estimate_memory,
        runtime=cohorts.estimate_runtime,
        attempts_left=cohorts.count_attempts_left,
    params:
        sample=cohorts.get_row,
        dataset_config=cohorts.get_sample_config,
        digests=cohorts.get_matrix_digests,
        marker_digests=cells.get_marker_digests,
        code=track_code("cells/annotate_sample"),
    script:
        "../../scripts/cells/annotate_sample.py"


rule compare_samples:
    """Write each sample's composition, its plot by condition, and a page that flags outliers."""
    input:
        unpack(cohorts.get_sample_outputs),
        sheet=rules.read_sheet.output.summary,
    output:
        composition=report(
            "<results>/cells/{dataset}/composition.tsv",
            caption="../report/composition.rst",
            category="Your labels",
            subcategory="{dataset}",
            labels={"result": "Composition"},
        ),
        samples="<results>/cells/{dataset}/samples.tsv",
        page="<results>/cells/{dataset}/report.html",
        figure=report(
            "<results>/cells/{dataset}/figures/composition.png",
            caption="../report/composition.rst",
            category="Your labels",
            subcategory="{dataset}",
            labels={"result": "Picture"},
        ),
        figure_pdf="<results>/cells/{dataset}/figures/composition.pdf",
    log:
        "<logs>/cells/{dataset}/compare_samples.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(1000),
        runtime=scale_with_input(10, 0.001),
    params:
        code=track_code("cells/compare_samples"),
    script:
        "../../scripts/cells/compare_samples.py"
