"""Fetch one file: from a mirror, from the cache, or from the network, in that order."""

import hashlib
import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import requests
from filelock import FileLock
from tqdm import tqdm
from xopen import xopen

from celltaxa.datasets.geo_urls import get_fallback_url, is_geo_url
from celltaxa.datasets.http_client import HttpClient, ServiceUnavailableError
from celltaxa.errors import InputError
from celltaxa.io.atomic_write import write_atomically
from celltaxa.io.checksum import compute_checksum
from celltaxa.io.read_errors import add_path_to_errors, reject_web_page

log = logging.getLogger(__name__)

Digests = Mapping[str, str]
"""From a hash algorithm's name to a hexadecimal digest."""

_CHUNK_BYTES = 1 << 20
_HEADER_BYTES = 100


def download_file(
    url: str,
    output_path: Path,
    cache_directory: Path,
    mirror_directory: Path | None = None,
    required: Digests | None = None,
    expected: Digests | None = None,
    geo_url: str | None = None,
    http_client: HttpClient | None = None,
) -> dict[str, Any]:
    """Write the file to `output_path`, and return a receipt with its size and checksum.

    A mismatch with `required` is an error. One with `expected`, which is for digests that were
    never confirmed against the source, is only recorded. For a `url` under `geo_url`, HTTP 403 is
    retried and GEO's download endpoint is the fallback.
    """
    file_name = output_path.name
    cache_directory.mkdir(parents=True, exist_ok=True)
    # Two URLs can end in the same file name.
    cache_path = cache_directory / f"{hashlib.sha256(url.encode()).hexdigest()[:12]}-{file_name}"
    mirror_path = find_in_mirror(mirror_directory, file_name)
    with FileLock(f"{cache_path}.lock"):
        if mirror_path:
            with write_atomically(cache_path) as temporary_path:
                shutil.copyfile(mirror_path, temporary_path)
                with add_path_to_errors(mirror_path):
                    _validate_file(temporary_path, required)
        elif not cache_path.exists() or _find_digest_mismatches(cache_path, required):
            with write_atomically(cache_path) as temporary_path:
                _fetch_file(
                    url, temporary_path, file_name, required, geo_url, http_client or HttpClient()
                )
        with write_atomically(output_path) as temporary_path:
            shutil.copyfile(cache_path, temporary_path)
    mismatches = _find_digest_mismatches(output_path, expected)
    for mismatch in mismatches:
        log.warning("%s: %s. Continuing with this file.", file_name, mismatch)
    return {
        "file": file_name,
        "url": url,
        "bytes": output_path.stat().st_size,
        "sha256": compute_checksum(output_path),
        "differences": mismatches,
    }


def find_in_mirror(mirror_directory: Path | None, file_name: str) -> Path | None:
    if mirror_directory is None:
        return None
    if not mirror_directory.is_dir():
        raise InputError(f"mirror='{mirror_directory}' is not a directory.")
    path = mirror_directory / file_name
    return path if path.parent == mirror_directory and path.is_file() else None


def _fetch_file(
    url: str,
    path: Path,
    file_name: str,
    required: Digests | None,
    geo_url: str | None,
    http_client: HttpClient,
) -> None:
    def save_response(response: requests.Response) -> None:
        byte_count = int(response.headers.get("Content-Length", 0)) or None
        progress = tqdm(desc=file_name, total=byte_count, unit="B", unit_scale=True, disable=None)
        with path.open("wb") as file, progress:
            for chunk in response.iter_content(_CHUNK_BYTES):
                progress.update(file.write(chunk))
        with add_path_to_errors(url):
            _validate_file(path, required)

    is_geo, fallback_url = is_geo_url(url, geo_url), get_fallback_url(url, geo_url)
    try:
        http_client.get(url, save_response, retry_forbidden=is_geo, fallback_url=fallback_url)
    except ServiceUnavailableError as error:
        lines = [str(error)]
        if fallback_url:
            lines.append(f"GEO's other address failed too: {fallback_url}")
        if is_geo:
            lines.append(
                "GEO's outages usually end within 15 minutes: run again then. "
                "Completed downloads are cached."
            )
        lines.append(
            f"If you have {file_name}, put it in a directory and add `--config mirror=DIRECTORY`. "
            "`celltaxa run --example` needs no network."
        )
        raise ServiceUnavailableError("\n".join(lines)) from error


def _validate_file(path: Path, required: Digests | None) -> None:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if not header:
        raise InputError("the file is empty.")
    reject_web_page(header)
    # Only decompressing to the end detects a truncated archive.
    with xopen(path, "rb", threads=0) as file:
        while file.read(_CHUNK_BYTES):
            pass
    if mismatches := _find_digest_mismatches(path, required):
        raise InputError(f"{mismatches[0]}. Check the file, or the checksum in the config.")


def _find_digest_mismatches(path: Path, digests: Digests | None) -> list[str]:
    return [
        f"its {algorithm} is {actual_digest}, not {digest}"
        for algorithm, digest in (digests or {}).items()
        if (actual_digest := compute_checksum(path, algorithm)) != digest.lower()
    ]
