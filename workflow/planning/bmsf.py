"""The methods of the comparison on neurons, and the inputs of its jobs."""

from typing import Any

from .context import Context, InputPaths, Wildcards, build_wildcard_constraint
from .neurons import NEURONS
from .own_methods import OwnMethods
from .resources import get_input_size_mb
from .settings import check_names, read_yaml

# On a smaller input, the threading overhead exceeds the time of a fit.
_MIN_THREADED_INPUT_MB = 0.25
_THREAD_COUNT = 8


class Bmsf:
    def __init__(self, context: Context, own_methods: OwnMethods, datasets: list[str]) -> None:
        self._package, self._config = context.package, context.config["bmsf"]
        registry = read_yaml(context.resolve_path("workflow/neuron_methods.yaml"))
        all_selectors = registry["selectors"]
        self._methods = own_methods.extend_registry(
            all_selectors | registry["classifiers"], "neurons"
        )
        selectors, classifiers = self._config["selectors"], self._config["classifiers"]
        check_names("bmsf.selectors", selectors, all_selectors)
        check_names("bmsf.classifiers", classifiers, self._methods.keys() - all_selectors)
        check_names("bmsf.settings", self._config["settings"], self._methods)
        self.titles = {
            name: method["title"]
            for name, method in self._methods.items()
            if "command" not in method or name in classifiers
        }

        external = [name for name in classifiers if "command" in self._methods[name]]
        # A standalone classifier reads its own feature table, and runs without a selector.
        self._standalone_classifiers = [
            name for name in classifiers if "reads" in self._methods[name]
        ]
        self._paired_classifiers = [
            name for name in classifiers if name not in (*self._standalone_classifiers, *external)
        ]
        self._fitted_selectors = [name for name in selectors if "target" in self._methods[name]]
        built_in = (selectors if self._paired_classifiers else []) + self._standalone_classifiers
        self._run_names = built_in + external
        self.built_in_pattern, self.external_pattern = (
            build_wildcard_constraint(built_in),
            build_wildcard_constraint(external),
        )
        self.failures = [
            f"<results>/neurons/{dataset}/failures/{name}.json"
            for dataset in datasets
            for name in external
        ]

    def get_method_config(self, name: str) -> dict[str, Any]:
        settings = self._config["settings"].get(name, {})
        return {"name": name, "target": self._methods[name]["target"], "settings": settings}

    def compute_code_digest(self, script: str, *method_names: str) -> str:
        targets = (self._methods[name]["target"] for name in method_names)
        return self._package.compute_digest(script, *targets)

    def get_thread_count(self, wildcards: Wildcards, input: Any) -> int:
        is_threaded = self._methods[wildcards.get("selector", "bmsf")].get("threaded")
        return (
            _THREAD_COUNT
            if is_threaded and get_input_size_mb(input) > _MIN_THREADED_INPUT_MB
            else 1
        )

    def _get_classifier_names(self, wildcards: Wildcards) -> list[str]:
        is_standalone = wildcards.run in self._standalone_classifiers
        return [wildcards.run] if is_standalone else self._paired_classifiers

    def get_classifier_configs(self, wildcards: Wildcards) -> list[dict[str, Any]]:
        return [self.get_method_config(name) for name in self._get_classifier_names(wildcards)]

    def compute_classifier_digest(self, wildcards: Wildcards) -> str:
        names = self._get_classifier_names(wildcards)
        return self.compute_code_digest("evaluation/predict_test_neurons", *names)

    def get_classifier_inputs(self, wildcards: Wildcards) -> InputPaths:
        table_name = self._methods[wildcards.run].get("reads", "dataset")
        files: InputPaths = {"dataset": f"{NEURONS}/{table_name}.tsv"}
        if wildcards.run in self._fitted_selectors:
            files["selections"] = f"{NEURONS}/selections/{wildcards.run}.json"
        return files

    def list_job_outputs(self, dataset: str) -> list[str]:
        """Return the output of every job of the comparison on `dataset`."""
        names = ["splits", *(f"selections/{name}" for name in self._fitted_selectors)]
        names += ["hierarchy"] if "bmsf" in self._fitted_selectors else []
        names += [f"predictions/{name}" for name in self._run_names]
        return [f"<results>/neurons/{dataset}/{name}.json" for name in names]
