"""The applications behind the proxies. They record each request under its x-check-id header.

A request steers its answer with headers: x-status, x-sleep (seconds), x-fail-first (attempts that get
x-status), x-fail-on (the only host that answers x-status), x-trailers-only (a gRPC call fails before any
response headers, so that its client may retry).
"""

import contextlib
import json
import socket
import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any, cast

import h2.config
import h2.connection
import h2.events
import h2.exceptions
from envoy.service.auth.v3.external_auth_pb2 import CheckRequest, CheckResponse

from network import HAS_IPV6, socket_in
from pki import Pki
from world import HOSTS, Json


def spawn(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def authorize(message: bytes) -> bytes:
    """A gRPC authorizer: it wants x-let-in, and tells the application whom it was asked about."""
    asked, response = CheckRequest.FromString(message).attributes, CheckResponse()
    if asked.request.http.headers.get("x-let-in") == "yes":
        header = response.ok_response.headers.add().header
        header.key, header.value = "x-user", asked.source.principal
    else:
        response.status.code, response.denied_response.status.code = 7, 403
    return bytes(response.SerializeToString())


class Apps:
    def __init__(self, pki: Pki) -> None:
        self.pki = pki
        self.seen: defaultdict[str | None, list[Json]] = defaultdict(list)
        self.tls = {kind: self.tls_context(kind == "mtls") for kind in ["https", "mtls"]}
        for host in HOSTS.values():
            for port, kind in host.ports.items():
                for family in [socket.AF_INET, socket.AF_INET6] if HAS_IPV6 else [socket.AF_INET]:
                    listener = socket_in(host.name, family)
                    if family == socket.AF_INET6:
                        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
                    listener.bind(("", port))
                    listener.listen(128)
                    facts = {"by": host.name, "port": port, "kind": kind, "ipv6": family == socket.AF_INET6}
                    spawn(self.accept, listener, facts)

    def tls_context(self, mutual: bool) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.pki.folder / "public/server.pem")
        context.sni_callback = lambda connection, name, _: setattr(connection, "sni", name)
        if mutual:
            context.load_verify_locations(self.pki.folder / "public/ca.pem")
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def accept(self, listener: socket.socket, facts: Json) -> None:
        while True:
            spawn(self.serve, listener.accept()[0], facts)

    def serve(self, connection: socket.socket, facts: Json) -> None:
        with contextlib.suppress(OSError, h2.exceptions.H2Error), connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if facts["kind"] == "tcp":  # the server speaks first, as a database does
                connection.sendall(f"{facts['by']}\n".encode())
                while data := connection.recv(65536):
                    connection.sendall(data)
            elif facts["kind"] in self.tls:
                with self.tls[facts["kind"]].wrap_socket(connection, server_side=True) as secure:
                    Http1(secure, self, facts | {"sni": getattr(secure, "sni", None)})
            elif connection.recv(3, socket.MSG_PEEK) == b"PRI":
                self.serve_http2(connection, facts)
            else:
                Http1(connection, self, facts)

    def answer(self, request: Json) -> tuple[int, dict[str, str], bytes]:
        """The status, headers and body for a request, which is a dict of its facts and headers."""
        if request["path"] == "/jwks":
            return 200, {}, self.pki.jwks.encode()
        if request["path"] == "/.well-known/openid-configuration":
            origin = f"http://{request['host']}"
            return 200, {}, json.dumps({"issuer": origin, "jwks_uri": f"{origin}/jwks"}).encode()
        if request["kind"] == "authz":
            return (200, {"x-user": "checked"}, b"") if request.get("x-let-in") == "yes" else (403, {}, b"no")
        attempts = self.seen[request.get("x-check-id")]
        attempts.append(request)
        time.sleep(float(request.get("x-sleep", 0)))
        failing = len(attempts) <= int(request.get("x-fail-first", 99))
        failing &= request.get("x-fail-on", request["by"]) == request["by"]
        status = int(request.get("x-status", 200)) if failing else 200
        return status, {"x-served-by": request["by"], "x-internal": "yes"}, b"hello"

    def serve_http2(self, connection: socket.socket, facts: Json) -> None:
        peer = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        peer.initiate_connection()
        requests: dict[int, Json] = {}
        while data := connection.recv(65536):
            for event in peer.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    headers = {str(name).lstrip(":"): value for name, value in event.headers}
                    requests[event.stream_id] = facts | headers | {"host": headers["authority"], "protocol": "HTTP/2"}
                elif isinstance(event, h2.events.DataReceived):
                    requests[event.stream_id]["data"] = requests[event.stream_id].get("data", b"") + event.data
                    peer.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    self.answer_http2(peer, event.stream_id, requests.pop(event.stream_id))
            connection.sendall(peer.data_to_send())

    def answer_http2(self, peer: h2.connection.H2Connection, stream: int, request: Json) -> None:
        status, headers, body = self.answer(request)
        if status != 200 and "x-trailers-only" in request:
            peer.send_headers(stream, [(":status", "200"), ("content-type", "application/grpc"), ("grpc-status", "14")], True)
        elif request.get("content-type", "").startswith("application/grpc"):
            message = authorize(request["data"][5:]) if request["kind"] == "grpc-authz" else request["by"].encode()
            peer.send_headers(stream, [(":status", "200"), ("content-type", "application/grpc"), *headers.items()])
            peer.send_data(stream, b"\0" + len(message).to_bytes(4, "big") + message)
            peer.send_headers(stream, [("grpc-status", "0" if status == 200 else "14")], end_stream=True)
        else:
            peer.send_headers(stream, [(":status", str(status)), *headers.items()])
            peer.send_data(stream, body, end_stream=True)


class Http1(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, connection: socket.socket, apps: Apps, facts: Json) -> None:
        self.apps, self.facts = apps, facts
        super().__init__(connection, ("", 0), cast(Any, None))

    def log_message(self, *_: object) -> None:
        pass

    def read_body(self) -> bytes:
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def respond(self) -> None:
        headers = {name.lower(): ",".join(self.headers.get_all(name, [])) for name in self.headers}
        line = {"method": self.command, "path": self.requestline.split()[1], "protocol": self.request_version}
        status, reply, body = self.apps.answer(self.facts | headers | line | {"size": len(self.read_body())})
        upgrade = headers.get("upgrade")
        reply |= {"upgrade": upgrade, "connection": "upgrade"} if upgrade else {"content-length": str(len(body))}
        self.send_response(101 if upgrade else status)
        for name, value in reply.items():
            self.send_header(name, value)
        self.end_headers()
        if not upgrade and self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = do_OPTIONS = do_HEAD = respond
