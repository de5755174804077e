"""The control plane under test, and the source that it reads: a folder or a real Kubernetes API server."""

import http.client
import json
import os
import socket
import ssl
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import yaml

import world
from pki import Pki, key_pem
from world import Json

CRDS = Path(__file__).resolve().parents[3] / "shared/corpus/crds"


def start(command: Iterable[object], log: Path, **options: Any) -> subprocess.Popen[bytes]:
    with open(log, "ab") as output:
        return subprocess.Popen([str(part) for part in command], stdout=output, stderr=output, **options)


def wait_for(what: str, condition: Callable[[], bool], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            if condition():
                return
        except OSError:
            pass
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what} was not ready within {seconds} s")
        time.sleep(0.05)


class Source(ABC):
    """Holds a set of objects; `set` writes only what differs."""

    def __init__(self) -> None:
        self.held: dict[world.Key, Json] = {}
        self.written = 0.0  # when the last `set` began to write
        self.flags: list[str | Path] = []

    @abstractmethod
    def put(self, item: Json) -> None: ...

    @abstractmethod
    def delete(self, item: Json) -> None: ...

    def set(self, items: list[Json], gap: float = 0) -> None:
        self.written = 0.0
        wanted = {world.key(item): item for item in items}
        for key in self.held.keys() - wanted.keys():
            self.delete(self.held.pop(key))
        for key, item in wanted.items():
            if self.held.get(key) != item:
                time.sleep(gap if self.written else 0)
                self.written = self.written or time.time()
                self.put(item)


class Folder(Source):
    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self.path = Path(scratch, "config")
        self.path.mkdir()
        self.flags = ["--config", self.path]

    def file(self, item: Json) -> Path:
        version, kind, namespace, name = world.key(item)
        return self.path / f"{kind}.{version.split('/')[0]}.{namespace}.{name}.yaml".lower()

    def put(self, item: Json) -> None:
        draft = self.path.with_name("draft")
        draft.write_text(yaml.dump(item, Dumper=yaml.CSafeDumper, sort_keys=False))
        draft.rename(self.file(item))
        self.held[world.key(item)] = item

    def delete(self, item: Json) -> None:
        self.file(item).unlink()


def plural(kind: str) -> str:
    return kind.lower()[:-1] + "ies" if kind.endswith(("cy", "ry")) else kind.lower() + ("es" if kind.endswith("s") else "s")


