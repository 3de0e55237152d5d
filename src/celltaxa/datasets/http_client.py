"""HTTP requests with retries, exponential backoff and a rate limit."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, TypeVar

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception
from urllib3.exceptions import MaxRetryError

from celltaxa.errors import InputError

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
_TRANSIENT_ERRORS = (
    requests.ConnectionError,
    requests.Timeout,
    requests.JSONDecodeError,
    requests.exceptions.ChunkedEncodingError,
)
_CONNECT_TIMEOUT_SECONDS = 5
_MAX_BACKOFF_SECONDS = 120
_MAX_CONNECT_ATTEMPTS = 2


class NotFoundError(InputError):
    """The server returned HTTP 404."""


class ServiceUnavailableError(InputError):
    """No connection could be made, or a transient error outlasted all retries."""


class HttpClient:
    """An HTTP client that retries transient errors, and fails fast if it cannot connect.

    The backoff starts at `first_wait` seconds and doubles. `stall_seconds` is the read timeout.
    """

    def __init__(
        self,
        max_attempts: int = 6,
        initial_backoff_seconds: float = 1.0,
        read_timeout_seconds: float = 60,
        requests_per_second: float = float("inf"),
    ) -> None:
        self._max_attempts, self._initial_backoff = max_attempts, initial_backoff_seconds
        self._timeout = (_CONNECT_TIMEOUT_SECONDS, read_timeout_seconds)
        self._min_interval, self._last_request_time = 1 / requests_per_second, 0.0
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"celltaxa/{version('celltaxa')}"
        # Otherwise a server may label a .gz file as encoded, and requests would decompress it.
        self._session.headers["Accept-Encoding"] = "identity"

    def get(
        self,
        url: str,
        read_response: Callable[[requests.Response], Result],
        params: Mapping[str, Any] | None = None,
        retry_forbidden: bool = False,
        fallback_url: str | None = None,
    ) -> Result:
        """Return `read_response` of the response to `url`; retry both after a transient error.

        With `retry_forbidden`, HTTP 403 is transient too. `fallback_url` is requested after each
        transient error of `url`. Its own errors are only logged: those of `url` decide the retries.
        """
        statuses = _TRANSIENT_STATUSES | ({HTTPStatus.FORBIDDEN} if retry_forbidden else set())
        send_request = partial(self._send_request, read_response=read_response, params=params)

        def is_transient(error: BaseException) -> bool:
            return isinstance(error, _TRANSIENT_ERRORS) or _get_status(error) in statuses

        def run_attempt() -> Result:
            try:
                return send_request(url)
            except requests.RequestException as error:
                if fallback_url and is_transient(error):
                    try:
                        return send_request(fallback_url)
                    except (requests.RequestException, InputError) as fallback_error:
                        log.info("%s failed: %s.", fallback_url, _describe_error(fallback_error))
                raise

        retrying = Retrying(
            retry=retry_if_exception(is_transient),
            stop=self._is_last_attempt,
            wait=self._compute_backoff,
            reraise=True,
        )
        try:
            return retrying(run_attempt)
        except requests.RequestException as error:
            if _get_status(error) == HTTPStatus.NOT_FOUND:
                raise NotFoundError(f"{url} was not found (HTTP 404).") from error
            error_type = ServiceUnavailableError if is_transient(error) else InputError
            raise error_type(f"Could not fetch {url}: {_describe_error(error)}.") from error

    def _send_request(
        self,
        url: str,
        read_response: Callable[[requests.Response], Result],
        params: Mapping[str, Any] | None,
    ) -> Result:
        time.sleep(max(0, self._last_request_time + self._min_interval - time.monotonic()))
        self._last_request_time = time.monotonic()
        with self._session.get(url, params=params, stream=True, timeout=self._timeout) as response:
            response.raise_for_status()
            return read_response(response)

    def _is_last_attempt(self, state: RetryCallState) -> bool:
        max_attempts = self._max_attempts
        if _is_connect_failure(_get_error(state)):
            max_attempts = min(_MAX_CONNECT_ATTEMPTS, max_attempts)
        return state.attempt_number >= max_attempts

    def _compute_backoff(self, state: RetryCallState) -> float:
        """Return the seconds to wait: the Retry-After header, or else the exponential backoff."""
        error = _get_error(state)
        log.info("Attempt %d failed: %s.", state.attempt_number, _describe_error(error))
        response = getattr(error, "response", None)
        retry_after = "" if response is None else response.headers.get("Retry-After", "")
        backoff = self._initial_backoff * 2 ** (state.attempt_number - 1)
        return min(int(retry_after) if retry_after.isdigit() else backoff, _MAX_BACKOFF_SECONDS)


def _get_error(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _get_status(error: BaseException | None) -> int | None:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code
    return None


def _is_connect_failure(error: BaseException | None) -> bool:
    return isinstance(error, requests.ConnectionError) and any(
        isinstance(argument, MaxRetryError) for argument in error.args
    )


def _describe_error(error: BaseException | None) -> str:
    if status := _get_status(error):
        return f"the server returned HTTP {status}"
    if _is_connect_failure(error) and not isinstance(error, requests.exceptions.SSLError):
        return "no connection could be made"
    return f"{type(error).__name__}: {error}"
