"""`lateen control` on a real API server: rights, CRDs that come late, tokens, and a restart."""

import json
import subprocess
import time
from functools import partial
from pathlib import Path

import yaml

import harness
import network
import world
from apps import Apps
from harness import expect, passed
from pki import Pki
from planes import ControlPlane, Kubernetes, schemaless_crds, wait_for
from pods import start_agent
from probe import Prober
from steady import Steady, new_connections
from world import HOSTS, SERVICES, Json

PATIENCE = 60
CALL: Json = {"from": "web", "to": "http://api/", "peer": "shop/web"}
PRIVATE: Json = {"from": "web", "to": "http://api/private"}
DENY = {"action": "DENY", "rules": [{"to": [{"operation": {"paths": ["/private"]}}]}]}


class Cluster:
    def __init__(self, binary: Path, scratch: Path) -> None:
        self.binary, self.scratch = binary, scratch
        world.replace([HOSTS[name] for name in ["web", "api-v1", "out-1", "out-2"]], {"shop/api": SERVICES["shop/api"]})
        network.build(scratch)
        self.pki = Pki(scratch / "pki")
        self.prober = Prober(Apps(self.pki), self.pki, scratch)
        self.source = Kubernetes(scratch, self.pki, None)
        self.items = [world.namespace("istio-system"), *world.objects({}, self.pki)]
        self.source.set(self.items)
        for account in ["web", "api"]:
            self.source.kubectl("create", "serviceaccount", account, "-n", "shop")

    def token(self, account: str, *flags: str) -> str:
        return self.source.kubectl("create", "token", account, "-n", "shop", *flags).strip()

    def start_proxy(self, name: str, token: str, folder: Path) -> subprocess.Popen[bytes]:
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.token").write_text(token)
        return start_agent(self.binary, HOSTS[name], self.pki, folder, {"LATEEN_TOKEN_FILE": str(folder / f"{name}.token")})

    def comes_true(self, check: Json) -> None:
        wait_for(check["to"], lambda: not list(self.prober.faults(check)), PATIENCE)


def bound_to(pod: str) -> list[str]:
    return ["--bound-object-kind", "Pod", "--bound-object-name", pod]


def without_rights(cluster: Cluster) -> None:
    config = yaml.safe_load(Path(cluster.source.flags[1]).read_text())
    config["users"][0]["user"]["token"] = cluster.token("web")
    (cluster.scratch / "powerless").write_text(json.dumps(config))
    command: list[str | Path] = [cluster.binary, "control", "--kubeconfig", cluster.scratch / "powerless"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    expect(ended.returncode == 1 and ended.stderr.count("needs `list` and `watch` on") == 1, ended.stderr)
    passed("missing rights end it with one message")


def tokens(cluster: Cluster) -> None:
    refused = {
        "is not bound to a pod": cluster.token("web", "--audience", "istio-ca"),
        "audiences": cluster.token("web", "--audience", "other", *bound_to("web")),
    }
    for number, (reason, token) in enumerate(refused.items()):
        folder = cluster.scratch / f"refused-{number}"
        with cluster.start_proxy("web", token, folder) as proxy:
            try:
                wait_for(f"the reason `{reason}`", partial(says, folder / "web.log", reason), PATIENCE)
            finally:
                proxy.kill()
    for name in ["web", "api-v1"]:
        cluster.start_proxy(name, cluster.token(HOSTS[name].account, "--audience", "istio-ca", *bound_to(name)), cluster.scratch)
    cluster.comes_true(CALL)
    passed("a certificate needs a token for the CA that is bound to a pod")


def says(log: Path, text: str) -> bool:
    return text in log.read_text()


def late_crds(cluster: Cluster, control: ControlPlane) -> None:
    expect(control.log.read_text().count("CRDs are not installed") == 1, "missing CRDs are not named once")
    cluster.source.install(schemaless_crds(cluster.scratch))
    nested: Json = {}
    for _ in range(300):
        nested = {"deeper": nested}
    odd = [
        world.manifest("VirtualService shop/deep", nested),
        world.manifest("AuthorizationPolicy istio-system/a", {"selector": {"matchLabels": {"app": "none"}}, "rules": 7}),
    ]
    cluster.source.set([*cluster.items, *odd, world.manifest("AuthorizationPolicy shop/private", DENY)])
    cluster.comes_true(PRIVATE | {"status": 403})
    cluster.comes_true(CALL)
    passed("CRDs that come later are read, and a bad object hurts only itself")


def restart(cluster: Cluster) -> None:
    steady = Steady([new_connections(cluster.prober, check) for check in [CALL, PRIVATE | {"status": 403}]])
    cluster.source.restart()
    time.sleep(6)  # the longest that a watch waits before it tries again
    sent = steady.finish()
    cluster.source.set(cluster.items)
    cluster.comes_true(PRIVATE)
    passed(f"a restart of the API server changes none of {sent} answers, and later edits arrive")


def test(binary: Path, scratch: Path) -> None:
    cluster = Cluster(binary, scratch)
    without_rights(cluster)
    control = ControlPlane(binary, cluster.source, cluster.pki, scratch)
    tokens(cluster)
    late_crds(cluster, control)
    restart(cluster)


if __name__ == "__main__":
    network.isolate()
    harness.run(test)
