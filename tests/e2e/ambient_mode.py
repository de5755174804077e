"""The profile `ambient` on two real nodes: pods join and leave while they run, and nothing starts unprotected."""

import json
import socket
import struct
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import kubelab
from harness import expect, passed
from injected import load_images
from install import Lateen, namespace
from kubelab import KUBE_LAB, PATIENCE, apply, attempt, get, kubectl, output, until
from planes import CRDS
from shop import Json, resource

SECURITY = "security.istio.io/v1"
AGENT, PROXY = "istio-cni-node", "ztunnel"
NETWORK_FILE = "/etc/cni/net.d/10-kube-lab.conflist"
GATEWAY_API = [file for kind in ("gateways", "httproutes") for file in CRDS.glob(f"gateway.*_{kind}.yaml")]
HTTP, ECHO, HBONE = 8080, 7000, 15008
SERVE = f"hostname >/tmp/index.html; httpd -p {HTTP} -h /tmp; exec nc -ll -p {ECHO} -e cat"
SETTINGS = ["profile=ambient", "tag=test", "autoscaleEnabled=false", "global.proxy.resources.requests.cpu=10m"]


class Pod:
    """A web server that answers with its name, and an echo server."""

    def __init__(self, space: str, name: str, node: int, labels: Json | None = None) -> None:
        self.space, self.name = space, name
        probe = {"httpGet": {"port": HTTP}, "periodSeconds": 1, "timeoutSeconds": 5}
        container = {"name": "app", "image": "busybox:lab", "command": ["sh", "-c", SERVE], "readinessProbe": probe}
        spec = {"nodeName": f"node{node}", "terminationGracePeriodSeconds": 1, "containers": [container]}
        pod = resource("v1", "Pod", name, spec, space)
        pod["metadata"]["labels"] = {"app": name} | (labels or {})
        ports = [{"name": "http", "port": 80, "targetPort": HTTP}, {"name": "tcp", "port": ECHO}]
        apply(pod, resource("v1", "Service", name, {"selector": {"app": name}, "ports": ports}, space))
        self.host = f"{name}.{space}.svc.cluster.local"

    def read(self) -> Json:
        return dict(get("pod", self.name, "-n", self.space))

    def address(self) -> str:
        return str(self.read()["status"].get("podIP", ""))

    def redirection(self) -> str:
        return str(self.read()["metadata"].get("annotations", {}).get("ambient.istio.io/redirection", ""))

    def inside(self) -> list[str]:
        return ["kubectl", "exec", "-i", self.name, "-n", self.space, "-c", "app", "--"]

    def call(self, target: str) -> str:
        ended = attempt(*self.inside(), "timeout", "5", "wget", "-qO-", f"http://{target}", stdin="")
        return (ended.stdout + ended.stderr).strip()

    def reaches(self, other: "Pod", directly: bool = False) -> bool:
        return self.call(f"{other.address()}:{HTTP}" if directly else other.host) == other.name

    def is_held(self, reason: str) -> bool:
        events = get("events", "-n", self.space, "--field-selector", f"involvedObject.name={self.name}")["items"]
        return any(reason in event["message"] for event in events) and not self.address()


def ready(*pods: Pod) -> None:
    for pod in pods:
        kubectl("wait", "pod", pod.name, "-n", pod.space, "--for=condition=Ready", f"--timeout={PATIENCE}s")


def connected(client: Pod, server: Pod) -> None:
    until(f"{client.name} to reach {server.name}", lambda: client.reaches(server))


@contextmanager
def wire(one: Pod, other: Pod) -> Iterator[set[int]]:
    """Gathers the ports to which the two pods send TCP packets between the nodes, leaving out the callers' own."""
    ends, ports, done = {socket.inet_aton(pod.address()) for pod in (one, other)}, set[int](), threading.Event()

    def gather(tap: socket.socket) -> None:
        with suppress(TimeoutError):
            while True:
                packet = tap.recv(64)
                if packet[:1] == b"\x45" and packet[9] == socket.IPPROTO_TCP and {packet[12:16], packet[16:20]} == ends:
                    ports.add(min(struct.unpack("!HH", packet[20:24])))
                if packet[28:] == b"end":
                    return done.set()

    every_protocol = socket.htons(3)
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, every_protocol) as tap:
        tap.settimeout(PATIENCE)
        threading.Thread(target=gather, args=[tap], daemon=True).start()
        yield ports
        # What was sent before the marker has been read once the marker has.
        with socket.socket(type=socket.SOCK_DGRAM) as marker:
            until("the capture's end", lambda: marker.sendto(b"end", ("127.0.0.1", 9)) and done.wait(1))


