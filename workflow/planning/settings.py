"""Merge the user's config with the defaults, and validate it."""

import difflib
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator
from snakemake.exceptions import WorkflowError
from snakemake.utils import update_config

Config = Mapping[str, Any]
PathResolver = Callable[[str], str]
"""Maps the relative path of one of this workflow's files to the path of a local copy."""

_NAME_LIST_KEYS = ("only", "methods", "headline_methods")
_NUMBER_LIST_KEYS = ("epochs", "headline_fractions")
_SOURCE_ONLY_KEYS = {"labels", "relabel", "drop_unlabelled", "hold_out", "expected"}
_SAMPLES_ONLY_KEYS = {"condition", "sample_column"}
_MARKER_KEYS = {"tissue", "marker_options"}


def read_yaml(path: str) -> Any:
    return yaml.safe_load(Path(path).read_text(encoding="utf-8"))


def check_unique_keys(config_path: str | Path) -> None:
    """Reject a config file that repeats a key, of which PyYAML would keep only the last value."""
    try:
        events = list(yaml.parse(Path(config_path).read_bytes()))
    except yaml.YAMLError:  # Snakemake also reads JSON that is not valid YAML.
        return
    # The children of each open collection so far; None for a sequence.
    stack: list[list[yaml.Event] | None] = [None]
    for event in events:
        if isinstance(event, yaml.NodeEvent) and (children := stack[-1]) is not None:
            children.append(event)
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append([] if isinstance(event, yaml.MappingStartEvent) else None)
        elif isinstance(event, yaml.CollectionEndEvent):
            _check_mapping_keys((stack.pop() or [])[::2], config_path)


def build_config(user_config: Config, resolve_path: PathResolver) -> dict[str, Any]:
    """Merge `user_config` over config/config.yaml, which a module's `configfile:` would skip."""
    config = read_yaml(resolve_path("config/config.yaml"))
    # An empty section, such as `neurons:`, keeps the default.
    overrides = {
        key: value for key, value in user_config.items() if value is not None or key == "only"
    }
    update_config(config, overrides)
    # `--config` passes a list as "a,b", or as a list of strings.
    for key in (*_NAME_LIST_KEYS, *_NUMBER_LIST_KEYS):
        items = config[key] or []
        items = items if isinstance(items, list) else str(items).split(",")
        items = [str(item).strip() for item in items]
        config[key] = list(map(yaml.safe_load, items)) if key in _NUMBER_LIST_KEYS else items
    for schema in ("config", "bmsf"):
        _check_schema(config, read_yaml(resolve_path(f"workflow/schemas/{schema}.schema.yaml")))
    check_names("only", config["only"], [*config["cells"], *config["neurons"]])
    for name, dataset_config in config["cells"].items():
        if error_message := _find_key_conflict(dataset_config):
            raise WorkflowError(f"In cells.{name}: {error_message}")
    return config


def select_datasets(config: Config, section: str) -> list[str]:
    """Return the datasets of `section`, `cells` or `neurons`, that `only` selects."""
    return [name for name in config[section] if name in (config["only"] or config[section])]


def resolve_device(requested_device: str, gpu_count: int | None) -> str:
    """Resolve `auto` by the number of GPUs that `--resources` or a profile provides, if any."""
    device = None if gpu_count is None else "cuda" if gpu_count else "cpu"
    device = _share_with_jobs("CELLTAXA_DEVICE", device) or "auto"
    return device if requested_device == "auto" else requested_device


def resolve_retry_count(retry_count: int | None) -> int | None:
    """Return the run's `--retries`, if known. `retry_count` is None in a cluster job."""
    value = _share_with_jobs("CELLTAXA_RETRIES", None if retry_count is None else str(retry_count))
    return None if value is None else int(value)


def check_names(key: str, names: Iterable[str], valid_names: Iterable[str]) -> None:
    valid_names = sorted(valid_names)
    for name in names:
        if name not in valid_names:
            suggestion = _suggest_name(name, valid_names)
            raise WorkflowError(f"In {key}: unknown name {name!r}. {suggestion}")


def _share_with_jobs(variable: str, value: str | None) -> str | None:
    """Export `value`, or if it is None read the exported one.

    A cluster job parses the workflow again without the profile, but inherits the environment.
    """
    if value is not None:
        os.environ[variable] = value
    return os.getenv(variable)


def _check_mapping_keys(key_events: list[yaml.Event], config_path: str | Path) -> None:
    line_numbers: dict[str, int] = {}
    for event in key_events:
        if isinstance(event, yaml.ScalarEvent) and event.start_mark and event.value != "<<":
            line_number = event.start_mark.line + 1
            if event.value in line_numbers:
                raise WorkflowError(
                    f"In {config_path}: duplicate key {event.value!r} on lines "
                    f"{line_numbers[event.value]} and {line_number}. Merge the two, or rename one."
                )
            line_numbers[event.value] = line_number


def _suggest_name(name: object, valid_names: list[str]) -> str:
    matches = difflib.get_close_matches(str(name), valid_names, 1)
    return f"Did you mean {matches[0]!r}?" if matches else f"Known: {', '.join(valid_names)}."


def _check_schema(config: Config, schema: Config) -> None:
    """Raise the first error as one line. Snakemake's `validate` would print the whole schema."""
    for error in Draft202012Validator(schema).iter_errors(config):
        key_path = ".".join(map(str, error.absolute_path)) or "the config"
        if error.validator == "additionalProperties":
            valid_keys = list(error.schema["properties"])
            key = next(key for key in error.instance if key not in valid_keys)
            message = f"unknown key {key!r}. {_suggest_name(key, valid_keys)}"
        elif error.validator == "oneOf":
            message = error.schema.get("description", error.message)
        else:
            message = error.message
        raise WorkflowError(f"In {key_path}: {message}")


def _find_key_conflict(dataset_config: Config) -> str | None:
    """Return an error message if the keys of a dataset of cells are inconsistent."""
    keys = dataset_config.keys()
    has_label_source = keys & {"reference", "markers"}
    if "samples" in keys:
        if invalid_keys := _SOURCE_ONLY_KEYS & keys:
            return f"`{min(invalid_keys)}` goes with a `source`, not with `samples`."
        if not has_label_source:
            return "`samples` are labelled from a `reference` or `markers`. Give one."
    elif not has_label_source and "labels" not in keys:
        return "give `labels`, a `reference` or `markers`."
    elif invalid_keys := _SAMPLES_ONLY_KEYS & keys:
        return f"`{min(invalid_keys)}` goes with `samples`, not with a `source`."
    if "markers" not in keys and (invalid_keys := _MARKER_KEYS & keys):
        return f"`{min(invalid_keys)}` goes with `markers`, which is not set."
    reference = dataset_config.get("reference", {})
    source = dataset_config.get("source", {})
    for section, location in ((dataset_config, source), (reference, reference)):
        if "characteristic" in section.get("labels", {}) and "geo" not in location:
            return "a `characteristic` needs a `geo` source."
    return None
