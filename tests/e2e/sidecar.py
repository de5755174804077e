"""A mesh installed with Helm on two real nodes: what it does for an application, and what that application survives."""

import http.client
import json
import re
import socket
import ssl
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import kubelab
import shop
from harness import expect, passed
from injected import load_images
from kubelab import PATIENCE, ROOT, apply, eventually, get, kubectl, leader, output, until
from pki import Authority
from pod_app import Load, call
from shop import CLIENTS, Client, Json, resource, rolled_out

NETWORKING, SECURITY = "networking.istio.io/v1", "security.istio.io/v1"
HOST = "shop.example.com"
VALUES = ["--set", "global.tag=test", "--set", "replicaCount=2", "--set", "global.proxy.resources.requests.cpu=10m"]


def install() -> None:
    def helm(release: str, chart: str, namespace: str, *values: str) -> None:
        output("helm", "install", release, ROOT / "charts" / chart, "-n", namespace, "--create-namespace", "--wait", *values)

    helm("base", "base", "istio-system")
    helm("istiod", "control", "istio-system", *VALUES)
    helm("istio-ingress", "gateway", "edge")
    kubectl("create", "namespace", "shop")
    kubectl("label", "namespace", "shop", "istio-injection=enabled")
    apply(*shop.manifests())
    rolled_out("shop", "api-v1", "api-v2", *CLIENTS)
    rolled_out("default", "stranger")
    passed("helm installs the mesh and a gateway, and a label gives a namespace sidecars")


def enact(*resources: Json) -> None:
    """Returns when every proxy has acknowledged them, so that the very next request must obey."""
    apply(*resources)
    for each in resources:
        name = f"{each['kind']}.{each['apiVersion'].split('/')[0]}/{each['metadata']['name']}"
        kubectl("wait", name, "-n", each["metadata"]["namespace"], "--for=condition=Reconciled", f"--timeout={PATIENCE}s")


def split(v1: int, v2: int) -> Json:
    legs = [{"destination": {"host": "api", "subset": name}, "weight": share} for name, share in [("v1", v1), ("v2", v2)]]
    spec = {"hosts": ["api", HOST], "gateways": ["mesh", "edge/public"], "http": [{"route": legs}]}
    return resource(NETWORKING, "VirtualService", "api", spec)


def all_answer(expected: set[str], path: str = "/") -> None:
    for name in CLIENTS:
        seen = Client(name).call(path, 40)
        expect(set(seen) == expected, f"{name} got {seen} from {path}, not {expected}")


def policies() -> None:
    stranger = Client("stranger")
    until("the application", lambda: set(stranger.call()) <= {"v1", "v2"})
    enact(resource(SECURITY, "PeerAuthentication", "default", {"mtls": {"mode": "STRICT"}}))
    until("an end to plaintext", lambda: not set(stranger.call(count=20)) & {"v1", "v2"}, 10)
    all_answer({"v1", "v2"})
    passed("under STRICT, native and Envoy sidecars reach each other, and a pod without one reaches neither")

    subsets = [{"name": name, "labels": {"version": name}} for name in ["v1", "v2"]]
    enact(resource(NETWORKING, "DestinationRule", "api", {"host": "api", "subsets": subsets}))
    for weights, versions in [((100, 0), {"v1"}), ((0, 100), {"v2"}), ((50, 50), {"v1", "v2"})]:
        enact(split(*weights))
        all_answer(versions)
    passed("a traffic shift holds as soon as `kubectl wait` returns")

    rule = {"from": [{"source": {"namespaces": ["shop"]}}], "to": [{"operation": {"paths": ["/admin"]}}]}
    enact(resource(SECURITY, "AuthorizationPolicy", "no-admin", {"action": "DENY", "rules": [rule]}))
    eventually("the rule", lambda: all_answer({"403 RBAC: access denied"}, "/admin"), 10)
    all_answer({"v1", "v2"})
    passed("a DENY rule holds at both kinds of sidecar")


def gateway_address() -> str:
    return str(get("service", "istio-ingress", "-n", "edge")["status"]["loadBalancer"]["ingress"][0]["ip"])


