import gzip
import io
from urllib.parse import quote

import numpy as np
import pytest
from scipy import sparse
from scipy.io import mmwrite

from celltaxa.cells.loading import load_sample
from celltaxa.datasets.geo import build_series_sheet
from celltaxa.datasets.samples import fetch_sample
from celltaxa.errors import InputError

FTP_ROOT = "ftp://ftp.ncbi.nlm.nih.gov/geo"
FILE_NAMES = {
    "GSM1": ["raw_feature_bc_matrix.h5", "filtered_feature_bc_matrix.h5", "molecule_info.h5"],
    "GSM2": ["raw.h5", "b_matrix.mtx.gz", "b_barcodes.tsv.gz", "b_genes.tsv.gz", "contigs.csv.gz"],
    "GSM3": ["Crawford_matrix.mtx.gz", "Crawford_barcodes.tsv.gz"],
    "GSM4": ["bulk.txt.gz"],
    "GSM5": ["Tcell_matrix.mtx.gz", "Tcell_barcodes.tsv.gz", "Tcell_atac_fragments.tsv.gz"],
}
COUNTS = np.random.default_rng(0).poisson(5, (6, 4)) + 1
GENES, CELLS = ["CD3E", "MS4A1", "LYZ", "NKG7"], [f"01_02_{well:02}" for well in range(6)]
PARSE_GENES = "gene_id,gene_name,genome\n" + "".join(
    f"ENSG{index:011},{gene},hg38\n" for index, gene in enumerate(GENES)
)
PARSE_CELLS = "bc_wells,sample,species,gene_count\n" + "".join(f"{c},a,hg38,4\n" for c in CELLS)


def build_sheet(directory, sample_paths, series_paths, geo_url="base/", keep=""):
    lines = ["^SERIES = GSE1", "!Series_title = Generated"]
    lines += [f"!Series_supplementary_file = {FTP_ROOT}/{path}" for path in series_paths]
    for accession, paths in sample_paths.items():
        lines += [f"^SAMPLE = {accession}", f"!Sample_title = title {accession[-1]}"]
        lines += [f"!Sample_characteristics_ch1 = {line}" for line in ("Age: 07", "sample: x")]
        lines += [f"!Sample_supplementary_file_{i} = {FTP_ROOT}/{p}" for i, p in enumerate(paths)]
    (directory / "GSE1_family.soft").write_text("\n".join([*lines, ""]))
    return build_series_sheet(directory / "GSE1_family.soft", geo_url, keep)


def test_sheet_has_filtered_matrix_and_characteristics(tmp_path):
    sheet = build_sheet(tmp_path, FILE_NAMES, ["GSE1_features.tsv.gz"])
    assert [[url.removeprefix("base/") for url in urls] for urls in sheet.path] == [
        ["filtered_feature_bc_matrix.h5"],
        FILE_NAMES["GSM2"][1:4],
        [*FILE_NAMES["GSM3"], "GSE1_features.tsv.gz"],
        [*FILE_NAMES["GSM5"][:2], "GSE1_features.tsv.gz"],
    ]
    expected_row = {"sample": "GSM1", "title": "title 1", "age": "07", "sample_": "x"}
    assert sheet.drop(columns="path").iloc[0].to_dict() == expected_row


def test_keep_filters_samples_and_rejects_empty_result(tmp_path):
    sheet = build_sheet(tmp_path, FILE_NAMES, [], keep="title 2|GSM3")
    assert sheet["sample"].tolist() == ["GSM2", "GSM3"]
    with pytest.raises(InputError, match="no sample that matches keep='GSM4' has a 10x triplet"):
        build_sheet(tmp_path, FILE_NAMES, [], keep="GSM4")


@pytest.mark.parametrize(
    "file_names",
    [
        # The matrix, the genes, the cells, and then files that must not be read.
        "GSM7_a_count_matrix.mtx.gz GSM7_a_all_genes.csv.gz GSM7_a_cell_metadata.csv.gz",
        "GSM7_DGE.mtx.gz GSE1_all_genes.csv.gz GSM7_cell_metadata.csv.gz",
        "GSM7_DGE_filtered_count_matrix.mtx.gz GSM7_DGE_filtered_all_genes.csv.gz "
        "GSM7_DGE_filtered_cell_metadata.csv.gz GSM7_DGE_unfiltered_count_matrix.mtx.gz "
        "GSM7_DGE_unfiltered_all_genes.csv.gz GSM7_DGE_unfiltered_cell_metadata.csv.gz",
        "GSM7_raw_matrix.mtx.gz GSM7_raw_genes.tsv.gz GSM7_raw_barcodes.tsv.gz "
        "GSM7_filtered_barcodes.tsv.gz",
        "GSM7_counts.mtx.txt.gz GSM7_geneNames.txt.gz GSM7_cellNames.txt.gz",
        "GSM7_X.mtx.gz GSM7_X_var.csv.gz GSM7_X_obs.csv.gz GSE1_cell_metadata.csv.gz",
        "GSM7_CD4+.mtx.gz GSM7_CD4+.mtx_rows.gz GSM7_CD4+.mtx_cols.gz",
        "GSM7_matrix.mtx.gz GSM7_features.gz GSM7_barcodes.gz GSM7_contig_annotations.csv.gz",
        "GSM7_a_matrix.mtx.gz GSE1_genes.tsv.gz GSE1_a_barcodes.tsv.gz GSE1_b_barcodes.tsv.gz",
    ],
)
def test_fetched_sample_loads_as_original_matrix(server, http_client, tmp_path, file_names):
    is_parse = "all_genes" in file_names
    mmwrite(matrix := io.BytesIO(), sparse.coo_array(COUNTS if is_parse else COUNTS.T))
    lists = [PARSE_GENES, PARSE_CELLS] if is_parse else ["\n".join(GENES), "\n".join(CELLS)]
    contents = [matrix.getvalue(), *map(str.encode, lists), *[b"other\n"] * 3]
    paths = [
        f"{'samples/GSMnnn/GSM7' if name.startswith('GSM') else 'series/GSEnnn/GSE1'}/suppl/{name}"
        for name in file_names.split()
    ]
    for path, content in zip(paths, contents, strict=False):
        server.routes[f"/{path}"] = gzip.compress(content)
    # The matrix is available only from the fallback URL.
    server.failure_modes[f"/{paths[0]}"] = [403] * 99
    server.routes["/download/"] = lambda query: server.routes[
        "/samples/GSMnnn/{acc}/suppl/{file}".format(**query)
    ]
    sample_paths = [quote(path) for path in paths if path.startswith("samples")]
    series_paths = [quote(path) for path in paths if path.startswith("series")]
    (urls,) = build_sheet(tmp_path, {"GSM7": sample_paths}, series_paths, server.url).path
    fetch_sample(urls, tmp_path / "GSM7", tmp_path / "cache", None, server.url, http_client)
    sample = load_sample(tmp_path / "GSM7")
    gene_symbols = sample.genes["other_name"] if is_parse else sample.genes.index
    assert (list(gene_symbols), list(sample.cells)) == (GENES, CELLS)
    np.testing.assert_array_equal(sample.read_block(slice(0, len(CELLS))).toarray(), COUNTS)
