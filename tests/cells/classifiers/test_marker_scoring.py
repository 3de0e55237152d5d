import anndata
import numpy as np
import pandas as pd
import pytest
from simulated_cells import compute_accuracy
from simulated_studies import MARKERS, compute_label_fraction, simulate_study

from celltaxa import InputError, annotate


@pytest.mark.parametrize("sizes", [[50] * 5, [200, 8, 8], [0, 90], [0, 0, 40, 40]])
def test_any_composition_is_labelled_without_absent_types(sizes):
    cells = simulate_study(sizes, depth=0.5)
    annotate(cells, markers=MARKERS)
    assert compute_accuracy(cells) > 0.97
    assert set(cells.obs["celltaxa_best_guess"]) == set(cells.obs["y_true"])


def test_unlisted_type_is_unknown():
    cells = simulate_study([50] * 3)
    annotate(cells, markers={name: MARKERS[name] for name in ("alpha", "beta", "kappa")})
    assert compute_label_fraction(cells, "delta", "unknown") > 0.9
    assert min(compute_label_fraction(cells, "alpha"), compute_label_fraction(cells, "beta")) > 0.95


def test_single_marker_list_identifies_its_type():
    cells = simulate_study([50] * 3)
    annotate(cells, markers={"beta": MARKERS["beta"]})
    assert compute_label_fraction(cells, "beta") > 0.95
    assert compute_label_fraction(cells, "alpha", "unknown") > 0.95


def test_negative_marker_separates_types_with_shared_markers():
    cells = simulate_study([60, 60, 60])
    counts = cells.X.toarray()
    counts[:, 90:94] = 9 * cells.obs["y_true"].isin(["alpha", "beta"]).to_numpy()[:, None]
    cells.X = counts
    shared = [f"g{number}" for number in range(90, 94)]
    rows = [(label, gene, "+") for label in ("alpha", "beta") for gene in shared]
    rows += [
        ("alpha", "g30", "-"),
        ("beta", "g0", "-"),
        ("delta", "g60", "+"),
        ("delta", "g61", "+"),
    ]
    annotate(cells, markers=pd.DataFrame(rows, columns=["label", "gene", "sign"]))
    assert compute_accuracy(cells, "best_guess") > 0.97


def test_missing_markers_are_logged(caplog):
    caplog.set_level("INFO")
    markers = {"alpha": [*MARKERS["alpha"], "MISSING1"], "beta": MARKERS["beta"], "x": ["MISSING2"]}
    annotate(simulate_study([20, 20]), markers=markers)
    assert "Markers that the data lack (2): 'MISSING1', 'MISSING2'" in caplog.text
    assert "no marker of 'x'" in caplog.text


@pytest.mark.parametrize("negative", [[], [("a", "g0", "-")]])
def test_markers_without_matching_gene_are_rejected(negative):
    markers = pd.DataFrame([("a", "INS", "+"), *negative], columns=["label", "gene", "sign"])
    with pytest.raises(InputError, match="'INS'"):
        annotate(simulate_study([20, 20]), markers=markers)


def test_result_is_invariant_to_cell_gene_and_marker_order():
    cells, rng = simulate_study([50] * 5, depth=0.05), np.random.default_rng(0)
    shuffled = cells[rng.permutation(250)][:, rng.permutation(600)].copy()
    annotate(cells, markers=MARKERS)
    annotate(shuffled, markers={name: MARKERS[name][::-1] for name in reversed(MARKERS)})
    pd.testing.assert_frame_equal(cells.obs, shuffled.obs.loc[cells.obs_names], check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "max_error"), [("pancreas/baron_mouse", 0.025), ("pbmc/pbmc3k", 0.07)]
)
def test_real_data_error_is_bounded(shared_data, name, max_error):
    cells = anndata.read_h5ad(shared_data / f"studies/{name}.h5ad")
    cells.obs = cells.obs[["label"]].astype(str).set_axis(["y_true"], axis=1)
    lists = pd.read_csv(shared_data / "markers/short_lists.tsv", sep="\t")
    lists = lists[lists["group"] == name.split("/")[0]][["label", "gene"]]
    annotate(cells, markers=lists)
    assert (
        1 - compute_accuracy(cells[cells.obs["y_true"].isin(lists["label"])], "best_guess")
        < max_error
    )
