"""NeuroMorpho.Org's API: the manifest of neurons, and their published measurements."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
from filelock import FileLock

from celltaxa.datasets.http_client import HttpClient, ServiceUnavailableError
from celltaxa.datasets.neuromorpho_search import (
    MORPHOMETRY_ENDPOINT,
    NEURON_ENDPOINT,
    Record,
    Site,
    evict_results,
    search_records,
)
from celltaxa.datasets.neuron_types import (
    PAPER_CLASS_SIZES,
    PAPER_CUTOFF_DATE,
    SEARCH_TERMS,
    match_paper_types,
)
from celltaxa.errors import InputError, format_examples
from celltaxa.io.atomic_write import write_table
from celltaxa.io.table import Table

log = logging.getLogger(__name__)

_REQUIRED_COLUMNS = ["id", "name", "archive", "label"]
_OFFICIAL_HOSTS = {"neuromorpho.org", "www.neuromorpho.org", "cng.gmu.edu"}
# The features that the site publishes, as L-Measure spells them. The site's letter case differs.
_PUBLISHED_FEATURES = """Soma_Surface N_stems N_bifs N_branch Width Height Depth Diameter Length
Surface Volume EucDistance PathDistance Branch_Order Contraction Fragmentation Partition_asymmetry
Pk_classic Bif_ampl_local Bif_ampl_remote Fractal_Dim"""
_IDS_PER_REQUEST = 200
_REQUESTS_PER_SECOND = 4
# The site lists a few neurons that have no file: under one in a thousand, by other clients' counts.
_TOLERATED_MISSING_COUNT, _TOLERATED_MISSING_FRACTION = 3, 0.005
# The site has revised its labels since the paper, so the class sizes agree only approximately.
_MIN_FRACTION_OF_EXPECTED = 0.5


@contextmanager
def open_site(
    url: str, download_directory: Path, http_client: HttpClient | None = None
) -> Iterator[Site]:
    """Lock the site's cache, so that one rate limit holds for all jobs that share it."""
    url = url.rstrip("/")
    digest = hashlib.sha256(url.encode()).hexdigest()[:8]
    cache_directory = download_directory / f"neuromorpho-{digest}"
    cache_directory.mkdir(parents=True, exist_ok=True)
    http_client = http_client or HttpClient(requests_per_second=_REQUESTS_PER_SECOND)
    with FileLock(cache_directory / "lock"):
        yield Site(url, cache_directory, http_client, urlsplit(url).hostname in _OFFICIAL_HOSTS)


def query_manifest(
    site: Site, uploaded_before: str, expected_sizes: Mapping[str, int] = PAPER_CLASS_SIZES
) -> pd.DataFrame:
    """Return the manifest of the neurons that have exactly one of the seven types.

    `expected_sizes` counts each type's neurons before `PAPER_CUTOFF_DATE`. If a type has under
    half as many, the listing may be partial, and is evicted from the cache. If the total is under
    half too, and the site should have the full database, that is an error.
    """
    queries = [f"cell_type:{term}" for term in SEARCH_TERMS]
    records = search_records(site, NEURON_ENDPOINT, queries)
    neurons = _tabulate_neurons(records)
    manifest = neurons[neurons.date < uploaded_before].reset_index(drop=True)
    log.info("%d neurons were uploaded before %s.", len(manifest), uploaded_before)
    labels = neurons.label[neurons.date < PAPER_CUTOFF_DATE].tolist()
    deficits = ", ".join(
        f"{labels.count(label)} of {expected_size} {label}"
        for label, expected_size in expected_sizes.items()
        if labels.count(label) < _MIN_FRACTION_OF_EXPECTED * expected_size
    )
    if deficits:
        evict_results(site, NEURON_ENDPOINT, queries)
    if manifest.empty:
        raise InputError(
            f"{site.url} lists no neuron of the seven types with "
            f"uploaded_before={uploaded_before!r}. It may be down: run again later."
        )
    if not deficits:
        return manifest
    message = (
        f"{site.url} lists far fewer neurons than expected before {PAPER_CUTOFF_DATE}: {deficits}. "
        "Part of its database may be unavailable, so the listing was not cached."
    )
    is_total_low = len(labels) < _MIN_FRACTION_OF_EXPECTED * sum(expected_sizes.values())
    if site.hosts_full_database and is_total_low:
        write_table(manifest, partial_path := site.cache_directory / "partial_manifest.tsv")
        raise ServiceUnavailableError(
            f"{message} Run again later. To accept these {len(manifest)} neurons, copy "
            f"{partial_path} and set `source: {{manifest: COPY}}`."
        )
    log.warning("%s To query again, add `--forcerun query_neuromorpho`.", message)
    return manifest


