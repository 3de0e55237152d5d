"""The input files and parameters for a dataset of cells, its reference and its markers."""

import re
from pathlib import Path
from typing import Any

from .contents import compute_digests, compute_mirror_digests
from .context import Context, InputPaths, Wildcards
from .input_files import get_file_name
from .settings import Config, select_datasets

CELLS = "<results>/cells/{dataset}"
_DOWNLOAD_PATH = "<resources>/cells/{dataset}/files/{file}"
_RECEIPT_PATH = "<resources>/cells/{dataset}/receipts/{file}.json"

_DIGEST_KEYS = ("sha256", "md5")
_SOURCE_KEYS = ("path", "url", "geo", "file", *_DIGEST_KEYS)


class Cells:
    """A dataset's config and its reference's have one form: a `source`, and optional `labels`."""

    def __init__(self, context: Context) -> None:
        self._context, self._configs = context, context.config["cells"]
        names = select_datasets(context.config, "cells")
        self.datasets = [name for name in names if "source" in self._configs[name]]

    def get_config(self, wildcards: Wildcards) -> Config:
        """Return the dataset's config."""
        return self._configs[wildcards.dataset]

    def get_reference_config(self, wildcards: Wildcards) -> Config:
        """Return the reference's config, with its location moved under `source`."""
        reference = self.get_config(wildcards).get("reference", {})
        source = {key: value for key, value in reference.items() if key in _SOURCE_KEYS}
        options = {key: value for key, value in reference.items() if key not in source}
        return options | {"source": source}

    def get_inputs(self, wildcards: Wildcards) -> InputPaths:
        """Return the dataset's input files, and the receipts of those that are downloaded."""
        dataset_config = self.get_config(wildcards)
        names = map(get_file_name, self._get_urls(dataset_config).values())
        receipts = [_RECEIPT_PATH.format(dataset=wildcards.dataset, file=name) for name in names]
        return self._get_inputs(wildcards, dataset_config, "") | {"receipts": receipts}

    def get_reference_inputs(self, wildcards: Wildcards) -> InputPaths:
        """Return the reference's input files."""
        inputs = self._get_inputs(wildcards, self.get_reference_config(wildcards), "reference/")
        return {f"reference_{role}": path for role, path in inputs.items()}

    def get_digests(self, wildcards: Wildcards) -> list[str]:
        """Return the digests of the dataset's local files."""
        return compute_digests(_get_local_paths(self.get_config(wildcards)).values())

    def get_reference_digests(self, wildcards: Wildcards) -> list[str]:
        """Return the digests of the reference's local files."""
        return compute_digests(_get_local_paths(self.get_reference_config(wildcards)).values())

    def get_label_sources(self, wildcards: Wildcards) -> InputPaths:
        """Return the fitted reference and the marker file. Bundled markers count as code."""
        dataset_config = self.get_config(wildcards)
        inputs: InputPaths = {}
        if "reference" in dataset_config:
            inputs["reference"] = f"{CELLS}/reference.celltaxa"
        if "markers" in dataset_config and Path(dataset_config["markers"]).is_file():
            inputs["markers"] = self._context.track_input(dataset_config["markers"])
        return inputs

    def get_marker_digests(self, wildcards: Wildcards) -> list[str]:
        dataset_config = self.get_config(wildcards)
        return compute_digests([dataset_config["markers"]] if "markers" in dataset_config else [])

    def get_mirror_digests(self, wildcards: Wildcards) -> list[str]:
        return compute_mirror_digests(self._context.config["mirror"], [Path(wildcards.file).name])

    def get_download_request(self, wildcards: Wildcards) -> dict[str, Any]:
        """Return the `url` of a file, and a matrix's `required` and `expected` checksums."""
        directory, _, name = wildcards.file.rpartition("/")
        dataset_config = (
            self.get_reference_config(wildcards) if directory else self.get_config(wildcards)
        )
        urls = self._get_urls(dataset_config)
        role = next(role for role, url in urls.items() if get_file_name(url) == name)
        request: dict[str, Any] = {"url": urls[role]}
        if role == "matrix":
            for argument, config_key in (("required", "source"), ("expected", "expected")):
                section = dataset_config.get(config_key, {})
                request[argument] = {key: section[key] for key in _DIGEST_KEYS if key in section}
        return request

    def _get_inputs(self, wildcards: Wildcards, dataset_config: Config, prefix: str) -> InputPaths:
        inputs: InputPaths = {
            role: _DOWNLOAD_PATH.format(dataset=wildcards.dataset, file=prefix + get_file_name(url))
            for role, url in self._get_urls(dataset_config).items()
        }
        local_paths = _get_local_paths(dataset_config)
        return inputs | {
            role: self._context.track_input(path) for role, path in local_paths.items()
        }

    def _get_urls(self, dataset_config: Config) -> dict[str, str]:
        """Return the URL of each file that must be downloaded, by its role."""
        source, labels = dataset_config.get("source", {}), dataset_config.get("labels", {})
        urls = {}
        if "geo" in source:
            urls["matrix"] = self._build_geo_url(source["geo"], f"suppl/{source['file']}")
        elif "url" in source:
            urls["matrix"] = source["url"]
        if "characteristic" in labels:
            urls["labels"] = self._build_soft_url(source["geo"])
        elif _is_url(labels.get("table", "")):
            urls["labels"] = labels["table"]
        if isinstance(dataset_config.get("samples"), dict):
            urls["sheet"] = self._build_soft_url(dataset_config["samples"]["geo"])
        return urls

    def _build_soft_url(self, accession: str) -> str:
        return self._build_geo_url(accession, f"soft/{accession}_family.soft.gz")

    def _build_geo_url(self, accession: str, relative_path: str) -> str:
        base_url = self._context.config["geo_url"].rstrip("/")
        series_range = re.sub(r"\d{1,3}$", "nnn", accession)
        return f"{base_url}/series/{series_range}/{accession}/{relative_path}"


def _get_local_paths(dataset_config: Config) -> dict[str, str]:
    paths = {
        "matrix": dataset_config.get("source", {}).get("path"),
        "labels": dataset_config.get("labels", {}).get("table"),
        "sheet": dataset_config.get("samples"),
    }
    return {
        role: path for role, path in paths.items() if isinstance(path, str) and not _is_url(path)
    }


def _is_url(text: str) -> bool:
    return text.startswith(("http://", "https://"))
