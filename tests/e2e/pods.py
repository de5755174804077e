"""A pod as injection would make it: `lateen capture`, then `lateen agent`, or with `E2E_PROXY=native`, `lateen proxy`."""

import json
import os
import subprocess
from pathlib import Path

from network import PROXY_GID
from pki import Pki
from planes import start
from proxies import envoy_binary
from world import ROUTER, Host, Json

IS_NATIVE = os.environ.get("E2E_PROXY") == "native"


def inside(host: str) -> list[str]:
    return ["ip", "netns", "exec", host]


def capture(binary: Path, host: Host, *flags: str) -> None:
    usual = ["-u", str(PROXY_GID), "-b", "*", "-d", "15020,15021,15090", "-i", "*"]
    subprocess.run([*inside(host.name), binary, "capture", *usual, *flags], check=True)


def start_agent(
    binary: Path, host: Host, pki: Pki, scratch: Path, settings: Json, native: bool = IS_NATIVE
) -> subprocess.Popen[bytes]:
    """The agent starts with a token and the root alone."""
    folder = scratch / host.name
    folder.mkdir()
    subject = f"system:serviceaccount:{host.namespace}:{host.account}"
    (folder / "token").write_text(pki.token({"sub": subject, "aud": "istio-ca", "exp": 3600}))
    (folder / "root.pem").write_bytes(pki.mesh.pem)
    config = {"discoveryAddress": f"{ROUTER}:15012", "concurrency": 1, "terminationDrainDuration": "1s"}
    environment = {
        "POD_NAME": host.name,
        "POD_NAMESPACE": str(host.namespace),
        "SERVICE_ACCOUNT": host.account,
        "INSTANCE_IP": host.ip,
        "PROXY_CONFIG": json.dumps(config),
        "LATEEN_ENVOY": str(envoy_binary()),
        "LATEEN_TOKEN_FILE": str(folder / "token"),
        "XDS_ROOT_CA": str(folder / "root.pem"),
        "CA_ROOT_CA": str(folder / "root.pem"),
        "GRPC_XDS_BOOTSTRAP": str(folder / "grpc.json") if "DISABLE_ENVOY" in settings else "",
    }
    environment = {name: value for name, value in environment.items() if value}
    program = "proxy" if host.role and native else "agent"
    command = [*inside(host.name), "setpriv", "--regid", PROXY_GID, "--keep-groups", binary, program]
    return start(command, scratch / f"{host.name}.log", cwd=folder, env=os.environ | environment | settings)
