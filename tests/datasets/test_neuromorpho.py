import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fake_neuromorpho import (
    MORPHOMETRY_PATH,
    NEURON_PATH,
    SWC_CONTENT,
    get_swc_path,
    make_record,
    serve_neurons,
)

from celltaxa.datasets.http_client import ServiceUnavailableError
from celltaxa.datasets.neuromorpho_api import (
    fetch_published_features,
    open_site,
    query_manifest,
    read_manifest,
)
from celltaxa.datasets.neuromorpho_files import fetch_swc_files
from celltaxa.datasets.neuron_types import (
    PAPER_CLASS_SIZES,
    PAPER_CUTOFF_DATE,
    SEARCH_TERMS,
    match_paper_types,
)
from celltaxa.errors import InputError
from celltaxa.io.atomic_write import write_json, write_table, write_text


@pytest.fixture
def site(server, tmp_path, http_client):
    with open_site(server.url, tmp_path / "downloads", http_client) as site:
        yield site


def make_pyramidal_neurons(count):
    return [
        make_record(neuron_id, ["principal cell", "pyramidal"]) for neuron_id in range(1, count + 1)
    ]


def make_neurons_of_all_types(class_sizes):
    labels = [label for label, size in class_sizes.items() for _ in range(size)]
    terms = [label.replace("motoneuron", "Motoneuron") for label in labels]
    return [make_record(index, [term, "interneuron"]) for index, term in enumerate(terms)]


def list_cached_results(site):
    return list(site.cache_directory.glob("searches/*.json"))


def test_query_pages_filters_and_drops_ambiguous_types(server, site):
    other_neurons = [
        make_record(2001, ["Purkinje", "principal cell"]),
        make_record(2002, ["Motoneuron"]),
        make_record(2003, ["sensory receptor"]),
        make_record(2004, ["Sensory neuron"]),
        make_record(2005, ["interneuron", "tripolar"]),
        make_record(2006, ["multipolar", "principal cell"]),
        make_record(2007, ["bipolar", "pyramidal", "interneuron"]),
        make_record(2008, ["Nonpyramidal"]),
        make_record(2009, ["pyramidal"], date=PAPER_CUTOFF_DATE),
        make_record(2010, None),
    ]
    serve_neurons(server, make_pyramidal_neurons(1100) + other_neurons)
    manifest = query_manifest(site, PAPER_CUTOFF_DATE)
    assert list(manifest) == ["id", "name", "archive", "label", "date"]
    assert manifest.id.tolist() == [*range(1, 1101), *range(2001, 2006)]
    assert manifest.label.tolist()[-5:] == [
        "Purkinje",
        "motoneuron",
        "sensory",
        "sensory",
        "tripolar",
    ]
    assert len(query_manifest(site, "2030-01-01")) == len(manifest) + 1


def test_query_recovers_or_reports_records_skipped_between_pages(server, site):
    serve_neurons(server, make_pyramidal_neurons(600))
    original_route = server.routes[NEURON_PATH]

    def make_lossy_route(page_sizes):
        def select_records(request):
            if (response := original_route(request)) and int(request["size"]) in page_sizes:
                page = json.loads(response)
                records = page["_embedded"]["neuronResources"]
                records[:] = [records[1] if r["neuron_id"] == 1 else r for r in records]
                return json.dumps(page).encode()
            return response

        return select_records

    server.routes[NEURON_PATH] = make_lossy_route(range(501))
    with pytest.raises(InputError, match=r"reports 600 records .* returned 599"):
        query_manifest(site, PAPER_CUTOFF_DATE)
    server.routes[NEURON_PATH] = make_lossy_route([500])
    assert len(query_manifest(site, PAPER_CUTOFF_DATE)) == 600


def test_empty_result_is_not_cached(server, site):
    with pytest.raises(InputError, match="lists no neuron"):
        query_manifest(site, PAPER_CUTOFF_DATE)
    serve_neurons(server, make_pyramidal_neurons(3))
    assert len(query_manifest(site, PAPER_CUTOFF_DATE)) == 3


