"""The methods that are compared on each dataset of cells, and the splits that they run on."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from snakemake.exceptions import IncompleteCheckpointException

from .cells import CELLS
from .context import Context, InputPaths, Wildcards, build_wildcard_constraint
from .own_methods import OwnMethods
from .resources import Resource, scale_with_input
from .settings import Config, check_names, read_yaml

_PREDICTIONS_PATH = "<results>/cells/{dataset}/predictions/{split}/{run}.npz"
_FAILURE_PATH = "<results>/cells/{dataset}/failures/{split}/{run}.json"
_THRESHOLDED_GRAPHS = ("fused", "each")
_PAIRWISE_BASE_MB = 1500
_PAIRWISE_MB_PER_INPUT_MB = 6
_TRAINING_BASE_MINUTES = 10
_PAIR_EPOCHS_PER_MINUTE = 2e8


class Comparison:
    """`method_configs` has one item for each method and cell order, with the `run` it is in."""

    def __init__(self, context: Context, own_methods: OwnMethods, datasets: list[str]) -> None:
        self._context, self._config, self._datasets = context, context.config, datasets
        built_in = read_yaml(context.resolve_path("workflow/cell_methods.yaml"))
        self._registry = own_methods.extend_registry(built_in, "cells")
        for key in ("methods", "headline_methods"):
            check_names(key, self._config[key], self._registry)
        self.methods = {name: self._registry[name] for name in self._resolve_methods("methods")}
        self._headline_methods = self._resolve_methods("headline_methods")
        self.method_configs = list(self._generate_method_configs())
        self.gcn_pattern = build_wildcard_constraint(
            {config["run"] for config in self.method_configs if "recipe" in config}
        )
        self.function_pattern, self.external_pattern = (
            build_wildcard_constraint(
                name for name, method in self._registry.items() if key in method
            )
            for key in ("function", "command")
        )
        # One input function for each dataset, so that an unreadable one does not block the others.
        self.targets = [
            *(partial(self._list_dataset_targets, name) for name in datasets),
            self._list_summary_targets,
        ]
        has_external = any("command" in method for method in self.methods.values())
        self.failures = [
            partial(self._list_failure_paths, name) for name in datasets if has_external
        ]

    def _resolve_methods(self, config_key: str) -> list[str]:
        """Return the enabled methods under `config_key` and their controls, in registry order."""
        methods = [name for name in self._config[config_key] if name in self._config["methods"]]
        controls = [
            name for method in methods for name in self._registry[method].get("controls", [])
        ]
        return [name for name in self._registry if name in (*methods, *controls)]

    def _get_label_fractions(self, method: str) -> list[float]:
        extra = self._config["headline_fractions"] if method in self._headline_methods else []
        return list(dict.fromkeys([self._config["label_fraction"], *extra]))

    def _generate_method_configs(self) -> Iterator[dict[str, Any]]:
        for name, method in self.methods.items():
            network = method.get("network", {})
            # The fused graph is one of the nine, so a recipe's two methods share a run.
            has_shared_run = network.get("graph") in _THRESHOLDED_GRAPHS
            run_name = f"{network['recipe']}_graphs" if has_shared_run else name
            for cell_order in ("file", "shuffled") if method.get("also_shuffled") else ("file",):
                yield {
                    "method": name,
                    "cell_order": cell_order,
                    "run": run_name if cell_order == "file" else f"{run_name}_shuffled",
                    "label_fractions": self._get_label_fractions(name),
                    "pairwise": bool(network) or method.get("pairwise", False),
                    **network,
                }

    # The inputs and parameters of one run

    def get_gcn_config(self, wildcards: Wildcards) -> dict[str, Any]:
        """Return a run's `recipe`, `shuffled`, and the label `fractions` of each of its graphs."""
        configs = [config for config in self.method_configs if config["run"] == wildcards.run]
        fractions = {config["graph"]: config["label_fractions"] for config in configs}
        if "complete" not in fractions:
            # Figure 4 needs all nine graphs, whichever methods are enabled.
            default_fractions = [self._config["label_fraction"]]
            fractions = {"each": default_fractions, "fused": default_fractions} | fractions
        shuffled = configs[0]["cell_order"] == "shuffled"
        return {"recipe": configs[0]["recipe"], "shuffled": shuffled, "fractions": fractions}

    def get_sampling(self, wildcards: Wildcards) -> dict[str, Any]:
        """Return the arguments of `Trials.list_runs` for one method. Only `random` has any."""
        if wildcards.split != "random":
            return {}
        fractions = self._get_label_fractions(wildcards.run)
        return {"label_fractions": fractions, "seed_count": self._config["seeds"]}

    def get_shared_sampling(self, wildcards: Wildcards) -> dict[str, Any]:
        """Cover every method's runs, so that adding one does not rewrite the anonymised inputs."""
        if wildcards.split != "random":
            return {}
        fractions = dict.fromkeys(
            [self._config["label_fraction"], *self._config["headline_fractions"]]
        )
        return {"label_fractions": list(fractions), "seed_count": self._config["seeds"]}

    def get_trial_patterns(self, wildcards: Wildcards) -> list[str]:
        """Return glob patterns for the labels files that an external method runs on."""
        fractions = self.get_sampling(wildcards).get("label_fractions")
        return [f"{fraction}-*.csv" for fraction in fractions] if fractions else ["*.csv"]

    def get_method_arguments(self, wildcards: Wildcards) -> dict[str, Any]:
        method = self._registry[wildcards.run]
        epoch_counts = self._config["epochs"] if method.get("iterates") else None
        return {"function_name": method["function"], "epoch_counts": epoch_counts}

    def compute_method_digest(self, wildcards: Wildcards) -> str:
        function_name = self._registry[wildcards.run]["function"]
        return self._context.package.compute_digest("evaluation/run_method", function_name)

    def get_cells_path(self, wildcards: Wildcards) -> str:
        directory = CELLS if wildcards.split == "random" else f"{CELLS}/{wildcards.split}"
        return f"{directory}/cells.h5ad"

    def get_matrix_paths(self, wildcards: Wildcards) -> list[str]:
        return {
            "expression": [self.get_cells_path(wildcards)],
            "psinorm": [f"{CELLS}/normalised.npz"],
            "nothing": [],
        }[self._registry[wildcards.run].get("reads", "expression")]

    # What depends on the `read_cells` checkpoint: the cell count, and whether all are labelled

    def _read_summary(self, dataset: str) -> Config:
        return self._context.read_checkpoint_summary("read_cells", dataset)

    def _list_splits(self, dataset: str) -> list[str]:
        dataset_config = self._config["cells"][dataset]
        splits = ["transfer" if "reference" in dataset_config else "random"]
        splits += ["hold_out"] if "hold_out" in dataset_config else []
        return [] if self._read_summary(dataset)["unlabelled"] else splits

    def _generate_runnable_methods(self, dataset: str) -> Iterator[tuple[str, Config]]:
        """Yield (split, method config). Pairwise methods need `random` and few enough cells."""
        is_within_limit = self._read_summary(dataset)["cells"] <= self._config["max_pairwise_cells"]
        for split in self._list_splits(dataset):
            for config in self.method_configs:
                if not config["pairwise"] or (is_within_limit and split == "random"):
                    yield split, config

    def _has_graphs(self, dataset: str, graphs: tuple[str, ...] = _THRESHOLDED_GRAPHS) -> bool:
        methods = self._generate_runnable_methods(dataset)
        return any(config.get("graph") in graphs for _, config in methods)

    def get_scoring_inputs(self, wildcards: Wildcards) -> InputPaths:
        dataset = wildcards.dataset
        methods = self._generate_runnable_methods(dataset)
        runs = dict.fromkeys((split, config["run"]) for split, config in methods)
        return {
            "predictions": [
                _PREDICTIONS_PATH.format(dataset=dataset, split=split, run=run_name)
                for split, run_name in runs
            ],
            "failures": self._list_failure_paths(dataset, wildcards),
            "trials": [f"{CELLS}/{split}/trials.npz" for split in self._list_splits(dataset)],
            "fusion": [f"{CELLS}/fusion.json"] if self._has_graphs(dataset) else [],
        }

    def _count_pairs(self, dataset: str) -> int:
        try:
            return self._read_summary(dataset)["cells"] ** 2
        except IncompleteCheckpointException:  # Snakemake crashes on it in a dry run's resources.
            return 0

    def estimate_pairwise_memory(self, bytes_per_pair: int) -> Resource:
        """Return `mem_mb` for a job that holds cells x cells arrays and its densified input."""

        def estimate_mb(wildcards: Wildcards, input: Any, attempt: int) -> int:
            pairs_mb = bytes_per_pair * self._count_pairs(wildcards.dataset) / 2**20
            resource = scale_with_input(_PAIRWISE_BASE_MB + pairs_mb, _PAIRWISE_MB_PER_INPUT_MB)
            return resource(wildcards, input, attempt)

        return estimate_mb

    def estimate_training_minutes(self, wildcards: Wildcards, input: Any, attempt: int) -> int:
        epoch_count = self._config["seeds"] * max(self._config["epochs"])
        minutes = epoch_count * self._count_pairs(wildcards.dataset) / _PAIR_EPOCHS_PER_MINUTE
        return scale_with_input(_TRAINING_BASE_MINUTES + minutes)(wildcards, input, attempt)

    def _list_failure_paths(self, dataset: str, wildcards: Wildcards) -> list[str]:
        return [
            _FAILURE_PATH.format(dataset=dataset, split=split, run=config["run"])
            for split, config in self._generate_runnable_methods(dataset)
            if "command" in self._registry[config["method"]]
        ]

    def _list_dataset_targets(self, dataset: str, wildcards: Wildcards) -> list[str]:
        names = ["overview.json", "costs.tsv"]
        if self._read_summary(dataset)["unlabelled"] or "markers" in self._config["cells"][dataset]:
            names += ["labels.csv", "figures/labels.png", "report"]
        if self._has_graphs(dataset):
            names += ["figures/similarity.png"]
        if self._has_graphs(dataset, ("fused",)):
            names += ["figures/accuracy_by_epochs.png", "figures/accuracy_by_fusion.png"]
        return [f"<results>/cells/{dataset}/{name}" for name in names]

    def _list_summary_targets(self, wildcards: Wildcards) -> list[str]:
        tables = ("accuracy", "by_fusion", "table1", "table2", "scores", "recall", "confusion")
        names = [f"{table}.tsv" for table in tables if self._datasets]
        if "scafg_directed" in self.methods and any(map(self._has_graphs, self._datasets)):
            names += ["controls.png"]
        return [f"<results>/cells/{name}" for name in names]
