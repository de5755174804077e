"""The hosts that every scenario runs on, and the Kubernetes objects that describe them."""

import base64
import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from ipaddress import IPv6Address
from typing import TYPE_CHECKING, Any

import yaml

if TYPE_CHECKING:
    from pki import Pki

Json = dict[str, Any]
Key = tuple[str, str, str, str]

ROUTER = "10.244.0.1"  # every host's default gateway; the control plane listens here
FAMILIES = {"ipv4": ["IPv4"], "ipv6": ["IPv6"], "dual": ["IPv4", "IPv6"]}


def ipv6(ip: str) -> str:
    """The IPv6 twin of a host's or a Service's address: 10.96.0.20 has fd00::a60:14."""
    return ip if ip == "None" or ":" in ip else str(IPv6Address(f"fd00::{ip}"))


def addresses(ip: str, family: str) -> list[str]:
    """The addresses that a cluster of this family knows of, the primary one first."""
    return [ip if version == "IPv4" else ipv6(ip) for version in FAMILIES[family]]


@dataclass(frozen=True)
class Host:
    name: str
    ip: str
    namespace: str | None = None  # None: outside the cluster
    account: str = "default"
    labels: dict[str, str] = field(default_factory=dict)
    role: str | None = None  # its proxy's, "ambient" if that is the node's, or none
    zone: str = "a"
    ports: dict[int, str] = field(default_factory=dict)  # port -> what the application speaks


API = {8080: "http", 9090: "http", 7070: "http", 8081: "http", 9000: "tcp", 8443: "https", 7443: "https"}
OUTSIDE = {80: "http", 8080: "http", 443: "https", 8443: "mtls", 9000: "tcp", 8000: "authz", 8001: "grpc-authz"}
HOSTS = {
    host.name: host
    for host in [
        Host("web", "10.244.1.10", "shop", "web", {"app": "web"}, "sidecar", ports={8080: "http"}),
        Host("api-v1", "10.244.1.21", "shop", "api", {"app": "api", "version": "v1"}, "sidecar", "a", API),
        Host("api-v2", "10.244.2.22", "shop", "api", {"app": "api", "version": "v2"}, "sidecar", "b", API),
        Host("db-0", "10.244.1.30", "shop", "db", {"app": "db"}, "sidecar", ports={5432: "tcp", 8080: "http"}),
        Host("rpc", "10.244.1.40", "shop", "rpc", {"app": "rpc"}),
        Host("batch", "10.244.2.50", "jobs", "batch", {"app": "batch"}, "sidecar", "b"),
        Host("old", "10.244.1.60", "legacy", "old", {"app": "old"}, ports={8080: "http", 9000: "tcp"}),
        Host("edge", "10.244.1.70", "istio-system", "edge", {"istio": "edge"}, "gateway"),
        Host("out-1", "203.0.113.11", ports=OUTSIDE),
        Host("out-2", "203.0.113.12", ports=OUTSIDE),
    ]
}
OUTSIDE_NAMES = {"one.example.org": "out-1", "two.example.org": "out-2"}


def port(name: str, number: int, target: int | None = None) -> Json:
    return {"name": name, "port": number, "targetPort": target or number, "protocol": "TCP"}


SERVICES = {
    "shop/web": ("10.96.0.10", {"app": "web"}, [port("http", 80, 8080)]),
    "shop/api": (
        "10.96.0.20",
        {"app": "api"},
        [port("http", 80, 8080), port("grpc", 9090), port("plain", 7070), port("tcp", 9000), port("https", 443, 8443)],
    ),
    "shop/db": ("None", {"app": "db"}, [port("tcp-sql", 5432), port("http", 8080)]),
    "legacy/old": ("10.96.0.60", {"app": "old"}, [port("http", 80, 8080), port("tcp", 9000)]),
    "istio-system/edge": (
        "10.96.0.70",
        {"istio": "edge"},
        [port("http", 80, 8080), port("https", 443, 8443), port("tcp", 9000)],
    ),
}


def replace(hosts: list[Host], services: dict[str, tuple[str, dict[str, str], list[Json]]]) -> None:
    """Makes this another world. Call it before anything is built."""
    HOSTS.clear()
    HOSTS.update({host.name: host for host in hosts})
    SERVICES.clear()
    SERVICES.update(services)


GROUPS = {
    "v1": "Namespace Node Pod Service ConfigMap Secret",
    "discovery.k8s.io/v1": "EndpointSlice",
    "networking.istio.io/v1": "VirtualService DestinationRule Gateway ServiceEntry Sidecar WorkloadEntry",
    "networking.istio.io/v1alpha3": "EnvoyFilter",
    "security.istio.io/v1": "AuthorizationPolicy PeerAuthentication RequestAuthentication",
    "telemetry.istio.io/v1": "Telemetry",
    "gateway.networking.k8s.io/v1": "KubeGateway HTTPRoute GRPCRoute TLSRoute BackendTLSPolicy ReferenceGrant",
}
API_VERSION = {kind: version for version, kinds in GROUPS.items() for kind in kinds.split()}


def manifest(title: str, spec: Json | None = None, **fields: Any) -> Json:
    """One object from its short form: 'Kind namespace/name' and a spec with optional $labels, $annotations, $beside."""
    kind, path = title.split()
    namespace, _, name = path.rpartition("/")
    spec = copy.deepcopy(spec)
    metadata: Json = {"name": name} | ({"namespace": namespace} if namespace else {})
    if spec:
        fields |= spec.pop("$beside", {})
        metadata |= {key[1:]: spec.pop(key) for key in list(spec) if key.startswith("$")}
    head: Json = {"apiVersion": API_VERSION[kind], "kind": kind.removeprefix("Kube"), "metadata": metadata}
    return head | ({} if spec is None or kind == "EndpointSlice" else {"spec": spec}) | fields


