"""`load_sample` selects genes, cells and values, and reports what it excludes."""

import numpy as np
import pandas as pd
import pytest
from matrix_files import COUNTS, assert_sample_equal, convert_to_frame, make_anndata

from celltaxa.cells.concatenation import derive_sample_names
from celltaxa.cells.genes.tables import read_valid_symbols
from celltaxa.cells.io.feature_filter import find_non_gene_features
from celltaxa.cells.loading import load_sample
from celltaxa.errors import InputError

SCALED = (COUNTS - COUNTS.mean()) / COUNTS.std()
GROUP_CODES = np.arange(30) % 3


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def insert_columns(names, index, values=GROUP_CODES):
    table = COUNTS.copy()
    for name in names:
        table.insert(index, name, values)
    return table


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("names", "index"),
    [
        ("nCount_RNA nFeature_RNA percent.mt seurat_clusters RNA_snn_res.0.8 orig.ident", 70),
        ("total_counts n_genes_by_counts pct_counts_mt leiden nUMI nGene sizeFactor", 70),
        ("Cluster PATIENT cell_id CellID UMAP_1 tSNE2 PC_1 S.Score Total", 70),
        ("N_unmapped N_noFeature __no_feature no_feature Unassigned_NoFeatures", 70),
        ("tumor malignant(1=no,2=yes) Passage Lymph\u00a0node kmeans_7 libprep", 0),
        ("my_cluster Batch_of_origin y outcome cluster2", 150),
        ("chr1:1000-2000 chrX-5000-5900 CD3_TotalSeqB ADT-CD4 HTO1", 150),
    ],
)
def test_non_gene_features_are_excluded_and_reported(names, index, transposed):
    table = insert_columns(names.split(" "), index)
    (table.T if transposed else table).to_csv("cells.tsv", sep="\t")
    for source in ("cells.tsv", make_anndata(table)):
        sample = load_sample(source)
        assert_sample_equal(sample)
        assert any(repr(name) in " ".join(sample.notes) for name in names.split(" "))


def test_total_count_column_is_detected_by_values():
    assert_sample_equal(load_sample(make_anndata(insert_columns(["LIB"], 9, COUNTS.sum(axis=1)))))


@pytest.mark.parametrize("species", ["human", "mouse"])
def test_feature_filter_keeps_all_valid_symbols(species):
    symbols = pd.Index(sorted(read_valid_symbols(species)))
    genes = pd.DataFrame(index=symbols if species == "human" else symbols.str.capitalize())
    assert [gene for _, mask in find_non_gene_features(genes) for gene in genes.index[mask]] == []


def test_gene_columns_named_like_metadata_are_kept():
    table = COUNTS.rename(columns={"GENE0": "GC", "GENE1": "IDS", "GENE149": "tdtomato"})
    table.to_csv("cells.csv")
    assert_sample_equal(load_sample("cells.csv"), table)


def test_metadata_rows_supply_labels_and_batches():
    metadata = pd.DataFrame(
        {"mine": np.array(["T", "B", ""])[GROUP_CODES], "Donor": GROUP_CODES}, COUNTS.index
    )
    metadata.assign(Q7=1, W8="word").join(COUNTS).T.to_csv("cells.csv")
    sample = load_sample("cells.csv", labels="mine", batch="donor")
    assert_sample_equal(sample)
    assert (list(sample.labels[:3]), list(sample.batches[:3])) == (["T", "B", None], [*"012"])


def test_numeric_gene_metadata_columns_are_excluded():
    names = ["Chr", "chromosome_name", "Start", "end_position", "Strand", "gene.length", "EntrezID"]
    metadata = pd.DataFrame(dict.fromkeys(names, (*range(149), "X")), COUNTS.columns)
    metadata.join(COUNTS.T).assign(baseMean=1.5, Total=9).to_csv("cells.csv")
    assert_sample_equal(load_sample("cells.csv"))


@pytest.mark.parametrize("transposed", [False, True])
def test_orientation_is_detected_from_known_genes_or_symbols(transposed):
    synthetic_names = COUNTS.set_axis([f"c{n}" for n in range(30)])
    real_symbols = synthetic_names.set_axis(sorted(read_valid_symbols("human"))[5000:5150], axis=1)
    for table, known_genes in ((real_symbols, ()), (synthetic_names, ["gene3", "gene7"])):
        (table.T if transposed else table).to_csv("cells.csv")
        assert_sample_equal(load_sample("cells.csv", known_genes=known_genes), table)
    with pytest.raises(InputError, match="--cells-in"):
        load_sample("cells.csv")


@pytest.mark.parametrize(
    ("column", "feature_types", "gene_count"),
    [
        ("feature_types", ["Gene Expression", "Antibody Capture"], 100),
        ("feature_type", ["GEX", "ATAC"], 100),
        ("modality", ["rna", "prot"], 100),
        ("feature_type", ["protein_coding", "lncRNA"], 150),
    ],
)
def test_features_are_filtered_by_type_column(column, feature_types, gene_count):
    cells = make_anndata(var={column: pd.Categorical(np.repeat(feature_types, [100, 50]))})
    assert_sample_equal(load_sample(cells), COUNTS.iloc[:, :gene_count])


