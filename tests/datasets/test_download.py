import gzip
import hashlib
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from loopback import RETRY_AFTER_SECONDS

from celltaxa.datasets.download import download_file, find_in_mirror
from celltaxa.datasets.geo_urls import get_fallback_url
from celltaxa.errors import InputError

CONTENT = gzip.compress(np.random.default_rng(0).bytes(50_000))
SHA256 = hashlib.sha256(CONTENT).hexdigest()
SERIES_PATH = "/geo/series/GSE1nnn/GSE1234/suppl/a.csv.gz"
SAMPLE_PATH = "/geo/samples/GSM5nnn/GSM5678/suppl/a.csv.gz"
SOFT_PATH = "/geo/series/GSE1nnn/GSE1234/soft/GSE1234_family.soft.gz"
FALLBACK_PATH = "/geo/download/"


@pytest.fixture
def downloader(server, tmp_path, http_client):
    server.routes |= dict.fromkeys(["/a.csv.gz", SERIES_PATH, SAMPLE_PATH, SOFT_PATH], CONTENT)

    def download_path(path="/a.csv.gz", output_directory="out", host=server.url, **options):
        output_path = tmp_path / output_directory / "a.csv.gz"
        options |= {"geo_url": f"{host}/geo", "http_client": http_client}
        return download_file(host + path, output_path, tmp_path / "cache", **options)

    return download_path


def list_data_files(directory):
    return [path for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_download_returns_receipt_and_uses_cache(downloader, server, tmp_path):
    assert downloader()["sha256"] == downloader()["sha256"] == SHA256
    assert (tmp_path / "out/a.csv.gz").read_bytes() == CONTENT
    assert len(server.requests) == 1


def test_download_prefers_mirror_to_cache_and_network(downloader, server, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(CONTENT)
    assert downloader(mirror_directory=tmp_path)["sha256"] == SHA256
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"updated"))
    assert downloader(mirror_directory=tmp_path)["sha256"] != SHA256
    assert not server.requests


def test_find_in_mirror_rejects_path_traversal(tmp_path):
    (tmp_path / "mirror").mkdir()
    (tmp_path / "outside").touch()
    assert find_in_mirror(tmp_path / "mirror", "../outside") is None


def test_download_replaces_cached_file_with_wrong_checksum(downloader, server):
    server.routes["/a.csv.gz"] = gzip.compress(b"an earlier release")
    downloader()
    server.routes["/a.csv.gz"] = CONTENT
    assert downloader(required={"sha256": SHA256})["sha256"] == SHA256


def test_download_requests_identity_encoding_and_obeys_retry_after(downloader, server, monkeypatch):
    delays = []
    monkeypatch.setattr(time, "sleep", delays.append)
    server.failure_modes["/a.csv.gz"] = ["rate_limit"]
    downloader()
    assert max(delays) == RETRY_AFTER_SECONDS
    assert server.last_headers["Accept-Encoding"] == "identity"


@pytest.mark.parametrize("failure_mode", [429, 500, 503, "disconnect", "stall"])
def test_download_retries_transient_errors(downloader, server, failure_mode):
    server.failure_modes["/a.csv.gz"] = [failure_mode, failure_mode]
    assert downloader()["sha256"] == SHA256
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("body", "failure_modes", "message"),
    [
        (CONTENT, ["disconnect"] * 9, "Could not fetch"),
        (CONTENT, [500] * 9, "HTTP 500"),
        (CONTENT, [403], "HTTP 403"),
        (None, [], "HTTP 404"),
        (CONTENT[:-100], [], "truncated"),
        (b"<!DOCTYPE html><p>Sign in", [], "web page"),
        (b"", [], "empty"),
    ],
    ids=range(7),
)
def test_failed_download_leaves_no_file(downloader, server, tmp_path, body, failure_modes, message):
    server.routes["/a.csv.gz"], server.failure_modes["/a.csv.gz"] = body, failure_modes
    with pytest.raises(InputError, match=message) as error:
        downloader()
    assert f"{server.url}/a.csv.gz" in str(error.value)
    assert not list_data_files(tmp_path)