def uses(client: Pod, server: Pod, port: int) -> None:
    """Waits until a call takes that port, after which every call must."""

    def holds(calls: int) -> bool:
        with wire(client, server) as ports:
            answered = all(client.reaches(server, directly) for directly in [False, True] * calls)
        return answered and (ports == {HBONE} if port == HBONE else port in ports)

    until(f"{client.name} to reach {server.name} on port {port}", lambda: holds(1))
    expect(holds(2), f"{client.name} does not always reach {server.name} on port {port}")


def mode(space: str, value: str | None) -> None:
    kubectl("label", "namespace", space, "istio.io/dataplane-mode" + (f"={value}" if value else "-"))


def rolled_out(name: str) -> None:
    kubectl("rollout", "status", f"daemonset/{name}", "-n", "istio-system", f"--timeout={PATIENCE}s")


def pods_of(name: str, node: int) -> list[Json]:
    pods = get("pods", "-n", "istio-system", "--field-selector", f"spec.nodeName=node{node}")["items"]
    return [pod for pod in pods if pod["metadata"]["name"].startswith(name)]


def replace(name: str) -> None:
    """`kubectl rollout status` would also wait for the old pods' connections."""

    def serving() -> dict[str, bool]:
        pods = [pod for node in (1, 2) for pod in pods_of(name, node) if "deletionTimestamp" not in pod["metadata"]]
        return {pod["metadata"]["name"]: pod["status"].get("containerStatuses", [{}])[0].get("ready") for pod in pods}

    old = serving()
    kubectl("rollout", "restart", f"daemonset/{name}", "-n", "istio-system")
    until(f"new pods of {name}", lambda: [is_ready and pod not in old for pod, is_ready in serving().items()] == [True, True])


@contextmanager
def stopped_on_node1(name: str) -> Iterator[None]:
    """The DaemonSet stays as it is, so that the other node's pod is not replaced."""
    kubectl("label", "node", "node1", f"{name}-")
    until(f"{name} to stop", lambda: not pods_of(name, 1))
    yield
    kubectl("label", "node", "node1", f"{name}=yes")
    until(f"{name} to start", lambda: pods_of(name, 1))
    rolled_out(name)


def on_node1(script: str, stdin: str = "") -> str:
    return output(KUBE_LAB, "node", "1", "sh", "-c", script, stdin=stdin)


def install(lateen: Lateen) -> None:
    kubectl("label", "nodes", "--all", f"{AGENT}=yes", f"{PROXY}=yes")
    places = [f"values.cni.nodeSelector.{AGENT}=yes", f"values.ztunnel.nodeSelector.{PROXY}=yes"]
    lateen("install", *(f"--set={setting}" for setting in SETTINGS + places))


def joining(web: Pod, api: Pod) -> None:
    uses(web, api, HTTP)
    mode("shop", "ambient")
    until("the pods' enrolment", lambda: web.redirection() == api.redirection() == "enabled")
    uses(web, api, HBONE)
    passed("a label enrols running pods, and then only HBONE passes between their nodes")


