"""Time the whole workflow for neurons on a table of the BMSF paper's size.

    python benchmarks/neuron_half.py DATA_DIRECTORY [--cores 2]

The surrogate is 5,862 real NeuroMorpho.Org cells of the seven commonest types in
nmo_21features_labelled.csv.gz, with their 21 published features and 22 ratios of them. Brain
regions substitute for archives. No SWC file is measured: benchmarks/measure.py times that.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from celltaxa.io.atomic_write import write_table
from celltaxa.io.job_log import read_cost

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
NEURON_COUNT, FEATURE_COUNT = 5862, 43
CLASS_NAMES = ("pyramidal", "Nitrergic", "medium spiny", "stellate", "granule", "Motoneuron")


def build_surrogate_table(data_directory: Path) -> pd.DataFrame:
    cells = pd.read_csv(data_directory / "neurons" / "nmo_21features_labelled.csv.gz")
    cells["label"] = cells.cell_type.str.extract(f"({'|'.join(CLASS_NAMES)})", expand=False)
    cells.loc[cells.cell_type == "principal cell", "label"] = "other principal cell"
    cells = cells.dropna(subset="label").sample(NEURON_COUNT, random_state=0).reset_index(drop=True)
    features = cells.select_dtypes("number")
    names, rng = list(features), np.random.default_rng(0)
    while features.shape[1] < FEATURE_COUNT:
        numerator, denominator = rng.choice(names, 2, replace=False)
        ratio = features[numerator] / features[denominator].replace(0, np.nan)
        features[f"{numerator}/{denominator}"] = ratio
    files = [f"neuron_{index}" for index in cells.index]
    metadata = pd.DataFrame({"file": files, "label": cells.label, "archive": cells.brain_region})
    return metadata.join(features)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cores", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        write_table(build_surrogate_table(arguments.data), work_directory / "surrogate.tsv")
        dataset_config = {
            "source": {"table": "surrogate.tsv"},
            "labels": "label",
            "archive": "archive",
        }
        config = {"only": ["surrogate"], "neurons": {"surrogate": dataset_config}}
        (work_directory / "config.yaml").write_text(yaml.safe_dump(config))
        command = [sys.executable, "-m", "snakemake", "--cores", str(arguments.cores)]
        command += [
            "--snakefile",
            str(BENCHMARK_DIRECTORY.parent / "Snakefile"),
            "--configfile",
            "config.yaml",
        ]
        start_time = time.perf_counter()
        subprocess.run(command, cwd=work_directory, check=True)
        seconds = time.perf_counter() - start_time
        rows = [
            (log.stem, *cost)
            for log in sorted(work_directory.rglob("logs/neurons/**/*.log"))
            if (cost := read_cost(log))
        ]
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    rows.append((f"whole run on {arguments.cores} cores", round(seconds, 2), peak_mb))
    table = pd.DataFrame(rows, columns=["job", "seconds", "peak_mb"])
    print(table.to_string(index=False))
    write_table(table, BENCHMARK_DIRECTORY / "results" / "neuron_half.tsv")


if __name__ == "__main__":
    main()
