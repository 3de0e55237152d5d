# The comparison of the BMSF paper: splits, selectors, classifiers, the hierarchy, and the results.


rule split_neurons:
    """Stratified 2:1 splits (Table 1), and splits that hold out whole archives."""
    input:
        dataset="<results>/neurons/{dataset}/dataset.tsv",
        summary="<results>/neurons/{dataset}/summary.json",
    output:
        plan="<results>/neurons/{dataset}/splits.json",
    log:
        "<logs>/neurons/{dataset}/split.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 30),
        runtime=scale_with_input(5, 0.05),
    params:
        settings={
            key: config["bmsf"][key]
            for key in ("replicates", "test_fraction", "min_archives", "seed")
        },
        code=track_code("evaluation/split_neurons"),
    script:
        "../../scripts/evaluation/split_neurons.py"


rule select_features:
    """Select features on each split's training neurons (Table 3)."""
    input:
        dataset=rules.split_neurons.input.dataset,
        plan=rules.split_neurons.output.plan,
    output:
        selections="<results>/neurons/{dataset}/selections/{selector}.json",
    log:
        "<logs>/neurons/{dataset}/select_{selector}.log",
    conda:
        "../../envs/celltaxa.yaml"
    threads: bmsf.get_thread_count
    resources:
        mem_mb=scale_with_input(1000, 250),
        runtime=scale_with_input(15, 15),
    params:
        selector=lambda wildcards: bmsf.get_method_config(wildcards.selector),
        code=lambda wildcards: bmsf.compute_code_digest(
            "evaluation/select_features", wildcards.selector
        ),
    script:
        "../../scripts/evaluation/select_features.py"


rule predict_test_neurons:
    """Train each classifier on one selector's features, and predict the test neurons (Table 4)."""
    input:
        unpack(bmsf.get_classifier_inputs),
        plan=rules.split_neurons.output.plan,
    output:
        predictions="<results>/neurons/{dataset}/predictions/{run}.json",
    log:
        "<logs>/neurons/{dataset}/predict_{run}.log",
    wildcard_constraints:
        run=bmsf.built_in_pattern,
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(1000, 50),
        runtime=scale_with_input(15, 1),
    params:
        classifiers=bmsf.get_classifier_configs,
        code=bmsf.compute_classifier_digest,
    script:
        "../../scripts/evaluation/predict_test_neurons.py"


rule hierarchy:
    """Classify each type against the later types, with BMSF and an SVC (Table 6)."""
    input:
        dataset=rules.split_neurons.input.dataset,
        plan=rules.split_neurons.output.plan,
    output:
        hierarchy="<results>/neurons/{dataset}/hierarchy.json",
    log:
        "<logs>/neurons/{dataset}/hierarchy.log",
    conda:
        "../../envs/celltaxa.yaml"
    threads: bmsf.get_thread_count
    resources:
        mem_mb=scale_with_input(1000, 250),
        runtime=scale_with_input(15, 15),
    params:
        settings={
            "first_classes": config["bmsf"]["hierarchy"],
            "selector": bmsf.get_method_config("bmsf"),
            "classifier": bmsf.get_method_config("svc"),
        },
        code=lambda wildcards: bmsf.compute_code_digest("bmsf/hierarchy", "bmsf", "svc"),
    script:
        "../../scripts/bmsf/hierarchy.py"


rule neuron_results:
    """Score every run, and write Tables 1 and 3 to 6 with the published values."""
    input:
        **{f"outputs_{name}": bmsf.list_job_outputs(name) for name in neurons.datasets},
    output:
        accuracy=report_neuron_table("accuracy", "Every score"),
        table1=report_neuron_table("table1", "Table 1"),
        table3=report_neuron_table("table3", "Table 3"),
        table4=report_neuron_table("table4", "Table 4"),
        table4_by_archive=report_neuron_table("table4_by_archive", "Table 4, archives held out"),
        table5=report_neuron_table("table5", "Table 5"),
        table6=report_neuron_table("table6", "Table 6"),
        accuracy_by_archive="<results>/neurons/accuracy_by_archive.tsv",
        confusion="<results>/neurons/confusion.tsv",
        feature_frequency="<results>/neurons/feature_frequency.tsv",
        left_out="<results>/neurons/left_out.tsv",
    log:
        "<logs>/neurons/tables.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 20),
        runtime=scale_with_input(5, 0.1),
    params:
        datasets=neurons.datasets,
        first_classes=config["bmsf"]["hierarchy"],
        published=published["bmsf"],
        code=track_code("bmsf/neuron_results"),
    script:
        "../../scripts/bmsf/neuron_results.py"


rule plot_neurons:
    """Box plots of the scores, confusion matrices, and how often each feature was selected."""
    input:
        job_outputs=bmsf.list_job_outputs("{dataset}"),
    output:
        accuracy=report_neuron_figure("accuracy", "Scores"),
        confusion=report_neuron_figure("confusion", "Confusion matrices"),
        feature_frequency=report_neuron_figure("feature_frequency", "Chosen features"),
        accuracy_pdf="<results>/neurons/{dataset}/figures/accuracy.pdf",
        confusion_pdf="<results>/neurons/{dataset}/figures/confusion.pdf",
        feature_frequency_pdf="<results>/neurons/{dataset}/figures/feature_frequency.pdf",
    log:
        "<logs>/neurons/{dataset}/plot.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 20),
        runtime=scale_with_input(5, 0.1),
    params:
        first_classes=config["bmsf"]["hierarchy"],
        titles=bmsf.titles,
        published=published["bmsf"],
        code=track_code("bmsf/plot_neurons"),
    script:
        "../../scripts/bmsf/plot_neurons.py"
