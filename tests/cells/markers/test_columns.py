import pytest
from marker_weights import get_weights

from celltaxa.cells.markers.options import MarkerOptions
from celltaxa.errors import InputError

ROWS = ["T,CD3D", "T,CD3E", "T,LYZ", "B,MS4A1", "B,CD79A", "B,CD3D"]
ALL_POSITIVE = {"T": {"CD3D": 1, "CD3E": 1, "LYZ": 1}, "B": {"MS4A1": 1, "CD79A": 1, "CD3D": 1}}
SIGNED = {"T": {"CD3D": 1, "CD3E": 1, "LYZ": -1}, "B": {"MS4A1": 1, "CD79A": 1, "CD3D": -1}}
SECOND_WEIGHT = pytest.approx(10 / 11)
RANKED = {"T": {"CD3D": 1, "CD3E": SECOND_WEIGHT}, "B": {"MS4A1": 1, "CD79A": SECOND_WEIGHT}}


def format_table(header, values, leading_header="cell_type,gene"):
    """Append the |-separated `values` to `ROWS`, repeating them as often as required."""
    fields = (values.split("|") * len(ROWS))[: len(ROWS)]
    rows = [f"{row},{field}\n" for row, field in zip(ROWS, fields, strict=True)]
    return f"{leading_header},{header}\n" + "".join(rows)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("PMID", "123|456"),
        ("n", "1|2|3"),
        ("notes", "check|also in NK cells|"),
        ("Bemerkung", "seen in most donors|||||low in old donors"),
        ("Quelle", "Smith et al. 2019|Lee 2020"),
        ("where", "https://example.org/a|https://example.org/b"),
        ("source", "CellMarker|PanglaoDB"),
        ("confidence", "high|low"),
        ("strand", "+|-"),
        ("lineage", "t|t|t|b|b|b"),
        ("cluster", "0|1|1|2|2|3"),
        ("batch", "one"),
        ("Unnamed: 0", "0|1|2|5|8|9"),
        ("spare", "-"),
        ("notes", "absent in NK cells|exclusively here|"),
        ("database", "CellMarker|PanglaoDB"),
        ("location", "cell surface|intracellular"),
        ("type", "surface|TF"),
        ("last updated", "2023-01-02|2024-05-01"),
        ("mouse gene", "Cd3d|Cd3e|Lyz2|Ms4a1|Cd79a|Cd3d"),
        ("stable id", "|".join(f"ENSG0000000000{index}" for index in range(6))),
    ],
)
def test_irrelevant_column_is_ignored(text_reader, header, values):
    assert get_weights(text_reader(format_table(header, values))) == ALL_POSITIVE


@pytest.mark.parametrize(
    ("header", "values", "option"),
    [
        ("delta", "2.5|1|-3", "--marker-score-column"),
        ("ratio", "2.5|1.5|0.3", "--marker-score-column"),
        ("percent expressing", "90|80|2", "--marker-score-column"),
        ("keep", "1|1|0", "--marker-sign-column"),
        ("status", "high|high|low", "--marker-sign-column"),
        ("validated", "+|+|-", "--marker-sign-column"),
        ("evidence", "positive|positive|negative", "--marker-sign-column"),
        ("flag", "||-", "--marker-sign-column"),
        ("exclude", "||x", "--marker-ignore-column"),
        ("Richtung", "hoch|hoch|runter", "--marker-sign-column"),
        ("group", "high|high|low", "--marker-sign-column"),
        ("note", "||negative marker", "--marker-sign-column"),
        ("comment", "pan marker||must not be expressed", "--marker-sign-column"),
        ("Anmerkung", "|||||used to exclude doublets", "--marker-sign-column"),
        ("site", "lung|liver", "name it tissue"),
        ("cell_name", "CD4 T|CD8 T|CD8 T|naive B|naive B|plasma", "--marker-label-column"),
        ("subtype", "naive|memory", "--marker-label-column"),
        ("lacks", "GNLY|NKG7|PPBP", "negative_markers"),
        ("gene", "GNLY|NKG7|PPBP", "occurs twice"),
        ("marker", "CD3D|CD3E|LYZ-|MS4A1|CD79A|CD3D-", "--marker-gene-column"),
        ("species", "human|Maus", "unknown species"),
        ("sign", "+|-|", "a blank"),
    ],
)
def test_unknown_column_is_rejected_until_ignored(text_reader, header, values, option):
    text = format_table(header, values)
    with pytest.raises(InputError, match=f"'{header}'.*{option}|{option}.*'{header}'"):
        text_reader(text)
    if header != "gene":
        assert get_weights(text_reader(text, ignore_columns=[header])) == ALL_POSITIVE


