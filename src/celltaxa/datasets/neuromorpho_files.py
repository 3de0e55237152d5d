"""NeuroMorpho.Org's standardised SWC files."""

import re
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import requests
from tqdm import tqdm

from celltaxa.datasets.download import find_in_mirror
from celltaxa.datasets.http_client import NotFoundError, ServiceUnavailableError
from celltaxa.datasets.neuromorpho_api import check_missing_count, get_max_missing_count
from celltaxa.datasets.neuromorpho_search import Site
from celltaxa.errors import InputError
from celltaxa.io.atomic_write import write_atomically

_SWC_NODE = re.compile(rb"(?:^|\r)[ \t]*(?:[-+.\deE]+[ \t]+){6}-?\d", re.MULTILINE)
_SWC_FIELD_COUNT = 7
_MAX_NAME_LENGTH = 100


def fetch_swc_files(
    site: Site, manifest: pd.DataFrame, mirror_directory: Path | None = None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Fill the cache. Return file, label and archive, and an error message for each missing file.

    An outage is an error, so that a later run resumes and ends with the same files.
    """
    # The id makes a name unique, and the substitution keeps it inside the directory.
    safe_names = [re.sub(r"[^\w.-]", "_", name)[:_MAX_NAME_LENGTH] for name in manifest.name]
    stems = manifest.id.astype(str) + "_" + safe_names
    swc_directory = site.cache_directory / "swc"
    files = manifest.assign(file=[str(swc_directory / f"{stem}.CNG.swc") for stem in stems])
    pending_neurons = list(files.itertuples())
    # A file that failed is retried once, after all the others.
    for description in ("SWC files", "SWC files, retry"):
        errors: dict[str, str] = {}
        for neuron in tqdm(pending_neurons, description, disable=None if pending_neurons else True):
            path = Path(neuron.file)
            if error := _fetch_swc_file(site, neuron.name, neuron.archive, path, mirror_directory):
                errors[neuron.file] = error
            if len(errors) > 2 * get_max_missing_count(len(files)):  # Too many to retry.
                check_missing_count(files, errors)
        pending_neurons = [neuron for neuron in pending_neurons if neuron.file in errors]
    check_missing_count(files, errors)
    return files.loc[~files.file.isin(errors), ["file", "label", "archive"]], errors


def _fetch_swc_file(
    site: Site, name: str, archive: str, cache_path: Path, mirror_directory: Path | None
) -> str | None:
    """Ensure a complete file at `cache_path`, or return an error that affects only this file."""
    mirror_path = find_in_mirror(mirror_directory, f"{name}.CNG.swc")
    if not mirror_path and cache_path.exists() and _is_complete_swc(cache_path.read_bytes()):
        return None
    quoted_archive, quoted_name = (quote(text, safe="") for text in (archive.lower(), name))
    url = f"{site.url}/dableFiles/{quoted_archive}/CNG%20version/{quoted_name}.CNG.swc"
    try:
        if mirror_path:
            content = mirror_path.read_bytes()
        else:
            content = site.http_client.get(url, lambda response: response.content)
    except NotFoundError as error:
        return str(error)
    except InputError as error:
        # A healthy server can fail on one file. HTTP 403 comes from a proxy, and affects all.
        if isinstance(error, ServiceUnavailableError) and _is_healthy(site):
            return str(error)
        raise site.create_outage_error(error) from error
    if _is_complete_swc(content):
        with write_atomically(cache_path) as temporary_path:
            temporary_path.write_bytes(content)
        return None
    if _SWC_NODE.search(content):
        return f"{mirror_path or url} is truncated."
    if mirror_path or all(line.startswith(b"#") for line in content.strip().splitlines()):
        return f"{mirror_path or url} holds no points."
    raise site.create_outage_error(f"{url} returned a web page or a message, not an SWC file")


def _is_complete_swc(content: bytes) -> bool:
    """Return whether `content` has a node, and does not end in the middle of one."""
    if not _SWC_NODE.search(content):
        return False
    last_fields = content.rstrip().splitlines()[-1].split()
    return not last_fields[0].isdigit() or len(last_fields) >= _SWC_FIELD_COUNT


def _is_healthy(site: Site) -> bool:
    try:
        health = site.http_client.get(f"{site.url}/api/health", requests.Response.json)
    except InputError:
        return False
    return isinstance(health, dict) and health.get("status") == "UP"
