"""Istio's injection test inputs, through `lateen kube-inject` and the webhook, on a real API server."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

import kubelab
from harness import expect, passed
from kubelab import apply, attempt, kubectl, output

Object = dict[str, Any]

CORPUS = kubelab.ROOT.parent / "shared/corpus/injection"
NAMESPACE = "injected"
STATUS = "sidecar.istio.io/status"
# The inputs name two templates of their own.
PATCHES = {
    "custom": {"spec": {"containers": [{"name": "istio-proxy", "image": "custom"}]}},
    "spire": {"spec": {"volumes": [{"name": "workload-socket", "csi": {"driver": "csi.spiffe.io", "readOnly": True}}]}},
}
VALUES = json.dumps({"global": {"hub": "hub.test", "tag": "1"}, "sidecarInjectorWebhook": {"patches": PATCHES}})


def templates(document: Object | None) -> Iterator[Object]:
    match document:
        case {"kind": "List", "items": items}:
            for item in items:
                yield from templates(item)
        case {"kind": "Pod"} if document:
            yield document
        case {"spec": {"jobTemplate": {"spec": {"template": template}}}} | {"spec": {"template": template}}:
            yield template


def pods(text: str) -> list[Object]:
    """Each as a Pod of one name, without the token whose volume gets a random name."""
    found = [template for document in yaml.safe_load_all(text) for template in templates(document)]
    return [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "pod", "namespace": NAMESPACE} | written(template),
            "spec": template["spec"] | {"automountServiceAccountToken": False},
        }
        for template in found
    ]


def written(pod: Object) -> Object:
    return {key: pod.get("metadata", {}).get(key) or {} for key in ("labels", "annotations")}


def istio_injects(pod: Object) -> bool:
    keys = written(pod)["annotations"] | written(pod)["labels"]
    return not pod["spec"].get("hostNetwork") and keys.get("sidecar.istio.io/inject") != "false"


def check_outcome(name: str, before: Object, after: Object) -> None:
    annotations = written(after)["annotations"]
    expect((STATUS in annotations) == istio_injects(before), f"{name} is injected or skipped wrongly")
    names = [container["name"] for key in ("initContainers", "containers") for container in after["spec"].get(key, [])]
    has_proxy = istio_injects(before) and annotations.get("inject.istio.io/templates") != "grpc-simple"
    expect(names.count("istio-proxy") == has_proxy, f"{name} has the containers {names}")


def submit(text: str) -> subprocess.CompletedProcess[str]:
    return attempt("kubectl", "create", "--dry-run=server", "-o", "json", "-f", "-", stdin=text)


def admit(name: str, pod: Object) -> Object:
    """The pod as the API server would store it."""
    ended = submit(json.dumps(pod))
    expect(ended.returncode == 0, f"{name}: {ended.stderr}")
    return pods(ended.stdout)[0]


def install_settings() -> None:
    labelled = {"name": NAMESPACE, "labels": {"istio-injection": "enabled"}}
    apply(*({"apiVersion": "v1", "kind": "Namespace", "metadata": each} for each in (labelled, {"name": "istio-system"})))
    for name, data in [("istio", {"mesh": "{}"}), ("istio-sidecar-injector", {"values": VALUES})]:
        apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "istio-system"}, "data": data})
    kubectl("create", "serviceaccount", "non-default", "-n", NAMESPACE)
    kubelab.until("the default account", lambda: kubelab.get("serviceaccount", "default", "-n", NAMESPACE))


def by_hand(binary: Path, files: dict[str, str]) -> dict[str, Object]:
    """Returns each pod as it is stored once `kube-inject` has injected it."""
    command: list[str | Path] = [binary, "kube-inject", "--kubeconfig", os.environ["KUBECONFIG"], "-f", "-"]
    stored, whole = {}, 0
    for name, text in files.items():
        injected = output(*command, stdin=text)
        expect(output(*command, stdin=injected) == injected, f"a second kube-inject changes {name}")
        # A few are OpenShift's, or are invalid as they are.
        if submit(text).returncode == 0:
            whole += 1
            expect((ended := submit(injected)).returncode == 0, f"{name}: {ended.stderr}")
        for number, (before, after) in enumerate(zip(pods(text), pods(injected), strict=True)):
            check_outcome(name, before, after)
            alone = pods(output(*command, stdin=json.dumps(before)))[0]
            stored[f"{name}#{number}"] = admit(name, alone)
    expect(whole > len(files) * 0.8, f"only {whole} files are valid as they are")
    expect("hub.test/lateen:1" in json.dumps(stored), "the cluster's values were not used")
    passed(f"kube-inject: {len(stored)} pods and {whole} whole files are accepted, and a second run changes nothing")
    return stored


def register_webhook() -> None:
    hook = {
        "name": "sidecar-injector.istio.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": "https://localhost:15017/inject", "caBundle": kubelab.mesh_root()},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    apply(kind | {"metadata": {"name": "injector"}, "webhooks": [hook]})
    kubelab.until("the webhook", lambda: STATUS in written(admit("a pod", plain_pod({})))["annotations"])


def plain_pod(annotations: dict[str, str]) -> Object:
    spec = {"containers": [{"name": "app", "image": "app"}]}
    return pods(json.dumps({"kind": "Pod", "metadata": {"annotations": annotations}, "spec": spec}))[0]


def by_webhook(files: dict[str, str], by_command: dict[str, Object]) -> None:
    for file, text in files.items():
        for number, before in enumerate(pods(text)):
            name = f"{file}#{number}"
            after = admit(name, before)
            check_outcome(name, before, after)
            expect(admit(name, after) == after, f"the webhook changes {name} a second time")
            expect(admit(name, by_command[name]) == by_command[name], f"the webhook changes {name} after kube-inject")
            expect(after["spec"] == by_command[name]["spec"], f"the webhook and kube-inject differ on {name}")
    passed("the webhook gives the same pods, and changes none of either kind a second time")
    warned = submit(json.dumps(plain_pod({"sidecar.istio.io/proxyCpu": "1"})))
    expect("Warning: the annotation `sidecar.istio.io/proxyCpu` has no effect" in warned.stderr, warned.stderr)
    passed("kubectl shows the webhook's warnings")


def refusals(binary: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (pod,) = pods(text)
        (key,) = written(pod)["annotations"]
        for ended in (attempt(binary, "kube-inject", "-f", "-", stdin=text), submit(json.dumps(pod))):
            expect(ended.returncode == 1 and not ended.stdout and f"`{key}`" in ended.stderr, f"{name}: {ended.stderr}")
    metrics = output("curl", "-s", "--noproxy", "*", "http://127.0.0.1:15014/metrics")
    expect(f"\nsidecar_injection_failure_total {len(files)}\n" in metrics, metrics)
    passed(f"{len(files)} bad annotations are refused by name, both ways")


def test(binary: Path, scratch: Path) -> None:
    # One input asks for a volume with an absolute item path, which Kubernetes refuses whoever injects it.
    files = {path.name: path.read_text().replace('"path":"/', '"path":"') for path in sorted(CORPUS.glob("*.yaml"))}
    bad = {name: files.pop(name) for name in list(files) if "-bad-" in name}
    expect(files and bad, f"{CORPUS} lacks its inputs")
    install_settings()
    by_command = by_hand(binary, files)
    control = kubelab.start_control(binary, scratch)
    try:
        register_webhook()
        by_webhook(files, by_command)
        refusals(binary, bad)
    finally:
        control.terminate()
        control.wait()


if __name__ == "__main__":
    if CORPUS.is_dir():
        kubelab.run(test)
    else:
        print(f"skipped: there is no {CORPUS}")
