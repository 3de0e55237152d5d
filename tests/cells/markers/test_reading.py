import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from marker_weights import get_weights

from celltaxa.cells.genes.tables import read_mapping
from celltaxa.cells.markers.bundled import BUNDLED_NAMES
from celltaxa.cells.markers.reading import read_markers
from celltaxa.cli.markers import command
from celltaxa.errors import InputError

LISTS = {"B cell": ["CD79A", "MS4A1"], "NK": ["GNLY"], "T cell": ["CD3D", "CD3E", "IL7R"]}
PAIRS = [(label, gene) for label, genes in LISTS.items() for gene in genes]
EXPECTED = {label: dict.fromkeys(genes, 1) for label, genes in LISTS.items()}


def format_long(header, row):
    return header + "".join(row.format(*pair, index + 1) + "\n" for index, pair in enumerate(PAIRS))


def format_wide(header, row, separator):
    return header + "".join(
        row.format(label, separator.join(LISTS[label])) + "\n" for label in LISTS
    )


FORMATS = {
    "plain": format_long("label,gene\n", "{},{}"),
    "titled": format_long("My markers, by type\n\nCell Type;Gene Symbol;Note\n", "{};{};a, b"),
    "reversed": format_long("gene\tcell_type\n", "{1}\t{0}"),
    "no header": format_long("", "{},{}"),
    "reversed with no header": format_long("", "{1},{0}"),
    "unknown header": format_long("Zelltyp;Gen\n", "{};{}"),
    "write.table": format_long('"label" "gene"\n', '"{2}" "{0}" "{1}"'),
    "write.csv": format_long('"","label","gene"\n', '"{2}","{0}","{1}"'),
    "merged cells": "label,gene\nB cell,CD79A\n,MS4A1\nNK,GNLY\nT cell,CD3D\n,CD3E\n,IL7R\n",
    "label in two cases": format_long("label,gene\n", "{},{}") + "t cell,CD3D\n",
    "a column a type": "T cell,B cell,NK\nCD3D,CD79A,GNLY\nCD3E,MS4A1,NA\nIL7R\n",
    "the same from pandas": ",T cell,B cell,NK\n0,CD3D,CD79A,GNLY\n1,CD3E,MS4A1,\n2,IL7R,,\n",
    "a row a type": format_wide("", "{},{}", ","),
    "the same with a header": format_wide("type,gene 1,gene 2,gene 3\n", "{},{}", ","),
    "the same with half a header": format_wide("cell type,markers\n", "{},{}", ","),
    "genes in one cell": format_wide("label,markers\n", '{},"{}"', ", "),
    "genes on lines of one cell": format_wide("label,markers\n", '{},"{}"', "\n"),
    "semicolons in a cell": format_wide("", "{},{}", ";"),
    "python lists": format_wide("label\tgenes\n", "{}\t['{}']", "', '"),
    "typed": format_wide("", "{}: {}", ", "),
    "gmt": format_wide("", "{}\thttp://example.org/set\t{}", "\t"),
    "gmt described": format_wide("", "{}\tFrom a CD45 sort\t{}", "\t"),
    "gmt undescribed": format_wide("", "{}\t\t{}", "\t"),
    "garnett": format_wide(
        "# mine\n", ">{}\nexpressed: {}\nreferences: https://a.org,\n https://b.org\n", ",\n"
    ),
}


@pytest.mark.parametrize("file_format", FORMATS)
def test_read_markers_parses_text_formats(text_reader, file_format):
    assert get_weights(text_reader(FORMATS[file_format])) == EXPECTED


def test_read_markers_parses_objects_and_binary_files(text_reader, tmp_path):
    frame = pd.DataFrame(PAIRS, columns=["label", "gene"])
    frame.to_excel(tmp_path / "m.xlsx", index=False)
    (tmp_path / "m.gmt.gz").write_bytes(gzip.compress(FORMATS["gmt"].encode()))
    by_column = pd.DataFrame({label: pd.Series(genes) for label, genes in LISTS.items()})
    files = [tmp_path / "m.xlsx", tmp_path / "m.gmt.gz", text_reader(json.dumps(LISTS), "m.json")]
    for source in [LISTS, frame[::-1], frame.set_index("label"), by_column, by_column.T, *files]:
        assert get_weights(read_markers(source)) == EXPECTED


def test_read_markers_accepts_gene_names_in_labels(text_reader):
    lists = {"CD4 T": {"IL7R": 1, "CD4": 1}, "CD14": {"LYZ": 1}, "CD8A high": {"CD8B": 1}}
    assert get_weights(text_reader("CD4 T,IL7R,CD4\nCD14,LYZ\nCD8A high,CD8B\n")) == lists
    assert get_weights(text_reader("CD4 T,CD14,CD8A high\nIL7R,LYZ,CD8B\nCD4\n")) == lists


