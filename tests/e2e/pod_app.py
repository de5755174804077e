"""The application in the pods of `sidecar.py`. It answers with its version, and makes calls when it is asked to.

On SIGTERM it stops as most servers do: it stops listening at once, answers the requests that it has read, and ends.
"""

import http.client
import json
import os
import signal
import socket
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit
from weakref import WeakSet

SERVICE_PORT, CONTROL_PORT = 8080, 9000
MAX_LOAD_SECONDS = 900


def call(peer: http.client.HTTPConnection, method: str, path: str) -> str:
    """The version that answered, or else what went wrong."""
    try:
        peer.request(method, path, b"order" if method == "POST" else None)
        response = peer.getresponse()
        body = response.read().decode()
        return body if response.status == 200 else f"{response.status} {body}".strip()
    except (OSError, http.client.HTTPException) as error:
        peer.close()
        return repr(error)


class Load:
    """Steady calls over a connection that is kept, and over new ones."""

    def __init__(self, host: str) -> None:
        self.host, self.done = host, threading.Event()
        flows = [("GET", True), ("POST", True), ("POST", False)]
        self.outcomes = [Counter[str]() for _ in flows]
        self.threads = [
            threading.Thread(target=self.drive, args=(*each, seen)) for each, seen in zip(flows, self.outcomes, strict=True)
        ]
        for thread in self.threads:
            thread.start()

    def drive(self, method: str, keep: bool, seen: Counter[str]) -> None:
        peer, deadline = http.client.HTTPConnection(self.host, timeout=30), time.monotonic() + MAX_LOAD_SECONDS
        while not self.done.wait(0.02) and time.monotonic() < deadline:
            seen[call(peer, method, "/")] += 1
            if not keep:
                peer.close()

    def finish(self) -> Counter[str]:
        self.done.set()
        for thread in self.threads:
            thread.join()
        return sum(self.outcomes, Counter())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def reply(self, text: str) -> None:
        self.send_response(200)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())
        self.wfile.flush()

    def log_message(self, format: str, *args: object) -> None:
        pass


class Service(Handler):
    connections = WeakSet[socket.socket]()

    def setup(self) -> None:
        super().setup()
        self.connections.add(self.connection)

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.reply(os.environ["VERSION"])

    do_POST = do_GET


class Control(Handler):
    load: Load

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        if url.path == "/start":
            Control.load = Load(query["host"])
            self.reply("{}")
        elif url.path == "/finish":
            self.reply(json.dumps(Control.load.finish()))
        else:
            peer = http.client.HTTPConnection(query["host"], timeout=10)
            self.reply(json.dumps(Counter(call(peer, "GET", query["path"]) for _ in range(int(query["count"])))))


def serve() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    service = ThreadingHTTPServer(("", SERVICE_PORT), Service)
    service.daemon_threads = False
    for server in [service, ThreadingHTTPServer(("", CONTROL_PORT), Control)]:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    signal.sigwait([signal.SIGTERM])
    service.socket.shutdown(socket.SHUT_RD)
    service.shutdown()
    for connection in list(Service.connections):
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RD)
    service.server_close()
    os._exit(0)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        outcome = call(http.client.HTTPConnection(sys.argv[1], timeout=10), "GET", "/")
        sys.exit(None if outcome.startswith("v") else outcome)
    serve()
