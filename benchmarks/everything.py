"""Time each command, Python entry point and rule at three sizes, including start-up and reading.

python benchmarks/everything.py DATA_DIRECTORY [--parts PART...] [--sizes SIZE...] [--only TEXT]

Measurements that are not repeated stay in the table. Cells are SIMULATED from real ones. Neurons
are real tracings and real rows of features, sampled with replacement at the largest size; the
workflow's neurons are SIMULATED.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import yaml
from cell_datasets import RESULTS_DIRECTORY, load_dataset, simulate_cell_chunks
from neuron_datasets import extract_tracings
from scipy import io, sparse

from celltaxa.datasets.simulated_neurons import DEFAULT_CLASS_SIZES, write_simulated_neurons
from celltaxa.io.atomic_write import write_table
from celltaxa.report.run.costs import read_job_costs

# The sizes at a scale of 1. The workflow's are those of the example.
CELL_COUNT, NEURON_COUNT, WORKFLOW_CELL_COUNT = 2000, 500, 460
SCALES = {"small": 0.2, "usual": 1, "ten_times": 10}
JOB_KINDS = ["command", "python", "workflow"]
LABEL_FRACTION = 0.1
MIN_NEURONS_PER_CLASS = 3
CELLTAXA = [sys.executable, "-m", "celltaxa"]
ANNOTATE, CLASSIFY = "annotate cells.h5ad --labels cells.csv", "classify swc --labels neurons.csv"
COMMANDS = {
    "help": "--help",
    "annotate, h5ad": ANNOTATE,
    "annotate, 10x": "annotate tenx --labels cells.csv",
    "annotate, table": "annotate matrix.tsv --labels cells.csv",
    "annotate --plot": f"{ANNOTATE} --plot out.png",
    "annotate --report": f"{ANNOTATE} --report report",
    "annotate --h5ad": f"{ANNOTATE} --h5ad out.h5ad",
    "annotate --save-reference": f"{ANNOTATE} --save-reference out.reference",
    "annotate --reference, h5ad": "annotate cells.h5ad --reference atlas.h5ad",
    "annotate --reference, saved": "annotate cells.h5ad --reference cells.reference",
    "annotate --markers": "annotate cells.h5ad --markers pancreas",
    "measure": "measure swc",
    "classify": CLASSIFY,
    "classify --report": f"{CLASSIFY} --report report",
    "classify --reference, saved": "classify swc --reference neurons.reference",
    "select": "select features.csv --label label --out selected",
    "init": "init project",
}
COMMANDS_WITHOUT_TABLE = ("help", "select", "init")
READ_CELLS = "adata = celltaxa.read('cells.h5ad')"
READ_FEATURES = "import pandas; X = pandas.read_csv('features.csv').fillna(0); y = X.pop('label')"
PYTHON_CALLS = {
    "read, Seurat of 80 cells": "celltaxa.read('seurat.rds')",
    "annotate": f"{READ_CELLS}; celltaxa.annotate(adata, 'label')",
    "annotate, saved reference": (
        f"{READ_CELLS}; celltaxa.annotate(adata, reference='cells.reference')"
    ),
    "annotate, markers": f"{READ_CELLS}; celltaxa.annotate(adata, markers='pancreas')",
    "Reference.fit": "celltaxa.Reference.fit(celltaxa.read('all.h5ad'), 'label')",
    "measure": "celltaxa.measure('swc')",
    "classify, saved reference": "celltaxa.classify('swc', reference='neurons.reference')",
    "BMSF": f"{READ_FEATURES}; celltaxa.BMSF(random_state=0).fit(X, y)",
    "svc_cross_val_predict": (
        f"{READ_FEATURES}; celltaxa.svc_cross_val_predict(X / X.std(), y, cv=10, C=8, gamma=0.05)"
    ),
}
SAVE_REFERENCES_SCRIPT = """import celltaxa
celltaxa.Reference.fit(celltaxa.read('atlas.h5ad'), 'label').save('cells.reference')
celltaxa.NeuronReference.fit('swc', 'neurons.csv').save('neurons.reference')"""
# A child process inherits its parent's peak memory, so a minimal process starts each command.
LAUNCHER_SCRIPT = """import os, sys, time
start_time = time.perf_counter()
_, wait_status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(time.perf_counter() - start_time, usage.ru_maxrss >> 10)
sys.exit(wait_status != 0)"""


def measure_command(command: list[str], directory: Path) -> tuple[float, int]:
    """Run `command` in `directory`. Return its wall seconds and its peak memory in MB."""
    launcher = [sys.executable, "-c", LAUNCHER_SCRIPT, *command]
    process = subprocess.run(launcher, cwd=directory, capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stderr)
    seconds, megabytes = process.stdout.split()[-2:]
    return float(seconds), int(megabytes)


def simulate_anndata(data_directory: Path, cell_count: int) -> anndata.AnnData:
    chunks, labels = zip(*simulate_cell_chunks(data_directory, cell_count), strict=True)
    donors = np.resize(list("abc"), cell_count)
    obs = pd.DataFrame({"label": np.concatenate(labels), "donor": donors})
    genes = load_dataset(data_directory, "baron_h1").var[[]]
    return anndata.AnnData(sparse.vstack(chunks), obs.rename("cell{}".format), genes)


def write_cells(adata: anndata.AnnData, label_fraction: float, path: Path) -> pd.Series:
    """Write `adata` with labels on its first `label_fraction` of cells, and return that column."""
    labels = adata.obs["label"].where(np.arange(adata.n_obs) < label_fraction * adata.n_obs, "")
    anndata.AnnData(adata.X, adata.obs.assign(label=labels), adata.var).write_h5ad(path)
    return labels


def write_cell_inputs(data_directory: Path, cell_count: int, directory: Path) -> None:
    adata = simulate_anndata(data_directory, cell_count)
    write_cells(adata, 1, directory / "all.h5ad")
    labels = write_cells(adata, LABEL_FRACTION, directory / "cells.h5ad")
    labels.rename_axis("cell").to_csv(directory / "cells.csv")
    shutil.copy(data_directory / "formats/seurat_v5_pbmc_small.rds", directory / "seurat.rds")
    genes_by_cells = adata.X.T.tocsr().astype(np.int32)
    (directory / "tenx").mkdir()
    io.mmwrite(directory / "tenx/matrix.mtx", genes_by_cells)
    for stem, names in (("barcodes", adata.obs_names), ("genes", adata.var_names)):
        (directory / f"tenx/{stem}.tsv").write_text("\n".join(names))
    count_strings = np.arange(genes_by_cells.max() + 1).astype(str).astype(object)
    with (directory / "matrix.tsv").open("w") as file:
        print("gene", *adata.obs_names, sep="\t", file=file)
        for gene, row in zip(adata.var_names, genes_by_cells, strict=True):
            print(gene, "\t".join(count_strings[row.toarray()[0]].tolist()), sep="\t", file=file)


def write_neuron_inputs(
    data_directory: Path, tracing_directory: Path, neuron_count: int, directory: Path
) -> None:
    neurons = pd.read_csv(data_directory / "neurons/labels.csv")
    neurons = neurons.sample(neuron_count, replace=neuron_count > len(neurons), random_state=0)
    (directory / "swc").mkdir()
    for index, file_name in enumerate(neurons["file"]):
        (directory / f"swc/{index}.swc").symlink_to(tracing_directory / file_name)
    labels = pd.DataFrame({"file": range(neuron_count), "label": neurons["label"].to_numpy()})
    labels.head(neuron_count // 2).to_csv(directory / "neurons.csv", index=False)
    table = pd.read_csv(data_directory / "neurons/nmo_21features_labelled.csv.gz")
    table = table.sample(neuron_count, random_state=0)
    features = table.select_dtypes("number").assign(label=table["label"])
    features.to_csv(directory / "features.csv", index=False)


def measure_workflow(
    data_directory: Path, scale: float, directory: Path
) -> Iterator[tuple[str, str, float, int]]:
    """Yield the kind, name, seconds and peak MB of `celltaxa run`, and then of each of its jobs."""
    adata = simulate_anndata(data_directory, int(WORKFLOW_CELL_COUNT * scale))
    for stem, label_fraction in (("full", 1), ("partial", LABEL_FRACTION), ("none", 0)):
        write_cells(adata, label_fraction, directory / f"{stem}.h5ad")
    (directory / "samples.tsv").write_text("sample\tpath\na\tnone.h5ad\nb\tnone.h5ad\n")
    class_sizes = {
        name: max(MIN_NEURONS_PER_CLASS, int(n * scale)) for name, n in DEFAULT_CLASS_SIZES.items()
    }
    write_simulated_neurons(directory / "simulated", 0, class_sizes)
    fully_labelled = {"source": {"path": "full.h5ad"}, "labels": {"column": "label"}}
    reference = {"reference": {"path": "atlas.h5ad"}}
    cells = {
        "compared": fully_labelled,
        "transfer": fully_labelled | reference | {"hold_out": "donor"},
        "labelled": fully_labelled | {"source": {"path": "partial.h5ad"}},
        "markers": {"source": {"path": "none.h5ad"}, "markers": "pancreas"},
        "study": {"samples": "samples.tsv"} | reference,
    }
    neurons = {"traced": {"source": {"folder": "simulated"}, "labels": "simulated/labels.csv"}}
    config = {"cells": cells, "neurons": neurons, "only": [*cells, *neurons]}
    (directory / "sizes.yaml").write_text(yaml.safe_dump(config))
    command = [*CELLTAXA, "run", "--configfile", "sizes.yaml"]
    yield "command", "run", *measure_command(command, directory)
    for job, seconds, megabytes in read_job_costs(directory / "logs", ["."]).itertuples(
        index=False
    ):
        yield "rule", re.sub("^(cells|neurons)/", "", job), seconds, megabytes


def select_commands(kinds: list[str], name_filter: str) -> dict[tuple[str, str], list[str]]:
    """Return the command line of each selected job, keyed by its kind and name."""
    commands = {}
    for job, arguments in COMMANDS.items():
        output_arguments = [] if job in COMMANDS_WITHOUT_TABLE else ["--out", "out.csv"]
        commands["command", job] = [*CELLTAXA, *arguments.split(), *output_arguments]
    for job, code in PYTHON_CALLS.items():
        commands["python", job] = [sys.executable, "-c", f"import celltaxa; {code}"]
    return {
        (kind, job): command
        for (kind, job), command in commands.items()
        if kind in kinds and name_filter in job
    }


def measure_jobs(
    data_directory: Path, tracing_directory: Path, scale: float, kinds: list[str], name_filter: str
) -> list[tuple[str, str, float, int]]:
    """Return the kind, name, seconds and peak MB of each selected job, at one `scale`."""
    rows = []
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        (directory / "atlas.h5ad").symlink_to(data_directory / "cells/baron_h1.h5ad")
        if commands := select_commands(kinds, name_filter):
            cell_count, neuron_count = int(CELL_COUNT * scale), int(NEURON_COUNT * scale)
            write_cell_inputs(data_directory, cell_count, directory)
            write_neuron_inputs(data_directory, tracing_directory, neuron_count, directory)
            measure_command([sys.executable, "-c", SAVE_REFERENCES_SCRIPT], directory)
            rows += [(*key, *measure_command(line, directory)) for key, line in commands.items()]
        if "workflow" in kinds and name_filter in "run":
            rows += measure_workflow(data_directory, scale, directory)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--parts", nargs="+", choices=JOB_KINDS, default=JOB_KINDS)
    parser.add_argument("--sizes", nargs="+", choices=SCALES, default=list(SCALES))
    parser.add_argument("--only", default="", help="time only the jobs whose name contains this")
    options = parser.parse_args()
    data_directory, result_path = (
        options.data_directory.resolve(),
        RESULTS_DIRECTORY / "everything.tsv",
    )
    table = pd.DataFrame(columns=["kind", "job"])
    if result_path.exists():
        table = pd.read_csv(result_path, sep="\t")
    columns = [f"{size} ({unit})" for unit in ("s", "MB") for size in SCALES]
    table = table.set_index(["kind", "job"]).reindex(columns=columns)
    with extract_tracings(data_directory) as tracing_directory:
        for size in options.sizes:
            for kind, job, *measurements in measure_jobs(
                data_directory, tracing_directory, SCALES[size], options.parts, options.only
            ):
                table.loc[(kind, job), [f"{size} (s)", f"{size} (MB)"]] = np.round(measurements, 2)
            write_table(table.sort_index().reset_index(), result_path)
    print(table.sort_index().to_string())


if __name__ == "__main__":
    main()
