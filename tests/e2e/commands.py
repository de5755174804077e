"""What istioctl's users type, against two replicas of the control plane, a native sidecar and an Envoy."""

import http.client
import json
import re
import tarfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import kubelab
from harness import expect, passed
from injected import load_images
from kubelab import PATIENCE, ROOT, attempt, eventually, get, kubectl, output

MANIFESTS = Path(__file__).with_suffix(".yaml")
PROXIES = ["deployment/native.shop", "envoy.shop"]
WEB = "outbound|80|all|web.shop.svc.cluster.local"
VALUES = ["global.tag=test", "replicaCount=2", "autoscaleEnabled=false", "global.proxy.resources.requests.cpu=10m"]
VALUES += ["extraContainerArgs={--plaintext-addr=0.0.0.0:15010}"]


@dataclass
class Lateen:
    binary: Path

    def __call__(self, *arguments: str | Path, stdin: str | None = None) -> str:
        return output(self.binary, *arguments, stdin=stdin)

    def rows(self, *arguments: str) -> list[list[str]]:
        return [re.split(r"  +", line) for line in self(*arguments).splitlines()[1:]]

    def shows(self, pattern: str, *arguments: str) -> None:
        text = self(*arguments)
        expect(re.search(pattern, text), f"{arguments} lacks {pattern!r}:\n{text}")

    def refuses(self, words: str, *arguments: str) -> None:
        ended = attempt(self.binary, *arguments)
        expect(ended.returncode == 1 and words in ended.stderr and not ended.stdout, f"{arguments}: {ended}")


def install() -> None:
    output("helm", "install", "base", ROOT / "charts/base", "-n", "istio-system", "--create-namespace")
    values = [part for value in VALUES for part in ("--set", value)]
    output("helm", "install", "istiod", ROOT / "charts/control", "-n", "istio-system", "--wait", *values)
    kubectl("rollout", "status", "-n", "istio-system", "deployment/istiod", f"--timeout={PATIENCE}s")
    eventually("the webhooks", lambda: expect(kubectl("apply", "-f", MANIFESTS), "nothing was applied"))
    kubectl("rollout", "status", "-n", "shop", "deployment/native", f"--timeout={PATIENCE}s")
    for namespace in ("shop", "other"):
        kubectl("wait", "pod", "--all", "-n", namespace, "--for=condition=Ready", f"--timeout={PATIENCE}s")


def check_status(lateen: Lateen) -> None:
    def synced() -> None:
        rows = {row[0].split("-")[0]: row for row in lateen.rows("proxy-status")}
        expect(rows.keys() == {"envoy.shop", "guest.other", "native"}, rows)
        expect(all(row[-1] == "SYNCED" and row[2].startswith("istiod-") for row in rows.values()), rows)
        expect("CDS,LDS,EDS,RDS" in rows["envoy.shop"][4] and "MODEL" in rows["native"][4], rows)
        for proxy in PROXIES:
            lateen.shows("^Clusters Match\nListeners Match\nRoutes Match\n$", "ps", proxy)
        lateen.shows(r"envoy.shop +Kubernetes( +SYNCED){4}", "x", "ps", "-v", "1", "-n", "shop", "--revision", "default")

    eventually("every proxy to be in step", synced)
    lateen.refuses("no control plane", "ps", "--revision", "canary")
    before = [lateen("pc", "all", proxy, "-o", "json") for proxy in PROXIES]
    patch = [{"op": "replace", "path": "/spec/http/0/timeout", "value": "9s"}]
    kubectl("patch", "virtualservice", "web", "-n", "shop", "--type=json", "-p", json.dumps(patch))

    def outdated() -> None:
        for proxy, dump in zip(PROXIES, before, strict=True):
            text = lateen("ps", proxy, "--file", "-", stdin=dump)
            expect("Routes Don't Match" in text and "timeout" in text, text)

    eventually("an old dump to differ", outdated)
    passed("proxy-status has every replica's proxies, and finds what an old dump lacks")