def ingress() -> None:
    authority = Authority("public")
    chain, key = authority.issue([HOST])
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "public", "namespace": "edge"}}
    apply(secret | {"type": "kubernetes.io/tls", "stringData": {"tls.crt": chain.decode(), "tls.key": key.decode()}})
    tls = {"mode": "SIMPLE", "credentialName": "public"}
    servers = [
        {"port": {"number": 443, "name": "https", "protocol": "HTTPS"}, "hosts": [HOST], "tls": tls},
        {"port": {"number": 80, "name": "http", "protocol": "HTTP"}, "hosts": ["*"]},
    ]
    everything = {"hosts": ["*"], "gateways": ["edge/public"], "http": [{"route": [{"destination": {"host": "api"}}]}]}
    enact(
        resource(NETWORKING, "Gateway", "public", {"selector": {"istio": "ingress"}, "servers": servers}, "edge"),
        resource(NETWORKING, "VirtualService", "by-address", everything),
    )
    context, address = ssl.create_default_context(cadata=authority.pem.decode()), gateway_address()

    def answers() -> set[str]:
        peer = http.client.HTTPConnection(HOST)
        try:
            peer.sock = context.wrap_socket(socket.create_connection((address, 443), 10), server_hostname=HOST)
        except OSError as error:
            return {repr(error)}
        return {call(peer, "GET", "/admin") for _ in range(40)}

    expect(answers() == {"v1", "v2"}, answers())
    passed("an ingress gateway ends TLS with a Secret's certificate")

    binding = get("rolebinding", "istio-ingress", "-n", "edge")
    kubectl("delete", "rolebinding", "istio-ingress", "-n", "edge")
    until("the key's withdrawal", lambda: not answers() & {"v1", "v2"})
    del binding["metadata"]["resourceVersion"], binding["metadata"]["uid"]
    apply(binding)
    until("the key's return", lambda: answers() == {"v1", "v2"})
    passed("the gateway has the key only while its account may read Secrets")


