"""Paged and cached searches of NeuroMorpho.Org.

The site returns HTTP 404 both for no match and during an outage. It can also serve a part of its
database, with a consistent record count and a healthy status.
"""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import requests

from celltaxa.datasets.http_client import HttpClient, NotFoundError, ServiceUnavailableError
from celltaxa.errors import InputError
from celltaxa.io.atomic_write import write_json
from celltaxa.io.intermediate_files import read_json

log = logging.getLogger(__name__)

Record = dict[str, Any]

# Records can shift between pages. A different page size then returns those that were skipped.
_PAGE_SIZES = (500, 450, 400)
_MAX_QUERY_CHARACTERS_IN_MESSAGE = 40


@dataclass(frozen=True)
class Site:
    url: str
    cache_directory: Path
    http_client: HttpClient
    hosts_full_database: bool
    """True for NeuroMorpho.Org itself. Another server may hold a subset by design."""

    def create_outage_error(self, symptom: object) -> ServiceUnavailableError:
        return ServiceUnavailableError(
            f"{self.url} seems to be down: {str(symptom).rstrip('.')}. "
            "Run again later to resume the download."
        )


class Endpoint(NamedTuple):
    name: str
    records_key: str
    fields: tuple[str, ...] = ()
    """The fields to keep; empty for all."""
    sort_order: str | None = None


NEURON_ENDPOINT = Endpoint(
    "neuron",
    "neuronResources",
    ("neuron_id", "neuron_name", "archive", "cell_type", "upload_date"),
    "neuron_id,asc",
)
MORPHOMETRY_ENDPOINT = Endpoint("morphometry", "measurements")


def search_records(site: Site, endpoint: Endpoint, queries: Sequence[str]) -> dict[int, Record]:
    """Return every record that matches one of `queries`, by its neuron id.

    An empty result is never cached. It is accepted only if it repeats while a control search,
    which is known to have records, returns them immediately before and after.
    """
    searches = [_Search(site, endpoint, query) for query in queries]
    results = {search: search.load_records() for search in searches}
    empty_searches = [search for search, records in results.items() if not records]
    control_search = next((search for search, records in results.items() if records), None)
    if empty_searches and control_search:
        control_search.require_records()
        for search in empty_searches:
            results[search] = search.load_records()
            control_search.require_records()
    return {record["neuron_id"]: record for records in results.values() for record in records}


def evict_results(site: Site, endpoint: Endpoint, queries: Sequence[str]) -> None:
    """Delete the cached results of `queries`."""
    for query in queries:
        _Search(site, endpoint, query).cache_path.unlink(missing_ok=True)


@dataclass(frozen=True)
class _Search:
    site: Site
    endpoint: Endpoint
    query: str

    @property
    def page_directory(self) -> Path:
        digest = hashlib.sha256(self.query.encode()).hexdigest()[:16]
        return self.site.cache_directory / "searches" / f"{self.endpoint.name}-{digest}"

    @property
    def cache_path(self) -> Path:
        return self.page_directory.with_suffix(".json")

    @property
    def short_query(self) -> str:
        return self.query[:_MAX_QUERY_CHARACTERS_IN_MESSAGE]

    def load_records(self) -> list[Record]:
        """Return the cached result, unless the site now reports more records than it holds."""
        if self.cache_path.exists():
            records = read_json(self.cache_path)
            try:
                if self._count_records() <= len(records):
                    return records
            except ServiceUnavailableError as error:
                log.info("Using the cached result of %s: %s", self.short_query, error)
                return records
            self.cache_path.unlink()
        return self._fetch_records()

    def require_records(self) -> None:
        """Raise unless this search, which is known to have records, returns some now."""
        if not self._count_records():
            raise self.site.create_outage_error(f"{self.short_query} no longer has a match")

    def _count_records(self) -> int:
        page = self._fetch_page(0, page_size=1)
        return page["total"] if page else 0

    def _fetch_records(self) -> list[Record]:
        """Fetch each match once. Pages are cached until the result is complete, for resuming."""
        records: dict[int, Record] = {}
        for page_size in _PAGE_SIZES:
            if not (pages := list(self._iterate_pages(page_size))):
                return []
            shutil.rmtree(self.page_directory)
            record_count = pages[-1]["total"]
            if any(page["total"] != record_count for page in pages):
                continue  # The database changed between pages.
            records |= {record["neuron_id"]: record for page in pages for record in page["records"]}
            if len(records) >= record_count:
                write_json(list(records.values()), self.cache_path)
                return list(records.values())
        raise InputError(
            f"{self.site.url} reports {record_count} records for {self.short_query}, but returned "
            f"{len(records)}. Run again later; complete results are cached."
        )

    def _iterate_pages(self, page_size: int) -> Iterator[Record]:
        """Yield pages by index: the `_links` in a response omit the query, or are absent."""
        page_index, page_count = 0, 1
        while page_index < page_count:
            if (page_path := self.page_directory / f"{page_size}-{page_index}.json").exists():
                page = read_json(page_path)
            elif page := self._fetch_page(page_index, page_size):
                write_json(page, page_path)
            elif page_index:
                symptom = f"page {page_index + 1} of {self.short_query} was not found"
                raise self.site.create_outage_error(symptom)
            else:
                return
            yield page
            page_index, page_count = page_index + 1, page["pages"]

    def _fetch_page(self, page_index: int, page_size: int) -> Record | None:
        site, endpoint = self.site, self.endpoint
        url = f"{site.url}/api/{endpoint.name}/select"
        params = {"q": self.query, "page": page_index, "size": page_size}
        try:
            body = site.http_client.get(
                url, requests.Response.json, params | {"sort": endpoint.sort_order}
            )
        except NotFoundError:
            return None
        except InputError as error:
            raise site.create_outage_error(error) from error
        if not isinstance(body, dict) or "page" not in body:
            raise site.create_outage_error(f"the response has no 'page' key: {str(body)[:200]}")
        if not (record_count := body["page"]["totalElements"]):
            return None
        records = [
            {field: record.get(field) for field in endpoint.fields or record}
            for record in body.get("_embedded", {}).get(endpoint.records_key, [])
        ]
        return {"total": record_count, "pages": body["page"]["totalPages"], "records": records}
