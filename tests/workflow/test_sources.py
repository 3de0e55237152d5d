"""The workflow against fakes of GEO and NeuroMorpho.Org on the loopback server."""

import hashlib
import json

import anndata
import fake_geo
import fake_neuromorpho
import pandas as pd
import pytest
import yaml
from workflow_runs import CHECKOUT, parse_rule_names, read_result_table, run_workflow, write_config

from celltaxa.datasets.geo import read_characteristic
from celltaxa.datasets.simulated_neurons import write_simulated_neurons

PAPER_DATASETS = ["chung", "chu", "patel", "xin", "ning"]


def read_summary(directory, dataset, modality="cells"):
    return json.loads((directory / "results" / modality / dataset / "summary.json").read_text())


def test_five_geo_datasets_resume_after_failed_download(server, tmp_path):
    routes = fake_geo.build_routes()
    chu_path = next(path for path in routes if "GSE75748" in path)
    server.routes = routes | {chu_path: routes[chu_path][:-50]}
    write_config(tmp_path, only=PAPER_DATASETS, geo_url=server.url, methods=["majority"], seeds=1)

    output = run_workflow(tmp_path, fails=True)
    assert "truncated" in output
    assert "--config only=chung,patel,xin,ning" in output
    assert not list(tmp_path.rglob("*GSE75748*.gz"))
    assert (tmp_path / "results/cells/xin/accuracy.tsv").exists()
    assert "read_cells" not in parse_rule_names(
        run_workflow(tmp_path, "--config", "only=chung,patel,xin,ning")
    )

    server.routes, server.requests = routes | {"/download/": routes[chu_path]}, []
    server.failure_modes[chu_path] = [403] * 99
    run_workflow(tmp_path)
    assert server.requests == [chu_path, "/download/"]
    table1 = read_result_table(tmp_path, "cells/table1.tsv").set_index("dataset")
    assert table1.cells.tolist() == table1.expected_cells.tolist() == [563, 1018, 430, 1600, 460]
    assert table1.classes.tolist() == table1.expected_classes.tolist() == [13, 7, 6, 8, 4]
    assert set(table1.genes) == {fake_geo.GENE_COUNT}
    assert "12 genes, not 39851" in table1.differences["xin"]
    assert "md5" in table1.differences["xin"]
    assert table1.sha256["chu"] == hashlib.sha256(routes[chu_path]).hexdigest()
    for dataset in ("chung", "chu", "patel", "ning"):
        assert read_summary(tmp_path, dataset)["class_sizes"] == fake_geo.CLASS_SIZES[dataset]
    xin = anndata.read_h5ad(tmp_path / "results/cells/xin/cells.h5ad").obs.label
    assert [label.split(".")[0] for label in xin] == list(fake_geo.XIN_SUBTYPES)
    assert xin.str.endswith(".contaminated").sum() == 108
    assert xin["Sample_31"].endswith(".contaminated")


def test_connect_failure_names_file_and_remedies(unreachable_url, tmp_path):
    output = run_workflow(
        tmp_path, "--config", f"geo_url={unreachable_url}", "only=ning", fails=True
    )
    assert f"{unreachable_url}/series/GSE64nnn/GSE64016/suppl/GSE64016_H1andFUCCI" in output
    assert "mirror=DIRECTORY" in output
    assert "--example" in output
    assert "Traceback" not in output


def test_read_characteristic_parses_real_soft_file(shared_data):
    patients = read_characteristic(
        shared_data / "geo/GSE57872_family.soft.gz",
        "Patient ID",
        r"_(MGH\d+)(?:-2)?_(\w+)$",
        r"\1_\2",
    )
    assert patients["MGH26_A01"] == "MGH26"
    assert set(patients.values()) == {"MGH26", "MGH28", "MGH29", "MGH30", "MGH31"}


def test_xin_relabel_list_matches_contaminated_cells(shared_data):
    (relabel_rule,) = yaml.safe_load((CHECKOUT / "config/config.yaml").read_text())["cells"]["xin"][
        "relabel"
    ]
    labels = pd.read_csv(shared_data / "geo/label_order/xin.tsv", sep="\t")
    cell_names = [relabel_rule["prefix"] + str(number) for number in relabel_rule["cells"]]
    assert cell_names == labels.cell[labels.label.str.endswith(".contaminated")].tolist()


@pytest.fixture
def served_neurons(server, tmp_path):
    labels = write_simulated_neurons(tmp_path / "simulated", 0, {"pyramidal": 5, "Purkinje": 3})
    neurons = [
        fake_neuromorpho.make_record(
            neuron_id, [row.label], archive=row.archive, name=row.file[:-4]
        )
        for neuron_id, row in enumerate(labels.itertuples())
    ]
    fake_neuromorpho.serve_neurons(
        server,
        neurons,
        lambda neuron: (tmp_path / f"simulated/{neuron['neuron_name']}.swc").read_bytes(),
    )
    del server.routes[fake_neuromorpho.get_swc_path(neurons[0])]
    server.routes[fake_neuromorpho.get_swc_path(neurons[1])] = b"1 1 0 0 0 1 -1\n2 3 0 1 0 1 7\n"
    return labels


def test_neuromorpho_query_manifest_and_published_sources_agree(server, served_neurons, tmp_path):
    manifest_config = {
        "frozen": {"source": {"manifest": "results/neurons/neuromorpho/manifest.tsv"}}
    }
    write_config(tmp_path, neuromorpho_url=server.url, neurons=manifest_config)
    run_workflow(tmp_path, "results/neurons/neuromorpho/dataset.tsv")
    dataset = read_result_table(tmp_path, "neurons/neuromorpho/dataset.tsv")
    assert dataset.shape == (6, 3 + 43)
    assert dataset.label.tolist() == served_neurons.label[2:].tolist()
    assert dataset.archive.tolist() == served_neurons.archive[2:].tolist()
    parse_error, fetch_error = read_result_table(
        tmp_path, "neurons/neuromorpho/problems.tsv"
    ).problem
    assert "line 2" in parse_error
    assert "404" in fetch_error
    assert read_summary(tmp_path, "neuromorpho", "neurons")["missing_or_broken"] == 2

    server.requests.clear()
    run_workflow(tmp_path, "results/neurons/frozen/dataset.tsv")
    assert read_result_table(tmp_path, "neurons/frozen/dataset.tsv").equals(dataset)
    assert len(set(server.requests)) == 1  # Only the missing file.

    run_workflow(tmp_path, "results/neurons/frozen/dataset.tsv", "--config", "features=published")
    assert read_result_table(tmp_path, "neurons/frozen/dataset.tsv").Length.tolist() == list(
        range(0, 24, 3)
    )