def check_config(lateen: Lateen) -> None:
    addresses = sorted(f"{pod['status']['podIP']}:8080" for pod in get("pods", "-n", "shop")["items"])

    def endpoints() -> None:
        for proxy in PROXIES:
            rows = lateen.rows("pc", "ep", proxy, "--cluster", WEB, "--status", "healthy")
            expect([row[0] for row in rows] == addresses, rows)

    eventually("both endpoints", endpoints)
    for table in (["listeners", "--port", "15006"], ["routes", "--name", "80"], ["clusters", "--subset", "all"]):
        native, envoy = (lateen("proxy-config", *table, proxy) for proxy in PROXIES)
        expect(native == envoy and len(native.splitlines()) > 1, f"{native}\n{envoy}")
    for proxy in PROXIES:
        lateen.shows(r"(?s)(?=.*default +Cert Chain +ACTIVE +true)(?=.*ROOTCA +CA +ACTIVE +true)", "pc", "secret", proxy)
        lateen.shows(r"ALLOW +readers.shop +1", "experimental", "authz", "check", proxy)
        node = json.loads(lateen("pc", "bootstrap", proxy))["bootstrap"]["node"]
        expect(node["metadata"]["NAMESPACE"] == "shop", node)
    lateen.shows("Istio Version", "pc", "-n", "shop", "bootstrap", "service/web", "-o", "short")
    lateen.refuses("did you mean `envoy`", "pc", "routes", "envoi", "-n", "shop")
    lateen.refuses("did you mean `envoy.shop`", "pc", "routes", "envoy")
    lateen.refuses("did you mean `web`", "-n", "shop", "authz", "check", "svc/wep")
    lateen.refuses('"nobody" cannot list', "--as", "nobody", "pc", "routes", "envoy.shop")
    passed("proxy-config and authz check show the same of both proxies")

    lateen.shows(r"rbac: debug", "pc", "log", "envoy.shop", "--level", "rbac:debug")
    lateen.shows(r"lateen_proxy: debug", "pc", "log", PROXIES[0], "--level", "lateen_proxy:debug")
    levels = lateen("pc", "log", "-n", "shop", "-l", "app=web", "--reset")
    expect("debug" not in levels and levels.count("active loggers") == 2, levels)
    lateen.shows(
        r"(?s)subset all.*VirtualService: web.shop.*AuthorizationPolicy: readers.shop", "x", "describe", "pod", "envoy.shop"
    )
    lateen.shows(r"Port: http 80/HTTP targets pod port 8080", "describe", "svc", "web", "-n", "shop")
    passed("a proxy's log levels change, and describe reads the cluster")


def check_admin_log(lateen: Lateen, replicas: list[str]) -> None:
    def levels() -> set[str]:
        scopes = [scope for pod in replicas for scope in json.loads(lateen("admin", "log", pod, "-o", "json"))]
        return {f"{scope['scope_name']}:{scope['log_level']}" for scope in scopes if scope["log_level"] != "info"}

    lateen("admin", "log", "--level", "ads:debug")
    expect(levels() == {"ads:debug"}, levels())
    address = get("pod", replicas[0], "-n", "istio-system")["status"]["podIP"]
    lateen.refuses("Unauthenticated", "ps", "--xds-address", f"{address}:15010", "--plaintext")
    lateen.refuses("", "ps", "--xds-address", f"{address}:15012", "--plaintext")
    kubelab.until(
        "a line at the new level", lambda: "an xDS handshake failed" in kubectl("logs", "-n", "istio-system", replicas[0])
    )
    lateen("admin", "log", "--reset")
    expect(not levels(), levels())
    passed("admin log changes what every replica logs")


def fetch(address: str, path: str, token: str | None) -> tuple[int, str]:
    with closing(http.client.HTTPConnection(address, 15014, timeout=PATIENCE)) as connection:
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def check_callers(lateen: Lateen, addresses: list[str], scratch: Path) -> None:
    def token(namespace: str) -> str:
        pod = get("pods", "-n", namespace)["items"][0]
        bound = ["--bound-object-kind=Pod", f"--bound-object-name={pod['metadata']['name']}", "--audience=istio-ca"]
        return kubectl("create", "token", pod["spec"]["serviceAccountName"], "-n", namespace, *bound).strip()

    def over_xds(*flags: str) -> set[str]:
        rows = [row for address in addresses for row in lateen.rows("ps", "--xds-address", f"{address}:15012", *flags)]
        return {row[0].rpartition(".")[2] for row in rows}

    for namespace, seen in (("shop", {"shop"}), ("istio-system", {"shop", "other"})):
        proxies = [proxy for address in addresses for proxy in json.loads(fetch(address, "/debug/syncz", token(namespace))[1])]
        expect({proxy["namespace"] for proxy in proxies} == seen, proxies)
        expect(over_xds("-i", namespace, "--authority", "istiod.istio-system.svc") == seen, namespace)
    for name in ("cert-chain.pem", "key.pem", "root-cert.pem"):
        (scratch / name).write_text(
            kubectl("exec", "-n", "other", "guest", "-c", "app", "--", "cat", f"/var/lib/istio/data/{name}")
        )
    expect(over_xds("--cert-dir", str(scratch)) == {"other"}, "a certificate shows more than its namespace")
    lateen.refuses("TLS has failed", "ps", "--xds-address", f"{addresses[0]}:15012", "--authority", "someone.else")

    dump = "/debug/config_dump?proxyID=envoy.shop"
    for path, caller, statuses in [
        (dump, token("shop"), {200, 404}),
        (dump, token("other"), {404}),
        ("/debug/syncz", None, {401}),
        ("/debug/syncz", "forged", {401}),
        ("/scopej", None, {401}),
        ("/scopej", token("shop"), {403}),
        ("/scopej/ads", token("istio-system"), {200}),
    ]:
        answers = [fetch(address, path, caller) for address in addresses]
        expect(
            {status for status, _ in answers} == statuses,
            f"{path} should give {statuses}: {[(status, text[:100]) for status, text in answers]}",
        )
    passed("a token or certificate shows its own namespace, an administrator's all, and none nothing")


