"""Runs a test inside kube-lab, where kubectl and helm work and pods can be reached."""

import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
from harness import Failure, expect

ROOT = Path(__file__).resolve().parents[2]
KUBE_LAB = ROOT / "tests/kube-lab"
PATIENCE = 120


def run(test: Callable[[Path, Path], None], nodes: int = 0) -> None:
    """As `harness.run`, in a new lab. Under `kube-lab exec`, it uses that lab."""
    if "KUBE_LAB_IP" in os.environ:
        return harness.run(test)
    state = Path(tempfile.mkdtemp(prefix="kube-lab-"))
    environment = os.environ | {"KUBE_LAB": str(state / "lab")}
    try:
        subprocess.run([KUBE_LAB, "up", "--nodes", str(nodes)], env=environment, check=True)
        ended = subprocess.run([KUBE_LAB, "exec", sys.executable, "-B", *sys.argv], env=environment)
    finally:
        subprocess.run([KUBE_LAB, "down"], env=environment)
        shutil.rmtree(state, ignore_errors=True)
    sys.exit(ended.returncode)


def attempt(*command: str | Path, stdin: str | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=5 * PATIENCE)


def output(*command: str | Path, stdin: str | None = None) -> str:
    ended = attempt(*command, stdin=stdin)
    expect(ended.returncode == 0, f"{' '.join(map(str, command))}: {ended.stdout}{ended.stderr}")
    return ended.stdout


def kubectl(*arguments: str | Path, stdin: str | None = None) -> str:
    return output("kubectl", *arguments, stdin=stdin)


def apply(*objects: dict[str, Any]) -> None:
    kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def get(*arguments: str) -> Any:
    return json.loads(kubectl("get", *arguments, "-o", "json"))


def until(what: str, holds: Callable[[], object], seconds: float = PATIENCE) -> None:
    """Waits for a true result. A `Failure` on the way counts as "not yet"."""
    deadline, last = time.monotonic() + seconds, ""
    while time.monotonic() < deadline:
        try:
            if holds():
                return
        except Failure as failure:
            last = f": {failure}"
        time.sleep(0.2)
    raise Failure(f"timed out waiting for {what}{last}")


def eventually(what: str, check: Callable[[], None], seconds: float = PATIENCE) -> None:
    """Waits until the check raises no `Failure`."""

    def passes() -> bool:
        check()
        return True

    until(what, passes, seconds)


def start_control(binary: Path, scratch: Path, *flags: str, log: str = "control.log") -> subprocess.Popen[bytes]:
    """`lateen control` as a plain process. Its webhooks are at https://localhost:15017, under `mesh_root()`."""
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "istio-system"}})
    command: list[str | Path] = [binary, "control", "--kubeconfig", os.environ["KUBECONFIG"], *flags]
    with (scratch / log).open("wb") as file:
        process = subprocess.Popen([*command, "--server-name", "localhost,istiod.istio-system.svc"], stderr=file)
    until("the control plane", lambda: " serving " in (scratch / log).read_text() or process.poll() is not None)
    expect(process.poll() is None, (scratch / log).read_text())
    return process


def leader() -> str:
    return str(get("lease", "lateen-leader", "-n", "istio-system")["spec"].get("holderIdentity", ""))


def mesh_root() -> str:
    """In base64, as a `caBundle` is."""
    name = ["configmap", "istio-ca-root-cert", "-n", "default"]
    until("the mesh's root", lambda: get(*name))
    return base64.b64encode(get(*name)["data"]["root-cert.pem"].encode()).decode()