def test_connect_failure_suggests_mirror_and_example(downloader, unreachable_url, caplog):
    caplog.set_level("INFO")
    with pytest.raises(InputError, match=r"(?s)no connection.*a\.csv\.gz.*mirror=.*--example"):
        downloader(host=unreachable_url)
    assert "Attempt 1 failed" in caplog.text
    assert "Attempt 3" not in caplog.text


def test_download_enforces_required_digest_and_reports_expected_digest(downloader, tmp_path):
    with pytest.raises(InputError, match=f"sha256 is {SHA256}"):
        downloader(required={"sha256": "0" * 64})
    assert not list_data_files(tmp_path)
    receipt = downloader(required={"sha256": SHA256.upper()}, expected={"md5": "0" * 32})
    assert "md5" in receipt["differences"][0]


def test_cache_separates_equal_file_names_by_url(downloader, server):
    server.routes["/other/a.csv.gz"] = gzip.compress(b"other")
    assert downloader()["sha256"] != downloader("/other/a.csv.gz")["sha256"]


def test_concurrent_downloads_send_one_request(downloader, server):
    with ThreadPoolExecutor(4) as pool:
        receipts = list(pool.map(lambda run: downloader(output_directory=f"run{run}"), range(4)))
    assert {receipt["sha256"] for receipt in receipts} == {SHA256}
    assert len(server.requests) == 1


@pytest.mark.parametrize("path", [SERIES_PATH, SAMPLE_PATH, SOFT_PATH])
@pytest.mark.parametrize(
    "fallback_body", [None, b"<html>Error</html>", CONTENT[:-100]], ids=range(3)
)
def test_geo_403_is_retried_when_fallback_fails(downloader, server, path, fallback_body):
    server.failure_modes[path], server.routes[FALLBACK_PATH] = [403] * 5, fallback_body
    assert downloader(path)["sha256"] == SHA256
    assert server.requests.count(path) == 6


@pytest.mark.parametrize("failure_mode", [403, 503, "disconnect"])
@pytest.mark.parametrize(
    ("path", "accession"), [(SERIES_PATH, "GSE1234"), (SAMPLE_PATH, "GSM5678")]
)
def test_geo_outage_uses_fallback_url(downloader, server, path, accession, failure_mode):
    expected_query = {"acc": accession, "format": "file", "file": "a.csv.gz"}
    server.failure_modes[path] = [failure_mode] * 99
    server.routes[FALLBACK_PATH] = lambda query: CONTENT if query == expected_query else None
    receipt = downloader(path)
    assert (receipt["sha256"], receipt["url"]) == (SHA256, server.url + path)
    assert server.requests == [path, FALLBACK_PATH]


def test_persistent_geo_403_names_both_urls_and_remedies(downloader, server, tmp_path):
    server.failure_modes[SERIES_PATH], server.failure_modes[FALLBACK_PATH] = [403] * 99, [403] * 99
    with pytest.raises(InputError, match=r"(?s)HTTP 403.*acc=GSE1234.*15 minutes.*mirror="):
        downloader(SERIES_PATH)
    assert not list_data_files(tmp_path)


def test_geo_404_is_not_retried(downloader, server):
    del server.routes[SERIES_PATH]
    with pytest.raises(InputError, match="HTTP 404"):
        downloader(SERIES_PATH)
    assert server.requests == [SERIES_PATH]


@pytest.mark.parametrize(
    ("geo_url", "expected_root"),
    [
        ("https://ftp.ncbi.nlm.nih.gov/geo", "https://www.ncbi.nlm.nih.gov/geo"),
        ("https://mirror.example/ncbi/geo/", "https://mirror.example/ncbi/geo"),
        ("http://127.0.0.1:8000", "http://127.0.0.1:8000"),
    ],
)
def test_get_fallback_url_derives_host_from_geo_url(geo_url, expected_root):
    url = f"{geo_url.rstrip('/')}/series/GSEnnn/GSE12/suppl/CD4+%20T.csv"
    expected_url = f"{expected_root}/download/?acc=GSE12&format=file&file=CD4%2B%20T.csv"
    assert get_fallback_url(url, geo_url) == expected_url
    assert get_fallback_url(url, "https://other.example") is None
