# The method of the SCAFG paper, one rule a section.


rule normalise:
    """PsiNorm (Section 2.2, Equation 1)."""
    input:
        cells="<results>/cells/{dataset}/cells.h5ad",
    output:
        normalised="<results>/cells/{dataset}/normalised.npz",
    log:
        "<logs>/cells/{dataset}/normalise.log",
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(1000, 6),
        runtime=scale_with_input(10, 0.01),
    params:
        code=track_code("scafg/normalise"),
    script:
        "../../scripts/scafg/normalise.py"


rule similarity:
    """Cosine similarity between cells (Section 2.3, Equation 2)."""
    input:
        normalised=rules.normalise.output.normalised,
    output:
        similarity="<results>/cells/{dataset}/similarity.npy",
    log:
        "<logs>/cells/{dataset}/similarity.log",
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=comparison.estimate_pairwise_memory(24),
        runtime=scale_with_input(10, 0.01),
    params:
        code=track_code("scafg/similarity"),
    script:
        "../../scripts/scafg/similarity.py"


rule segment:
    """Threshold the similarities at nine levels (Section 2.4, Equations 3 to 5)."""
    input:
        similarity=rules.similarity.output.similarity,
    output:
        levels="<results>/cells/{dataset}/levels.npy",
    log:
        "<logs>/cells/{dataset}/segment.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(300, 3),
        runtime=scale_with_input(5, 0.01),
    params:
        code=track_code("scafg/segment"),
    script:
        "../../scripts/scafg/segment.py"


rule agreement:
    """Count the entries on which each two incidence matrices agree: H (Algorithm 1)."""
    input:
        levels=rules.segment.output.levels,
    output:
        agreement="<results>/cells/{dataset}/agreement.tsv",
    log:
        "<logs>/cells/{dataset}/agreement.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(300, 8),
        runtime=scale_with_input(5, 0.01),
    params:
        code=track_code("scafg/agreement"),
    script:
        "../../scripts/scafg/agreement.py"


rule fuse:
    """Select the most similar incidence matrices and fuse them, for k = 1 to 9 (Algorithm 2)."""
    input:
        levels=rules.segment.output.levels,
        agreement=rules.agreement.output.agreement,
    output:
        fusion="<results>/cells/{dataset}/fusion.json",
    log:
        "<logs>/cells/{dataset}/fuse.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(300, 8),
        runtime=scale_with_input(5, 0.01),
    params:
        code=track_code("scafg/fuse"),
    script:
        "../../scripts/scafg/fuse.py"


rule train_gcn:
    """Train the GCN on each graph, for every seed and label fraction (Section 2.7)."""
    input:
        classes="<results>/cells/{dataset}/classes.npy",
        levels=rules.segment.output.levels,
        fusion=rules.fuse.output.fusion,
    output:
        predictions="<results>/cells/{dataset}/predictions/random/{run}.npz",
    log:
        "<logs>/cells/{dataset}/{run}.log",
    wildcard_constraints:
        run=comparison.gcn_pattern,
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=comparison.estimate_pairwise_memory(60),
        runtime=comparison.estimate_training_minutes,
        gpu=int(config["device"] == "cuda"),
    params:
        gcn=comparison.get_gcn_config,
        seeds=config["seeds"],
        epochs=config["epochs"],
        backend=config["backend"],
        device=config["device"],
        code=track_code("scafg/train_gcn"),
    script:
        "../../scripts/scafg/train_gcn.py"


rule make_example:
    """Regenerate the example's matrix from the GEO file. Runs only as an explicit target."""
    input:
        matrix=collect(
            rules.download.output.file,
            dataset="ning",
            file=config["cells"]["ning"]["source"]["file"],
        )[0],
    output:
        subset="<results>/example/ning_subset.csv.gz",
    log:
        "<logs>/make_example.log",
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(1500),
        runtime=scale_with_input(10),
    params:
        gene_count=1400,
        code=track_code("scafg/make_example"),
    script:
        "../../scripts/scafg/make_example.py"
