"""`lateen up` and `lateen exec` as an ordinary user runs them, in a network that has nothing but loopback."""

import os
import shutil
import socket
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import harness
import network
from bookinfo import SAMPLE
from harness import expect, passed
from local_mesh import EXAMPLE, Mesh, ask, reweigh, running, version
from planes import start, wait_for
from proxies import envoy_binary

PROXIES = ["native", "envoy"]
USER = 4242
OUTSIDE = "192.0.2.1"  # on the test's own loopback
CREW = "spiffe://cluster.local/ns/default/sa/crew"
BOOKINFO = ["platform/kube/bookinfo", "networking/bookinfo-gateway", "networking/destination-rule-all"]
BOOKINFO += ["networking/virtual-service-reviews-v3", "gateway-api/bookinfo-gateway"]


@dataclass
class Lateen:
    """The command line, for some user."""

    prefix: list[object]
    scratch: Path
    proxy: str

    def up(self, *arguments: object) -> list[object]:
        return [*self.prefix, "up", "--proxy", self.proxy, "--envoy", self.scratch / "envoy", *arguments]

    def exec(self, workload: str, *command: str) -> subprocess.CompletedProcess[str]:
        return run([*self.prefix, "exec", workload, "--", *command])

    def curl(self, workload: str, *arguments: str) -> str:
        result = self.exec(workload, "curl", "--silent", "--show-error", "--max-time", "10", *arguments)
        return result.stdout + result.stderr


def run(command: list[object]) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(part) for part in command], capture_output=True, text=True, timeout=80)


def contains(text: str, wanted: str) -> None:
    expect(wanted in text, f"expected {wanted!r} in {text!r}")


def descendants(pid: int) -> list[int]:
    children = [int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()]
    return children + [other for child in children for other in descendants(child)]


def is_alive(pid: int) -> bool:
    with suppress(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)  # this process is the namespace's first, so orphans are its to reap
    return Path(f"/proc/{pid}").exists()


def traces() -> list[object]:
    """Whatever a mesh might leave on its host."""
    sockets = [run(["ss", "--no-header", "--listening", kind]).stdout for kind in ["--tcp", "--unix"]]
    return [*sockets, run(["ip", "-brief", "link"]).stdout, Path("/proc/self/mounts").read_text()]


def example(lateen: Lateen, mesh: Mesh, folder: Path) -> None:
    expect(mesh.port() == 8080, f"the gateway is on port {mesh.port()}")
    with mesh.connect() as gateway:
        split = Counter(version(gateway) for _ in range(300))
        expect(split.keys() == {"v1", "v2"} and split["v2"] < 65, f"90:10 gave {split}")
        expect(ask(gateway, "POST")[0] == 403, "a visitor may post")
        contains(lateen.curl("crew", "-X", "POST", "sail"), f"got POST / from {CREW}")
        contains(lateen.curl("sail-v1-1", "--write-out", "%{http_code}", "sail.default"), "403")
        passed("the example's split, gateway and policy")

        reweigh(folder, 100)
        wait_for("the new weights", lambda: all(version(gateway) == "v2" for _ in range(20)), 10)
        (folder / "route.yaml").write_text("spec: [")
        mesh.wait_until_said("error: ")
        expect(version(gateway) == "v2", "a broken file has moved traffic")
        with mesh.changing():
            workloads = folder / "workloads.yaml"
            workloads.write_text(workloads.read_text().replace("replicas: 2", "replicas: 1"))
        contains(lateen.exec("sail-v1-1", "true").stderr, "there is no workload or pod `sail-v1-1`")
        passed("edits apply, and a broken one does not")


def questions(lateen: Lateen) -> None:
    def says(wanted: str, *arguments: object) -> bool:
        result = run([*lateen.prefix, *arguments])
        return wanted in result.stdout + result.stderr

    run([*lateen.prefix, "admin", "log", "--level", "ca:error"])
    for wanted, *arguments in [
        ("sail-v2-0.default", "proxy-status"),
        ("Clusters Match\nListeners Match\nRoutes Match", "proxy-status", "crew"),
        ("outbound|80|v2|sail.default", "proxy-config", "endpoints", "istio-ingressgateway"),
        ("ALLOW", "authz", "check", "deployment/sail-v1"),
        ("DestinationRule: sail.default", "describe", "service", "sail"),
        ("Pod: sail-v1.default", "describe", "pod", "sail-v1-1.default"),
        ("did you mean `default`", "proxy-status", "-n", "defualt"),
        ('"log_level": "error"', "admin", "log", "-o", "json"),
        ("proxies/default/crew-0/config_dump.json", "bug-report", "--dry-run"),
        ("reaches default/sail-v2", "explain", "--from", "crew", "http://sail", "-X", "POST"),
        ("did you mean `crew.default`", "proxy-config", "routes", "craw"),
    ]:
        wait_for(f"{wanted!r} from {arguments}", partial(says, wanted, *arguments), 20)
    passed("istioctl's commands answer about it")