@pytest.mark.parametrize("values", ["high|high|low", "1|1|0", "2.5|1|-3", "TRUE|TRUE|FALSE"])
def test_sign_column_option_reads_words_and_numbers(text_reader, values):
    assert get_weights(text_reader(format_table("status", values), sign_column="status")) == SIGNED


def test_options_name_unknown_columns(text_reader):
    text = "Tabelle 1\n" + format_table("Wert", "2.5|1|-3", "Zelltyp,Gen")
    with pytest.raises(InputError, match="--marker-label-column"):
        text_reader(text)
    options = {"label_column": "Zelltyp", "gene_column": "gen", "score_column": "Wert"}
    assert get_weights(text_reader(text, **options)) == RANKED
    with pytest.raises(InputError, match=r"--marker-score-column 'x'.*'Zelltyp', 'Gen', 'Wert'"):
        text_reader(text, **options | {"score_column": "x"})


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("summary.logFC,FDR,Top,logFC.NK", "2,0,1,1|1,0,2,-1|-3,0,3,1"),  # scran
        ("lfc_mean,lfc_std,proba_de,is_de_fdr_0.05", "2,1,0.9,True|1,1,0.9,True|-3,1,1,False"),
        ("a_avg_log2FC,b_avg_log2FC,a_p_val_adj,max_pval", "2,3,0,0|4,1,0,0|3,-1,0,0"),  # Seurat
        ("baseMean,log2FoldChange,lfcSE,stat,padj", "5,2,1,2,0|5,1,1,1,0|5,-3,1,-3,0"),  # DESeq2
        ("logFC,AveExpr,t,adj.P.Val,B", "2,-1,5,0,3|1,1,4,0,-1|-3,1,-9,0,5"),  # limma
        ("logFC,logCPM,F,PValue,FDR", "2,-1,5,0,0|1,1,4,0,0|-3,1,9,0,0"),  # edgeR
        ("coef,ci.hi,ci.lo,fdr", "2,3,1,0|1,2,-1,0|-3,-2,-4,0"),  # MAST
        ("statistic,auc,padj", "9,0.9,0|8,0.8,0|1,0.1,0"),  # presto
        ("log2FoldChange,padj", "2,0|1,0|9,NA"),
        ("log2(FC)", "2|1|-3"),
        ("fold_change", "2|1|-3"),
        ("Fold Change", "4|2|0.2"),
        ("logFC,direction", "2,up|1,up|3,down"),
        ("p_val_adj,pct.1,pct.2", "0,0.9,0.1|0,0.5,0.1|<1e-9,0.1,0.9"),
    ],
)
def test_differential_expression_keeps_upregulated_genes(text_reader, header, values):
    assert get_weights(text_reader(format_table(header, values))) == RANKED


def test_grouped_columns_are_stacked(text_reader):
    suffixes = ("Mean Counts", "Log2 fold change", "Adjusted p value")
    headers = [f"Cluster {number} {suffix}" for number in (1, 10) for suffix in suffixes]
    text = f"Feature ID,Feature Name,{','.join(headers)}\n"
    text += "ENSG00000167286,CD3D,5,3,0,0,-3,0\nENSG00000090382,LYZ,0,-4,0,9,4,0\n"
    assert get_weights(text_reader(text)) == {"Cluster 1": {"CD3D": 1}, "Cluster 10": {"LYZ": 1}}


