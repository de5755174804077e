"""Istio's Bookinfo manifests, unchanged, with a Pod for each Deployment: every example's routes in real Envoy."""

import argparse
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml

import harness
import network
import world
from harness import expect, passed
from lab import Lab
from planes import CRDS
from world import HOSTS, Host, Json, port

SAMPLE = CRDS.parent / "samples/bookinfo"
PLATFORM = [
    f"platform/kube/bookinfo{part}"
    for part in ["", "-versions", "-details-v2", "-ratings-v2", "-ratings-v2-mysql", "-ratings-v2-mysql-vm"]
]
INGRESS, GATEWAY = {"istio": "ingressgateway"}, {"gateway.networking.k8s.io/gateway-name": "bookinfo-gateway"}
# What the examples expect of the cluster around them.
SURROUNDINGS = [
    Host("ingress", "10.244.2.1", "istio-system", "ingress", INGRESS, "gateway"),
    Host("gateway", "10.244.2.2", "default", "gateway", GATEWAY, "gateway"),
    Host("solver", "10.244.2.3", "istio-system", labels={"app": "solver"}, ports={8089: "http"}),
    HOSTS["out-1"],
    HOSTS["out-2"],
]
SERVICES = {
    "istio-system/istio-ingressgateway": ("10.96.0.2", INGRESS, [port("http", 80, 8080)]),
    "default/bookinfo-gateway-istio": ("10.96.0.3", GATEWAY, [port("http", 80)]),
    "istio-system/cert-manager-resolver": ("10.96.0.4", {"app": "solver"}, [port("http", 8089)]),
}
# The manifests give their Services no address, so a sidecar tells them apart by the Host header alone.
ANY_SERVICE = "10.96.0.9"


def pods() -> Iterator[Host]:
    items = [item for name in PLATFORM for item in yaml.safe_load_all((SAMPLE / f"{name}.yaml").read_text()) if item]
    for number, item in enumerate((item for item in items if item["kind"] == "Deployment"), 10):
        template = item["spec"]["template"]
        account, labels = template["spec"].get("serviceAccountName", "default"), template["metadata"]["labels"]
        yield Host(item["metadata"]["name"], f"10.244.1.{number}", "default", account, labels, "sidecar", ports={9080: "http"})


class Bookinfo(Lab):
    def enter(self, stage: Json, family: str) -> None:
        folder, draft = self.scratch / "config", self.scratch / "draft"
        wanted = {folder / f"sample.{name.replace('/', '.')}.yaml": name for name in [*PLATFORM, *stage["apply"]]}
        present = set(folder.glob("sample.*"))
        for file in present - wanted.keys():
            file.unlink()
        for file in (file for file in wanted if file not in present):
            shutil.copyfile(SAMPLE / f"{wanted[file]}.yaml", draft)
            draft.rename(file)
        print("    ", " ".join(stage["apply"]) or "no example", flush=True)

    def settle(self, checks: list[Json]) -> list[str]:
        return super().settle([check | {"via": ANY_SERVICE} if ":9080/" in check["to"] else check for check in checks])


def test(binary: Path, scratch: Path) -> None:
    stages = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
    examples = {f"{folder}/{file.stem}" for folder in ["networking", "gateway-api"] for file in (SAMPLE / folder).glob("*.yaml")}
    untried = examples - {name for stage in stages for name in stage["apply"]}
    expect(not untried, f"no stage applies {sorted(untried)}")
    world.replace([*pods(), *SURROUNDINGS], SERVICES)
    world.OUTSIDE_NAMES["www.googleapis.com"] = "out-2"
    options = argparse.Namespace(control=binary, source="files", proxy="envoy", xds="delta", patience=60)
    faults = Bookinfo(options, scratch).run(stages[0] | {"then": stages[1:]})
    expect(not faults, "\n     ".join(faults))
    passed(f"all {len(examples)} of Bookinfo's examples")


if __name__ == "__main__":
    if not SAMPLE.is_dir():
        print(f"skipped: Bookinfo's manifests are not in {SAMPLE}")
        sys.exit()
    network.isolate()
    harness.run(test)
