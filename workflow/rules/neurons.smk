# Download and measure a dataset of neurons, and classify its unlabelled neurons.


rule query_neuromorpho:
    """List the neurons of the seven types. Responses are cached in `downloads`."""
    output:
        manifest="<results>/neurons/{dataset}/manifest.tsv",
    log:
        "<logs>/neurons/{dataset}/query_neuromorpho.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(1000),
        runtime=scale_with_input(60),
    params:
        uploaded_before=lookup(dpath="neurons/{dataset}/source/uploaded_before", within=config),
        url=config["neuromorpho_url"],
        code=track_code("datasets/query_neuromorpho"),
    script:
        "../../scripts/datasets/query_neuromorpho.py"


rule fetch_swc:
    """Download every SWC file into the `downloads` cache, from which a failed job resumes."""
    input:
        manifest=neurons.get_manifest,
    output:
        files="<resources>/neurons/{dataset}/files.tsv",
        missing="<resources>/neurons/{dataset}/missing.tsv",
    log:
        "<logs>/neurons/{dataset}/fetch_swc.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 20),
        runtime=scale_with_input(30, 200),
    params:
        url=config["neuromorpho_url"],
        digests=neurons.get_source_digests,
    script:
        "../../scripts/datasets/fetch_swc.py"


rule fetch_published:
    """Fetch the 21 features that NeuroMorpho.Org publishes, in place of the SWC files."""
    input:
        manifest=neurons.get_manifest,
    output:
        features="<resources>/neurons/{dataset}/published.tsv",
        missing="<resources>/neurons/{dataset}/unpublished.tsv",
    log:
        "<logs>/neurons/{dataset}/fetch_published.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 100),
        runtime=scale_with_input(30, 5),
    params:
        url=config["neuromorpho_url"],
        digests=neurons.get_source_digests,
    script:
        "../../scripts/datasets/fetch_published.py"


rule simulate_neurons:
    """Simulate neurons of the seven types, for the example."""
    output:
        folder=directory("<resources>/neurons/{dataset}/simulated"),
        labels="<resources>/neurons/{dataset}/simulated_labels.csv",
    log:
        "<logs>/neurons/{dataset}/simulate_neurons.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500),
        runtime=scale_with_input(5),
    params:
        seed=lookup(dpath="neurons/{dataset}/source/simulate", within=config),
        code=track_code("datasets/simulate_neurons"),
    script:
        "../../scripts/datasets/simulate_neurons.py"


rule measure_neurons:
    """L-Measure's 43 functions, with extents along principal axes (the paper's Table 2)."""
    input:
        unpack(neurons.get_swc_inputs),
    output:
        features="<results>/neurons/{dataset}/measured.tsv",
        broken="<results>/neurons/{dataset}/broken.tsv",
    log:
        "<logs>/neurons/{dataset}/measure_neurons.log",
    conda:
        "../../envs/celltaxa.yaml"
    threads: 4
    resources:
        mem_mb=neurons.scale_with_swc_size(1500, 0.05),
        runtime=neurons.scale_with_swc_size(10, 0.002),
    params:
        scale=lookup(dpath="neurons/{dataset}/scale", within=config, default=1.0),
        digests=neurons.get_source_digests,
        code=track_code("neurons/measure_neurons"),
    script:
        "../../scripts/neurons/measure_neurons.py"


checkpoint read_neurons:
    """Join features with their labels and archives."""
    input:
        unpack(neurons.get_table_inputs),
    output:
        dataset="<results>/neurons/{dataset}/dataset.tsv",
        summary="<results>/neurons/{dataset}/summary.json",
        problems="<results>/neurons/{dataset}/problems.tsv",
    log:
        "<logs>/neurons/{dataset}/read_neurons.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 30),
        runtime=scale_with_input(5, 0.05),
    params:
        entry=neurons.get_config,
        digests=neurons.get_digests,
        code=track_code("neurons/read_neurons"),
    script:
        "../../scripts/neurons/read_neurons.py"


rule describe_neurons:
    """Compute the features of `celltaxa classify`, which are rotation-invariant."""
    input:
        unpack(neurons.get_swc_inputs),
        dataset="<results>/neurons/{dataset}/dataset.tsv",
    output:
        descriptors="<results>/neurons/{dataset}/descriptors.tsv",
    log:
        "<logs>/neurons/{dataset}/describe_neurons.log",
    conda:
        "../../envs/celltaxa.yaml"
    threads: 4
    resources:
        mem_mb=neurons.scale_with_swc_size(1500, 0.05),
        runtime=neurons.scale_with_swc_size(10, 0.002),
    params:
        scale=lookup(dpath="neurons/{dataset}/scale", within=config, default=1.0),
        digests=neurons.get_source_digests,
        code=track_code("neurons/describe_neurons"),
    script:
        "../../scripts/neurons/describe_neurons.py"


rule classify_neurons:
    """Classify the unlabelled neurons."""
    input:
        unpack(neurons.get_swc_inputs),
        unpack(neurons.get_table_inputs),
        unpack(neurons.get_reference_inputs),
    output:
        labels=report(
            "<results>/neurons/{dataset}/labels.csv",
            caption="../report/labels.rst",
            category="Your labels",
            subcategory="{dataset}",
            labels={"result": "Table"},
        ),
        classes="<results>/neurons/{dataset}/classes.csv",
        report=directory("<results>/neurons/{dataset}/report"),
    log:
        "<logs>/neurons/{dataset}/classify_neurons.log",
    conda:
        "../../envs/celltaxa.yaml"
    threads: 4
    resources:
        mem_mb=neurons.scale_with_swc_size(3000, 0.2),
        runtime=neurons.scale_with_swc_size(15, 0.005),
    params:
        entry=neurons.get_config,
        digests=neurons.get_digests,
        reference_digests=neurons.get_reference_digests,
        code=track_code("neurons/classify_neurons"),
    script:
        "../../scripts/neurons/classify_neurons.py"
