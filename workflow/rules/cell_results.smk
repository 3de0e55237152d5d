# From predictions to scores, tables and figures (SCAFG, Section 3).


rule score_cells:
    """Score every method on one dataset, and record why any was skipped."""
    input:
        unpack(comparison.get_scoring_inputs),
        summary="<results>/cells/{dataset}/summary.json",
    output:
        accuracy="<results>/cells/{dataset}/accuracy.tsv",
        by_fusion="<results>/cells/{dataset}/by_fusion.tsv",
        scores="<results>/cells/{dataset}/scores.tsv",
        recall="<results>/cells/{dataset}/recall.tsv",
        confusion="<results>/cells/{dataset}/confusion.tsv",
        costs="<results>/cells/{dataset}/costs.tsv",
        overview="<results>/cells/{dataset}/overview.json",
    log:
        "<logs>/cells/{dataset}/score_cells.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 40),
        runtime=scale_with_input(10, 1),
    params:
        method_configs=comparison.method_configs,
        epochs=config["epochs"],
        max_pairwise_cells=config["max_pairwise_cells"],
        code=track_code("scafg/score_cells"),
    script:
        "../../scripts/scafg/score_cells.py"


rule cell_tables:
    """Concatenate the scores, and write Tables 1 and 2 with the published values."""
    input:
        accuracy=collect(rules.score_cells.output.accuracy, dataset=cells.datasets),
        by_fusion=collect(rules.score_cells.output.by_fusion, dataset=cells.datasets),
        scores=collect(rules.score_cells.output.scores, dataset=cells.datasets),
        recall=collect(rules.score_cells.output.recall, dataset=cells.datasets),
        confusion=collect(rules.score_cells.output.confusion, dataset=cells.datasets),
        overview=collect(rules.score_cells.output.overview, dataset=cells.datasets),
    output:
        accuracy=report(
            "<results>/cells/accuracy.tsv",
            caption="../report/cells_accuracy.rst",
            category="Cells (SCAFG)",
            subcategory="All datasets",
            labels={"table": "Every score"},
        ),
        by_fusion="<results>/cells/by_fusion.tsv",
        scores="<results>/cells/scores.tsv",
        recall="<results>/cells/recall.tsv",
        confusion="<results>/cells/confusion.tsv",
        left_out="<results>/cells/left_out.tsv",
        table1=report(
            "<results>/cells/table1.tsv",
            caption="../report/cells_table1.rst",
            category="Cells (SCAFG)",
            subcategory="All datasets",
            labels={"table": "Table 1"},
        ),
        table2=report(
            "<results>/cells/table2.tsv",
            caption="../report/cells_table2.rst",
            category="Cells (SCAFG)",
            subcategory="All datasets",
            labels={"table": "Table 2"},
        ),
    log:
        "<logs>/cells/tables.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 10),
        runtime=scale_with_input(5, 0.1),
    params:
        published=published["scafg"],
        methods=comparison.methods,
        code=track_code("scafg/cell_tables"),
    script:
        "../../scripts/scafg/cell_tables.py"


rule plot_fusion:
    """Accuracy by epochs (Figures 3 and 5) and by number of fused matrices (Figure 4)."""
    input:
        by_fusion=rules.score_cells.output.by_fusion,
    output:
        by_epochs=report(
            "<results>/cells/{dataset}/figures/accuracy_by_epochs.png",
            caption="../report/accuracy_by_epochs.rst",
            category="Cells (SCAFG)",
            subcategory="{dataset}",
            labels={"figure": "Figures 3 and 5"},
        ),
        by_epochs_pdf="<results>/cells/{dataset}/figures/accuracy_by_epochs.pdf",
        by_fusion=report(
            "<results>/cells/{dataset}/figures/accuracy_by_fusion.png",
            caption="../report/accuracy_by_fusion.rst",
            category="Cells (SCAFG)",
            subcategory="{dataset}",
            labels={"figure": "Figure 4"},
        ),
        by_fusion_pdf="<results>/cells/{dataset}/figures/accuracy_by_fusion.pdf",
    log:
        "<logs>/cells/{dataset}/plot_fusion.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 10),
        runtime=scale_with_input(5, 0.1),
    params:
        code=track_code("scafg/plot_fusion"),
    script:
        "../../scripts/scafg/plot_fusion.py"


rule plot_similarity:
    """The histogram of similarities, with the fused threshold."""
    input:
        similarity=rules.similarity.output.similarity,
        fusion=rules.fuse.output.fusion,
    output:
        figure=report(
            "<results>/cells/{dataset}/figures/similarity.png",
            caption="../report/similarity.rst",
            category="Cells (SCAFG)",
            subcategory="{dataset}",
            labels={"figure": "Similarity"},
        ),
        figure_pdf="<results>/cells/{dataset}/figures/similarity.pdf",
    log:
        "<logs>/cells/{dataset}/plot_similarity.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 3),
        runtime=scale_with_input(5, 0.01),
    params:
        code=track_code("scafg/plot_similarity"),
    script:
        "../../scripts/scafg/plot_similarity.py"


rule plot_controls:
    """Plot the directed recipe with its shuffled and order-only controls."""
    input:
        accuracy=rules.cell_tables.output.accuracy,
        table2=rules.cell_tables.output.table2,
    output:
        figure=report(
            "<results>/cells/controls.png",
            caption="../report/cells_controls.rst",
            category="Cells (SCAFG)",
            subcategory="All datasets",
            labels={"figure": "Controls"},
        ),
        figure_pdf="<results>/cells/controls.pdf",
    log:
        "<logs>/cells/plot_controls.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 10),
        runtime=scale_with_input(5, 0.1),
    params:
        label_fraction=config["label_fraction"],
        code=track_code("scafg/plot_controls"),
    script:
        "../../scripts/scafg/plot_controls.py"