def inject_outage(server, success_count, path=NEURON_PATH, failure_count=10**6):
    """Send 404 `failure_count` times after `success_count` responses; return the queries."""
    original_route, queries = server.routes[path], []

    def select_records(request):
        queries.append(request)
        return (
            None if 0 < len(queries) - success_count <= failure_count else original_route(request)
        )

    server.routes[path] = select_records
    return queries


@pytest.mark.parametrize("success_count", [1, 8, 10])
@pytest.mark.parametrize("failure_count", [1, 4, 10**6])
def test_outage_never_drops_class(server, site, success_count, failure_count):
    neurons = [
        *make_pyramidal_neurons(3),
        make_record(600, ["Motoneuron"]),
        make_record(601, ["Purkinje"]),
    ]
    serve_neurons(server, neurons)
    inject_outage(server, success_count, failure_count=failure_count)
    with suppress(ServiceUnavailableError):
        assert len(query_manifest(site, PAPER_CUTOFF_DATE)) == len(neurons)
    serve_neurons(server, neurons)
    assert len(query_manifest(site, PAPER_CUTOFF_DATE)) == len(neurons)


def test_second_outage_is_not_empty_result(server, site):
    serve_neurons(server, [*make_pyramidal_neurons(3), make_record(600, ["Motoneuron"])])
    inject_outage(server, 1, failure_count=len(SEARCH_TERMS) - 1)
    inject_outage(server, len(SEARCH_TERMS) + 1)
    with pytest.raises(ServiceUnavailableError):
        query_manifest(site, PAPER_CUTOFF_DATE)


def test_control_search_bypasses_cache(server, site):
    serve_neurons(server, make_pyramidal_neurons(3))
    query_manifest(site, PAPER_CUTOFF_DATE, {"pyramidal": 3})
    inject_outage(server, 0)
    with pytest.raises(ServiceUnavailableError, match="seems to be down"):
        query_manifest(site, PAPER_CUTOFF_DATE)


def test_missing_type_is_logged_and_queried_again(server, site, caplog):
    serve_neurons(server, make_pyramidal_neurons(3))
    assert len(query_manifest(site, PAPER_CUTOFF_DATE)) == 3
    assert "0 of 16 Purkinje" in caplog.text
    serve_neurons(server, [*make_pyramidal_neurons(3), make_record(9, ["Purkinje"])])
    assert len(query_manifest(site, PAPER_CUTOFF_DATE)) == 4


@pytest.mark.parametrize("cached_count", [0, 1])
def test_query_ignores_legacy_cache(server, site, cached_count):
    serve_neurons(server, neurons := make_pyramidal_neurons(3))
    name = hashlib.sha256(b"cell_type:pyramidal").hexdigest()[:16]
    write_json(neurons[:cached_count], site.cache_directory / f"neuron/{name}.json")
    assert len(query_manifest(site, PAPER_CUTOFF_DATE)) == 3


@pytest.mark.parametrize(("later_count", "pages"), [(1600, [2, 3]), (1599, [2, 3, 0, 1, 2, 3])])
def test_query_resumes_unless_record_count_changed(server, site, later_count, pages):
    serve_neurons(server, neurons := make_pyramidal_neurons(1600))
    inject_outage(server, 2)
    with pytest.raises(ServiceUnavailableError):
        query_manifest(site, PAPER_CUTOFF_DATE)
    serve_neurons(server, neurons := neurons[-later_count:])
    queries = inject_outage(server, 10**6)
    assert query_manifest(site, PAPER_CUTOFF_DATE).id.tolist() == [
        neuron["neuron_id"] for neuron in neurons
    ]
    listing = [query for query in queries if "pyramidal" in query["q"] and query["size"] != "1"]
    assert [int(query["page"]) for query in listing] == pages


