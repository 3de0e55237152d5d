"""An HTTP server on the loopback interface, with configurable routes and failure_mode injection."""

import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

RETRY_AFTER_SECONDS = 7
STALL_SECONDS = 1
POLL_INTERVAL_SECONDS = 0.01


class LoopbackServer(ThreadingHTTPServer):
    """`routes` maps a path to bytes, or to a function from the query to bytes or None (404).

    `failure_modes[path]` is a queue for the next requests: an HTTP status, "rate_limit",
    "disconnect" or "stall". `requests` logs each request's path.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes, self.failure_modes = {}, defaultdict(list)
        self.requests, self.request_times, self.last_headers = [], [], None


class RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        path = unquote(url.path)
        self.server.requests.append(path)
        self.server.request_times.append(time.monotonic())
        self.server.last_headers = self.headers
        body = self.server.routes.get(path)
        if callable(body):
            body = body(dict(parse_qsl(url.query)))
        failure_mode = (
            self.server.failure_modes[path].pop(0) if self.server.failure_modes[path] else None
        )
        if failure_mode == "rate_limit":
            self.send_response(429)
            self.send_header("Retry-After", str(RETRY_AFTER_SECONDS))
            self.end_headers()
            return
        if isinstance(failure_mode, int) or body is None:
            self.send_error(failure_mode or 404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body[: len(body) // 2] if failure_mode else body)
        if failure_mode == "stall":
            time.sleep(STALL_SECONDS)

    def log_message(self, *arguments):
        pass


@contextmanager
def start_server():
    """Start a `LoopbackServer` in a thread, and shut it down on exit."""
    with LoopbackServer() as server:
        arguments = (POLL_INTERVAL_SECONDS,)
        threading.Thread(target=server.serve_forever, args=arguments, daemon=True).start()
        yield server
        server.shutdown()
