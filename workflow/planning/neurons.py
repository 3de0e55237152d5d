"""The input files and parameters for a dataset of neurons and its reference."""

from functools import partial
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError

from .contents import compute_digests, compute_mirror_digests
from .context import Context, InputPaths, Wildcards
from .resources import Resource, scale_with_input
from .settings import Config, select_datasets

NEURONS = "<results>/neurons/{dataset}"
_RESOURCE_DIRECTORY = "<resources>/neurons/{dataset}"
_LOCAL_SOURCE_KEYS = ("folder", "table", "manifest")
# The approximate size of the SWC files that files.tsv lists, relative to its own size.
_SWC_TO_LISTING_SIZE_RATIO = 2000


class Neurons:
    def __init__(self, context: Context) -> None:
        self._context, self._track_input = context, context.track_input
        self.datasets = select_datasets(context.config, "neurons")
        self.targets = [partial(self._get_targets, name) for name in self.datasets]

    def get_config(self, wildcards: Wildcards) -> Config:
        return self._context.config["neurons"][wildcards.dataset]

    def get_source_digests(self, wildcards: Wildcards) -> list[str]:
        """Return the digests of the source's local files, and of the SWC files in `mirror`."""
        source = self.get_config(wildcards)["source"]
        digests = compute_digests(source[key] for key in _LOCAL_SOURCE_KEYS if key in source)
        if self._get_source(wildcards)[0] == "neuromorpho":
            digests += compute_mirror_digests(self._context.config["mirror"], ["*.CNG.swc"])
        return digests

    def get_digests(self, wildcards: Wildcards) -> list[str]:
        label_digests = compute_digests(self._get_label_table(wildcards).values())
        return self.get_source_digests(wildcards) + label_digests

    def get_manifest(self, wildcards: Wildcards) -> str:
        path = self.get_config(wildcards)["source"].get("manifest")
        return self._track_input(path) if path else f"{NEURONS}/manifest.tsv"

    def get_swc_inputs(self, wildcards: Wildcards) -> InputPaths:
        """Return a directory of SWC files or a table that lists them; none for a feature table."""
        source_type, value = self._get_source(wildcards)
        if source_type == "neuromorpho":
            return {"listing": f"{_RESOURCE_DIRECTORY}/files.tsv"}
        if source_type == "simulate":
            return {"folder": f"{_RESOURCE_DIRECTORY}/simulated"}
        return {"folder": self._track_input(value)} if source_type == "folder" else {}

    def get_table_inputs(self, wildcards: Wildcards) -> InputPaths:
        """Return the tables of features, of unreadable files, and of labels if that is separate."""
        source_type, value = self._get_source(wildcards)
        labels = self._track_inputs(self._get_label_table(wildcards))
        measured, broken = f"{NEURONS}/measured.tsv", f"{NEURONS}/broken.tsv"
        if source_type == "table":
            return {"features": self._track_input(value), "problems": [], **labels}
        if source_type == "published":
            unpublished = f"{_RESOURCE_DIRECTORY}/unpublished.tsv"
            return {"features": f"{_RESOURCE_DIRECTORY}/published.tsv", "problems": [unpublished]}
        if source_type == "neuromorpho":
            return {
                "features": measured,
                "problems": [broken, f"{_RESOURCE_DIRECTORY}/missing.tsv"],
                "labels": f"{_RESOURCE_DIRECTORY}/files.tsv",
            }
        if source_type == "simulate":
            labels = {"labels": f"{_RESOURCE_DIRECTORY}/simulated_labels.csv"}
        elif not labels and "reference" not in self.get_config(wildcards):
            raise WorkflowError(
                f"In neurons.{wildcards.dataset}: a `folder` needs `labels` or a `reference`."
            )
        return {"features": measured, "problems": [broken], **labels}

    def get_reference_inputs(self, wildcards: Wildcards) -> InputPaths:
        return self._track_inputs(self._get_reference_paths(wildcards))

    def get_reference_digests(self, wildcards: Wildcards) -> list[str]:
        return compute_digests(self._get_reference_paths(wildcards).values())

    def scale_with_swc_size(self, base: float, per_input_mb: float) -> Resource:
        """Return a resource that is linear in the size of the SWC files."""

        def compute_amount(wildcards: Wildcards, input: Any, attempt: int) -> int:
            is_listing = self._get_source(wildcards)[0] == "neuromorpho"
            size_ratio = _SWC_TO_LISTING_SIZE_RATIO if is_listing else 1
            return scale_with_input(base, per_input_mb * size_ratio)(wildcards, input, attempt)

        return compute_amount

    def _get_source(self, wildcards: Wildcards) -> tuple[str, Any]:
        """Return the type and the value of the dataset's `source`."""
        ((key, value),) = self.get_config(wildcards)["source"].items()
        if key in ("uploaded_before", "manifest"):
            is_published = self._context.config["features"] == "published"
            return "published" if is_published else "neuromorpho", value
        return key, value

    def _get_label_table(self, wildcards: Wildcards) -> dict[str, str]:
        """Return `labels` if it is a path. With a feature table, it may be a column name."""
        source_type = self._get_source(wildcards)[0]
        labels = self.get_config(wildcards).get("labels", "")
        is_path = source_type == "folder" or (source_type == "table" and Path(labels).is_file())
        return {"labels": labels} if labels and is_path else {}

    def _get_reference_paths(self, wildcards: Wildcards) -> dict[str, str]:
        reference = self.get_config(wildcards).get("reference", {})
        keys_by_role = {"reference": "path", "reference_labels": "labels"}
        return {role: reference[key] for role, key in keys_by_role.items() if key in reference}

    def _track_inputs(self, paths: dict[str, str]) -> InputPaths:
        return {role: self._track_input(path) for role, path in paths.items()}

    def _get_targets(self, dataset: str, wildcards: Wildcards) -> list[str]:
        has_reference = "reference" in self._context.config["neurons"][dataset]
        unlabelled_count = self._context.read_checkpoint_summary("read_neurons", dataset)[
            "unlabelled"
        ]
        needs_labels = unlabelled_count or has_reference
        names = ["summary.json", *(["labels.csv", "report"] if needs_labels else [])]
        return [f"<results>/neurons/{dataset}/{name}" for name in names]
