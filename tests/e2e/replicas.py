"""Two replicas of `lateen control` on a real API server: what they write to it, and which of them does."""

import base64
import http.client
import json
import os
import signal
import ssl
import subprocess
import time
from pathlib import Path

import kubelab
from harness import expect, passed
from kubelab import KUBE_LAB, ROOT, apply, attempt, eventually, get, kubectl, leader, output, until
from pki import Authority, key_pem
from planes import schemaless_crds
from world import Json, manifest

NAMES = ["first", "second"]
SERVICE = manifest("Service default/api", {"ports": [{"name": "http", "port": 80}]})
ROUTE = {"hosts": ["api"], "http": [{"route": [{"destination": {"host": "api"}}]}]}
SECRET: Json = {"apiVersion": "v1", "kind": "Secret"}


class Replicas:
    def __init__(self, binary: Path, scratch: Path) -> None:
        self.binary, self.scratch = binary, scratch
        self.running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str) -> None:
        host = f"127.0.0.{NAMES.index(name) + 1}"
        ports = {"secure": 15012, "plaintext": 15010, "monitoring": 15014, "webhook": 15017}
        flags = [f"--{kind}-addr={host}:{port}" for kind, port in ports.items()]
        os.environ["POD_NAME"] = name
        self.running[name] = kubelab.start_control(self.binary, self.scratch, *flags, log=f"{name}.log")

    def stop(self, name: str, how: signal.Signals = signal.SIGKILL) -> None:
        process = self.running.pop(name)
        process.send_signal(how)
        process.wait()

    def stop_all(self) -> None:
        for name in list(self.running):
            self.stop(name)


def root_in(namespace: str) -> str:
    return str(get("configmap", "istio-ca-root-cert", "-n", namespace)["data"]["root-cert.pem"])


def said(conditions: list[Json]) -> dict[str, str]:
    return {each["type"]: f"{each['status']} {each['reason']}" for each in conditions}


def comes_to_say(name: str, **expected: str) -> list[Json]:
    def conditions() -> list[Json]:
        status = get(name).get("status", {})
        return list(status["parents"][0]["conditions"] if status.get("parents") else status.get("conditions", []))

    eventually(f"the status of {name}", lambda: expect(expected.items() <= said(conditions()).items(), conditions()), 30)
    return conditions()


def without_the_right_to_write(binary: Path, scratch: Path) -> None:
    kubectl("create", "clusterrole", "reader", "--verb=list,watch", "--resource=*.*")
    kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader")
    config = json.loads(kubectl("config", "view", "--raw", "-o", "json"))
    config["users"][0]["user"]["as"] = "reader"
    (scratch / "reader").write_text(json.dumps(config))
    ended = attempt(binary, "control", "--kubeconfig", scratch / "reader")
    [message] = [line for line in ended.stderr.splitlines() if "account needs" in line] or [""]
    expect(ended.returncode == 1 and "`create` on tokenreviews" in message and "leases" in message, ended.stderr)
    passed("an account that may only read is told all that it lacks, in one message")


def roots(replicas: Replicas) -> None:
    def store(name: str, files: dict[str, bytes], **fields: str) -> None:
        data = {key: base64.b64encode(value).decode() for key, value in files.items()}
        apply(SECRET | fields | {"metadata": {"name": name, "namespace": "istio-system"}, "data": data})

    def all_trust(authority: Authority, *namespaces: str) -> None:
        until("the root", lambda: all(root_in(name).strip() == authority.pem.decode().strip() for name in namespaces), 30)

    old, new = Authority("cluster.local"), Authority("company")
    kubectl("create", "namespace", "istio-system")
    files = {"ca-cert.pem": old.pem, "ca-key.pem": key_pem(old.key), "cert-chain.pem": b"", "root-cert.pem": b""}
    store("istio-ca-secret", files, type="istio.io/ca-root")
    for name in NAMES:
        replicas.start(name)
    kubectl("create", "namespace", "later")
    all_trust(old, "default", "later")
    kubectl("delete", "configmap", "istio-ca-root-cert", "-n", "later")
    all_trust(old, "later")
    passed("a root that Istio made is kept, and is put in every namespace")

    store(
        "cacerts", {"ca-cert.pem": new.pem, "ca-key.pem": key_pem(new.key), "cert-chain.pem": new.pem, "root-cert.pem": new.pem}
    )
    all_trust(new, "default", "later")
    passed("`cacerts` takes its place without a restart")


