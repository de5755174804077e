"""Sends one check's requests from a host and says how the outcome differs from what the check expects."""

import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import h2.config
import h2.connection
import h2.events
import h2.exceptions

from apps import Apps
from network import connect
from pki import Pki
from proxies import xds_node
from samples import positive, scrape
from world import HOSTS, ROUTER, Json, ipv6, resolve

Headers = dict[str, str]

SENDING = {"from", "to", "via", "ipv6", "method", "headers", "jwt", "send", "client_cert", "count", "parallel"}
SENDING |= {"repeated", "token", "proxy_protocol", "timeout", "sni", "tls", "depends_on"}
EXPECTING = {"status", "statuses", "fails", "by", "share", "sticky", "saw", "reply", "body", "took", "attempts"}
EXPECTING |= {"copied_to", "peer", "logged", "not_logged", "counted", "within"}
GRPC_CLIENT = """
import grpc, json, sys
target, path, calls = json.loads(sys.argv[1])
call = grpc.insecure_channel(target).unary_unary(path)
for headers in calls:
    try:
        print(json.dumps({"status": 200, "by": call(b"", metadata=list(headers.items()), timeout=5).decode()}))
    except grpc.RpcError as error:
        print(json.dumps({"status": error.code().name}))
"""


def matches(expected: Any, found: object) -> bool:
    """None means absent, a leading ~ a regular expression; anything else is compared as text."""
    if expected is None or found is None:
        return expected is found
    if str(expected).startswith("~"):
        return bool(re.search(expected[1:], str(found)))
    return str(expected) == str(found)


@dataclass
class Observation:
    """What was sent for a check, and what came of it."""

    check: Json
    headers: Headers
    address: str | None
    results: list[Json]