def policies(web: Pod, api: Pod, stranger: Pod, legacy: Pod) -> None:
    connected(stranger, api)
    apply(resource(SECURITY, "PeerAuthentication", "default", {"mtls": {"mode": "STRICT"}}, "istio-system"))
    until("an end to plaintext", lambda: not stranger.reaches(api) and not stranger.reaches(legacy))
    late = Pod("shop", "late", 2)
    ready(late)
    expect(late.redirection() == "enabled" and not stranger.reaches(late, directly=True), "a new pod is not protected")
    connected(web, late)
    passed("under STRICT, plaintext is refused, and a new pod passes the kubelet's probes")

    names = [container["name"] for container in legacy.read()["spec"]["initContainers"]]
    expect(names == ["istio-validation", "istio-proxy"] and not legacy.redirection(), names)
    connected(legacy, api)
    connected(web, legacy)
    passed("the plugin captures a sidecar's pod that has no privileges, which calls ambient pods and is called by them")

    rules = [{"from": [{"source": {"namespaces": ["legacy"]}}]}]
    apply(resource(SECURITY, "AuthorizationPolicy", "api", {"selector": {"matchLabels": {"app": "api"}}, "rules": rules}))
    until("the policy", lambda: not web.reaches(api) and legacy.reaches(api))
    kubectl("delete", "authorizationpolicy", "api", "-n", "shop")
    kubectl("delete", "peerauthentication", "default", "-n", "istio-system")
    connected(web, api)
    passed("a policy tells callers apart by their identities")


def waypoint(lateen: Lateen, web: Pod, api: Pod, legacy: Pod) -> None:
    lateen("waypoint", "apply", "-n", "shop", "--wait", "--enroll-namespace")
    lateen.refuses("waypoint", "apply", "-n", "shop", "--name=other", "--enroll-namespace", saying="--overwrite")
    service = {"group": "", "kind": "Service", "name": "api"}
    route = {"parentRefs": [service], "rules": [{"backendRefs": [{"name": "late", "port": 80}]}]}
    denial = {"targetRefs": [service], "action": "DENY", "rules": [{"to": [{"operation": {"paths": ["/admin"]}}]}]}
    apply(
        resource("gateway.networking.k8s.io/v1", "HTTPRoute", "api", route),
        resource(SECURITY, "AuthorizationPolicy", "api", denial),
    )
    until("the waypoint's route", lambda: web.call(api.host) == legacy.call(api.host) == "late")
    until("the waypoint's policy", lambda: all("403" in pod.call(f"{api.host}/admin") for pod in (web, legacy)))
    passed("a waypoint is deployed, and its route and policy hold for ambient and sidecar callers")

    taken = get("service", "web", "-n", "shop")["metadata"]["resourceVersion"]
    lateen("waypoint", "apply", "-n", "shop", "--name=web")
    until("the refusal", lambda: "a Service of that name exists" in kubectl("logs", "-n", "istio-system", "deployment/istiod"))
    expect(get("service", "web", "-n", "shop")["metadata"]["resourceVersion"] == taken, "another's Service has changed")
    lateen.refuses("waypoint", "status", "-n", "shop", "--waypoint-timeout=1s", saying="not every waypoint is ready")
    kubectl("label", "namespace", "shop", "istio.io/use-waypoint-")
    kubectl("delete", "httproute,authorizationpolicy", "api", "-n", "shop")
    lateen("waypoint", "delete", "-n", "shop", "--all")
    until(
        "the waypoint's removal", lambda: "waypoint" not in kubectl("get", "deployments,services,serviceaccounts", "-n", "shop")
    )
    connected(web, api)
    passed("a waypoint takes over nobody's Service, and its objects go with it")