def check_why(lateen: Lateen, scratch: Path) -> None:
    call = ["explain", "--from", "shop/native", "http://web", "-X", "POST"]
    lateen.shows(r"(?s)VirtualService shop/web, spec.http\[0\].*also needs: method is GET.*denied with 403", *call)
    change, tests = scratch / "change.yaml", scratch / "tests.yaml"
    policy = get("authorizationpolicy", "readers", "-n", "shop")
    change.write_text(json.dumps(policy).replace('["GET"]', '["GET", "POST"]'))
    tests.write_text("tests: [{from: shop/native, to: 'http://web', method: POST, expect: {allowed: true, subset: all}}]")
    lateen.shows("1 passed, 0 failed", "test", str(tests), "--use-kube", "-f", str(change))
    expect(attempt(lateen.binary, "test", tests).returncode == 1, "the test passes without the change")
    gained = r"\+ every caller may now call shop/envoy and shop/native if method is POST"
    lateen.shows(rf"(?s){gained}.*2 of 3 proxies get an update.*1 Envoy drains .*: shop/envoy", "diff", str(change))
    passed("explain, test and diff read the cluster, and files laid over it")


def check_report(lateen: Lateen, scratch: Path) -> None:
    planned = lateen("bug-report", "--dry-run", "--include", "shop", "--exclude", "*/native", "--output-dir", scratch / "out")
    expect(set(re.findall(r"proxies/(\w+/\w+)", planned)) == {"shop/envoy"} and not (scratch / "out").exists(), planned)
    with tarfile.open(lateen("bug-report", "--include", "shop", "--output-dir", scratch / "out").strip()) as archive:
        files = {entry.name: file.read().decode() for entry in archive if (file := archive.extractfile(entry))}
    counts = {"config_dump.json": 2, "istio-proxy.log": 2, "discovery.log": 2, "syncz.json": 2, "virtualservice.yaml": 1}
    for ending, count in (counts | {"versions.txt": 1, "missing.txt": 0}).items():
        expect(
            sum(name.endswith(ending) for name in files) == count, f"{ending}: {[*files]} {files.get('bug-report/missing.txt')}"
        )
    # In the clear, and as base64 starts them.
    secrets = ["HIDDEN", "SElEREVO", "PRIVATE KEY", "UFJJVkFURSBLRVk", "BSSVZBVEUgS0VZ", "QUklWQVRFIEtFW", "eyJhbGci"]
    leaks = [(name, secret) for name, text in files.items() for secret in secrets if secret in text]
    expect(not leaks, leaks)
    for name in (name for name in files if name.endswith("config_dump.json")):
        expect(WEB in lateen("pc", "endpoints", "-f", "-", stdin=files[name]), name)
    passed("bug-report has resources, logs and dumps, and no secret")


def test(binary: Path, scratch: Path) -> None:
    load_images(binary, scratch)
    install()
    lateen, replicas = Lateen(binary), get("pods", "-n", "istio-system", "-l", "app=istiod")["items"]
    expect(len(replicas) == 2, replicas)
    check_status(lateen)
    check_config(lateen)
    check_admin_log(lateen, [pod["metadata"]["name"] for pod in replicas])
    check_callers(lateen, [pod["status"]["podIP"] for pod in replicas], scratch)
    check_why(lateen, scratch)
    check_report(lateen, scratch)


if __name__ == "__main__":
    kubelab.run(test, nodes=1)