def pod_labels(host: Host) -> dict[str, str]:
    return host.labels | ({"security.istio.io/tlsMode": "istio"} if host.role == "sidecar" else {})


def pod(host: Host, ready: bool = True, family: str = "ipv4") -> Json:
    spec: Json = {
        "$labels": pod_labels(host),
        "serviceAccountName": host.account,
        "nodeName": f"node-{host.zone}",
        "containers": [{"name": "app", "image": "app"}],
    }
    if host.name == "db-0":
        spec |= {"hostname": "db-0", "subdomain": "db"}
    ips = addresses(host.ip, family)
    status = {
        "phase": "Running",
        "podIP": ips[0],
        "podIPs": [{"ip": ip} for ip in ips],
        "conditions": [{"type": "Ready", "status": str(ready)}],
    }
    return manifest(f"Pod {host.namespace}/{host.name}", spec, status=status)


def node(zone: str) -> Json:
    labels = {"topology.kubernetes.io/region": "north", "topology.kubernetes.io/zone": zone}
    return manifest(f"Node node-{zone}", {"$labels": labels})


def namespace(name: str) -> Json:
    return manifest(f"Namespace {name}", {"$labels": {"kubernetes.io/metadata.name": name}})


def mesh_config(mesh: Json) -> Json:
    return manifest("ConfigMap istio-system/istio", data={"mesh": yaml.safe_dump(mesh)})


def secret(title: str, files: dict[str, bytes]) -> Json:
    return manifest(title, data={name: base64.b64encode(data).decode() for name, data in files.items()})


def cluster_ips(ip: str, family: str) -> Json:
    if family == "ipv4":
        return {"clusterIP": ip}
    ips = list(dict.fromkeys(addresses(ip, family)))
    policy = "RequireDualStack" if family == "dual" else "SingleStack"
    return {"clusterIP": ips[0], "clusterIPs": ips, "ipFamilies": list(FAMILIES[family]), "ipFamilyPolicy": policy}


def objects(stage: Json, pki: "Pki", family: str = "ipv4") -> list[Json]:
    """Everything the control plane is told in one stage of a scenario. A stage's object replaces the world's."""
    pods = [host for host in HOSTS.values() if host.namespace]
    found = [namespace(name) for name in sorted({str(host.namespace) for host in pods})]
    found += [node("a"), node("b"), mesh_config(stage.get("mesh", {}))]
    found += [pod(host, host.name not in stage.get("unready", []), family) for host in pods]
    for path, (ip, selector, ports) in SERVICES.items():
        found.append(manifest(f"Service {path}", cluster_ips(ip, family) | {"selector": selector, "ports": ports}))
    text = yaml.safe_dump(stage.get("config", {}), sort_keys=False).replace("$JWKS", f"'{pki.jwks}'")
    for title, spec in yaml.safe_load(text).items():
        is_secret = title.startswith("Secret ")
        found.append(secret(title, pki.secret_files(spec)) if is_secret else manifest(title, spec))
    return list({key(item): item for item in found}.values())


def key(item: Json) -> Key:
    return item["apiVersion"], item["kind"], item["metadata"].get("namespace", ""), item["metadata"]["name"]


def endpoint_slices(items: list[Json]) -> Iterator[Json]:
    """What Kubernetes' own controller would derive from these Services and Pods."""
    pods: dict[str, list[Json]] = {}
    for item in items:
        if item["kind"] == "Pod":
            pods.setdefault(item["metadata"]["namespace"], []).append(item)
    for service in (item for item in items if item["kind"] == "Service" and item["spec"].get("selector")):
        space, name, spec = service["metadata"]["namespace"], service["metadata"]["name"], service["spec"]
        endpoints = [
            {
                "addresses": [each["status"]["podIP"]],
                "conditions": {"ready": each["status"]["conditions"][0]["status"] == "True"},
                "nodeName": each["spec"]["nodeName"],
                "targetRef": {"kind": "Pod", "namespace": space, "name": each["metadata"]["name"]},
            }
            | ({"hostname": each["spec"]["hostname"]} if "hostname" in each["spec"] else {})
            for each in pods.get(space, [])
            if spec["selector"].items() <= each["metadata"]["labels"].items()
        ]
        ports = [{"name": each["name"], "port": each.get("targetPort", each["port"])} for each in spec["ports"]]
        item = manifest(f"EndpointSlice {space}/{name}", addressType="IPv4", endpoints=endpoints, ports=ports)
        item["metadata"]["labels"] = {"kubernetes.io/service-name": name}
        yield item


def resolve(name: str, client: Host) -> str:
    """The address that the client's DNS would give. A host's name stands for its own address."""
    name = name.lower().rstrip(".")
    if name[0].isdigit() or ":" in name:
        return name
    if name.endswith(".example.com"):
        return SERVICES["istio-system/edge"][0]
    if name in OUTSIDE_NAMES:
        return HOSTS[OUTSIDE_NAMES[name]].ip
    first, *rest = name.split(".")
    service = SERVICES.get(f"{rest[0] if rest else client.namespace}/{first}")
    if service:
        return HOSTS["db-0"].ip if service[0] == "None" else service[0]
    return HOSTS[first].ip