def test_fetch_swc_files_reports_tolerated_missing_files(server, site):
    serve_neurons(server, neurons := make_pyramidal_neurons(8))
    del server.routes[get_swc_path(neurons[0])]
    server.routes[get_swc_path(neurons[1])] = b"# Nothing was traced.\n"
    server.failure_modes[get_swc_path(neurons[2])] = [500] * 99
    server.failure_modes[get_swc_path(neurons[3])] = [500] * 7 + ["disconnect"]
    files, errors = fetch_swc_files(site, query_manifest(site, PAPER_CUTOFF_DATE))
    assert [Path(file).read_bytes() for file in files.file] == [SWC_CONTENT] * 5
    for message, error in zip(["404", "no points", "500"], errors.values(), strict=True):
        assert message in error


@pytest.mark.parametrize(
    ("missing_slice", "message"),
    [(slice(4), "4 of 40 pyramidal"), (slice(40, 42), "2 of 2 Purkinje")],
)
def test_too_many_missing_neurons_raise(server, site, missing_slice, message):
    serve_neurons(
        server,
        neurons := [
            *make_pyramidal_neurons(40),
            make_record(41, ["Purkinje"]),
            make_record(42, ["Purkinje"]),
        ],
    )
    manifest = query_manifest(site, PAPER_CUTOFF_DATE)
    for neuron in neurons[missing_slice]:
        del server.routes[get_swc_path(neuron)]
    with pytest.raises(InputError, match=message):
        fetch_swc_files(site, manifest)
    serve_neurons(server, [neuron for neuron in neurons if neuron not in neurons[missing_slice]])
    with pytest.raises(InputError, match=message):
        fetch_published_features(site, manifest)


@pytest.mark.parametrize("response", [403, b"<html>Back soon</html>", b"503 Service Unavailable"])
def test_non_swc_response_raises_outage_error(server, site, response):
    serve_neurons(server, neurons := make_pyramidal_neurons(9))
    manifest = query_manifest(site, PAPER_CUTOFF_DATE)
    if response == 403:
        server.failure_modes[get_swc_path(neurons[4])] = [403]
    else:
        server.routes[get_swc_path(neurons[4])] = response
    with pytest.raises(ServiceUnavailableError, match="seems to be down"):
        fetch_swc_files(site, manifest)
    serve_neurons(server, neurons)
    files, _ = fetch_swc_files(site, manifest)
    assert [Path(file).read_bytes() for file in files.file] == [SWC_CONTENT] * 9


def test_outage_never_drops_published_features(server, site):
    serve_neurons(server, make_pyramidal_neurons(401))
    manifest = query_manifest(site, PAPER_CUTOFF_DATE)
    inject_outage(server, 2, MORPHOMETRY_PATH)
    with pytest.raises(ServiceUnavailableError):
        fetch_published_features(site, manifest)


def test_fetch_swc_files_prefers_mirror_and_replaces_invalid_cache(server, site, tmp_path):
    serve_neurons(server, make_pyramidal_neurons(2))
    manifest = query_manifest(site, PAPER_CUTOFF_DATE)
    (tmp_path / "Cell-1.CNG.swc").write_bytes(SWC_CONTENT * 2)
    write_text("Service Unavailable", site.cache_directory / "swc/2_Cell-2.CNG.swc")
    write_text(SWC_CONTENT.decode(), site.cache_directory / "swc/1_Cell-1.CNG.swc")
    files, _ = fetch_swc_files(site, manifest, tmp_path)
    assert [Path(file).read_bytes() for file in files.file] == [SWC_CONTENT * 2, SWC_CONTENT]