def upgrading(web: Pod, api: Pod) -> None:
    command = [*web.inside(), "timeout", str(2 * PATIENCE), "nc", api.host, str(ECHO)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as stream:

        def echoes(line: str) -> None:
            assert stream.stdin and stream.stdout
            print(line, file=stream.stdin, flush=True)
            expect(stream.stdout.readline().strip() == line, f"the stream is broken {line}")

        echoes("at first")
        for name in (PROXY, AGENT):
            replace(name)
            connected(web, api)
            echoes(f"after an upgrade of {name}")
    until("the old proxies' end", lambda: len(pods_of(PROXY, 1)) == len(pods_of(PROXY, 2)) == 1)
    uses(web, api, HBONE)
    passed("a TCP stream outlasts upgrades of the proxies and the agents, and the old proxies end after it")


def without_proxy(web: Pod, api: Pod) -> None:
    with stopped_on_node1(PROXY):
        waiting, outside = Pod("shop", "waiting", 1), Pod("default", "outside", 1)
        with wire(web, api) as ports:
            expect(not web.reaches(api, directly=True), "a call passes without a proxy")
        expect(not ports - {HBONE}, f"plaintext has left for {ports}")
        until("the pod's refusal", lambda: waiting.is_held("no proxy runs on this node"))
        ready(outside)
    ready(waiting)
    connected(waiting, api)
    connected(web, api)
    passed("without a proxy, an enrolled pod sends nothing, a new one waits, and one outside the mesh starts")


def without_agent(web: Pod, api: Pod, stranger: Pod, primary: str) -> None:
    with stopped_on_node1(AGENT):
        exempt = Pod("shop", "exempt", 1, {"istio.io/dataplane-mode": "none"})
        single = Pod("default", "single", 1, {"istio.io/dataplane-mode": "ambient"})
        kubectl("label", "pod", stranger.name, "istio.io/dataplane-mode=ambient")
        until("the pod's refusal", lambda: single.is_held("does not answer"))
        ready(exempt)
        expect(web.reaches(api), "traffic needs the agent")
        kubectl("delete", "pod", single.name)

        on_node1(f"cat >{NETWORK_FILE}", primary)
        missed = Pod("legacy", "missed", 1)
        until("the pod's own check", lambda: '"exitCode": 126' in json.dumps(missed.read()["status"]))
    ready(missed)
    until("the label that was set meanwhile", lambda: stranger.redirection() == "enabled")
    uses(stranger, api, HBONE)
    passed("without an agent, pods of the mesh wait and others start; the next agent catches up, and repairs a pod")

    on_node1(f"cat >{NETWORK_FILE}; rm /opt/cni/bin/lateen-cni", primary)
    until("the plugin's return", lambda: on_node1(f"grep lateen-cni {NETWORK_FILE} && ls /opt/cni/bin/lateen-cni"))
    passed("the plugin comes back when its file is rewritten")


def leaving(lateen: Lateen, web: Pod, api: Pod, primary: str) -> None:
    mode("shop", None)
    kubectl("label", "pods", "--all", "istio.io/dataplane-mode-")
    until("the pods' release", lambda: "ambient.istio.io/redirection" not in kubectl("get", "pods", "-A", "-o", "json"))
    uses(web, api, HTTP)
    restarts = [pod.read()["status"]["containerStatuses"][0]["restartCount"] for pod in (web, api)]
    expect(restarts == [0, 0], restarts)
    passed("without the label, the pods are as before, and have never restarted")

    lateen("uninstall", "--purge")
    left = on_node1("ls /opt/cni/bin /etc/cni/net.d; nft list tables")
    expect("lateen" not in left and json.loads(on_node1(f"cat {NETWORK_FILE}")) == json.loads(primary), left)
    ready(Pod("default", "afterwards", 1))
    passed("uninstalling leaves a node as it was")


def test(binary: Path, scratch: Path) -> None:
    lateen, primary = Lateen(binary), on_node1(f"cat {NETWORK_FILE}")
    namespace("shop", {})
    namespace("legacy", {"istio-injection": "enabled", "pod-security.kubernetes.io/enforce": "baseline"})
    web, api, stranger = Pod("shop", "web", 1), Pod("shop", "api", 2), Pod("default", "stranger", 1)
    for file in GATEWAY_API:
        kubectl("apply", "--server-side", "-f", file)
    load_images(binary, scratch, ["lateen"])
    try:
        install(lateen)
        legacy = Pod("legacy", "legacy", 2)
        ready(web, api, stranger, legacy)
        joining(web, api)
        policies(web, api, stranger, legacy)
        if GATEWAY_API:
            waypoint(lateen, web, api, legacy)
        upgrading(web, api)
        without_proxy(web, api)
        without_agent(web, api, stranger, primary)
        leaving(lateen, web, api, primary)
    finally:
        logs = attempt("kubectl", "logs", "-n", "istio-system", "-l", "app.kubernetes.io/part-of=lateen", "--prefix", "--tail=-1")
        (scratch / "mesh.log").write_text(logs.stdout + attempt("kubectl", "get", "pods,events", "-A", "-o", "wide").stdout)


if __name__ == "__main__":
    kubelab.run(test, nodes=2)
