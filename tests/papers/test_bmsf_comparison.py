"""The BMSF paper's classifiers, hierarchy, tables and figures."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from synthetic_neurons import (
    CLASS_SIZES,
    SPLIT_SETTINGS,
    SUMMARY,
    create_neurons,
    get_method_config,
)
from synthetic_results import PUBLISHED_BMSF, TITLES
from workflow_runs import parse_rule_names, read_result_table, run_workflow, write_config

from celltaxa.evaluation.neurons.methods import run_classifiers, run_selector
from celltaxa.evaluation.neurons.splits import DataOrigin, plan_splits
from celltaxa.io.atomic_write import write_json
from celltaxa.papers.bmsf.classifiers import predict_svc
from celltaxa.papers.bmsf.figures import plot_figures
from celltaxa.papers.bmsf.hierarchy import compute_binary_scores, run_hierarchy
from celltaxa.papers.bmsf.results import BmsfResults
from celltaxa.papers.bmsf.tables import build_tables
from celltaxa.plotting.style import save_figure

FIRST_CLASSES = ["pyramidal", "motoneuron"]


def run_comparison(directory, summary):
    neurons, selector = create_neurons(), get_method_config("bmsf")
    plan, features = plan_splits(neurons, summary, **SPLIT_SETTINGS), neurons.features
    selections = run_selector(features, plan, selector)
    classifiers = [get_method_config(name) for name in ("naive_bayes", "bpnn", "svc")]
    outputs = {
        "plan": plan,
        "selections": selections,
        "predictions": run_classifiers(features, plan, None, classifiers)
        + run_classifiers(features, plan, selections, classifiers),
        "hierarchy": run_hierarchy(features, plan, FIRST_CLASSES, selector, classifiers[-1]),
    }
    for key, content in outputs.items():
        write_json({key: content}, directory / f"{key}.json")
    return BmsfResults.from_files("mine", sorted(directory.glob("*.json")), FIRST_CLASSES)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_comparison(tmp_path_factory.mktemp("comparison"), SUMMARY)


def test_tuned_svc_matches_scikit_learn():
    neurons = create_neurons()
    labels, features = neurons.labels, neurons.features
    values = features.fillna(0).to_numpy()
    scale = MinMaxScaler((-1, 1)).fit(values[::2]).transform
    expected = SVC(C=8, gamma=0.5).fit(scale(values[::2]), labels[::2]).predict(scale(values[1::2]))
    settings = {"cv": 10, "log2_C": [3], "log2_gamma": [-1]}
    y_pred = predict_svc(values[::2], labels[::2], values[1::2], 0, **settings)
    assert list(y_pred) == list(expected)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_tables_match_scikit_learn_scores(results):
    tables = build_tables(
        [replace(results, plan=results.plan | {"data": DataOrigin.OTHER})], PUBLISHED_BMSF
    )
    pairs = [
        (results.get_labels("test", replicate=record["replicate"]), record["predicted"])
        for record in results.predictions
        if (record["scheme"], record["selector"], record["classifier"])
        == ("stratified", "bmsf", "svc")
    ]

    def approximate_percent(function, **options):
        return pytest.approx(
            100 * np.mean([function(*pair, **options) for pair in pairs]), abs=0.01
        )

    row = tables["table4"].set_index(["selector", "classifier"]).loc["bmsf", "svc"]
    assert row["mean"] == approximate_percent(metrics.accuracy_score)
    assert row.balanced_mean == approximate_percent(metrics.balanced_accuracy_score)
    assert row.majority_rate == pytest.approx(100 * 10 / len(pairs[0][0]), abs=0.01)
    assert row.published == 97.84
    recalls = tables["table5"].set_index(["selector", "classifier", "type"])
    recall_row = recalls.loc["bmsf", "svc", "01"]
    assert recall_row["mean"] == approximate_percent(
        metrics.recall_score, labels=["01"], average="macro"
    )
    assert np.isnan(recall_row.published)
    pair_recall = recalls.loc["bmsf", "svc", "pair"]["mean"]
    assert (
        100
        > pair_recall
        == approximate_percent(metrics.recall_score, labels=["pair"], average="macro")
    )
    assert recalls.published["all", "svc", "Pyramidal"] == 99.56

    assert len(tables["accuracy"]) == len(tables["accuracy_by_archive"]) == 2 * 2 * 3
    counts = tables["table1"].set_index("type")
    assert counts.total[list(CLASS_SIZES)].tolist() == list(CLASS_SIZES.values())
    assert counts.loc["sensory", ["total", "published_total"]].tolist() == [0, 391]
    frequency = tables["feature_frequency"]
    assert frequency.chosen[frequency.positive == ""].sum() == tables["table3"].n_features.sum()


def test_simulated_tables_have_no_published_values(results):
    tables = build_tables([results], PUBLISHED_BMSF)
    assert "published" in tables["table4"]
    for result_table in tables.values():
        assert set(result_table.data) <= {"simulated"}
        assert result_table.filter(like="published").isna().all(axis=None)


def test_hierarchy_orders_classes_and_removes_earlier_ones(results):
    table6 = build_tables([results], PUBLISHED_BMSF)["table6"]
    assert list(table6.positive) == ["Pyramidal", "$x^$", "01", "pair"]
    assert list(table6.negative)[1] == "01, pair, single"
    assert [len(model["y_true"]) for model in results.hierarchy[::2]] == [22, 14, 4, 1]


@pytest.mark.parametrize("positive_fraction", [0, 0.3, 0.7])
def test_binary_scores_match_scikit_learn(positive_fraction):
    rng = np.random.default_rng(0)
    y_true, y_pred = rng.random(50) < 0.4, rng.random(50) < positive_fraction
    scores = compute_binary_scores(y_true, y_pred)
    assert scores["mcc"] == pytest.approx(metrics.matthews_corrcoef(y_true, y_pred))
    assert scores["recall"] == pytest.approx(metrics.recall_score(y_true, y_pred))


def test_figures_mark_simulated_data_and_escape_labels(results, tmp_path):
    for name, figure in plot_figures(results, TITLES, PUBLISHED_BMSF).items():
        assert "SIMULATED" in figure.get_suptitle()
        save_figure(figure, tmp_path / name, ("png",))


@pytest.mark.parametrize("origin", DataOrigin)
def test_figure_shows_published_values_only_for_real_data(results, origin):
    figures = plot_figures(
        replace(results, plan=results.plan | {"data": origin}), TITLES, PUBLISHED_BMSF
    )
    has_published = any(
        "Published" in text.get_text() for text in figures["accuracy"].legends[0].texts
    )
    assert has_published == (origin != DataOrigin.SIMULATED)


def test_partly_labelled_dataset_has_skip_reason_and_no_scores(results, tmp_path):
    skipped = run_comparison(tmp_path, SUMMARY | {"left_out": "3 neurons have no label"})
    skipped_tables, combined_tables = (
        build_tables([skipped], PUBLISHED_BMSF),
        build_tables([skipped, results], PUBLISHED_BMSF),
    )
    assert [name for name, result_table in skipped_tables.items() if len(result_table)] == [
        "left_out"
    ]
    assert combined_tables["table4"].equals(build_tables([results], PUBLISHED_BMSF)["table4"])
    message = plot_figures(skipped, TITLES, PUBLISHED_BMSF)["accuracy"].axes[0].texts[0]
    assert "3 neurons have no label" in message.get_text()


def test_published_values_match_published_averages():
    assert np.sum(list(PUBLISHED_BMSF["table1"].values()), axis=0).tolist() == [3908, 1954]
    means = [
        np.mean([cell[0] for cell in row.values()]) for row in PUBLISHED_BMSF["table4"].values()
    ]
    assert means == pytest.approx([83.30, 71.82, 79.03, 86.61], abs=0.006)


@pytest.mark.slow
def test_added_selector_reruns_only_its_jobs(tmp_path):
    neurons = create_neurons()
    features = neurons.features.assign(file=neurons.files, label=neurons.labels)
    features.to_csv(tmp_path / "table.csv", index=False)
    target = "results/neurons/accuracy.tsv"

    def configure_selectors(selectors):
        bmsf = {"replicates": 2, "selectors": selectors, "classifiers": ["naive_bayes"]}
        dataset_config = {"source": {"table": "table.csv"}}
        write_config(tmp_path, only=["mine"], neurons={"mine": dataset_config}, bmsf=bmsf)

    configure_selectors(["all"])
    run_workflow(tmp_path, target)
    before = read_result_table(tmp_path, "neurons/accuracy.tsv")
    configure_selectors(["all", "svm_rfe"])
    output = run_workflow(tmp_path, target)
    assert parse_rule_names(output) == {"select_features", "predict_test_neurons", "neuron_results"}
    assert "run=all" not in output
    after = read_result_table(tmp_path, "neurons/accuracy.tsv")
    assert after[:2].equals(before) and list(after.selector[2:]) == ["svm_rfe"] * 2
    configure_selectors(["bmfs"])
    assert "Did you mean 'bmsf'" in run_workflow(tmp_path, target, fails=True)
