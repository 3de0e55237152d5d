"""Generated files in the documented layout of each of the five accessions. Values are random."""

import gzip

import numpy as np

GENE_COUNT = 12
CLASS_SIZES = {
    "ning": {"H1": 213, "G2": 76, "S": 80, "G1": 91},
    "chu": {"H1": 212, "H9": 162, "DEC": 138, "EC": 105, "HFF": 159, "NPC": 173, "TB": 69},
    "patel": {"MGH264": 65, "MGH26": 53, "MGH28": 94, "MGH29": 75, "MGH30": 73, "MGH31": 70},
    "chung": {f"BC{patient:02}": 43 for patient in range(1, 12)} | {"BC03LN": 45, "BC07LN": 45},
}
XIN_SUBTYPES = np.random.default_rng(0).permutation(
    np.repeat(["alpha", "beta", "PP", "delta"], [946, 503, 93, 58])
)


def make_cell_names(class_sizes, template="{}_Exp1.{:03}"):
    return [template.format(label, i) for label, size in class_sizes.items() for i in range(size)]


def encode_matrix(header, get_gene_fields, cell_names, separator, mean=5):
    values = np.random.default_rng(0).gamma(1, 5, (GENE_COUNT, len(cell_names))) + mean - 5
    rows = [[*header, *cell_names]]
    rows += [[*get_gene_fields(i), *map("{:.3f}".format, row)] for i, row in enumerate(values)]
    return gzip.compress("".join(separator.join(row) + "\n" for row in rows).encode())


def encode_quoted_csv(class_sizes):
    cell_names = [f'"{name}"' for name in make_cell_names(class_sizes)]
    return encode_matrix(['""'], lambda i: [f'"ERCC{i}"'], cell_names, ",")


def encode_xin_soft():
    lines = ["^DATABASE = GeoMiame", "^SERIES = GSE81608", "!Series_title = Generated"]
    # GEO lists samples by accession, which need not be the order of the matrix.
    for number, subtype in reversed(list(enumerate(XIN_SUBTYPES, start=1))):
        lines += [
            f"^SAMPLE = GSM{9000 - number}",
            f"!Sample_title = Pancreatic islet cell sample {number}",
            "!Sample_characteristics_ch1 = condition: non-diabetic",
            f"!Sample_characteristics_ch1 = cell subtype: {subtype}",
        ]
    return gzip.compress("\n".join([*lines, ""]).encode())


def build_routes():
    patel_names = make_cell_names(CLASS_SIZES["patel"], "{}_A{:02}")
    patel_names += [*make_cell_names({"CSC6": 110}), "MGH26Tumor", "MGH26FCS", "MGH28CSC"]
    chung_sizes = CLASS_SIZES["chung"]
    chung_names = [f"{label}_Pooled" for label in chung_sizes]
    chung_names += make_cell_names({label: size - 1 for label, size in chung_sizes.items()})
    files = {
        "GSE64016_H1andFUCCI_normalized_EC.csv.gz": encode_quoted_csv(CLASS_SIZES["ning"]),
        "GSE75748_sc_cell_type_ec.csv.gz": encode_quoted_csv(CLASS_SIZES["chu"]),
        "GSE57872_GBM_data_matrix.txt.gz": encode_matrix(
            [], lambda i: [f"A{i}M"], patel_names, "\t", mean=0
        ),
        "GSE75688_GEO_processed_Breast_Cancer_raw_TPM_matrix.txt.gz": encode_matrix(
            ["gene_id", "gene_name", "gene_type"],
            lambda i: [f"ENSG{i}.1", f"SPIKE{i % 2}", "protein_coding"],
            chung_names,
            "\t",
        ),
        "GSE81608_human_islets_rpkm.txt.gz": encode_matrix(
            ["gene.id"], lambda i: [str(i + 1)], [f"Sample_{i}" for i in range(1, 1601)], "\t"
        ),
    }
    routes = {f"/series/{name[:5]}nnn/{name[:8]}/suppl/{name}": files[name] for name in files}
    return routes | {"/series/GSE81nnn/GSE81608/soft/GSE81608_family.soft.gz": encode_xin_soft()}
