"""What only the native proxy does: loading on demand, its admin port, and draining."""

import http.client
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import network
import scale
import world
from apps import Apps
from harness import expect, passed
from pki import Pki
from planes import ControlPlane, Folder, wait_for
from probe import Prober
from proxies import Native
from world import HOSTS, SERVICES, Json

OTHERS = 520  # more than a sidecar is sent whole
API = {"from": "web", "to": "http://api/", "peer": "shop/web"}
DATABASE = {"from": "web", "to": "tcp://api:9000"}


class Mesh:
    def __init__(self, binary: Path, scratch: Path) -> None:
        hosts = [HOSTS[name] for name in ["web", "api-v1", "old", "out-1", "out-2"]]
        world.replace(hosts, {name: SERVICES[name] for name in ["shop/api", "legacy/old"]})
        network.build(scratch)
        pki = Pki(scratch / "pki")
        self.prober = Prober(Apps(pki), pki, scratch)
        source = Folder(scratch)
        source.set([*world.objects({}, pki), *(scale.service(index)[1][0] for index in range(OTHERS))])
        self.control = ControlPlane(binary, source, pki, scratch)
        os.environ |= {"LATEEN_UNUSED_CONFIG_LIFETIME": "1s", "PROXY_CONFIG": "terminationDrainDuration: 3s"}
        self.web, self.api = (Native(HOSTS[name], scratch, pki, binary, "ipv4") for name in ["web", "api-v1"])
        wait_for("the proxies", lambda: self.web.ready() and self.api.ready())

    def holds(self, *checks: Json) -> None:
        for check in checks:
            faults = list(self.prober.faults(check))
            expect(not faults, f"{check['to']}: {faults}")

    def loaded(self) -> list[str]:
        return list(json.loads(self.web.get(15000, "/config_dump?name=upstream/outbound")[1]))

    def set_level(self, level: str) -> tuple[int, str]:
        client = http.client.HTTPConnection("localhost")
        with network.connect("web", ("127.0.0.1", 15000)) as client.sock:
            client.request("POST", f"/logging?level={level}")
            response = client.getresponse()
            return response.status, response.read().decode()


def on_demand(mesh: Mesh) -> None:
    expect(mesh.loaded() == [], f"loaded unasked: {mesh.loaded()}")
    mesh.holds(API, DATABASE)
    wanted = [f"upstream/outbound|{port}||api.shop.svc.cluster.local" for port in [80, 9000]]
    expect(mesh.loaded() == wanted, f"loaded: {mesh.loaded()}")
    wait_for("the unused destinations to leave", lambda: not mesh.loaded(), 40)
    passed("a destination is loaded by its first call, and leaves when it is not used")

    mesh.holds(API)
    mesh.control.stop()
    unknown = {"from": "web", "to": "http://old.legacy/", "count": 1, "timeout": 10}
    for _ in range(3):  # each takes 5 s, as does a look for what is unused
        mesh.holds(unknown | {"status": 503, "attempts": 0})
    mesh.holds(API)
    mesh.control.start()
    wait_for("the other destination", lambda: not list(mesh.prober.faults(unknown)), 60)
    passed("without a control plane nothing is given up, and what is not loaded fails and does not pass through")


def silent_caller(mesh: Mesh) -> None:
    def connections() -> int:
        return int(Path(f"/proc/{mesh.web.process.pid}/net/snmp").read_text().split("Tcp:")[2].split()[4])

    with network.connect("web", (SERVICES["legacy/old"][0], 80)):
        before = connections()
        time.sleep(0.5)
    time.sleep(0.2)
    expect(connections() == before, "the proxy dialled for a caller that sent no request")
    passed("an HTTP service is not dialled before its caller speaks")


def log_level(mesh: Mesh) -> None:
    refused = {"from": "web", "to": "tcp://old.legacy:9001", "fails": True, "count": 1}
    expect(mesh.set_level("verbose")[0] == 400, "a level that does not exist was taken")
    expect(mesh.set_level("warning,lateen_proxy%3Ddebug") == (200, "lateen_proxy=debug,warn\n"), "the level was not taken")
    mesh.holds(refused | {"timeout": 1})
    wait_for("a debug line", lambda: "upstream_connect_failure" in mesh.web.log.read_text(), 20)
    passed("the log level changes live")


def drain(mesh: Mesh) -> None:
    mesh.holds(API)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(mesh.holds, API | {"headers": {"x-sleep": "1.5"}, "count": 1})
        time.sleep(0.5)
        mesh.api.process.send_signal(signal.SIGTERM)
        wait_for("the proxy to be unready", lambda: not mesh.api.ready(), 2)
        mesh.holds(API | {"count": 2})
        slow.result()
    expect(mesh.api.process.wait(10) == 0, "the proxy did not end well")
    passed("after SIGTERM the proxy is unready, finishes its requests, and ends")


def test(binary: Path, scratch: Path) -> None:
    mesh = Mesh(binary, scratch)
    for part in [on_demand, silent_caller, log_level, drain]:
        part(mesh)


if __name__ == "__main__":
    network.isolate()
    harness.run(test)
