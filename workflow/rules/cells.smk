# Download and read a dataset of cells, and annotate its unlabelled cells.


rule download:
    """Download one file. It is cached in `downloads`, so a rerun needs no network."""
    output:
        file="<resources>/cells/{dataset}/files/{file}",
        receipt="<resources>/cells/{dataset}/receipts/{file}.json",
    log:
        "<logs>/cells/{dataset}/download/{file}.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500),
        runtime=scale_with_input(60),
    params:
        request=cells.get_download_request,
        mirror_digests=cells.get_mirror_digests,
    script:
        "../../scripts/datasets/download.py"


checkpoint read_cells:
    """Read a matrix and its labels. The downstream jobs depend on its size and labels."""
    input:
        unpack(cells.get_inputs),
    output:
        cells="<results>/cells/{dataset}/cells.h5ad",
        classes="<results>/cells/{dataset}/classes.npy",
        trials="<results>/cells/{dataset}/random/trials.npz",
        summary="<results>/cells/{dataset}/summary.json",
    log:
        "<logs>/cells/{dataset}/read_cells.log",
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=estimate_matrix_memory,
        runtime=scale_with_input(10, 0.02),
    params:
        dataset_config=cells.get_config,
        digests=cells.get_digests,
        code=track_code("cells/read_cells"),
    script:
        "../../scripts/cells/read_cells.py"


rule fit_reference:
    """Preprocess a labelled study once, for label transfer to every sample."""
    input:
        unpack(cells.get_reference_inputs),
    output:
        reference="<results>/cells/{dataset}/reference.celltaxa",
    log:
        "<logs>/cells/{dataset}/fit_reference.log",
    conda:
        "../../envs/celltaxa.yaml"
    threads: 4
    resources:
        mem_mb=estimate_matrix_memory,
        runtime=scale_with_input(10, 0.02),
    params:
        reference_config=cells.get_reference_config,
        digests=cells.get_reference_digests,
        code=track_code("cells/fit_reference"),
    script:
        "../../scripts/cells/fit_reference.py"


rule annotate_cells:
    """Annotate the unlabelled cells, as `celltaxa annotate --report` does."""
    input:
        unpack(cells.get_inputs),
        unpack(cells.get_label_sources),
    output:
        labels=report(
            "<results>/cells/{dataset}/labels.csv",
            caption="../report/labels.rst",
            category="Your labels",
            subcategory="{dataset}",
            labels={"result": "Table"},
        ),
        figure=report(
            "<results>/cells/{dataset}/figures/labels.png",
            caption="../report/labels.rst",
            category="Your labels",
            subcategory="{dataset}",
            labels={"result": "Picture"},
        ),
        figure_pdf="<results>/cells/{dataset}/figures/labels.pdf",
        report=directory("<results>/cells/{dataset}/report"),
    log:
        "<logs>/cells/{dataset}/annotate_cells.log",
    conda:
        "../../envs/celltaxa.yaml"
    threads: 8
    resources:
        mem_mb=estimate_matrix_memory,
        runtime=scale_with_input(10, 0.02),
    params:
        dataset_config=cells.get_config,
        digests=cells.get_digests,
        marker_digests=cells.get_marker_digests,
        code=track_code("cells/annotate_cells"),
    script:
        "../../scripts/cells/annotate_cells.py"
