"""Measures the native proxy's memory in a large mesh, and what loading on demand costs. See README.md."""

import argparse
import json
import os
import resource
import shutil
import socket
import ssl
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import network
import node_footprint
import scale
import world
from pki import Pki
from planes import ControlPlane, Folder, start, wait_for
from proxies import Native
from world import Json

CALLED = 10
CLIENT = world.Host("web", "10.244.1.10", "shop", "web", {"app": "web"}, "sidecar")
SERVER = world.Host("api", "10.244.1.21", "shop", "api", {"app": "api"}, "sidecar")
EDGE = world.Host("edge", "10.244.1.70", "istio-system", "edge", {"istio": "edge"}, "gateway")
PORTS = [world.port("http", 80, 8080), world.port("tcp", 9000, 8080)]
NGINX = """daemon off; master_process off; pid {0}/nginx.pid; error_log /dev/null; events {{ worker_connections 19000; }}
http {{ access_log off; keepalive_timeout 1h; client_header_timeout 1h; server {{ listen 8080; return 200 ok; }} }}"""
# The preface, empty settings, and the headers of a request for http://api-0/.
HTTP2_GET = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes.fromhex("000000040000000000 00000a010500000001 8286840105") + b"api-0"


def called_service(index: int) -> Json:
    return world.manifest(
        f"Service shop/api-{index}", {"clusterIP": f"10.97.0.{index + 1}", "selector": SERVER.labels, "ports": PORTS}
    )


def gateway(routes: int, hosts: int) -> list[Json]:
    """So many routes, spread over so many hosts, each with a prefix and a header of its own."""
    servers = [{"port": {"number": 8080, "name": "http", "protocol": "HTTP"}, "hosts": ["*"]}]
    items = [world.manifest("Gateway istio-system/edge", {"selector": EDGE.labels, "servers": servers})]
    for first in range(0, routes, 50):
        rules = [
            {
                "match": [{"uri": {"prefix": f"/area-{n}/"}}],
                "headers": {"request": {"set": {"x-area": str(n)}}},
                "route": [{"destination": {"host": f"api-{n % CALLED}", "port": {"number": 80}}}],
            }
            for n in range(first, first + 50)
        ]
        spec = {"hosts": [f"site-{first // 50 % hosts}.example.com"], "gateways": ["istio-system/edge"], "http": rules}
        items.append(world.manifest(f"VirtualService shop/site-{first:05}", spec))
    return items


def kilobytes(proxy: Native, field: str = "VmRSS") -> int:
    return int(Path(f"/proc/{proxy.process.pid}/status").read_text().split(f"{field}:")[1].split()[0])


def get(connection: socket.socket, host: str, path: str = "/") -> float:
    """Gives the milliseconds until the answer."""
    begun = time.perf_counter()
    connection.sendall(f"GET {path} HTTP/1.1\r\nhost: {host}\r\n\r\n".encode())
    answer = b""
    while not answer.endswith(b"\r\n\r\nok"):
        answer += connection.recv(4096) or sys.exit("the proxy closed a connection")
        assert answer.startswith(b"HTTP/1.1 200"), answer
    return (time.perf_counter() - begun) * 1000


class Mesh:
    def __init__(self, binary: Path, scratch: Path, pki: Pki, items: list[Json]) -> None:
        self.binary, self.pki, self.scratch = binary, pki, Path(tempfile.mkdtemp(dir=scratch))
        source = Folder(self.scratch)
        items = [*map(world.pod, world.HOSTS.values()), *map(called_service, range(CALLED + 1)), *items]
        for first in range(0, len(items), 1000):
            (source.path / f"{first}.json").write_text(
                json.dumps({"apiVersion": "v1", "kind": "List", "items": items[first : first + 1000]})
            )
        self.control = ControlPlane(binary, source, pki, self.scratch).process
        self.proxies: list[Native] = []

    def proxy(self, host: world.Host) -> Native:
        self.proxies.append(Native(host, self.scratch, self.pki, self.binary, "ipv4"))
        wait_for(host.name, self.proxies[-1].ready)
        scale.quiet(self.control)
        return self.proxies[-1]

    def __enter__(self) -> "Mesh":
        return self

    def __exit__(self, *_: object) -> None:
        for process in [self.control, *(proxy.process for proxy in self.proxies)]:
            process.kill()
            process.wait()