class Prober:
    def __init__(self, apps: Apps, pki: Pki, scratch: Path) -> None:
        self.apps, self.pki, self.scratch = apps, pki, Path(scratch)
        self.family = "ipv4"  # the running scenario's
        self.names_peers = True  # only sidecars tell an application who calls

    def faults(self, check: Json, observations: list[Observation] | None = None) -> Iterator[str]:
        if unknown := check.keys() - SENDING - EXPECTING:
            raise ValueError(f"unknown keys in a check: {sorted(unknown)}")
        if "token" in check:
            check = json.loads(json.dumps(check).replace("$TOKEN", self.pki.token(check["token"])))
        headers = {name: str(value) for name, value in check.get("headers", {}).items()}
        if "jwt" in check:
            headers["authorization"] = f"Bearer {self.pki.token(check['jwt'])}"
        count: int = check.get("count", 200 if "share" in check else 30 if isinstance(check.get("by"), list) else 4)
        calls = [headers | {"x-check-id": uuid.uuid4().hex} for _ in range(check.get("parallel", count))]
        if check["to"].startswith("xds:"):
            results = self.proxyless(check, calls)
        elif "parallel" in check:
            with ThreadPoolExecutor(len(calls)) as pool:
                results = list(pool.map(lambda call: self.send(check, call), calls))
        else:
            results = []
            while len(results) < len(calls) and not (results and "error" in results[-1]):
                results.append(self.send(check, calls[len(results)]))
        if observations is not None:
            address = None if check["to"].startswith("xds:") else self.address(check)
            observations.append(Observation(check, headers, address, results))
        time.sleep(0.3 if check.keys() & {"copied_to", "logged", "not_logged", "counted"} else 0)
        for call, result in zip(calls, results, strict=False):
            yield from self.judge_one(check, result, self.apps.seen.pop(call["x-check-id"], []))
        yield from self.judge_all(check, results)

    def judge_one(self, check: Json, result: Json, seen: list[Json]) -> Iterator[str]:
        if check.get("fails"):
            if seen or not ("error" in result or result["status"] in (502, 503)):
                yield f"got through: {result}"
            return
        if "error" in result:
            yield result["error"]
            return
        if "statuses" not in check and not matches(check.get("status", 200), result["status"]):
            yield f"status {result['status']} {result.get('body', '')[:120]}"
        if "attempts" in check and len(seen) != check["attempts"]:
            yield f"the application saw {len(seen)} attempts"
        if "copied_to" in check and check["copied_to"] not in {each["by"] for each in seen} - {result["by"]}:
            yield "no copy arrived"
        if "took" in check and not check["took"][0] <= result["took"] <= check["took"][1]:
            yield f"took {result['took']:.2f} s"
        if "body" in check and not matches(check["body"], result["body"]):
            yield f"body {result['body']!r}"
        request = seen[-1] if seen else {}
        peers = re.findall(r"URI=spiffe://cluster.local/ns/([^/]+)/sa/([\w-]+)", request.get("x-forwarded-client-cert", ""))
        if "peer" in check and self.names_peers and check["peer"] != ("/".join(peers[-1]) if peers else None):
            yield f"peer {peers}"
        for key, found in {"saw": request, "reply": result.get("reply", {})}.items():
            for name, expected in check.get(key, {}).items():
                if not matches(expected, found.get(name)):
                    yield f"{key} {name}: {found.get(name)!r}"

    def judge_all(self, check: Json, results: list[Json]) -> Iterator[str]:
        served = Counter(result.get("by") for result in results)
        if "by" in check and set(served) != set(check["by"] if isinstance(check["by"], list) else [check["by"]]):
            yield f"served by {dict(served)}"
        within = check.get("within", 0.11)
        if any(abs(served[name] / len(results) - share) > within for name, share in check.get("share", {}).items()):
            yield f"served by {dict(served)}"
        if check.get("sticky") and len(served) > 1:
            yield f"served by {dict(served)}"
        if "statuses" in check and {result.get("status") for result in results} != set(check["statuses"]):
            yield f"statuses {dict(Counter(result.get('status') for result in results))}"
        for key in check.keys() & {"logged", "not_logged"}:
            for host, pattern in check[key].items():
                if bool(re.search(pattern, (self.scratch / f"{host}.log").read_text())) != (key == "logged"):
                    yield f"{key} {host}: {pattern}"
        for host, metrics in check.get("counted", {}).items():
            page = scrape(host)
            for metric, wanted in metrics.items():
                found = positive(page, metric)
                wrong = [{name: it.get(name) for name in wanted if it.get(name) != wanted[name]} for it in found]
                if all(wrong):
                    yield f"counted {host}: the closest {metric} has {min(wrong, key=len, default='no samples')}"

    def address(self, check: Json) -> str:
        via = check.get("via")
        address = HOSTS[via].ip if via in HOSTS else resolve(via or str(urlsplit(check["to"]).hostname), HOSTS[check["from"]])
        return ipv6(address) if check.get("ipv6", self.family == "ipv6") else address

    def send(self, check: Json, headers: Headers) -> Json:
        url, client, address = urlsplit(check["to"]), HOSTS[check["from"]], self.address(check)
        speakers: dict[str, Callable[..., Json]] = {"tcp": self.tcp, "http": self.http1, "https": self.https, "h2": self.http2}
        path = "/" + check["to"].split("/", 3)[3] if check["to"].count("/") > 2 else "/"
        started = time.monotonic()
        try:
            port = url.port or (443 if url.scheme == "https" else 80)
            with connect(client.name, (address, port), check.get("timeout", 6)) as connection:
                if "proxy_protocol" in check:
                    connection.sendall(f"PROXY TCP4 {check['proxy_protocol']} {address} 40000 {port}\r\n".encode())
                result = speakers[url.scheme](connection, check, url, path, headers)
        except (OSError, http.client.HTTPException, h2.exceptions.H2Error) as error:
            return {"error": repr(error)}
        return {"by": result.get("reply", {}).get("x-served-by"), "took": time.monotonic() - started} | result

    def tcp(self, connection: socket.socket, *_: object) -> Json:
        with connection.makefile("rb") as reader:
            name = reader.readline().decode().strip()
            connection.sendall(b"ping\n")
            if reader.readline() != b"ping\n":
                raise ConnectionError("closed without an echo")
        return {"status": 200, "by": name}

    def https(self, connection: socket.socket, check: Json, url: SplitResult, path: str, headers: Headers) -> Json:
        context = ssl.create_default_context(cafile=self.pki.folder / "public/ca.pem")
        if check.get("client_cert"):
            context.load_cert_chain(self.pki.folder / "public/client.pem")
        if "tls" in check:
            context.minimum_version = context.maximum_version = ssl.TLSVersion[check["tls"]]
        context.check_hostname = "sni" not in check
        with context.wrap_socket(connection, server_hostname=check.get("sni", url.hostname)) as secure:
            return self.http1(secure, check, url, path, headers)

    def http1(self, connection: socket.socket, check: Json, url: SplitResult, path: str, headers: Headers) -> Json:
        client = http.client.HTTPConnection(url.netloc)
        client.sock = connection
        body = b"x" * check["send"] if "send" in check else None
        # Names in another case are the same header on the wire, but another key here.
        repeated = {name.upper(): value for name, value in check.get("repeated", {}).items()}
        client.request(check.get("method", "GET"), path, body, {"host": url.netloc} | headers | repeated)
        response = client.getresponse()
        reply = {name.lower(): ",".join(response.headers.get_all(name, [])) for name in response.headers}
        return {"status": response.status, "reply": reply, "body": response.read().decode()}

    def http2(self, connection: socket.socket, check: Json, url: SplitResult, path: str, headers: Headers) -> Json:
        peer = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="utf-8"))
        peer.initiate_connection()
        pseudo = {":method": check.get("method", "GET"), ":scheme": "http", ":authority": url.netloc, ":path": path}
        peer.send_headers(1, list((pseudo | headers).items()), end_stream=True)
        reply: dict[Any, Any] = {}
        body = b""
        connection.sendall(peer.data_to_send())
        while data := connection.recv(65536):
            for event in peer.receive_data(data):
                if isinstance(event, h2.events.ResponseReceived | h2.events.TrailersReceived):
                    reply |= dict(event.headers)
                elif isinstance(event, h2.events.DataReceived):
                    body += event.data
                elif isinstance(event, h2.events.StreamEnded):
                    return {"status": int(reply[":status"]), "reply": reply, "body": body.decode()}
            connection.sendall(peer.data_to_send())
        raise ConnectionError("closed before the response ended")

    def proxyless(self, check: Json, calls: list[Headers]) -> list[Json]:
        """`to` is xds:///host:port/package.Service/Method, called by the real gRPC library."""
        authority, path = check["to"].removeprefix("xds:///").split("/", 1)
        server = {"server_uri": f"{ROUTER}:15010", "channel_creds": [{"type": "insecure"}], "server_features": ["xds_v3"]}
        bootstrap = {"xds_servers": [server], "node": xds_node(HOSTS[check["from"]], self.family, GENERATOR="grpc")}
        command = ["ip", "netns", "exec", check["from"], sys.executable, "-c", GRPC_CLIENT]
        command.append(json.dumps([f"xds:///{authority}", f"/{path}", calls]))
        environment = os.environ | {"GRPC_XDS_BOOTSTRAP_CONFIG": json.dumps(bootstrap)}
        try:
            output = subprocess.run(command, env=environment, capture_output=True, timeout=30, check=True).stdout
        except subprocess.SubprocessError as error:
            return [{"error": type(error).__name__} for _ in calls]
        return [json.loads(line) for line in output.splitlines()]


class Load:
    """Repeats checks in the background while the configuration changes; a single fault counts."""

    def __init__(self, prober: Prober, checks: list[Json]) -> None:
        self.faults: list[str] = []
        self.done = threading.Event()
        self.threads = [threading.Thread(target=self.repeat, args=(prober, check)) for check in checks * 3]
        for thread in self.threads:
            thread.start()

    def repeat(self, prober: Prober, check: Json) -> None:
        while not self.done.is_set():
            self.faults += prober.faults(check)

    def finish(self) -> list[str]:
        self.done.set()
        for thread in self.threads:
            thread.join()
        return [f"during the change, {count} times: {fault}" for fault, count in Counter(self.faults).items()]