@pytest.mark.parametrize("health", [None, b'{"status": "DOWN"}'])
def test_fetch_swc_files_resumes_after_outage(server, site, health):
    serve_neurons(server, neurons := make_pyramidal_neurons(5))
    manifest = query_manifest(site, PAPER_CUTOFF_DATE)
    server.failure_modes[get_swc_path(neurons[3])], server.routes["/api/health"] = [503] * 6, health
    with pytest.raises(InputError, match="503"):
        fetch_swc_files(site, manifest)
    server.requests.clear()
    files, errors = fetch_swc_files(site, manifest)
    assert (len(files), errors) == (5, {})
    assert server.requests == [get_swc_path(neuron) for neuron in neurons[3:]]


def test_swc_paths_stay_inside_cache(server, site):
    serve_neurons(server, [make_record(1, ["pyramidal"], name="../../$(x) #?=1", archive="A/B")])
    files, _ = fetch_swc_files(site, query_manifest(site, PAPER_CUTOFF_DATE))
    assert Path(files.file[0]).resolve().parent == (site.cache_directory / "swc").resolve()
    assert Path(files.file[0]).read_bytes() == SWC_CONTENT


@pytest.mark.slow
def test_request_rate_is_under_five_per_second(server, tmp_path):
    serve_neurons(server, make_pyramidal_neurons(2))
    with open_site(server.url, tmp_path) as site:
        fetch_swc_files(site, query_manifest(site, PAPER_CUTOFF_DATE))
    assert len(server.request_times) > 10
    assert server.request_times[-1] - server.request_times[0] > (len(server.request_times) - 1) / 5


def test_published_features_match_manifest(server, site, tmp_path):
    serve_neurons(server, make_pyramidal_neurons(450))
    manifest = query_manifest(site, PAPER_CUTOFF_DATE)
    manifest.loc[450] = [9999, "deleted", "a", "pyramidal", ""]
    write_table(pd.concat([manifest, manifest[:2]]), tmp_path / "manifest.tsv")
    table, errors = fetch_published_features(site, read_manifest(tmp_path / "manifest.tsv"))
    np.testing.assert_array_equal(table.EucDistance, np.arange(1, 451) / 2)
    assert table.Soma_Surface.isna().all()
    assert list(errors) == ["9999_deleted"]
    assert not any("dableFiles" in path for path in server.requests)


def test_recorded_responses_are_parsed(server, site, shared_data):
    api = shared_data / "neurons/api"
    neurons = [json.loads(path.read_text()) for path in (api / "neuron_id").glob("*.json")]
    values = [json.loads(path.read_text()) for path in (api / "morphometry_id").glob("*.json")]
    serve_neurons(server, neurons)
    page = {"_embedded": {"measurements": values}, "page": {"totalElements": 1, "totalPages": 1}}
    server.routes[MORPHOMETRY_PATH] = json.dumps(page).encode()
    manifest = query_manifest(site, PAPER_CUTOFF_DATE)
    assert manifest.id.tolist() == [10074, 10075, 10076]
    assert fetch_published_features(site, manifest)[0].shape == (len(manifest), 3 + 21)


def test_match_paper_types_agrees_with_labelled_extract(shared_data):
    table = pd.read_csv(shared_data / "neurons/nmo_3features_metadata.csv.gz").dropna(
        subset="cell_type"
    )
    table = table[table.label.isin(["pyramidal", "motoneuron", "sensory", "tripolar", "purkinje"])]
    matched_types = [
        {name.lower() for name in match_paper_types(terms.split("/"))} for terms in table.cell_type
    ]
    assert matched_types == [{label} for label in table.label]


@pytest.mark.parametrize("uploaded_before", [PAPER_CUTOFF_DATE, "2011-01-01"])
def test_partial_listing_of_full_database_raises_and_is_not_cached(server, site, uploaded_before):
    site = replace(site, hosts_full_database=True)
    neurons = make_neurons_of_all_types(PAPER_CLASS_SIZES)
    serve_neurons(server, neurons[::10])
    with pytest.raises(ServiceUnavailableError, match=r"476 of 4758 pyramidal.*Run again later"):
        query_manifest(site, uploaded_before)
    assert not list_cached_results(site)
    assert len(read_manifest(site.cache_directory / "partial_manifest.tsv")) == len(neurons[::10])
    serve_neurons(server, neurons)
    assert query_manifest(site, uploaded_before).label.value_counts().to_dict() == PAPER_CLASS_SIZES
    assert list_cached_results(site)


