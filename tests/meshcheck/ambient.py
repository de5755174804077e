"""Ambient mode: the sidecars' pods are served by a node proxy in each zone, and the namespace `shop` by a waypoint."""

import threading
from dataclasses import replace
from pathlib import Path

import network
import world
import zds
from pki import Pki
from proxies import Native
from world import HOSTS, SERVICES, Host, Json

GATEWAY_NAME = "gateway.networking.k8s.io/gateway-name"
NODE_PROXIES = [
    Host(f"ztunnel-{zone}", f"10.244.{number}.2", "istio-system", f"ztunnel-{zone}", {"app": "ztunnel"}, "node", zone)
    for number, zone in [(1, "a"), (2, "b")]
]
WAYPOINT = Host("waypoint", "10.244.1.80", "shop", "waypoint", {GATEWAY_NAME: "waypoint"}, "waypoint")
# Each has an account of its own, since without a token only that tells the CA its node.
CONTROL_FLAGS = ["--trusted-node-accounts", ",".join(f"istio-system/{host.account}" for host in NODE_PROXIES)]


def adopt() -> None:
    """Makes the world an ambient one. Call it before anything is built."""
    hosts = [replace(host, role="ambient") if host.role == "sidecar" else host for host in HOSTS.values()]
    waypoint = ("10.96.0.80", WAYPOINT.labels, [world.port("mesh", 15008)])
    world.replace([*hosts, WAYPOINT, *NODE_PROXIES], SERVICES | {"shop/waypoint": waypoint})


def objects(items: list[Json]) -> list[Json]:
    """A stage's objects, with what the node's agent and the user of a waypoint would have written."""
    for item in items:
        metadata, host = item["metadata"], HOSTS.get(item["metadata"]["name"])
        if item["kind"] == "Pod" and host and host.role == "ambient":
            metadata.setdefault("annotations", {})["ambient.istio.io/redirection"] = "enabled"
        if item["kind"] == "Namespace" and metadata["name"] == WAYPOINT.namespace:
            metadata.setdefault("labels", {}).setdefault("istio.io/use-waypoint", WAYPOINT.name)
    listeners = [{"name": "mesh", "port": 15008, "protocol": "HBONE"}]
    gateway = world.manifest("KubeGateway shop/waypoint", {"gatewayClassName": "istio-waypoint", "listeners": listeners})
    return list({world.key(item): item for item in [gateway, *items]}.values())


def capture() -> None:
    for host in (host for host in HOSTS.values() if host.role == "ambient"):
        network.run(f"""
            ip -n {host.name} rule add fwmark 0x111 lookup 100; ip -n {host.name} route add local default dev lo table 100
            ip netns exec {host.name} nft 'table inet mesh {{
                chain out {{ type nat hook output priority -100;
                    meta mark 1337 return; oifname lo return; udp dport 53 redirect to :15053
                    meta l4proto tcp redirect to :15001; }}
                chain in {{ type nat hook prerouting priority -100; tcp dport != 15008 redirect to :15006; }}
                chain note {{ type filter hook prerouting priority -150; meta mark 1337 ct mark set 0x111; }}
                chain back {{ type route hook output priority -150; ct mark 0x111 meta mark set 0x111; }}
            }}'""")


def serve_agents(scratch: Path) -> None:
    for node in NODE_PROXIES:
        hosts = [host for host in HOSTS.values() if host.role == "ambient" and host.zone == node.zone]
        pods = [(host.name, str(host.namespace), host.account) for host in hosts]
        threading.Thread(target=zds.hand_over, args=(zds.listen(scratch / f"{node.name}.sock"), pods), daemon=True).start()


def node_proxy(host: Host, scratch: Path, pki: Pki, binary: Path, **environment: str) -> Native:
    environment |= {"NODE_NAME": f"node-{host.zone}", "INPOD_UDS": str(scratch / f"{host.name}.sock")}
    return Native(host, scratch, pki, binary, "ipv4", environment)