def test_read_markers_detects_genes_of_other_species(text_reader):
    lists = text_reader("early,late\nat1g01010,at3g01010\nat2g01010,\n")
    assert get_weights(lists) == {
        "early": {"at1g01010": 1, "at2g01010": 1},
        "late": {"at3g01010": 1},
    }


@pytest.mark.parametrize(
    "text",
    [
        "label,gene,sign\nT,HLA-A,+\nT,CD4,-\n",
        "label,gene,Direction\nT,HLA-A,\nT,CD4,low\n",
        "label,gene,kind\nT,HLA-A,positive\nT,CD4,Negative\n",
        "label,gene,weight\nT,HLA-A,2\nT,CD4,-2\n",
        "label,gene,note\nT,HLA-A,-\nT,CD4-,-\n",
        "label,markers\nT,HLA-A+CD4\u2212\n",
        "label,markers\nT,HLA-A (+) CD4 (-)\n",
        "label,markers,negative markers\nT,HLA-A (MHC),CD4\n",
        "label,gene\nT,HLA-A\nT,CD4-\nT,CD8A+\nT,CD8A-\n",
        ">T\nexpressed above: HLA-A 2\nnot expressed: CD4\ntissue: spleen\n",
    ],
)
def test_read_markers_parses_negative_markers(text_reader, text):
    assert get_weights(text_reader(text)) == {"T": {"HLA-A": 1, "CD4": -1}}


def test_garnett_subtypes_inherit_markers(text_reader):
    text = ">T\nexpressed: CD3D\n>CD8 T\nexpressed: CD8A\nsubtype of: T\n"
    assert get_weights(text_reader(text + ">MAIT\nexpressed: KLRB1\nsubtype of: CD8 T\n")) == {
        "T": {"CD3D": 1, "CD8A": -1},
        "CD8 T": {"CD3D": 1, "CD8A": 1, "KLRB1": -1},
        "MAIT": {"CD3D": 1, "CD8A": 1, "KLRB1": 1},
    }


RANKED = {
    "seurat": "p_val\tavg_log2FC\tpct.1\tpct.2\tp_val_adj\tcluster\tgene\n"
    "CD3E\t0\t3\t0.1\t0\t0\t0\tCD3E\nCD3D\t0\t2\t0.9\t0.1\t1e-9\t0\tCD3D\n"
    "LYZ\t0\t-4\t0.1\t0.9\t0\t0\tLYZ\nLYZ.1\t0\t4\t0.9\t0.1\t0\t1\tLYZ\n"
    "ACTB\t0.01\t1\t1\t0.9\t1\t1\tACTB\n",
    "scanpy": ",group,names,scores,logfoldchanges,pvals,pvals_adj\n0,0,CD3D,9,1,0,0\n"
    "1,0,CD3E,5,2,0,0\n2,0,LYZ,-9,-2,0,0\n3,1,LYZ,9,2,0,0\n4,1,ACTB,1,1,0.01,0.9\n",
    "scanpy wide": "0_n;0_p;1_n;1_p\nCD3D;1,5e-9;LYZ;0\nCD3E;0,001;ACTB;0,9\n",
}
EXPECTED_RANKED = {"0": {"CD3D": 1, "CD3E": pytest.approx(10 / 11)}, "1": {"LYZ": 1}}


@pytest.mark.parametrize("file_format", RANKED)
def test_read_markers_ranks_upregulated_genes(text_reader, file_format):
    assert get_weights(text_reader(RANKED[file_format])) == EXPECTED_RANKED


def test_read_markers_parses_rank_genes_groups():
    def make_records(*columns):
        return np.rec.fromarrays(columns, names=["0", "1"])

    names, scores = (
        make_records(["CD3D", "CD3E"], ["LYZ", "CD3D"]),
        make_records([9.0, 5.0], [9.0, -3.0]),
    )
    assert (
        get_weights(read_markers({"params": {}, "names": names, "scores": scores}))
        == EXPECTED_RANKED
    )


def test_read_markers_truncates_ranked_columns():
    genes = sorted(set(read_mapping("orthologs").values()))[:300]
    weights = get_weights(read_markers(pd.DataFrame({"0": genes, "1": genes[::-1]})))
    assert (set(weights["0"]), set(weights["1"])) == (set(genes[:50]), set(genes[-50:]))
    assert weights["1"][genes[-1]] == 1 > weights["1"][genes[-2]]


def test_read_markers_selects_tissue(text_reader):
    text = (
        "tissueType,cellName,geneSymbolmore1,geneSymbolmore2\nLungs,AT2,SFTPC,\nEye,Rod,RHO,ARR3\n"
    )
    with pytest.raises(InputError, match="--tissue from 'Eye', 'Lungs'"):
        text_reader(text)
    with pytest.raises(InputError, match=r"no tissue 'ear'.*'Eye'"):
        text_reader(text, tissue="ear")
    assert get_weights(text_reader(text, tissue="eye")) == {"Rod": {"RHO": 1, "ARR3": -1}}
    for selection in ("lung, Eye", "all"):
        assert list(get_weights(text_reader(text, tissue=selection))) == ["AT2", "Rod"]
    assert list(get_weights(read_markers({"LUNG_AT2": "SFTPC", "EYE": "RHO"}, "lung"))) == [
        "LUNG_AT2"
    ]


