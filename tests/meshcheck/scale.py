"""Measures a control plane under a fleet of simulated sidecars. See README.md."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import network
import world
from pki import Pki
from planes import CRDS, ControlPlane, Folder, Kubernetes
from world import Json

HERE = Path(__file__).resolve().parent
PER_NAMESPACE = 20
KINDS = ["route", "endpoint", "policy", "service"]


def service(index: int) -> tuple[list[world.Host], list[Json]]:
    """A Service with a pod of each of two versions; every fifth has subsets and a route."""
    name, space = f"app-{index}", f"team-{index // PER_NAMESPACE}"
    spec: Json = {"clusterIP": f"10.96.{1 + index // 250}.{1 + index % 250}", "selector": {"app": name}}
    subsets = [{"name": version, "labels": {"version": version}} for version in ["v1", "v2"]]
    hosts = [
        world.Host(f"{name}-{version}", f"10.{n}.{index // 250}.{1 + index % 250}", space, name, labels, "sidecar")
        for n, version in [(101, "v1"), (102, "v2")]
        for labels in [{"app": name, "version": version}]
    ]
    items = [world.manifest(f"Service {space}/{name}", spec | {"ports": [world.port("http", 80, 8080)]})]
    items += [world.pod(host) for host in hosts]
    if index % 5 == 0:
        items.append(world.manifest(f"DestinationRule {space}/{name}", {"host": name, "subsets": subsets}))
        items.append(route(index, "first"))
    return hosts, items


def route(index: int, marker: str) -> Json:
    legs = [{"destination": {"host": f"app-{index}", "subset": version}, "weight": 50} for version in ["v1", "v2"]]
    spec = {"hosts": [f"app-{index}"], "http": [{"headers": {"request": {"set": {"x-mark": marker}}}, "route": legs}]}
    return world.manifest(f"VirtualService team-{index // PER_NAMESPACE}/app-{index}", spec)


def changes(turn: int, hosts: list[world.Host]) -> dict[str, tuple[list[Json], str, int]]:
    """Each kind of change: the objects to write, a text that shows its arrival, and how many sidecars get it."""
    marker, ip = f"mark-{turn}-end", f"10.103.{turn}.111"
    added = world.Host(f"app-1-extra-{turn}", ip, "team-0", "app-1", {"app": "app-1", "version": "v1"}, "sidecar")
    policy = {"selector": {"matchLabels": {"app": "app-2"}}, "rules": [{"to": [{"operation": {"paths": [f"/{marker}"]}}]}]}
    new = {"clusterIP": f"10.96.200.{turn + 1}", "selector": {"app": "none"}, "ports": [world.port("http", 80)]}
    return {
        "route": ([route(0, marker)], marker, len(hosts)),
        "endpoint": ([world.pod(added)], ip, len(hosts)),
        "policy": ([world.manifest("AuthorizationPolicy team-0/app-2", policy)], f"/{marker}", 2),
        "service": ([world.manifest(f"Service team-0/new-{turn}", new)], f"new-{turn}.team-0.svc.cluster.local:80", len(hosts)),
    }


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    return time.clock_gettime((~process.pid << 3) | 2)  # the process's own CPU clock


def peak_megabytes(process: subprocess.Popen[bytes]) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return round(int(status.split("VmHWM:")[1].split()[0]) / 1024)


def quiet(process: subprocess.Popen[bytes]) -> None:
    """Waits until the process has used under a tenth of a core for half a second."""
    for _ in range(240):
        before = cpu_seconds(process)
        time.sleep(0.5)
        if cpu_seconds(process) - before < 0.05:
            return


class Fleet:
    def __init__(self, binary: Path) -> None:
        self.process = subprocess.Popen([binary, "127.0.0.1:15010"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, text: str) -> Any:
        print(text, file=self.process.stdin, flush=True)
        return self.answer()

    def answer(self) -> Any:
        assert self.process.stdout
        return json.loads(self.process.stdout.readline())


def measure(options: argparse.Namespace, scratch: Path) -> Json:
    network.run(f"ip addr add {world.ROUTER}/32 dev lo")
    pki = Pki(scratch / "pki")
    source = Folder(scratch) if options.source == "files" else Kubernetes(scratch, pki, CRDS)
    built = [service(index) for index in range(options.services)]
    spaces = ["istio-system", *(f"team-{n}" for n in range(-(-options.services // PER_NAMESPACE)))]
    items = [*map(world.namespace, spaces), world.node("a"), world.mesh_config({})]
    items += [item for _, some in built for item in some]
    source.set(items)
    everyone = [host for some, _ in built for host in some]
    hosts = everyone[:6] + everyone[6 :: max(1, len(everyone) // options.sidecars)][: options.sidecars - 6]

    control = ControlPlane(options.control, source, pki, scratch).process
    quiet(control)
    figures: Json = {"services": options.services, "sidecars": len(hosts), "load_cpu_s": round(cpu_seconds(control), 2)}
    fleet, started, before = Fleet(options.fleet), time.time(), cpu_seconds(control)
    first = fleet.ask("".join(f"sidecar~{h.ip}~{h.name}.{h.namespace}~{h.namespace}.svc.cluster.local\n" for h in hosts))
    quiet(control)
    figures["connect"] = {
        "s": round(first["at"] - started, 2),
        "cpu_s": round(cpu_seconds(control) - before, 2),
        "kb_each": first["bytes"] // 1024 // len(hosts),
    }
    samples: dict[str, list[tuple[float, float]]] = {}
    for turn in range(options.turns):
        for kind in options.changes:
            changed, marker, count = changes(turn, hosts)[kind]
            fleet.ask(f"{marker} {count}")
            items = list({world.key(item): item for item in items + changed}.values())
            before = cpu_seconds(control)
            source.set(items)
            arrived = fleet.answer()["at"]
            quiet(control)
            samples.setdefault(kind, []).append((arrived - source.written, cpu_seconds(control) - before))
    for kind, pairs in samples.items():
        delay, cpu = (round(statistics.median(column) * 1000, 1) for column in zip(*pairs, strict=True))
        figures[kind] = {"ms": delay, "cpu_ms": cpu}
    return figures | {"peak_mb": peak_megabytes(control)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--control", default="lateen", type=lambda name: os.path.abspath(shutil.which(name) or name))
    parser.add_argument("--source", choices=["files", "kubernetes"], default="files")
    parser.add_argument("--services", type=int, default=1000)
    parser.add_argument("--sidecars", type=int, default=500)
    parser.add_argument("--turns", type=int, default=3, help="how often each kind of change is made")
    parser.add_argument("--changes", nargs="+", choices=KINDS, default=KINDS)
    options = parser.parse_args()
    options.fleet = Path.home() / ".cache/meshcheck-fleet"
    if not os.environ.get("MESHCHECK_ISOLATED"):
        subprocess.run(["go", "build", "-buildvcs=false", "-o", options.fleet], cwd=HERE / "fleet", check=True)
    network.isolate()
    scratch = Path(tempfile.mkdtemp(prefix="meshcheck-"))
    print(json.dumps(measure(options, scratch)))
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main()
