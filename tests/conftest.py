"""Fixtures for every test. The GPU check runs without most dependencies, so import none here."""

import socket
from pathlib import Path

import pytest
from loopback import start_server

TESTS = Path(__file__).resolve().parent
SHARED_DATA = TESTS.parents[1] / "shared" / "data"


def pytest_itemcollected(item):
    if item.path.is_relative_to(TESTS / "workflow") or "shared_data" in item.fixturenames:
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared_data():
    """The directory of real data beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def server():
    with start_server() as running:
        yield running


@pytest.fixture
def http_client():
    """An HTTP client with the usual retries and no backoff."""
    from celltaxa.datasets.http_client import HttpClient

    return HttpClient(initial_backoff_seconds=0, read_timeout_seconds=0.5)


@pytest.fixture
def unreachable_url():
    """A loopback URL on which no server listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"