def commands(lateen: Lateen, mesh: Mesh, folder: Path) -> None:
    with mesh.changing():
        shutil.copy(Path(__file__).with_suffix(".yaml"), folder)
    mesh.wait_until_said(r"default/files-0 application \| it's \$\(me\) from files-0")
    contains(lateen.curl("crew", "files/gateway.yaml"), "kind: Gateway")
    result = lateen.exec("crew", "sh", "-c", 'echo "$1 $(id -u) $(uname -n) $PWD"; exit 7', "-", "a  $b")
    expect((result.returncode, result.stdout) == (7, f"a  $b {USER} crew-0 {Path.cwd()}\n"), result)
    expect(lateen.exec("crew", "./no-such-program").returncode == 127, "a missing program is not 127")
    contains(run(lateen.up(folder / "gateway.yaml")).stderr, "is already running")
    passed("a workload's command, and exec")

    contains(lateen.curl("stranger", "stranger.default"), "stranger got GET /\n")
    expect(lateen.exec("stranger", "curl", "--max-time", "10", "sail").returncode in (52, 56), "STRICT took plaintext")
    contains(lateen.curl("resolver", "alias.test"), "stranger got GET /\n")
    contains(lateen.curl("resolver", "nobody"), "Could not resolve host")
    contains(lateen.curl("crew", f"{OUTSIDE}:8000/harbor-{lateen.proxy}/gateway.yaml"), "kind: Gateway")
    passed("pods without a sidecar, DNS capture, and the way out")

    with mesh.changing():
        lateen.exec("files", "sh", "-c", "kill -KILL $(cat /dev/shm/pid)")
    expect(mesh.said(r"default/files-0: the application has ended \(signal: 9.*restarting"), "the failure is not shown")
    contains(lateen.curl("crew", "files/gateway.yaml"), "kind: Gateway")
    with mesh.changing():
        proxy = "grep -Elzx 'agent|proxy' /proc/[0-9]*/cmdline | cut -d/ -f3"
        lateen.exec("files", "sh", "-c", f"kill -KILL $({proxy})")
    expect(mesh.said(r"default/files-0: the proxy has ended .*restarting"), "the proxy's failure is not shown")
    contains(lateen.curl("crew", "files/gateway.yaml"), "kind: Gateway")
    passed("a failed application or proxy is shown and restarted")


def harbor(lateen: Lateen) -> None:
    folder, before = shutil.copytree(EXAMPLE, lateen.scratch / f"harbor-{lateen.proxy}"), traces()
    with running(lateen.up(folder), folder.with_suffix(".log")) as mesh:
        questions(lateen)
        example(lateen, mesh, folder)
        commands(lateen, mesh, folder)
        lateen.exec("crew", "sh", "-c", "setsid sleep 100 >&- 2>&- &")
        processes = descendants(mesh.process.pid)
        expect(mesh.interrupt() == 0, "Ctrl-C is not a clean end")
    expect(len(processes) > 10 and not any(map(is_alive, processes)), f"some of {processes} are left")
    expect(traces() == before, f"the host had {before}, and has {traces()}")
    contains(lateen.exec("crew", "true").stderr, "is not running")
    passed("Ctrl-C leaves nothing behind")


def killed(lateen: Lateen) -> None:
    with socket.create_server(("127.0.0.1", 8080)), running(lateen.up(EXAMPLE), lateen.scratch / "killed.log") as mesh:
        with mesh.connect() as gateway:
            expect(ask(gateway)[0] == 200, "the gateway has not moved to a free port")
        contains(lateen.curl("crew", "sail"), CREW)
        processes = descendants(mesh.process.pid)
    wait_for("the end of the pods", lambda: not list(filter(is_alive, processes)), 10)
    passed("as root, beside a taken port; and SIGKILL leaves nothing behind")


def bookinfo(lateen: Lateen) -> None:
    folder = shutil.copytree(SAMPLE, lateen.scratch / "bookinfo")
    script = 'curl -s $LATEEN_GATEWAY/productpage localhost:8080/login; "$0" exec ratings-v1 -- curl -s reviews:9080; exit 3'
    result = run(lateen.up(*(folder / f"{name}.yaml" for name in BOOKINFO), "--", "sh", "-c", script, lateen.prefix[-1]))
    answers = [line.partition(" from ")[0] for line in result.stdout.splitlines()]
    expected = ["productpage-v1-0 got GET /productpage", "productpage-v1-0 got GET /login", "reviews-v3-0 got GET /"]
    expect((result.returncode, answers) == (3, expected), f"{result.returncode}\n{result.stdout}{result.stderr}")
    passed("Bookinfo's unchanged manifests, around a command")


def test(binary: Path, scratch: Path) -> None:
    # The user may not be able to read the checkout.
    scratch.chmod(0o755)
    os.chdir(scratch)
    shutil.copy(envoy_binary(), scratch / "envoy")
    root: list[object] = [shutil.copy(binary, scratch / "lateen")]
    user = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups", *root]
    network.run(f"ip address add {OUTSIDE} dev lo")
    with start([sys.executable, "-m", "http.server", "--bind", OUTSIDE, 8000], scratch / "outside.log") as outside:
        try:
            wait_for("the server outside", lambda: run(["curl", f"{OUTSIDE}:8000"]).returncode == 0, 20)
            for proxy in PROXIES:
                print(f"     with --proxy {proxy}", flush=True)
                harbor(Lateen(user, scratch, proxy))
        finally:
            outside.kill()
    killed(Lateen(root, scratch, PROXIES[0]))
    if SAMPLE.is_dir():
        bookinfo(Lateen(user, scratch, PROXIES[0]))
    else:
        print(f"skipped: Bookinfo's manifests are not in {SAMPLE}")


if __name__ == "__main__":
    network.isolate()
    harness.run(test)