@pytest.mark.parametrize(
    "text",
    [
        "Gene,T,B,other\nCD3D,1,0,0\nMS4A1,0,1,0\n",
        "T,B,gene,notes\n1.0,NA,CD3D,checked\n0e0,1.0,MS4A1,\n",
        "T,B,notes\nCD3D,MS4A1,checked\n",
        '"T" "B"\n"CD3D" 1 0\n"MS4A1" 0 1\n',
        ",CD3D,MS4A1\nT,True,False\nB,False,True\n",
        "species,cancer_type,cell_type,cell_name,marker,Symbol,GeneID\n"
        "Human,Normal,Normal cell,T,CD3D,CD3D,915\nHuman,Lymphoma,Cancer cell,B,CD20,MS4A1,931\n",
        "cell_type,cell_name,Symbol\nNormal cell,T,CD3D\nCancer cell,T,CD3D\nNormal cell,B,MS4A1\n",
        "clusterName,clusterSize,f_score,TN,NSForest_markers,binary_genes\n"
        "T,90,0.9,0,['CD3D'],\"['CD3D', 'IL7R']\"\nB,10,0.8,7,['MS4A1'],['CD79A']\n",
        "cell_name,marker,Symbol\nT,CD3,CD3D\nB,B1,MS4A1\n",
        "cell type,surface markers,transcription factors\nT,CD3D,\nB,MS4A1,MS4A1\n",
        "source,target,weight\nT,CD3D,1\nB,MS4A1,1\n",
        "genesymbol,cell_type,human,mouse,human_sensitivity\n"
        "CD3D,T,True,True,0.9\nMS4A1,B,True,False,0.5\nLY6D,B,False,True,0\n",
        "label,gene,host\nT,CD3D,human\nB,MS4A1,human\nB,Ly6d,mouse\nB,Cd19,rat\n",
        "cell,gene,type\nT,CD3D,positive\nB,MS4A1,positive\n",
    ],
)
def test_tool_formats_are_parsed(text_reader, text):
    assert get_weights(text_reader(text)) == {"T": {"CD3D": 1}, "B": {"MS4A1": 1}}


def test_cluster_numbers_lose_decimal_point(text_reader):
    assert list(get_weights(text_reader("cluster,gene\n0.0,CD3D\n1.0,LYZ\n"))) == ["0", "1"]


def test_label_columns_allow_qualifiers(text_reader):
    lists = text_reader("T cell,B cell\nCD3D,MS4A1\nCD8A (neg),not CD3D\n")
    expected = {"T cell": {"CD3D": 1, "CD8A": -1}, "B cell": {"MS4A1": 1, "CD3D": -1}}
    assert get_weights(lists) == expected


def test_tissue_is_selected_before_ranking_and_fills_merged_cells(text_reader):
    text = "tissue,cluster,gene,logFC\nlung,T,CD3E,9\n,B,CD19,9\nblood,T,CD3D,1\n,B,MS4A1,1\n"
    assert get_weights(text_reader(text, tissue="blood")) == {"T": {"CD3D": 1}, "B": {"MS4A1": 1}}