def test_marker_lists_select_sample_species(text_reader):
    lists = text_reader(
        "species,label,gene\nMm Hs,beta,IAPP\nMouse,beta,INS1\nHs,beta,INS\n,beta,MAFA\n"
    )
    assert set(get_weights(lists, "mouse")["beta"]) == {"IAPP", "INS1", "MAFA"}
    assert set(get_weights(lists, "human")["beta"]) == {"IAPP", "INS", "MAFA"}
    assert len(get_weights(lists, None)["beta"]) == 4
    assert get_weights(text_reader("species,label,gene\nMm,beta,Ins1\n"), "human") == {
        "beta": {"Ins1": 1}
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("CD3D\nCD3E\n", "cannot distinguish"),
        ("CD3D,CD3E\nLYZ,CD14\n", "cannot distinguish"),
        ("gene,c1,c2\nCD3D,1,0\nLYZ,0,5\n", "cannot distinguish"),
        ("cell,label\nAAAC-1,T\nAAAG-1,B\n", "cannot distinguish"),
        ("CD3D,T cell,CD3E\nLYZ,monocyte,CD14\nGNLY,NK,NKG7\n", "cannot distinguish"),
        ("gene,weight\nCD3D,1\nLYZ,1\n", "cannot distinguish"),
        ("label,gene,weight\nT,CD4,inf\n", "infinite"),
        ("label,gene\n", "no cell type has"),
        ("label,gene\nT,CD4-\n", "no cell type has"),
        ("label,gene,sign\nT,CD4,maybe\n", "'maybe'"),
        ("label,gene,weight\nT,CD4,much\n", "'much'"),
        (">A\nexpressed: CD4\nnot_expressed: CD8A\n", "unknown rule 'not_expressed'"),
        (">A\nexpressed: CD4\nsubtype of: B\n", "not defined"),
        (">A\nexpressed: CD4\nsubtype of: A\n", "of itself"),
    ],
)
def test_errors_name_file_and_cause(text_reader, text, cause):
    with pytest.raises(InputError, match=f"markers.txt: .*{cause}"):
        text_reader(text)


def test_unknown_name_error_lists_bundled_names():
    with pytest.raises(InputError, match="blood, brain"):
        read_markers("blod")


@pytest.mark.parametrize("name", BUNDLED_NAMES)
def test_bundled_lists_round_trip_with_valid_symbols(text_reader, name):
    text = CliRunner().invoke(command, [name]).output
    bundled, printed = read_markers(name), text_reader(text)
    assert printed.table.equals(bundled.table)
    rows = pd.read_csv(io.StringIO(text), sep="\t", dtype=str, keep_default_na=False)
    labels_with_ids = set(rows["label"][rows["ontology_id"].str.fullmatch(r"CL:\d{7}")])
    assert "model-written" in bundled.notes[0]
    for species in ("human", "mouse"):
        table = bundled.select_species(species).table
        assert set(table["gene"]) <= set(read_mapping(f"{species}_ids").values())
        assert set(table["label"]) == labels_with_ids
    assert f"\n{name} " in "\n" + CliRunner().invoke(command).output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "tissue", "label_count", "label", "gene"),
    [
        ("ScTypeDB_full.xlsx", "pancreas", 15, "Beta cells", "INS"),
        ("PanglaoDB_markers_27_Mar_2020.tsv.gz", "pancreas", 10, "Alpha cells", "GCG"),
        ("c8.all.v7.5.1.symbols.gmt.gz", "muraro", 9, "MURARO_PANCREAS_BETA_CELL", "INS"),
        ("garnett_hsPBMC_markers.txt", None, 8, "CD8 T cells", "CD3D"),
        ("garnett_mmBrain_markers.txt", None, 144, "Purkinje cells", "Car8"),
        (
            "seurat_FindAllMarkers_intestine.csv.gz",
            None,
            6,
            "monocyte (inaccurate annotation)",
            "CDH19",
        ),
        ("celltypist_encyclopedia_table.xlsx", None, 98, "Follicular B cells", "CXCR5"),
        ("celltypist_Basic_celltype_information.xlsx", None, 98, "B cells", "MS4A1"),
        ("short_lists.tsv", "brain", 6, "astrocyte", "AQP4"),
    ],
)
def test_read_markers_parses_published_files(shared_data, file, tissue, label_count, label, gene):
    weights = get_weights(read_markers(shared_data / "markers" / file, tissue))
    assert len(weights) == label_count
    assert weights[label][gene] > 0.5