def observed(binary: Path) -> None:
    """Through port forwarding, from both replicas."""
    load = Load(gateway_address())
    try:
        edge = re.compile(r"edge/istio-ingress +shop/api +[1-9][\d.]* req/s +0.0% .* 100%")
        eventually("the gateway's calls", lambda: expect(edge.search(top := output(binary, "top")), top), 60)
        line = output(binary, "tap", "api-v1", "-n", "shop", "--count", "1")
        expect(" from edge/istio-ingress " in line and " 200 " in line, line)
    finally:
        load.finish()
    with subprocess.Popen([binary, "dashboard", "--address", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as console:
        try:
            peer = http.client.HTTPConnection(next(iter(console.stdout or []), "").split("//")[-1].strip())
            proxies = json.loads(call(peer, "GET", "/inspect/proxies"))
            expect(len(proxies) == 5 and all(each["sync"] == {"state": "synced"} for each in proxies), proxies)
            rule = json.loads(call(peer, "GET", "/inspect/manifest?kind=AuthorizationPolicy&namespace=shop&name=no-admin"))
            expect("action: DENY" in rule["text"] and "managedFields" not in rule["text"], rule)
        finally:
            console.terminate()
    passed("`top`, `tap` and `dashboard` show the cluster's traffic, proxies and resources")


def jobs() -> None:
    apply(shop.job("native"), shop.job("envoy"))
    kubectl("wait", "job", "--all", "-n", "shop", "--for=condition=Complete", f"--timeout={PATIENCE}s")
    passed("a Job with either sidecar calls the application, and completes")


@contextmanager
def no_request_fails(during: str) -> Iterator[None]:
    clients = [Client(name) for name in CLIENTS]
    for client in clients:
        client.ask("start", host="api")
    outside = Load(gateway_address())
    try:
        yield
        time.sleep(1)
    finally:
        seen = {"outside": outside.finish()} | {client.name: client.ask("finish") for client in clients}
    expect(all(set(outcomes) == {"v1", "v2"} for outcomes in seen.values()), f"during {during}: {seen}")
    passed(f"none of {sum(seen.values(), Counter()).total()} requests fails during {during}")


def restart(namespace: str, *names: str) -> None:
    before = {pod["metadata"]["name"] for pod in get("pods", "-n", namespace)["items"]}
    old = {pod for pod in before if pod.rsplit("-", 2)[0] in names}
    kubectl("rollout", "restart", "deployment", "-n", namespace, *names)
    rolled_out(namespace, *names)
    until("the old pods' end", lambda: not old & {pod["metadata"]["name"] for pod in get("pods", "-n", namespace)["items"]})


def delete_unannounced(name: str) -> None:
    """Callers keep a Service's dying pods while it publishes those that are not ready."""

    def publish(on: bool) -> None:
        kubectl("patch", "service", "api", "-n", "shop", "-p", json.dumps({"spec": {"publishNotReadyAddresses": on}}))

    def pods() -> list[Json]:
        return list(get("pods", "-n", "shop", "-l", f"name={name}")["items"])

    kubectl("scale", "deployment", name, "-n", "shop", "--replicas=2")
    rolled_out("shop", name)
    publish(True)
    kubectl("scale", "deployment", name, "-n", "shop", "--replicas=1")
    until("the pod's deletion", lambda: any("deletionTimestamp" in pod["metadata"] for pod in pods()))
    time.sleep(1)
    publish(False)
    until("the pod's end", lambda: len(pods()) == 1)


def disruptions() -> None:
    with no_request_fails("rolling restarts of the application"):
        for _ in range(2):
            restart("shop", "api-v1", "api-v2")
    with no_request_fails("the end of pods whose callers hear of it late"):
        for name in ["api-v1", "api-v2"]:
            delete_unannounced(name)
    with no_request_fails("the deletion of the leading control-plane pod"):
        old = leader()
        kubectl("delete", "pod", old, "-n", "istio-system")
        until("a new leader", lambda: leader() not in ["", old], 10)
        enact(split(60, 40))
    with no_request_fails("a restart of the API server"):
        output(kubelab.KUBE_LAB, "restart-api-server")
        eventually("an edit", lambda: enact(split(40, 60)))


def upgrade(binary: Path) -> None:
    with no_request_fails("a canary upgrade by tag"):
        output(binary, "install", "--skip-confirmation", "--revision", "canary", *VALUES[:2], *VALUES[4:])
        output(binary, "tag", "set", "default", "--revision", "canary", "--overwrite")
        restart("shop", "api-v1", "api-v2")
        restart("edge", "istio-ingress")
        enact(split(50, 50))
    restart("shop", *CLIENTS)
    pods = [pod for name in ["shop", "edge"] for pod in get("pods", "-n", name, "-l", "!job-name")["items"]]
    revisions = {pod["metadata"]["annotations"]["istio.io/rev"] for pod in pods}
    expect(revisions == {"canary"}, revisions)
    output("helm", "uninstall", "istiod", "-n", "istio-system", "--wait")
    enact(split(0, 100))
    all_answer({"v2"})
    passed("every proxy has moved to the new revision, which serves alone")


def purge(binary: Path) -> None:
    output(binary, "uninstall", "--purge", "--skip-confirmation")
    kinds = "crd,mutatingwebhookconfigurations,validatingwebhookconfigurations,clusterroles,clusterrolebindings"
    kinds += ",all,configmaps,secrets,leases,serviceaccounts,roles,rolebindings,pdb"

    def left() -> list[str]:
        names = kubectl("get", kinds, "-A", "-o", "name").split()
        return [name for name in names if "istio" in name or "lateen" in name]

    eventually("an empty cluster", lambda: expect(not left(), left()), 60)
    passed("`uninstall --purge` leaves nothing")


def test(binary: Path, scratch: Path) -> None:
    load_images(binary, scratch)
    shop.load_image(scratch)
    install()
    policies()
    ingress()
    observed(binary)
    jobs()
    disruptions()
    upgrade(binary)
    purge(binary)


if __name__ == "__main__":
    kubelab.run(test, nodes=2)