@pytest.mark.parametrize(
    ("url", "expected"), [("https://neuromorpho.org/", True), ("http://127.0.0.1:8000", False)]
)
def test_only_official_host_must_have_full_database(tmp_path, url, expected):
    with open_site(url, tmp_path) as site:  # This sends no request.
        assert site.hosts_full_database == expected


def test_listing_with_small_class_is_logged_and_not_cached(server, site, caplog):
    serve_neurons(server, make_neurons_of_all_types({"pyramidal": 100, "sensory": 2}))
    site, expected_sizes = replace(site, hosts_full_database=True), {"pyramidal": 99, "sensory": 20}
    assert len(query_manifest(site, PAPER_CUTOFF_DATE, expected_sizes)) == 102
    assert "2 of 20 sensory" in caplog.text
    assert not list_cached_results(site)


@pytest.mark.parametrize("cached_count", [70, 693])
def test_cached_listing_is_replaced_when_site_has_more_records(server, site, cached_count):
    neurons = make_neurons_of_all_types(dict.fromkeys(PAPER_CLASS_SIZES, 100))
    serve_neurons(server, [n for n in neurons if n["neuron_id"] % 100 < cached_count // 7])
    assert len(query_manifest(site, PAPER_CUTOFF_DATE, expected_sizes={})) == cached_count
    assert list_cached_results(site)
    serve_neurons(server, neurons)
    assert len(query_manifest(site, PAPER_CUTOFF_DATE, expected_sizes={})) == 700


@pytest.mark.parametrize("outage", ["partial", "HTTP 404", "HTTP 503"])
def test_complete_cached_listing_is_used_during_outage(server, site, outage):
    class_sizes = dict.fromkeys(PAPER_CLASS_SIZES, 10)
    neurons = [*make_neurons_of_all_types(class_sizes), make_record(99, ["Sensory neuron"])]
    serve_neurons(server, neurons)
    manifest = query_manifest(site, PAPER_CUTOFF_DATE, class_sizes)
    serve_neurons(server, neurons[::10] if outage == "partial" else [])
    server.failure_modes[NEURON_PATH] = [503] * 99 if outage == "HTTP 503" else []
    assert query_manifest(site, PAPER_CUTOFF_DATE, class_sizes).equals(manifest)


@pytest.mark.parametrize("available_count", [70, 699])
def test_partial_measurements_are_not_cached(server, site, available_count):
    serve_neurons(server, neurons := make_pyramidal_neurons(700))
    manifest = query_manifest(site, PAPER_CUTOFF_DATE)
    serve_neurons(server, neurons[:available_count])
    with suppress(InputError):
        assert len(fetch_published_features(site, manifest)[0]) == 699
    assert len(list_cached_results(site)) == available_count // 200
    serve_neurons(server, neurons)
    assert len(fetch_published_features(site, manifest)[0]) == 700


def test_truncated_swc_file_is_neither_cached_nor_reused(server, site):
    serve_neurons(server, neurons := make_pyramidal_neurons(5))
    manifest = query_manifest(site, PAPER_CUTOFF_DATE)
    server.routes[get_swc_path(neurons[0])] = SWC_CONTENT[:-5]
    write_text(SWC_CONTENT[:-5].decode(), site.cache_directory / "swc/2_Cell-2.CNG.swc")
    files, errors = fetch_swc_files(site, manifest)
    assert [Path(file).read_bytes() for file in files.file] == [SWC_CONTENT] * 4
    ((path, error),) = errors.items()
    assert "truncated" in error
    assert not Path(path).exists()