def schemaless_crds(scratch: Path) -> Path:
    """CRDs that let anything through, for each kind that scenarios can name."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    items = [
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural(kind)}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved, a test"}},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural(kind)},
                "versions": [
                    {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
                ],
            },
        }
        for name, api_version in world.API_VERSION.items()
        for kind, (group, _, version) in [(name.removeprefix("Kube"), api_version.partition("/"))]
        if version and group != "discovery.k8s.io"
    ]
    file = Path(scratch, "crds.json")
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return file


class Kubernetes(Source):
    """etcd and kube-apiserver from PATH, with the CRDs in the given folder, or schemaless ones if it does not exist."""

    def __init__(self, scratch: Path, pki: Pki, crds: Path | None) -> None:
        super().__init__()
        folder = Path(scratch, "kubernetes")
        folder.mkdir()
        (folder / "tokens").write_text("admin,admin,1,system:masters\n")
        (folder / "key").write_bytes(key_pem(pki.signer))
        start(["etcd", "--data-dir", folder / "etcd", "--unsafe-no-fsync"], folder / "etcd.log")
        flags = f"""--etcd-servers=http://127.0.0.1:2379 --cert-dir={folder} --token-auth-file={folder}/tokens
            --service-account-key-file={folder}/key --service-account-signing-key-file={folder}/key
            --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range=10.96.0.0/16
            --advertise-address={world.ROUTER} --disable-admission-plugins=ServiceAccount
            --endpoint-reconciler-type=none --authorization-mode=RBAC"""
        self.start_server = partial(start, ["kube-apiserver", *flags.split()], folder / "apiserver.log")
        self.server = self.start_server()
        config = {
            "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}}],
            "users": [{"name": "u", "user": {"token": "admin"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "c",
        }
        (folder / "config").write_text(yaml.safe_dump(config))
        self.flags = ["--kubeconfig", folder / "config"]
        self.api = http.client.HTTPSConnection("127.0.0.1", 6443, context=ssl._create_unverified_context())
        wait_for("kube-apiserver", self.ready)
        # A proxy is sent a Secret's key only if its account may list Secrets.
        self.kubectl("create", "clusterrole", "secrets", "--verb=list", "--resource=secrets")
        self.kubectl("create", "clusterrolebinding", "secrets", "--clusterrole=secrets", "--group=system:serviceaccounts")
        if crds:
            self.install(crds if crds.exists() else schemaless_crds(scratch))

    def restart(self) -> None:
        self.server.kill()
        self.server.wait()
        self.server = self.start_server()
        wait_for("kube-apiserver", self.ready)

    def kubectl(self, *arguments: str | Path, check: bool = True) -> str:
        return subprocess.run(["kubectl", *self.flags, *arguments], check=check, capture_output=True, text=True).stdout

    def install(self, crds: Path) -> None:
        self.kubectl("apply", "--server-side", "-f", crds)
        self.kubectl("wait", "--for=condition=Established", "crd", "--all", check=False)

    def ready(self) -> bool:
        self.api.close()
        return self.call("GET", "/readyz")[0] == 200

    def call(
        self, method: str, path: str, body: Json | None = None, media: str = "application/apply-patch+yaml"
    ) -> tuple[int, str]:
        self.api.request(
            method, path, json.dumps(body) if body else None, {"Authorization": "Bearer admin", "Content-Type": media}
        )
        response = self.api.getresponse()
        return response.status, response.read().decode()

    def url(self, item: Json) -> str:
        version, kind, namespace, name = world.key(item)
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural(kind)}/{name}"

    def set(self, items: list[Json], gap: float = 0) -> None:
        self.api.close()
        super().set([*items, *world.endpoint_slices(items)], gap)

    def put(self, item: Json) -> None:
        for part in ["", "/status"] if "status" in item else [""]:
            status, text = self.call("PATCH", f"{self.url(item)}{part}?fieldManager=meshcheck&force=true", item)
            if status > 299:
                raise ValueError(json.loads(text)["message"])
        self.held[world.key(item)] = item

    def delete(self, item: Json) -> None:
        self.call("DELETE", self.url(item) + "?gracePeriodSeconds=0")


class ControlPlane:
    def __init__(self, binary: Path, source: Source, pki: Pki, scratch: Path, flags: Iterable[str | Path] = ()) -> None:
        self.log = Path(scratch, "control.log")
        self.options: Json = {"cwd": scratch}
        if Path(binary).name == "istiod":
            self.command = [binary, "discovery", *source.flags, "--httpsAddr="]
            # The last two keep it from using filters that only Istio's own build of Envoy has.
            self.options["env"] = os.environ | {
                "ROOT_CA_DIR": str(pki.folder / "ca"),
                "POD_NAMESPACE": "istio-system",
                "POD_NAME": "istiod",
                "INJECT_ENABLED": "false",
                "VALIDATION_WEBHOOK_CONFIG_NAME": "",
                "PILOT_ENABLE_METADATA_EXCHANGE": "false",
                "PILOT_ENABLE_ALPN_FILTER": "false",
            }
        else:
            self.command = [binary, "control", *source.flags, "--ca-dir", pki.folder / "ca"]
            self.command += ["--plaintext-addr", "0.0.0.0:15010", *flags]
        self.start()

    def start(self) -> None:
        self.process = start(self.command, self.log, **self.options)
        wait_for("the control plane", self.listening)

    def listening(self) -> bool:
        if self.process.poll() is not None:
            raise SystemExit(f"the control plane ended: see {self.log}")
        socket.create_connection(("127.0.0.1", 15010)).close()
        return True

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