def statuses() -> None:
    apply(manifest("VirtualService default/a", ROUTE))
    comes_to_say("vs/a", Accepted="True Accepted", ResolvedRefs="False Unresolved")
    apply(SERVICE, manifest("VirtualService default/b", ROUTE), manifest("VirtualService default/c", {"hosts": ["a_b"]}))
    kubectl("wait", "vs/a", "--for=condition=ResolvedRefs", "--for=condition=Reconciled")
    shadowed = comes_to_say("vs/b", Shadowed="True Shadowed")
    expect("VirtualService default/a" in json.dumps(shadowed), shadowed)
    invalid = comes_to_say("vs/c", Accepted="False Invalid")
    expect("`a_b` is not a host name" in json.dumps(invalid), invalid)
    passed("an Istio resource's status says whether it is accepted, what it lacks, and what shadows it")

    listeners = [{"name": "http", "port": 80, "protocol": "HTTP"}]
    rules = [{"backendRefs": [{"name": "gone", "port": 80}]}]
    apply(
        manifest("KubeGateway default/g", {"gatewayClassName": "istio", "listeners": listeners}),
        manifest("KubeGateway default/foreign", {"gatewayClassName": "other", "listeners": listeners}),
        manifest("HTTPRoute default/r", {"parentRefs": [{"name": "g"}, {"name": "foreign"}], "rules": rules}),
    )
    comes_to_say("httproute/r", Accepted="True Accepted", ResolvedRefs="False BackendNotFound")
    gateways = "gateways.gateway.networking.k8s.io"
    comes_to_say(f"{gateways}/g", Accepted="True Accepted", Programmed="False AddressNotUsable")
    until("the route's count", lambda: get(f"{gateways}/g")["status"]["listeners"][0]["attachedRoutes"] == 1, 30)
    expect(len(get("httproute/r")["status"]["parents"]) == 1, "another controller's parent has our status")
    expect("listeners" not in get(f"{gateways}/foreign").get("status", {}), "another controller's Gateway has our status")
    passed("Gateway API's resources have their own conditions, and another controller's are left alone")


def quiet() -> None:
    def versions() -> list[str]:
        items = get("vs,httproute,gateways.gateway.networking.k8s.io,configmaps,secrets", "-A")["items"]
        return [f"{item['metadata']['name']} {item['metadata']['resourceVersion']}" for item in items]

    time.sleep(3)
    before = versions()
    time.sleep(6)
    expect(versions() == before, (before, versions()))
    passed("with nothing new to say, neither replica writes")


def missed_events(replicas: Replicas) -> None:
    """A restarted API server has no history, and answers an older watch with 410."""
    for process in replicas.running.values():
        process.send_signal(signal.SIGSTOP)
    output(KUBE_LAB, "restart-api-server")
    kubectl("delete", "vs/a")
    output(KUBE_LAB, "restart-api-server")
    for process in replicas.running.values():
        process.send_signal(signal.SIGCONT)
    comes_to_say("vs/b", Shadowed="False NotShadowed")
    passed("a deletion that no watch could report is found by listing again")


def succession(replicas: Replicas) -> None:
    for number, (how, seconds) in enumerate([(signal.SIGTERM, 8), (signal.SIGKILL, 30)]):
        until("a leader", lambda: leader() in NAMES, 30)
        old = leader()
        replicas.stop(old, how)
        until("a new leader", lambda: leader() in replicas.running, seconds)
        apply(manifest(f"Sidecar default/s{number}", {}))
        kubectl("wait", f"sidecar/s{number}", "--for=condition=Reconciled", "--timeout=30s")
        replicas.start(old)
    passed("a leader that is stopped hands over at once, and one that is killed is replaced")


def large_review() -> None:
    peer = http.client.HTTPSConnection("localhost", 15017, context=ssl.create_default_context(cadata=root_in("default")))
    peer.request("POST", "/validate", headers={"content-length": str(9 << 20)})
    response = peer.getresponse()
    expect((response.status, response.read()) == (413, b"a review may have 8 MiB\n"), response.status)
    passed("a webhook refuses a body that is too large, without reading it")


def install_crds(scratch: Path) -> None:
    """Gateway API's own, if they are at hand."""
    official = sorted((ROOT.parent / "shared/corpus/crds").glob("gateway.*.yaml"))
    for file in official or [schemaless_crds(scratch)]:
        kubectl("apply", "--server-side", "-f", file)
    kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=output("helm", "template", ROOT / "charts/base"))
    kubectl("wait", "crd", "--all", "--for=condition=Established")


def test(binary: Path, scratch: Path) -> None:
    install_crds(scratch)
    without_the_right_to_write(binary, scratch)
    replicas = Replicas(binary, scratch)
    try:
        roots(replicas)
        statuses()
        quiet()
        missed_events(replicas)
        succession(replicas)
        large_review()
    finally:
        replicas.stop_all()


if __name__ == "__main__":
    kubelab.run(test)