def _tabulate_neurons(records: Mapping[int, Record]) -> pd.DataFrame:
    rows, ambiguous_names = [], []
    for neuron_id, record in sorted(records.items()):
        types, name = match_paper_types(record["cell_type"]), record["neuron_name"]
        if len(types) > 1:
            ambiguous_names.append(name)
        elif types and record["upload_date"]:
            rows.append((neuron_id, name, record["archive"], types.pop(), record["upload_date"]))
    log.info("Skipped %d neurons of several types: %s", len(ambiguous_names), ambiguous_names)
    return pd.DataFrame(rows, columns=[*_REQUIRED_COLUMNS, "date"])


def read_manifest(path: str | Path) -> pd.DataFrame:
    manifest = Table(path).read_text_frame().rename(columns=str.casefold)
    if missing_columns := [name for name in _REQUIRED_COLUMNS if name not in manifest]:
        column_list = format_examples(missing_columns, len(_REQUIRED_COLUMNS))
        raise InputError(f"{path}: a manifest needs the columns {column_list}.")
    if len(invalid_ids := manifest.id[~manifest.id.str.fullmatch("[0-9]{1,12}")]):
        raise InputError(
            f"{path}: the column 'id' must hold integers: {format_examples(invalid_ids)}."
        )
    return manifest.astype({"id": int}).drop_duplicates("id").sort_values("id", ignore_index=True)


def fetch_published_features(
    site: Site, manifest: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return each neuron's 21 published features, and an error message for each that has none."""
    id_batches = [
        manifest.id[start : start + _IDS_PER_REQUEST]
        for start in range(0, len(manifest), _IDS_PER_REQUEST)
    ]
    queries = ["Neuron_id:" + ",".join(map(str, ids)) for ids in id_batches]
    records = search_records(site, MORPHOMETRY_ENDPOINT, queries)
    partial_queries = [
        query for query, ids in zip(queries, id_batches, strict=True) if not ids.isin(records).all()
    ]
    evict_results(site, MORPHOMETRY_ENDPOINT, partial_queries)
    files = manifest.assign(file=manifest.id.astype(str) + "_" + manifest.name)
    has_record = files.id.isin(records)
    errors = dict.fromkeys(files.file[~has_record], "no published measurements")
    check_missing_count(files, errors)
    values = pd.DataFrame([records[neuron_id] for neuron_id in files.id[has_record]])
    values = values.rename(columns=str.lower)
    table = files.loc[has_record, ["file", "label", "archive"]].reset_index(drop=True)
    for name in _PUBLISHED_FEATURES.split():
        if name.lower() in values:
            table[name] = pd.to_numeric(values[name.lower()], errors="coerce")
    return table, errors


def get_max_missing_count(neuron_count: int) -> int:
    """Return how many of `neuron_count` neurons a working site may lack."""
    return max(_TOLERATED_MISSING_COUNT, int(_TOLERATED_MISSING_FRACTION * neuron_count))


def check_missing_count(files: pd.DataFrame, errors: Mapping[str, str]) -> None:
    """Raise if too many of `files` (`file`, `label`), or half of a class, are keys of `errors`."""
    counts = files.file.isin(errors).groupby(files.label).agg(["sum", "size"])
    keeps_all_classes = (2 * counts["sum"] < counts["size"]).all()
    if len(errors) <= get_max_missing_count(len(files)) and keeps_all_classes:
        return
    losses = [f"{count} of {size} {label}" for label, count, size in counts.itertuples() if count]
    file, error_message = next(iter(errors.items()))
    raise InputError(
        f"Too many neurons could not be fetched: {', '.join(losses)}. The first is "
        f"{Path(file).name}: {error_message.rstrip('.')}. If the site is down, run again later. If "
        "they were deleted, remove them from a copy of manifest.tsv, and use that as the source."
    )
