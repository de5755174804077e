"""Capture, the agent and the CA together, with real Envoy and gRPC: renewal, root rotation, an outage, probes and DNS."""

import json
import os
import ssl
import subprocess
import sys
from functools import partial
from ipaddress import ip_address, ip_network
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.exceptions import InvalidSignature

import harness
import network
import world
from apps import Apps
from harness import expect, passed
from pki import ISSUER, Pki
from planes import ControlPlane, Folder, start, wait_for
from pods import capture, inside, start_agent
from probe import Prober
from steady import Steady, kept_http, kept_tcp, new_connections
from world import HOSTS, SERVICES, Host, Json

HERE = Path(__file__).resolve().parent
PATIENCE = 60
BRIEF = {"SECRET_TTL": "10s"}
PROXYLESS = BRIEF | {"DISABLE_ENVOY": "true"}
PROBES = {
    "/app-health/app/readyz": {"httpGet": {"path": "/ready", "port": 8080}},
    "/app-health/app/livez": {"httpGet": {"path": "/", "port": 8080, "httpHeaders": [{"name": "x-status", "value": "503"}]}},
}
# The certificates of batch and db last a day: only a rotation replaces them, and they outlive the outage.
AGENTS = {
    "web": BRIEF,
    "api-v1": BRIEF | {"ISTIO_KUBE_APP_PROBERS": json.dumps(PROBES)},
    "batch": {"ISTIO_META_DNS_CAPTURE": "true"},
    "db-0": {},
    "ledger": PROXYLESS,
    "rpc": PROXYLESS,
    "guest": PROXYLESS,
}
BRIEF_PAIR = [{"from": "web", "to": "http://api/", "peer": "shop/web"}, {"from": "web", "to": "tcp://api:9000"}]
LASTING_PAIR = [
    {"from": "batch", "to": "http://db.shop:8080/", "peer": "jobs/batch"},
    {"from": "batch", "to": "tcp://db.shop:5432"},
]
SERVERS = {"api-v1": 9000, "db-0": 5432}


