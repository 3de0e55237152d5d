"""Fetch the files of one sample of a study into its own directory."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from celltaxa.datasets.download import download_file
from celltaxa.datasets.http_client import HttpClient
from celltaxa.errors import InputError
from celltaxa.io.atomic_write import write_text
from celltaxa.io.job_failures import ERROR_FILE_NAME


def fetch_sample(
    urls: Sequence[str],
    output_directory: Path,
    cache_directory: Path,
    mirror_directory: Path | None = None,
    geo_url: str | None = None,
    http_client: HttpClient | None = None,
) -> None:
    """Download `urls`. An error is written to `output_directory`, so that other samples go on."""
    try:
        for url in urls:
            file_name = unquote(urlsplit(url).path).rpartition("/")[2]
            download_file(
                url,
                output_directory / re.sub(r"[^\w.+ -]|^\.|^$", "_", file_name),
                cache_directory,
                mirror_directory,
                geo_url=geo_url,
                http_client=http_client,
            )
    except (InputError, OSError) as error:
        write_text(str(error), output_directory / ERROR_FILE_NAME)
