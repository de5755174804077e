"""The node proxy's memory, with many pods in a large mesh."""

import json
import threading
import time
from pathlib import Path

import ambient
import network
import world
import zds
from pki import Pki
from planes import ControlPlane, Folder, wait_for
from world import Json

REPLICAS = 5
PROXY = ambient.NODE_PROXIES[0]


def pod(index: int, workloads: int) -> Json:
    """Every node has as many pods, each of another Deployment."""
    app, node = index // REPLICAS, index % max(workloads // 100, REPLICAS)
    name, ip = f"application-{app}", f"10.{100 + (index >> 16)}.{index >> 8 & 255}.{index & 255}"
    labels = {"app": name, "pod-template-hash": "6c7d9f8b5d"}
    item = world.pod(world.Host(f"{name}-6c7d9f8b5d-{index:05}", ip, f"team-{app // 20}", name, labels))
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{name}-6c7d9f8b5d", "uid": name, "controller": True}
    item["metadata"] |= {"generateName": f"{name}-6c7d9f8b5d-", "ownerReferences": [owner]}
    item["metadata"]["annotations"] = {"ambient.istio.io/redirection": "enabled"}
    item["spec"]["nodeName"] = f"node-{node or PROXY.zone}"
    return item


def service(app: int) -> Json:
    spec = {"clusterIP": f"10.96.{app >> 8}.{app & 255}", "selector": {"app": f"application-{app}"}}
    return world.manifest(f"Service team-{app // 20}/application-{app}", spec | {"ports": [world.port("http", 80, 8080)]})


def measure(binary: Path, scratch: Path, pki: Pki, workloads: int) -> Json:
    pods = [pod(index, workloads) for index in range(workloads)]
    own = [item for item in pods if item["spec"]["nodeName"] == f"node-{PROXY.zone}"]
    names = [(it["metadata"]["name"], it["metadata"]["namespace"], it["spec"]["serviceAccountName"]) for it in own]
    network.run("\n".join(f"ip netns add {name}; ip -n {name} link set lo up" for name, _, _ in names))
    threading.Thread(target=zds.hand_over, args=(zds.listen(scratch / f"{PROXY.name}.sock"), names), daemon=True).start()
    (scratch / "node").mkdir()
    source = Folder(scratch / "node")
    items = [world.pod(PROXY), *pods, *map(service, range(workloads // REPLICAS))]
    (source.path / "mesh.yaml").write_text("\n---\n".join(map(json.dumps, items)))
    control = ControlPlane(binary, source, pki, scratch, ambient.CONTROL_FLAGS)
    started, proxy = time.monotonic(), ambient.node_proxy(PROXY, scratch, pki, binary)
    try:
        wait_for("the node proxy", proxy.ready)
        seconds = time.monotonic() - started
        time.sleep(10)  # for the certificates
        status = Path(f"/proc/{proxy.process.pid}/status").read_text()
        megabytes = {key: round(int(status.split(f"{key}:")[1].split()[0]) / 1024, 1) for key in ["VmRSS", "VmHWM"]}
        dump = json.loads(proxy.get(15000, "/config_dump")[1])
        up = sum(it["state"] == "Up" for it in dump["workloadState"].values())
        return {"pods_up": up, "workloads": len(dump["workloads"]), "ready_s": round(seconds, 2)} | megabytes
    finally:
        proxy.stop()
        control.stop()