@pytest.mark.parametrize(
    ("main", "layers", "raw"),
    [
        (SCALED, {"ambiguous": COUNTS // 3, "spliced": COUNTS, "unspliced": COUNTS // 2}, None),
        (SCALED, {"Ms": COUNTS / 3, "unspliced_counts": COUNTS // 2}, COUNTS),
        (SCALED, {"a_log": np.log1p(COUNTS), "raw_counts": COUNTS}, None),
        (SCALED, {"spliced": COUNTS // 2, "matrix": COUNTS}, None),
        (np.log1p(COUNTS), {"counts": COUNTS}, None),
        (np.log1p(COUNTS), {"spliced": COUNTS // 2}, COUNTS),
        (COUNTS * 0, {"data": COUNTS}, None),
        (COUNTS, {"counts": COUNTS + 1}, COUNTS + 2),
    ],
)
def test_counts_are_selected_from_any_slot(main, layers, raw):
    cells = make_anndata(main, layers={name: layer.to_numpy() for name, layer in layers.items()})
    cells.raw = None if raw is None else make_anndata(raw)
    cells.write_h5ad("cells.h5ad")
    assert_sample_equal(load_sample(cells))
    assert_sample_equal(load_sample("cells.h5ad"))


def test_negative_values_are_clipped_unless_matrix_is_scaled():
    cells = make_anndata(COUNTS.mask((COUNTS == 0) & (COUNTS.shift() == 5), -0.001))
    assert_sample_equal(sample := load_sample(cells))
    assert "negative" in sample.notes[-1]
    assert cells.X.min() < 0
    scaled = make_anndata(SCALED, layers={"unspliced": COUNTS.to_numpy()})
    np.testing.assert_allclose(convert_to_frame(load_sample(scaled)), SCALED, rtol=1e-6)


@pytest.mark.parametrize("ambient", [[3], [20], [0, 1, 1, 1, 15]])
def test_unlabelled_empty_droplets_are_excluded(ambient):
    rng = np.random.default_rng(1)
    depths = rng.choice(ambient, (3000, 1)) / 150
    empty = pd.DataFrame(rng.poisson(depths, (3000, 150)), columns=COUNTS.columns)
    cells = make_anndata(pd.concat([empty[:1500], COUNTS, empty[1500:]]).rename(index=str))
    assert_sample_equal(sample := load_sample(cells))
    assert "Left out 3,000 barcodes" in sample.notes[-1]
    assert load_sample(cells, labels={"7": "T"}).cells[0] == "7"


def test_low_depth_sample_keeps_all_cells():
    rng = np.random.default_rng(1)
    counts = rng.poisson(rng.lognormal(-2.5, 1, (3000, 1)), (3000, 500))
    assert (
        len(load_sample(make_anndata(pd.DataFrame(counts).rename(str).rename(columns=str))).cells)
        == 3000
    )


def test_low_gene_count_adds_warning():
    assert "only 9 genes" in load_sample(make_anndata(COUNTS.iloc[:, :9])).notes[-1]
    assert "Only 9 genes" in load_sample(make_anndata(COUNTS * (np.arange(150) < 9))).notes[-1]
    assert load_sample(make_anndata()).notes == []


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("a/ctrl.h5ad a/stim.v2.csv.gz a/b.zarr", "ctrl stim.v2 b"),
        ("a/cells.h5ad b/cells.h5ad c/other.rds", "a/cells b/cells other"),
        ("s1/outs/filtered_feature_bc_matrix.h5 s2/matrix.mtx.gz", "s1 s2"),
        ("GSM1_raw_feature_bc_matrix.h5 GSM2_b_matrix.mtx.gz", "GSM1 GSM2_b"),
        ("x.h5ad x.csv", "x.h5ad x.csv"),
    ],
)
def test_derive_sample_names_returns_short_unique_names(tmp_path, paths, names):
    assert derive_sample_names([type(tmp_path)(path) for path in paths.split()]) == names.split()


@pytest.fixture
def matrix_paths():
    """Two matrices with equal barcodes. The second has fewer genes, in reverse order."""
    make_anndata().write_h5ad("ctrl.h5ad")
    make_anndata(COUNTS.iloc[:, :9:-1].rename(columns=str.title) + 1).write_h5ad("stim.h5ad")
    return ["ctrl.h5ad", "stim.h5ad"]


@pytest.mark.parametrize("sample_notation", ["column", "prefix"])
def test_matrices_concatenate_on_shared_genes_with_per_sample_labels(matrix_paths, sample_notation):
    table = pd.DataFrame({"cell": COUNTS.index[[0, 0, 1, 2]], "label": [*"TBBT"]})
    table["sample"] = ["ctrl", "stim", "stim", "third"]
    if sample_notation == "prefix":
        table["cell"] = table.pop("sample") + "_" + table["cell"]
    sample = load_sample(matrix_paths, labels=table)
    assert_sample_equal(sample, pd.concat([COUNTS.iloc[:, 10:], COUNTS.iloc[:, 10:] + 1]))
    assert list(sample.source_names) == list(sample.batches) == ["ctrl"] * 30 + ["stim"] * 30
    assert pd.Series(sample.labels).dropna().to_dict() == {0: "T", 30: "B", 31: "B"}
    assert list(load_sample("stim.h5ad", labels=table).labels[:3]) == ["B", "B", None]


def test_load_sample_rejects_incompatible_inputs(matrix_paths):
    with pytest.raises(InputError, match="cells of several matrices"):
        load_sample(matrix_paths, labels={COUNTS.index[0]: "T"})
    with pytest.raises(InputError, match="given twice"):
        load_sample(["ctrl.h5ad", "./ctrl.h5ad"])
    make_anndata(np.log1p(COUNTS)).write_h5ad("logs.h5ad")
    with pytest.raises(InputError, match="ctrl holds counts or TPM and logs holds logs"):
        load_sample(["ctrl.h5ad", "logs.h5ad"])
