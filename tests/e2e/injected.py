"""Injected pods of every sort on a real node, from the images that `cargo xtask image` makes."""

import json
import os
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import kubelab
from harness import expect, passed
from kubelab import KUBE_LAB, get, kubectl, output, until

MANIFESTS = Path(__file__).with_suffix(".yaml")
SERVERS = ["native", "envoy", "classic", "transparent"]


def load_images(binary: Path, scratch: Path, names: Sequence[str] = ("lateen", "lateen-envoy")) -> None:
    output("cargo", "xtask", "image", "--binary", binary, "--tag", "test", "--output", scratch)
    for name in names:
        output(KUBE_LAB, "image", f"localhost/{name}:test", scratch / f"{name}.tar")
        (scratch / f"{name}.tar").unlink()


def deploy(binary: Path, scratch: Path) -> None:
    (scratch / "values").write_text("global: {tag: test}")
    (scratch / "mesh").write_text(f"defaultConfig: {{discoveryAddress: '{os.environ['KUBE_LAB_IP']}:15012'}}")
    flags: list[str | Path] = ["--valuesFile", scratch / "values", "--meshConfigFile", scratch / "mesh"]
    kubectl("apply", "-f", "-", stdin=output(binary, "kube-inject", *flags, "-f", MANIFESTS))
    kubectl("wait", "pod", "-l", "!job-name", "--for=condition=Ready", f"--timeout={kubelab.PATIENCE}s")


def status(pod: str) -> Any:
    return get("pod", pod)["status"]


def metrics(pod: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{status(pod)['podIP']}:15020/stats/prometheus", timeout=20) as response:
        return str(response.read().decode())


def check_servers() -> None:
    passed("every pod is ready, by rewritten probes under strict mutual TLS")
    for pod in SERVERS:
        call = ["timeout", "5", "wget", "-qO-", f"http://{status(pod)['podIP']}:8080/metrics"]
        expect(kubelab.attempt(*call).returncode != 0, f"{pod} answers in plaintext, so nothing is captured")
        page = metrics(pod)
        expect("app_up 1\n" in page and ("envoy_server_live" in page) == (pod == "envoy"), f"{pod}: {page}")
        expect('failures_total{type="application"} 0' in page, f"{pod}: {page}")
    passed("port 15020 has the application's metrics, with Envoy's where that runs")


def check_jobs() -> None:
    kubectl("wait", "job", "--all", "--for=condition=Complete", f"--timeout={kubelab.PATIENCE}s")
    for pod in get("pods", "-l", "job-name")["items"]:
        ends = {each["name"]: each["state"]["terminated"]["exitCode"] for each in pod["status"]["initContainerStatuses"]}
        expect(ends == {"istio-init": 0, "istio-proxy": 0, "early": 0}, f"{pod['metadata']['name']}: {ends}")
    passed("with either proxy, a Job and its init container call every server, and the Job completes")


def check_grpc_files() -> None:
    script = 'cat "$GRPC_XDS_BOOTSTRAP" && grep -q PRIVATE /var/lib/istio/data/key.pem'
    bootstrap = json.loads(kubectl("exec", "grpc-agent", "--", "sh", "-c", script))
    expect(bootstrap["xds_servers"][0]["server_uri"] == "unix:///etc/istio/proxy/XDS", bootstrap)
    bootstrap = json.loads(kubectl("exec", "grpc-simple", "--", "sh", "-c", 'echo "$GRPC_XDS_BOOTSTRAP_CONFIG"'))
    expect(bootstrap["node"]["id"].startswith(f"sidecar~{status('grpc-simple')['podIP']}~grpc-simple."), bootstrap)
    passed("a gRPC application of another user can read its bootstrap and key")


def check_stopping() -> None:
    kubectl("delete", "pod", *SERVERS, "--wait=false")
    until("the pods' end, well within their grace period", lambda: not get("pods", "-l", "app=web")["items"], 40)
    failures = get("events", "--field-selector", "reason=FailedPreStopHook")["items"]
    expect(not failures, [event["message"] for event in failures])
    passed("sidecars drain, and stop after their applications")


def test(binary: Path, scratch: Path) -> None:
    load_images(binary, scratch)
    kubectl("apply", "--server-side", "-f", "-", stdin=output("helm", "template", kubelab.ROOT / "charts/base"))
    kubectl("wait", "crd", "--all", "--for=condition=Established")
    control = kubelab.start_control(binary, scratch)
    try:
        kubelab.mesh_root()
        deploy(binary, scratch)
        check_servers()
        check_jobs()
        check_grpc_files()
        check_stopping()
    finally:
        control.terminate()
        control.wait()


if __name__ == "__main__":
    kubelab.run(test, nodes=1)
