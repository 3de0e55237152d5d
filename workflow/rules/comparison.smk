# Evaluation on cells: the built-in methods, and the hold-out and transfer splits.


rule run_method:
    """Run a built-in method other than the GCN, on the shared training sets."""
    input:
        values=comparison.get_matrix_paths,
        trials="<results>/cells/{dataset}/{split}/trials.npz",
    output:
        predictions="<results>/cells/{dataset}/predictions/{split}/{run}.npz",
    log:
        "<logs>/cells/{dataset}/{split}/{run}.log",
    wildcard_constraints:
        run=comparison.function_pattern,
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(2000, 4),
        runtime=scale_with_input(20, 0.1),
    params:
        method=comparison.get_method_arguments,
        sampling=comparison.get_sampling,
        code=comparison.compute_method_digest,
    script:
        "../../scripts/evaluation/run_method.py"


rule hold_out:
    """Create leave-one-group-out trials over the donors or batches."""
    input:
        unpack(cells.get_inputs),
    output:
        cells="<results>/cells/{dataset}/hold_out/cells.h5ad",
        trials="<results>/cells/{dataset}/hold_out/trials.npz",
    log:
        "<logs>/cells/{dataset}/hold_out.log",
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=estimate_matrix_memory,
        runtime=scale_with_input(10, 0.02),
    params:
        dataset_config=cells.get_config,
        content=cells.get_digests,
        code=track_code("evaluation/hold_out"),
    script:
        "../../scripts/evaluation/hold_out.py"


rule join_studies:
    """Concatenate a query and its reference on their shared genes. The query is the test set."""
    input:
        unpack(cells.get_inputs),
        unpack(cells.get_reference_inputs),
    output:
        cells="<results>/cells/{dataset}/transfer/cells.h5ad",
        trials="<results>/cells/{dataset}/transfer/trials.npz",
    log:
        "<logs>/cells/{dataset}/join_studies.log",
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(1500, 20),
        runtime=scale_with_input(10, 0.02),
    params:
        dataset_config=cells.get_config,
        content=cells.get_digests,
        reference_config=cells.get_reference_config,
        reference_content=cells.get_reference_digests,
        code=track_code("evaluation/join_studies"),
    script:
        "../../scripts/evaluation/join_studies.py"


rule transfer_labels:
    """Run celltaxa's label transfer on the two original files, as `celltaxa annotate` does."""
    input:
        unpack(cells.get_inputs),
        unpack(cells.get_reference_inputs),
        trials=rules.join_studies.output.trials,
    output:
        predictions="<results>/cells/{dataset}/predictions/transfer/celltaxa.npz",
    log:
        "<logs>/cells/{dataset}/transfer/celltaxa.log",
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=estimate_matrix_memory,
        runtime=scale_with_input(10, 0.02),
    params:
        dataset_config=cells.get_config,
        content=cells.get_digests,
        reference_config=cells.get_reference_config,
        reference_content=cells.get_reference_digests,
        code=track_code("evaluation/transfer_labels"),
    script:
        "../../scripts/evaluation/transfer_labels.py"


ruleorder: transfer_labels > run_method
