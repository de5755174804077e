"""Runs examples/split on free loopback ports, edits its weights, and shows what real Envoy makes of them."""

import http.client
import re
import socket
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

import harness
from apps import spawn
from harness import expect
from planes import start, wait_for
from proxies import envoy_binary

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/split"
GATEWAY, ADMIN, XDS = 8080, 15000, 15010
VERSIONS = {"v1": ("127.0.0.11", 9001), "v2": ("127.0.0.12", 9002)}
WEIGHTS = [10, 25, 50, 90, 100]  # of v2, after the example's own 0
REQUESTS, SECONDS, WIDTH = 600, 2.2, 30


def serve(version: str, address: str) -> int:
    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self) -> None:
            self.wfile.write(f"HTTP/1.1 200 OK\r\ncontent-length: {len(version)}\r\n\r\n{version}".encode())

    server = ThreadingTCPServer((address, 0), Handler)  # HTTPServer would ask DNS for its own name
    server.daemon_threads = True
    spawn(server.serve_forever)
    return server.server_address[1]


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def listens(port: int) -> bool:
    with socket.create_connection(("127.0.0.1", port)):
        return True


def copy_example(folder: Path, ports: dict[int, int]) -> None:
    (folder / "mesh").mkdir()
    for file in EXAMPLE.rglob("*.yaml"):
        text = re.sub(r"\b\d{4,5}\b", lambda number: str(ports.get(int(number[0]), number[0])), file.read_text())
        (folder / file.relative_to(EXAMPLE)).write_text(text)


def get(peer: http.client.HTTPConnection, path: str = "/") -> str:
    try:
        peer.request("GET", path)
        return peer.getresponse().read().decode()
    except OSError:
        peer.close()
        raise


def reweigh(folder: Path, weight: int, admin: http.client.HTTPConnection) -> float:
    """Seconds from saving the file until Envoy has the new route."""
    route, draft, weights = folder / "mesh/route.yaml", folder / "draft", iter([100 - weight, weight])
    draft.write_text(re.sub(r"weight: \d+", lambda _: f"weight: {next(weights)}", route.read_text()))
    reloads = "/stats?filter=rds.*config_reload$"
    before, saved = get(admin, reloads), time.monotonic()
    draft.rename(route)
    while get(admin, reloads) == before:
        expect(time.monotonic() < saved + 30, "the change did not reach Envoy")
        time.sleep(0.0005)
    return time.monotonic() - saved


def measure(gateway: http.client.HTTPConnection, weight: int, note: str) -> None:
    answers: Counter[str] = Counter()
    started = time.monotonic()
    for sent in range(1, REQUESTS + 1):
        answers[get(gateway)] += 1
        share = answers["v2"] / sent
        if sent == REQUESTS or (sent % 20 == 0 and sys.stdout.isatty()):
            bar = ("█" * round(share * WIDTH)).rjust(WIDTH, "░")
            line = f"  {100 - weight:3}:{weight:<3}   v1 {1 - share:4.0%} {bar} {share:4.0%} v2   {note}".rstrip()
            print(line, end="\n" if sent == REQUESTS else "\r", flush=True)
        time.sleep(max(0, started + SECONDS * sent / REQUESTS - time.monotonic()))
    # Five standard deviations, and one request that may have set out before Envoy's worker had the route.
    allowed = 5 * (REQUESTS * weight * (100 - weight)) ** 0.5 / 100 + 1
    is_right = answers.keys() <= VERSIONS.keys() and abs(answers["v2"] - REQUESTS * weight / 100) <= allowed
    expect(is_right, f"the split is wrong: {dict(answers)}")


def demo(binary: Path, scratch: Path) -> None:
    ports = {port: serve(version, address) for version, (address, port) in VERSIONS.items()}
    ports |= dict(zip([GATEWAY, ADMIN, XDS], free_ports(3), strict=True))
    copy_example(scratch, ports)
    with ExitStack() as stack:

        def launch(name: str, *command: object) -> None:
            process = start(command, scratch / f"{name}.log")
            stack.callback(process.wait)
            stack.callback(process.kill)

        def client(port: int) -> http.client.HTTPConnection:
            return stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", ports[port], timeout=30)))

        addresses = f"--plaintext-addr 127.0.0.1:{ports[XDS]} --secure-addr 127.0.0.1:0 --monitoring-addr 127.0.0.1:0"
        launch("control", binary, "control", "--config", scratch / "mesh", *addresses.split())
        wait_for("the control plane", lambda: listens(ports[XDS]), 30)
        launch("envoy", envoy_binary(), "-c", scratch / "envoy.yaml", "--concurrency", 1, "--disable-hot-restart")
        gateway, admin = client(GATEWAY), client(ADMIN)
        wait_for("Envoy", lambda: get(gateway) == "v1", 30)
        print(f"\nlateen drives a real Envoy on 127.0.0.1:{ports[GATEWAY]}. Each line is an edit to a VirtualService.\n")
        print(f"  weights   where {REQUESTS} requests went{'':23}from saving to Envoy")
        measure(gateway, 0, "")
        for weight in WEIGHTS:
            measure(gateway, weight, f"{reweigh(scratch, weight, admin) * 1000:.0f} ms")
    print("\nThe mesh is plain Istio manifests in examples/split, whose README shows how to run it yourself.")


if __name__ == "__main__":
    harness.run(demo)
