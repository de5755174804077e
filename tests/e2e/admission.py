"""A real API server, with our CRDs and the chart's validating webhook, judges Istio's own validation cases."""

import json
from pathlib import Path
from typing import Any

import yaml

import kubelab
from harness import expect, passed
from kubelab import ROOT, apply, attempt, get, kubectl, output, until

CORPUS = ROOT.parent / "shared/corpus"
NO_HOST = {
    "apiVersion": "networking.istio.io/v1",
    "kind": "VirtualService",
    "metadata": {"name": "a"},
    "spec": {"hosts": ["a_b"]},
}


def documents(text: str) -> list[dict[str, Any]]:
    return [document for document in yaml.safe_load_all(text) if document]


def install_crds(manifests: str) -> None:
    kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=manifests)
    kubectl("wait", "crd", "--all", "--for=condition=Established")


def refusal(manifest: dict[str, Any]) -> str | None:
    ended = attempt("kubectl", "create", "--dry-run=server", "-f", "-", stdin=json.dumps(manifest))
    expect("failed calling webhook" not in ended.stderr, ended.stderr)
    return ended.stderr if ended.returncode else None


def register_webhook() -> None:
    """As the chart has it, but for its address. The control plane adds the root."""
    rendered = documents(output("helm", "template", ROOT / "charts/control", "-n", "istio-system"))
    [validator] = [manifest for manifest in rendered if manifest["kind"] == "ValidatingWebhookConfiguration"]
    for webhook in validator["webhooks"]:
        webhook["clientConfig"] = {"url": "https://localhost:15017/validate"}
    apply(validator)
    until("the webhook", lambda: "`a_b` is not a host name" in (refusal(NO_HOST) or ""))
    passed("the webhook refuses an invalid resource, in the words of `lateen validate`")


def validation_cases() -> None:
    files, counts = sorted((CORPUS / "validation").glob("*.yaml")), {True: 0, False: 0}
    for file in files:
        for manifest in documents(file.read_text()):
            reason = manifest.pop("_err", None)
            found = refusal(manifest)
            is_valid = file.stem.endswith("-valid")
            expect((found is None) == is_valid, f"{file.name}, {manifest['metadata']['name']}: {found}, expected {reason}")
            counts[is_valid] += 1
    expect(all(counts.values()), f"too few cases: {counts}")
    passed(f"the API server accepts all {counts[True]} valid cases, and refuses all {counts[False]} invalid ones")


def exchange_crds(ours: str) -> None:
    """Under either set, the same stored resources read the same."""
    specs = {}
    for file in sorted((CORPUS / "validation").glob("*-valid.yaml")):
        for number, manifest in enumerate(documents(file.read_text())):
            manifest["metadata"]["name"] = f"{file.stem}-{number}"
            specs[manifest["metadata"]["name"]] = manifest.get("spec")
            kubectl("create", "-f", "-", stdin=json.dumps(manifest))
    for crds in (ours, (CORPUS / "crds/istio.yaml").read_text(), ours):
        install_crds(crds)
        stored = {item["metadata"]["name"]: item.get("spec") for item in get("istio-io")["items"]}
        expect(stored == specs, [name for name in specs if stored.get(name) != specs[name]])
    passed("Istio's CRDs and ours replace each other, and no stored field is lost")


def test(binary: Path, scratch: Path) -> None:
    crds = output("helm", "template", ROOT / "charts/base")
    install_crds(crds)
    control = kubelab.start_control(binary, scratch)
    try:
        register_webhook()
        if not CORPUS.is_dir():
            return print(f"skipped the public cases: {CORPUS} is absent")
        validation_cases()
        exchange_crds(crds)
    finally:
        control.terminate()
        control.wait()


if __name__ == "__main__":
    kubelab.run(test)