@pytest.mark.parametrize(
    "text",
    [
        "T,CD3D,+\nT,CD4,-\nB,MS4A1,+\n",
        "T,CD3D,\nT,CD4,-\nB,MS4A1,\n",
        "T,negative,CD4\nB,positive,MS4A1\n",
        "T,CD3D,2\nT,CD4,-1\nB,MS4A1,1\n",
        "lung,T,CD3D\nlung,B,MS4A1\nliver,hepatocyte,ALB\n",
        "Zelltyp,vorhanden,fehlt\nT,CD3D,CD19\nB,MS4A1,CD3D\n",
        "population name,markers,markers to avoid\nT,CD3D,CD19\nB,MS4A1,CD3D\n",
        "label,gene,logFC,status\nT,CD3D,2,high\nT,LYZ,3,low\n",
        "label,gene\nT,CD3D\nMust not express,\nT,CD19\n",
        "T cell = CD3D, CD3E, CD2\nB cell = CD19, MS4A1, CD79A\n",
        "T cell (CD3D, CD3E, CD2)\nB cell (CD19, MS4A1, CD79A)\n",
        ">T cell\nCD3D, CD3E\n>B cell\nCD19, MS4A1\n",
        "T cell\nCD3D\nCD3E\n\nB cell\nCD19\nMS4A1\n\nNK cell\nGNLY\n",
        "cell type,markers-\nT,CD19\nB,CD3D\n",
        "label,negative_markers\nT,CD19\nB,CD3D\n",
        "label,gene\nT,CD3D\nNegative markers,\nT,CD19\n",
        "cell_type,absent_genes\nT,CD19\nB,CD3D\n",
        "label,gene,negative\nT,CD3D,FALSE\nT,CD4,TRUE\n",
        "B cell,CD3D\nCD34,KIT\n",
        "T cell,B cell\nCD3,MS4A1\nCD45RA,CD19\n",
        "positive,negative\nCD3D,CD19\nCD3E,LYZ\n",
        "label,gene,mean\nT,CD3D,9\nT,LYZ,1\nB,CD3D,1\nB,LYZ,9\n",
        "label,cell_name,gene\nimmune,T,CD3D\nimmune,B,MS4A1\n",
        "gene,a_avg_log2FC,b_avg_log2FC,max_pval\nCD3D,1,2,0\nLYZ,2,1,0\n",
    ],
)
def test_ambiguous_table_is_rejected(text_reader, text):
    with pytest.raises(InputError, match=r"--marker-|column sign"):
        text_reader(text)


def test_options_from_mapping_validates_keys_and_values():
    assert MarkerOptions.from_mapping(None) == MarkerOptions()
    options = MarkerOptions.from_mapping(
        {"sheet": 2024, "ignore_columns": "a", "gene_column": None}
    )
    assert options == MarkerOptions(sheet="2024", ignore_columns=("a",))
    with pytest.raises(InputError, match=r"'label'.*'label_column'"):
        MarkerOptions.from_mapping({"label": "a"})
    with pytest.raises(InputError, match="not one name"):
        MarkerOptions.from_mapping({"sheet": ["a", "b"]})


@pytest.mark.parametrize("header", ["Markers (+),Markers (\u2212)", "gene+,gene-"])
def test_sign_in_header_selects_negative_column(text_reader, header):
    lists = text_reader(f"cell type,{header}\nT,CD3D,CD19\nB,MS4A1,\n")
    assert get_weights(lists) == {"T": {"CD3D": 1, "CD19": -1}, "B": {"MS4A1": 1}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("T_pos,T_neg\nCD3D,CD19\nCD3E,LYZ\n", "negative markers of 'T_pos'"),
        ("NK_UP\tna\tGNLY\tNKG7\nNK_DN\tna\tCD3D\tCD3E\n", "negative markers of 'NK_UP'"),
        ("label,gene\nB cell,CD19\nB cell (negative),CD3D\n", "negative markers of 'B cell'"),
        ('T = c("CD3D", "CD3E", "CD2"),\nB = c("CD19", "MS4A1", "CD79A")\n', "source code"),
        ("label,gene\nT,CD3D\n#T,CD8A\n", "or a comment"),
    ],
)
def test_label_that_is_no_cell_type_is_rejected(text_reader, text, cause):
    with pytest.raises(InputError, match=cause):
        text_reader(text)


@pytest.mark.parametrize("labels", [("T", "T DN"), ("T CD4_neg", "T CD4_pos"), ("#1", "#2")])
def test_subtype_with_sign_is_kept(text_reader, labels):
    text = "label,gene\n{},CD3D\n{},CD3E\n".format(*labels)
    assert tuple(get_weights(text_reader(text))) == labels


def test_markers_without_tissue_are_reported(text_reader):
    text = "label,gene,tissue\nT,CD3D,blood\nB,CD19,blood\nNK,GNLY,\n"
    assert text_reader(text, tissue="blood").notes == [
        "Dropped the markers without a tissue, of 'NK'."
    ]
