"""An application on kube-lab whose manifests say nothing of a mesh, and ways to call it."""

import json
import shutil
import sys
import sysconfig
import urllib.request
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from kubelab import KUBE_LAB, PATIENCE, get, kubectl, output
from pod_app import CONTROL_PORT, SERVICE_PORT

Json = dict[str, Any]
IMAGE = "localhost/shop:test"
CLIENTS = ["web-native", "web-envoy"]


def load_image(scratch: Path) -> None:
    """This Python, with `pod_app.py` as the entry point."""
    root, library = scratch / "rootfs", Path(sysconfig.get_path("stdlib"))
    python = Path(sys.executable).resolve()
    output(KUBE_LAB, "rootfs", root, python, *library.glob("lib-dynload/*.so"))
    unused = shutil.ignore_patterns("site-packages", "test", "config-*", "idlelib", "*.opt-?.pyc")
    shutil.copytree(library, root / "usr/local/lib" / library.name, ignore=unused, dirs_exist_ok=True)
    shutil.copy(Path(__file__).with_name("pod_app.py"), root)
    output(KUBE_LAB, "image", IMAGE, root, "--user", "1000:1000", "--entrypoint", python.name, "/pod_app.py")
    shutil.rmtree(root)


def resource(api_version: str, kind: str, name: str, spec: Json, namespace: str = "shop") -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def pod(labels: Json, proxy: str, *arguments: str) -> Json:
    version = [{"name": "VERSION", "value": labels.get("version", "v0")}]
    container: Json = {"name": "app", "image": IMAGE, "args": arguments, "env": version}
    if not arguments:
        container["readinessProbe"] = {"httpGet": {"path": "/", "port": SERVICE_PORT}, "periodSeconds": 1, "timeoutSeconds": 5}
    annotations = {"lateen.mesh/proxy": proxy, "traffic.sidecar.istio.io/excludeInboundPorts": str(CONTROL_PORT)}
    return {"metadata": {"labels": labels, "annotations": annotations}, "spec": {"containers": [container]}}


def deployment(name: str, labels: Json, proxy: str, namespace: str = "shop") -> Json:
    labels = labels | {"name": name}
    spec = {"selector": {"matchLabels": labels}, "template": pod(labels, proxy)}
    return resource("apps/v1", "Deployment", name, spec, namespace)


def job(proxy: str) -> Json:
    template = pod({}, proxy, "api")
    template["spec"]["restartPolicy"] = "Never"
    return resource("batch/v1", "Job", f"report-{proxy}", {"backoffLimit": 0, "template": template})


def manifests() -> list[Json]:
    ports = [{"name": "http", "port": 80, "targetPort": SERVICE_PORT}]
    return [
        resource("v1", "Service", "api", {"selector": {"app": "api"}, "ports": ports}),
        deployment("api-v1", {"app": "api", "version": "v1"}, "native"),
        deployment("api-v2", {"app": "api", "version": "v2"}, "envoy"),
        *(deployment(name, {"app": "web"}, name.removeprefix("web-")) for name in CLIENTS),
        deployment("stranger", {}, "native", "default"),
    ]


def rolled_out(namespace: str, *names: str) -> None:
    for name in names:
        kubectl("rollout", "status", "-n", namespace, f"deployment/{name}", f"--timeout={2 * PATIENCE}s")


class Client:
    def __init__(self, name: str) -> None:
        pods = get("pods", "-A", "-l", f"name={name}")["items"]
        self.name = name
        self.address = next(pod["status"]["podIP"] for pod in pods if "deletionTimestamp" not in pod["metadata"])

    def ask(self, action: str, **query: object) -> Counter[str]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.address}:{CONTROL_PORT}/{action}?{urlencode(query)}", timeout=PATIENCE) as response:
            return Counter(json.load(response))

    def call(self, path: str = "/", count: int = 1) -> Counter[str]:
        return self.ask("call", host="api.shop", path=path, count=count)
