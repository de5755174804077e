"""Holds what `lateen explain` says of a check against what the proxies did with it."""

import json
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import yaml

from probe import Observation
from world import HOSTS, OUTSIDE_NAMES, SERVICES, Json

Outcome = tuple[int | str | None, str | None]  # the status, or None for no answer; and the application that gave it

# With these an application or the timing decides the outcome.
STEERING = {"x-status", "x-sleep", "x-fail-first", "x-fail-on", "x-trailers-only"}
GRPC_CODES = {code.value[0]: code.name for code in grpc.StatusCode}
GRPC_CODE_OF_STATUS = {401: 16, 403: 7, 404: 14, 503: 14}
REFUSALS: dict[str, list[int | None]] = {"authorizer": [403], "keys": [401], "certificate": [503, None], "extension": []}
NEGLIGIBLE = 1e-6


def is_determined(check: Json) -> bool:
    return not (STEERING & check.get("headers", {}).keys() or "parallel" in check or "depends_on" in check)


class Predictor:
    def __init__(self, binary: Path, scratch: Path) -> None:
        self.binary, self.manifests = binary, scratch / "explained.yaml"
        self.tally: Counter[str] = Counter()
        self.addresses: dict[str, str] = {}  # of Pods and WorkloadEntries

    def faults(self, objects: list[Json], observations: list[Observation]) -> Iterator[str]:
        self.manifests.write_text(yaml.dump_all(objects, Dumper=yaml.CSafeDumper, sort_keys=False))
        self.addresses = {
            item["metadata"]["name"]: item["spec"].get("address") or item.get("status", {}).get("podIP")
            for item in objects
            if item["kind"] in ("Pod", "WorkloadEntry")
        }
        for seen in observations:
            self.tally["predicted" if is_determined(seen.check) else "not determined by configuration"] += 1
            if is_determined(seen.check):
                for fault in self.compare(seen):
                    yield f"{seen.check['from']} -> {seen.check['to']}: explain {fault}"

    def host(self, name: str) -> str:
        address = self.addresses.get(name, name)
        return OUTSIDE_NAMES.get(address) or next((host.name for host in HOSTS.values() if host.ip == address), name)

    def compare(self, seen: Observation) -> Iterator[str]:
        run = subprocess.run([self.binary, *arguments(seen), "-f", self.manifests], capture_output=True, text=True, check=False)
        if run.returncode:
            yield f"failed: {run.stderr.strip()}"
            return
        shares: dict[Outcome, float] = {}
        outcomes = json.loads(run.stdout)["outcomes"]
        for outcome in outcomes:
            ends = [(status, by and self.host(by)) for status, by in foreseen(outcome, seen.check["to"].startswith("xds:"))]
            for end in ends:
                shares[end] = shares.get(end, 0) + outcome["share"] / len(ends)
        # An application's status is its own.
        real = {(200, it["by"]) if it.get("by") else (it.get("status"), None) for it in seen.results}
        refusals = {(status, None) for outcome in outcomes for doubt in outcome["doubts"] for status in REFUSALS[doubt]}
        if real <= refusals:
            self.tally["of them refused as a doubt foresaw"] += 1
            return
        # A check that names who answers has sent enough to see them all.
        is_whole = bool(seen.check.keys() & {"by", "share"})
        calls = 1 if seen.check.get("sticky") else len(seen.results)
        due = {end for end, share in shares.items() if is_whole or (1 - share) ** calls < NEGLIGIBLE}
        if "Kubernetes sends it" in run.stdout:  # here, always to the first pod
            due.clear()
        if not due <= real <= shares.keys():
            yield f"said {shares}, and the proxies gave {real}"
        for name, wanted in seen.check.get("share", {}).items():
            share = sum(share for (_, by), share in shares.items() if by == name)
            if abs(share - wanted) > 0.011:
                yield f"gave {name} a share of {share}"


def arguments(seen: Observation) -> Iterator[str]:
    check, client = seen.check, HOSTS[seen.check["from"]]
    url = check["to"].replace("h2://", "http://", 1)
    yield from ["explain", url, "-o", "json", "--from", f"{client.namespace}/{client.name}" if client.namespace else client.ip]
    yield from (f"--resolve={name}={HOSTS[host].ip}" for name, host in OUTSIDE_NAMES.items())
    # Names in the cluster are left to `explain`.
    host = str(urlsplit(url).hostname)
    is_pod = host in HOSTS and not any(service.endswith(f"/{host}") for service in SERVICES)
    if seen.address and ("via" in check or ":" in seen.address or is_pod or host.endswith(".example.com")):
        yield f"--via={seen.address}"
    if not url.startswith("tcp:"):
        yield from (f"-H{name}: {value}" for name, value in [*seen.headers.items(), *check.get("repeated", {}).items()])
    flags = {"method": "--method", "sni": "--sni", "proxy_protocol": "--proxy-protocol"}
    yield from (f"{flag}={check[key] or ''}" for key, flag in flags.items() if key in check)
    if check.get("client_cert"):
        yield "--client-cert=client.example.org"
    if "tls" in check:
        yield "--tls-version=" + check["tls"].removeprefix("TLSv").replace("_", ".")


def foreseen(outcome: Json, is_proxyless: bool) -> Iterator[Outcome]:
    match outcome:
        case {"result": "delivered", "pods": [], "to": to}:
            yield 200, to
        case {"result": "delivered", "pods": pods}:
            yield from ((200, pod.split("/")[1]) for pod in pods)
        case {"result": "answered", "status": status}:
            yield GRPC_CODES[GRPC_CODE_OF_STATUS[status]] if is_proxyless else status, None
        case {"result": "aborted", "grpcStatus": code}:
            yield GRPC_CODES[code] if is_proxyless else 200, None
        case _:
            yield None, None