def first_requests(mesh: Mesh) -> Json:
    """Each is on a new connection to a service that the client has not called. The first of all is left out."""
    mesh.proxy(SERVER)
    client, times = mesh.proxy(CLIENT), []
    for index in range(CALLED + 1):
        with network.connect(CLIENT.name, (f"10.97.0.{index + 1}", 80)) as connection:
            times.append(get(connection, f"api-{index}"))
        time.sleep(0.1)
    rss, peak = (round(kilobytes(client, field) / 1024, 1) for field in ["VmRSS", "VmHWM"])
    return {
        "first_request_ms": round(statistics.median(times[1:]), 2),
        "slowest_ms": round(max(times[1:]), 2),
        "rss_mb": rss,
        "peak_mb": peak,
    }


def routing(mesh: Mesh, routes: int, hosts: int) -> Json:
    mesh.proxy(SERVER)
    edge, figures = mesh.proxy(EDGE), {}
    with network.connect(EDGE.name, (EDGE.ip, 8080)) as connection:
        for name, number in {"first_route_us": 0, "last_route_us": routes - 1}.items():
            host = f"site-{number // 50 % hosts}.example.com"
            figures[name] = round(statistics.median(get(connection, host, f"/area-{number}/") for _ in range(2000)) * 1000, 0)
    return figures | {"rss_mb": round(kilobytes(edge) / 1024, 1), "peak_mb": round(kilobytes(edge, "VmHWM") / 1024, 1)}


def idle(mesh: Mesh, count: int, kind: str) -> Json:
    """Each connection carries one request and is then left open."""
    proxies = {"server": mesh.proxy(SERVER), "client": mesh.proxy(CLIENT)}
    context = ssl.create_default_context(cafile=mesh.pki.folder / "web/root-cert.pem")
    context.load_cert_chain(mesh.pki.folder / "web/cert-chain.pem", mesh.pki.folder / "web/key.pem")
    context.check_hostname = False
    context.set_alpn_protocols(["istio-http/1.1", "istio"] if kind == "mesh_tls" else [])

    def open_one() -> socket.socket:
        if kind == "mesh_tls":
            connection: socket.socket = context.wrap_socket(network.connect(EDGE.name, (SERVER.ip, 8080)))
        else:
            connection = network.connect(CLIENT.name, ("10.97.0.1", 9000 if kind == "tcp" else 80))
        if kind == "http2":
            connection.sendall(HTTP2_GET)
            answer = b""
            while not answer.endswith(b"ok"):
                answer += connection.recv(4096) or sys.exit("the proxy closed an HTTP/2 connection")
        else:
            get(connection, "api-0")
        return connection

    held = [open_one() for _ in range(10)]
    before = {name: kilobytes(proxy) for name, proxy in proxies.items()}
    held += [open_one() for _ in range(count)]
    figures = {f"{name}_kb_each": round((kilobytes(proxy) - before[name]) / count, 1) for name, proxy in proxies.items()}
    for connection in held:
        connection.close()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--control", default="lateen", type=lambda name: os.path.abspath(shutil.which(name) or name))
    parser.add_argument("--services", type=int, default=10_000)
    parser.add_argument("--routes", type=int, default=5000)
    parser.add_argument("--connections", type=int, default=10_000)
    parser.add_argument("--workloads", type=int, default=50_000)
    parser.add_argument("only", nargs="*", help="the starts of the measurements' names")
    options = parser.parse_args()
    network.isolate()
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    world.replace([CLIENT, SERVER, EDGE, node_footprint.PROXY], {})
    world.OUTSIDE_NAMES.clear()
    with tempfile.TemporaryDirectory(prefix="meshcheck-") as folder:
        scratch = Path(folder)
        network.build(scratch)
        pki = Pki(scratch / "pki")
        (scratch / "nginx.conf").write_text(NGINX.format(scratch))
        start(["ip", "netns", "exec", SERVER.name, "nginx", "-c", scratch / "nginx.conf"], scratch / "nginx.log")

        def report(name: str, items: Callable[[], list[Json]], measure: Callable[..., Json], *arguments: object) -> None:
            if name.startswith(tuple(options.only) or ""):
                with Mesh(options.control, scratch, pki, items()) as mesh:
                    print(json.dumps({"name": name} | measure(mesh, *arguments)), flush=True)

        def others() -> list[Json]:
            return [item for index in range(options.services) for item in scale.service(index)[1]]

        report("sidecar, all loaded", list, first_requests)
        report("sidecar, on demand", others, first_requests)
        for hosts in [1, options.routes // 50]:
            report(f"gateway, {hosts} hosts", partial(gateway, options.routes, hosts), routing, options.routes, hosts)
        for kind in ["http1", "http2", "tcp", "mesh_tls"]:
            report(f"idle, {kind}", list, idle, options.connections, kind)
        if "node".startswith(tuple(options.only) or ""):
            print(json.dumps({"name": "node"} | node_footprint.measure(options.control, scratch, pki, options.workloads)))


if __name__ == "__main__":
    main()