def issued_by(certificate: x509.Certificate, root: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(root)
    except (ValueError, InvalidSignature):
        return False
    return True


class Mesh:
    def __init__(self, binary: Path, scratch: Path) -> None:
        self.binary, self.scratch = binary, scratch
        hosts = [HOSTS[name] for name in ["web", "api-v1", "batch", "db-0", "rpc", "old", "out-1", "out-2"]]
        hosts += [Host(name, f"10.244.1.{last}", "shop", name, {"app": name}) for name, last in [("ledger", 41), ("guest", 42)]]
        services = {name: SERVICES[name] for name in ["shop/api", "shop/db"]}
        world.replace(hosts, services | {"shop/ledger": ("10.96.0.41", {"app": "ledger"}, [world.port("grpc", 7070)])})
        network.build(scratch, captured=False)
        (scratch / "resolv.conf").write_text("nameserver 10.96.0.53\noptions timeout:1\n")
        self.pki = Pki(scratch / "pki")
        self.prober = Prober(Apps(self.pki), self.pki, scratch)
        source = Folder(scratch)
        source.set(world.objects({"config": yaml.safe_load((HERE / "identity.yaml").read_text())}, self.pki))
        (scratch / "jwks").write_text(self.pki.jwks)
        self.control = ControlPlane(
            binary, source, self.pki, scratch, ["--token-issuer", ISSUER, "--token-jwks", scratch / "jwks"]
        )
        for name, settings in AGENTS.items():
            if HOSTS[name].role:
                capture(binary, HOSTS[name], *(["--redirect-dns"] if "ISTIO_META_DNS_CAPTURE" in settings else []))
            start_agent(binary, HOSTS[name], self.pki, scratch, settings)

    def holds(self, *checks: Json) -> None:
        for check in checks:
            faults = list(self.prober.faults(check))
            expect(not faults, f"{check['from']} -> {check['to']}: {faults}")

    def is_true(self, check: Json) -> bool:
        return not list(self.prober.faults(check))

    def comes_true(self, *checks: Json) -> None:
        for check in checks:
            wait_for(check["to"], partial(self.is_true, check), PATIENCE)

    def python(self, host: str, *arguments: str | Path) -> str:
        environment = os.environ | {"GRPC_XDS_BOOTSTRAP": str(self.scratch / host / "grpc.json")}
        with open(self.scratch / f"{host}-app.log", "ab") as log:
            command = [*inside(host), sys.executable, *arguments]
            return subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True).stdout.strip()

    def handshake(self, server: str) -> tuple[x509.Certificate, bool]:
        """The server's certificate, and whether it lets in a client whose own is under the first root."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.set_alpn_protocols(["istio"])
        context.load_cert_chain(self.pki.folder / "web/cert-chain.pem", self.pki.folder / "web/key.pem")
        with network.connect("old", (HOSTS[server].ip, SERVERS[server])) as plain, context.wrap_socket(plain) as secure:
            certificate = x509.load_der_x509_certificate(secure.getpeercert(binary_form=True) or b"")
            try:
                return certificate, bool(secure.recv(1))
            except (ssl.SSLError, ConnectionError):
                return certificate, False

    def rotate(self, *flags: str) -> x509.Certificate:
        """Returns the only root that is left."""
        folder = self.pki.folder / "ca"
        command = [self.binary, "ca", "rotate", "--ca-dir", folder, "--settle", "1s", "--timeout", f"{PATIENCE}s", *flags]
        expect(start(command, self.scratch / "rotate.log").wait() == 0, "lateen ca rotate failed")
        roots = x509.load_pem_x509_certificates((folder / "root-cert.pem").read_bytes())
        expect(len(roots) == 1, f"{len(roots)} roots are left")
        return roots[0]


def ready(*hosts: str) -> list[Json]:
    return [{"from": "old", "to": f"http://{HOSTS[host].ip}:15021/healthz/ready", "count": 1} for host in hosts]


def probes(mesh: Mesh) -> None:
    mesh.comes_true(*ready(*AGENTS), *BRIEF_PAIR, *LASTING_PAIR)
    mesh.holds(
        {"from": "old", "to": "http://api-v1:8080/ready", "fails": True},
        {"from": "old", "to": "http://api-v1:15020/app-health/app/readyz"},
        {"from": "old", "to": "http://api-v1:15020/app-health/app/livez", "status": 503},
    )
    passed("agents start from tokens; probes get through where plaintext does not")


def names(mesh: Mesh) -> None:
    for name, server in {"first.example.org": "out-1", "second.example.org": "out-2"}.items():
        address = mesh.python("batch", "-c", f"import socket; print(socket.gethostbyname('{name}'))")
        expect(address and ip_address(address) in ip_network("240.240.0.0/16"), f"{name} resolves to {address!r}")
        mesh.holds({"from": "batch", "to": f"tcp://{address}:5672", "by": server})
    passed("two ServiceEntries on one port are told apart by their allocated addresses")


def proxyless(mesh: Mesh) -> None:
    def call(client: str, method: str, target: str = "xds:///ledger.shop.svc.cluster.local:7070") -> str:
        return mesh.python(client, HERE / "grpc_app.py", "call", target, method)

    identity = "spiffe://cluster.local/ns/shop/sa/"
    wait_for("the gRPC server", lambda: call("rpc", "Erase") == f"{identity}rpc", PATIENCE)
    answers = [call("guest", "Read"), call("guest", "Erase"), call("old", "Read", f"{HOSTS['ledger'].ip}:7070")]
    expect(answers == [f"{identity}guest", "PERMISSION_DENIED", "UNAVAILABLE"], f"gRPC answered {answers}")
    passed("proxyless gRPC has mutual TLS, obeys DENY and refuses plaintext")


def rotation(mesh: Mesh) -> None:
    def all_are_under(root: x509.Certificate) -> None:
        for server in SERVERS:
            certificate, admitted = mesh.handshake(server)
            expect(issued_by(certificate, root), f"{server}'s certificate is not under the current root")
            expect(admitted == (root == first), f"{server} {'admits' if admitted else 'refuses'} a client under the first root")

    flows = [new_connections(mesh.prober, check) for check in [*BRIEF_PAIR, *LASTING_PAIR]]
    steady = Steady([*flows, kept_http("web", "api", 80), kept_tcp("web", "api", 9000), kept_tcp("batch", "db.shop", 5432)])
    first = x509.load_pem_x509_certificate(mesh.pki.mesh.pem)
    all_are_under(first)
    serials: set[int] = set()

    def renewed_twice() -> bool:
        serials.add(mesh.handshake("api-v1")[0].serial_number)
        return len(serials) > 2

    wait_for("a second renewal", renewed_twice, PATIENCE)
    second = mesh.rotate()
    expect(second != first, "the root is the same")
    all_are_under(second)
    passed("certificates are renewed, and move to a new root")
    proxyless(mesh)
    expect(mesh.rotate("--rollback") == first, "the first root is not back")
    all_are_under(first)
    passed(f"a rollback restores the old root; none of {steady.finish()} requests was lost")


def outage(mesh: Mesh) -> None:
    steady = Steady([new_connections(mesh.prober, check) for check in [*LASTING_PAIR, *ready("batch", "db-0")]])
    mesh.control.stop()
    names(mesh)
    unready = ready("api-v1")[0] | {"status": 503}
    mesh.comes_true(unready)
    mesh.control.start()
    mesh.comes_true(*ready(*AGENTS), *BRIEF_PAIR)
    steady.finish()
    passed("agents serve on without the control plane, and those whose certificates expired recover")


def test(binary: Path, scratch: Path) -> None:
    mesh = Mesh(binary, scratch)
    probes(mesh)
    names(mesh)
    server = [*inside("ledger"), sys.executable, HERE / "grpc_app.py", "serve", "0.0.0.0:7070"]
    start(server, scratch / "ledger-app.log", env=os.environ | {"GRPC_XDS_BOOTSTRAP": str(scratch / "ledger/grpc.json")})
    proxyless(mesh)
    rotation(mesh)
    outage(mesh)


if __name__ == "__main__":
    network.isolate()
    harness.run(test)
