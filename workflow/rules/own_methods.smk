# External methods. Each command reads an anonymised copy of the data, in its own environment.


rule blind_cells:
    """Shuffle and rename the cells, and write each trial's training labels."""
    input:
        cells=comparison.get_cells_path,
        trials="<results>/cells/{dataset}/{split}/trials.npz",
    output:
        external_input=directory("<results>/cells/{dataset}/{split}/blind"),
    log:
        "<logs>/cells/{dataset}/blind_{split}.log",
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(1000, 4),
        runtime=scale_with_input(10, 0.01),
    params:
        sampling=comparison.get_shared_sampling,
        code=track_code("evaluation/blind_cells"),
    script:
        "../../scripts/evaluation/blind_cells.py"


rule blind_neurons:
    """Shuffle and rename the neurons, and write each split's training labels."""
    input:
        dataset="<results>/neurons/{dataset}/dataset.tsv",
        plan="<results>/neurons/{dataset}/splits.json",
    output:
        external_input=directory("<results>/neurons/{dataset}/splits/blind"),
    log:
        "<logs>/neurons/{dataset}/blind.log",
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 30),
        runtime=scale_with_input(5, 0.05),
    params:
        code=track_code("evaluation/blind_neurons"),
    script:
        "../../scripts/evaluation/blind_neurons.py"


rule run_own_method:
    """Run a command once for each trial. If it fails, the output directory holds the error."""
    input:
        external_input="<results>/{data_type}/{dataset}/{split}/blind",
    output:
        external_output=directory("<results>/{data_type}/{dataset}/{split}/answers/{run}"),
    log:
        "<logs>/{data_type}/{dataset}/{split}/{run}.log",
    wildcard_constraints:
        data_type="cells|neurons",
    conda:
        own_methods.get_conda_environment
    threads: own_methods.get_thread_count
    resources:
        mem_mb=scale_with_input(4000, 20),
        runtime=scale_with_input(60, 1),
    params:
        command=own_methods.get_command,
        content=own_methods.compute_file_digests,
        has_conda=own_methods.has_conda_environment,
        peers=own_methods.get_peer_script,
        trial_patterns=comparison.get_trial_patterns,
    script:
        "../../scripts/evaluation/run_own_method.py"


rule read_cell_answers:
    """Restore the cell order of a command's predictions. A failure is recorded, not raised."""
    input:
        external_output="<results>/cells/{dataset}/{split}/answers/{run}",
        trials="<results>/cells/{dataset}/{split}/trials.npz",
    output:
        predictions="<results>/cells/{dataset}/predictions/{split}/{run}.npz",
        failure="<results>/cells/{dataset}/failures/{split}/{run}.json",
    log:
        "<logs>/cells/{dataset}/{split}/answers/{run}.log",
    wildcard_constraints:
        run=comparison.external_pattern,
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 10),
        runtime=scale_with_input(5, 0.05),
    params:
        sampling=comparison.get_sampling,
        code=track_code("evaluation/read_cell_answers"),
    script:
        "../../scripts/evaluation/read_cell_answers.py"


rule read_neuron_answers:
    """Restore the neuron order of a command's predictions. A failure is recorded, not raised."""
    input:
        external_output="<results>/neurons/{dataset}/splits/answers/{run}",
        plan="<results>/neurons/{dataset}/splits.json",
    output:
        predictions="<results>/neurons/{dataset}/predictions/{run}.json",
        failure="<results>/neurons/{dataset}/failures/{run}.json",
    log:
        "<logs>/neurons/{dataset}/splits/answers/{run}.log",
    wildcard_constraints:
        run=bmsf.external_pattern,
    localrule: True
    conda:
        "../../envs/celltaxa.yaml"
    resources:
        mem_mb=scale_with_input(500, 10),
        runtime=scale_with_input(5, 0.05),
    params:
        code=track_code("evaluation/read_neuron_answers"),
    script:
        "../../scripts/evaluation/read_neuron_answers.py"
