"""Times `explain`, `analyze` and `diff` on a mesh, and on one ten times its size. See README.md."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import yaml

import world
from scale import PER_NAMESPACE, route, service
from world import Json


def policy(index: int, methods: list[str]) -> Json:
    space = f"team-{index // PER_NAMESPACE}"
    source = {"principals": [f"cluster.local/ns/{space}/sa/app-{index + 1}"]}
    rules = [{"from": [{"source": source}], "to": [{"operation": {"methods": methods}}]}]
    selector = {"matchLabels": {"app": f"app-{index}"}}
    return world.manifest(f"AuthorizationPolicy {space}/app-{index}", {"selector": selector, "rules": rules})


def write(folder: Path, items: list[Json]) -> Path:
    """A file for each namespace. Of two objects with one name, the later is kept."""
    files = defaultdict(list)
    for item in {world.key(item): item for item in items}.values():
        files[item["metadata"].get("namespace", "cluster")].append(item)
    folder.mkdir(parents=True)
    for name, held in files.items():
        (folder / f"{name}.yaml").write_text(yaml.dump_all(held, Dumper=yaml.CSafeDumper, sort_keys=False))
    return folder


def commands(folder: Path, services: int) -> dict[str, list[str | Path]]:
    items = [item for index in range(services) for item in service(index)[1]]
    items += [policy(index, ["GET"]) for index in range(0, services, 5)]
    items += [world.namespace(f"team-{index // PER_NAMESPACE}") for index in range(0, services, PER_NAMESPACE)]
    strict = world.manifest("PeerAuthentication istio-system/default", {"mtls": {"mode": "STRICT"}})
    old = write(folder / "old", items)
    small = write(folder / "small", [*items, route(0, "second"), policy(0, ["GET", "POST"])])
    return {
        "explain": ["explain", "-f", old, "--from", "team-0/app-1", "http://app-0/"],
        "analyze": ["analyze", "--use-kube=false", "--all-namespaces", old],
        "diff of a route and a policy": ["diff", old, small],
        "diff of STRICT for the mesh": ["diff", old, write(folder / "wide", [*items, strict])],
    }


def seconds(command: list[str | Path]) -> float:
    started = time.perf_counter()
    run = subprocess.run(command, capture_output=True, check=False)
    if run.returncode not in (0, 79):
        raise SystemExit(run.stderr.decode())
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--control", default="lateen", help="the lateen binary")
    parser.add_argument("--services", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="answers-") as scratch:
        small, large = (commands(Path(scratch, str(size)), size) for size in [options.services, 10 * options.services])
        for name in small:
            rounds = [[seconds([options.control, *it[name]]) for it in [small, large]] for _ in range(options.rounds)]
            first, second = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name:30} {first:6.3f} s; ten times the mesh {second:6.2f} s, {second / first:4.1f} times as long")


if __name__ == "__main__":
    main()
