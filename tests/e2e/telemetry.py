"""Real Prometheus and a collector watch native proxies and stock Envoy: metrics, dashboards, logs, spans and the tap."""

import http.client
import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import yaml

import harness
import istio_peer
import network
import world
from apps import Apps
from collector import Collector
from grafana import Dashboard
from harness import expect, passed
from pki import ISSUER, Pki
from planes import ControlPlane, Folder, wait_for
from pods import inside, start_agent
from probe import Prober
from prometheus import Labels, Prometheus
from world import HOSTS, ROUTER, SERVICES, Host, Json

T = TypeVar("T")
HERE = Path(__file__).resolve().parent
ISTIO_DASHBOARDS = HERE.parents[2] / "shared/corpus/dashboards"
CONFIG = yaml.safe_load((HERE / "telemetry.yaml").read_text())
NATIVE, ENVOY = ["web", "api-v1"], ["batch", "ledger"]
# The service in front of each server.
SERVERS = {"web": "web.shop", "api-v1": "api.shop", "ledger": "ledger.shop", "old": "old.legacy"}
# Each kind of client calls each kind of server, a different number of times.
CALLS = {
    ("web", "api-v1"): 2,
    ("web", "ledger"): 3,
    ("batch", "api-v1"): 4,
    ("batch", "ledger"): 5,
    ("api-v1", "web"): 3,
    ("api-v1", "ledger"): 1,
    ("api-v1", "old"): 6,
    ("ledger", "api-v1"): 1,
    ("ledger", "old"): 7,
    ("old", "api-v1"): 8,
    ("old", "ledger"): 9,
}
UNLEAKED = dict.fromkeys(["x-envoy-peer-metadata", "x-envoy-peer-metadata-id"])
GRPC = {"method": "POST", "headers": {"content-type": "application/grpc"}}


class Instrumented(Apps):
    def answer(self, request: Json) -> tuple[int, dict[str, str], bytes]:
        return (200, {}, b"app_orders_total 7\n") if request["path"] == "/metrics" else super().answer(request)


class Mesh:
    def __init__(self, binary: Path, scratch: Path) -> None:
        self.binary, self.scratch = binary, scratch
        ledger = Host("ledger", "10.244.1.41", "shop", "ledger", {"app": "ledger", "version": "v3"}, "sidecar", ports=world.API)
        web = replace(HOSTS["web"], ports=world.API)
        services = {name: SERVICES[name] for name in ["shop/api", "legacy/old"]}
        for name, ip in [("web", "10.96.0.10"), ("ledger", "10.96.0.41")]:
            services[f"shop/{name}"] = (ip, {"app": name}, SERVICES["shop/api"][2])
        world.replace([web, ledger, *(HOSTS[name] for name in ["api-v1", "batch", "old", "out-1", "out-2"])], services)
        network.build(scratch)
        jobs = {name: f"{HOSTS[name].ip}:15020/stats/prometheus" for name in NATIVE + ENVOY}
        self.prometheus = Prometheus(scratch, jobs | {"control": f"{ROUTER}:15014/metrics"})
        self.pki, self.source, self.collector = Pki(scratch / "pki"), Folder(scratch), Collector(ROUTER)
        self.prober = Prober(Instrumented(self.pki), self.pki, scratch)
        self.configure(CONFIG["start"])
        (scratch / "jwks").write_text(self.pki.jwks)
        flags: list[str | Path] = ["--token-issuer", ISSUER, "--token-jwks", scratch / "jwks"]
        self.control = ControlPlane(binary, self.source, self.pki, scratch, flags)
        for name in NATIVE + ENVOY:
            settings = {
                "ISTIO_METAJSON_LABELS": json.dumps(HOSTS[name].labels),
                "ISTIO_PROMETHEUS_ANNOTATIONS": json.dumps({"port": "8080"} if name in SERVERS else {}),
                "ECC_SIGNATURE_ALGORITHM": "ECDSA",
            }
            start_agent(binary, HOSTS[name], self.pki, scratch, settings, native=name in NATIVE)
        wait_for("the proxies", lambda: all(self.open(name, 15021, "/healthz/ready").status == 200 for name in NATIVE + ENVOY))

    def configure(self, config: Json) -> None:
        self.source.set(world.objects({"mesh": CONFIG["mesh"], "config": config}, self.pki))

    def open(self, host: str, port: int, path: str) -> http.client.HTTPResponse:
        client = http.client.HTTPConnection("localhost")
        client.sock = network.connect(host, ("127.0.0.1", port))
        client.request("GET", path)
        return client.getresponse()

    def send(self, client: str, url: str, count: int = 1, **more: object) -> None:
        faults = list(self.prober.faults({"from": client, "to": url, "count": count} | more))
        expect(not faults, f"{client} -> {url}: {faults}")

    def call_all(self, times: Callable[[int], int]) -> None:
        for (client, server), count in CALLS.items():
            self.send(client, f"http://{SERVERS[server]}/", times(count), reply=UNLEAKED)
            for _ in range(times(count)):
                self.ping(client, server)

    def ping(self, client: str, server: str) -> None:
        """The client speaks first, since Envoy waits to see whether it starts TLS."""
        address = world.resolve(SERVERS[server], HOSTS[client])
        with network.connect(client, (address, 9000)) as connection, connection.makefile() as reader:
            connection.sendall(b"ping\n")
            expect([reader.readline(), reader.readline()] == [f"{server}\n", "ping\n"], f"{server} did not echo {client}")

    def log(self, host: str) -> str:
        return (self.scratch / f"{host}.log").read_text()

    def settles(self, query: str, expected: float) -> None:
        settle(query, lambda: self.prometheus.total(query), expected)


def settle(what: str, look: Callable[[], T], expected: T) -> None:
    with suppress(TimeoutError):
        wait_for(what, lambda: look() == expected, 15)
    expect(look() == expected, f"{what} is {look()}, not {expected}")


def described(side: str, name: str | None, is_proven: bool) -> Labels:
    """The labels of one end of a call."""
    names = "workload workload_namespace app version canonical_service cluster principal".split()
    labels = dict.fromkeys(names, "unknown") | {"canonical_revision": "latest"}
    if name:
        host = HOSTS[name]
        labels |= {"workload": name, "workload_namespace": str(host.namespace), "cluster": "Kubernetes"} | host.labels
        labels |= {"canonical_service": host.labels["app"], "canonical_revision": host.labels.get("version", "latest")}
        labels |= {"principal": f"spiffe://cluster.local/ns/{host.namespace}/sa/{host.account}"} if is_proven else {}
    return {f"{side}_{label}": value for label, value in labels.items()}


def expected_series(reporter: str, protocol: str) -> dict[str, int]:
    """The labels of what this proxy reports about CALLS, each with the number of calls."""
    series = {}
    for (client, server), count in CALLS.items():
        if reporter not in (client, server):
            continue
        is_mutual, (service, namespace) = "old" not in (client, server), SERVERS[server].split(".")
        labels = described("source", None if client == "old" else client, is_mutual) | described("destination", server, is_mutual)
        labels |= {
            "reporter": "source" if reporter == client else "destination",
            "destination_service": f"{service}.{namespace}.svc.cluster.local",
            "destination_service_name": service,
            "destination_service_namespace": namespace,
            "request_protocol": protocol,
            "response_flags": "-",
            "connection_security_policy": "mutual_tls" if is_mutual else "unknown" if reporter == client else "none",
        }
        labels |= {"response_code": "200"} if protocol == "http" else {}
        # Stock Envoy does not describe itself on a TCP connection, nor read what a caller says there.
        if protocol == "tcp" and reporter == server and is_mutual and {client, server} & set(ENVOY):
            proven = {name: labels[name] for name in ["source_principal", "source_workload_namespace"]}
            labels |= described("source", None, False) | proven
        series[json.dumps(labels, sort_keys=True)] = count
    return series


def standard_metrics(mesh: Mesh) -> None:
    mesh.call_all(lambda count: count)
    mesh.prometheus.wait_until_scraping()
    for proxy in NATIVE + ENVOY:
        for metric, protocol, each in [
            ("requests_total", "http", 1),
            ("request_duration_milliseconds_count", "http", 1),
            ("request_bytes_count", "http", 1),
            ("response_bytes_count", "http", 1),
            ("tcp_connections_opened_total", "tcp", 1),
            ("tcp_connections_closed_total", "tcp", 1),
            ("tcp_received_bytes_total", "tcp", len("ping\n")),
        ]:
            query = f'sum without (job, instance) (istio_{metric}{{job="{proxy}"}})'
            expected = {labels: count * each for labels, count in expected_series(proxy, protocol).items()}
            mesh.settles(query, sum(expected.values()))
            found = {json.dumps(labels, sort_keys=True): value for labels, value in mesh.prometheus.now(query)}
            wrong = "\n".join(f"{'found' if it in found.items() else 'lacks'} {it}" for it in found.items() ^ expected.items())
            expect(not wrong, f"{query}:\n{wrong}")
    greetings = sum(count * len(f"{server}\nping\n") for (client, server), count in CALLS.items() if client != "old")
    mesh.settles('istio_tcp_sent_bytes_total{reporter="source"}', greetings)
    mesh.settles("app_orders_total", 3 * 7)
    expect(b"istio_requests_total{" in mesh.open("web", 15090, "/stats/prometheus").read(), "port 15090 has no metrics")
    passed("after HTTP and TCP between every kind of proxy, Prometheus has exactly the right counts and labels")


def outcomes(mesh: Mesh) -> None:
    for service in ["10.96.0.20", "10.96.0.41"]:
        call = [*inside("web"), sys.executable, f"{HERE}/grpc_app.py", "call", f"{service}:9090", "Read"]
        subprocess.run(call, check=True, capture_output=True)
    failing = GRPC | {"headers": {"content-type": "application/grpc", "x-status": 500}, "reply": {"grpc-status": 14}}
    mesh.send("web", "h2://api:9090/shop.Ledger/Read", 2, **failing)
    mesh.send("web", "http://api/fault", 3, status=418)
    mesh.send("web", "http://api/secret", 4, status=403)
    mesh.send("web", "http://api/", method="POST", send=3000, headers={"x-sleep": 0.3, "x-status": 201}, status=201)
    mesh.send("web", "http://one.example.org/", 5, saw=UNLEAKED)
    mesh.send("web", "tcp://old.legacy:9001", fails=True)
    api = 'destination_service_name="api"'
    for query, expected in {
        'requests_total{request_protocol="grpc", grpc_response_status="0", source_workload="web"}': 4,
        f'requests_total{{request_protocol="grpc", grpc_response_status="14", response_code="200", {api}}}': 2 * 2,
        f"request_messages_total{{{api}}}": 2 * 1,
        f"response_messages_total{{{api}}}": 2 * 3,
        f'requests_total{{response_code="418", response_flags="FI", reporter="source", {api}}}': 3,
        f'requests_total{{response_code="403", source_workload="web", destination_workload="api-v1", {api}}}': 2 * 4,
        'request_duration_milliseconds_bucket{response_code="201", le="250"}': 0,
        'request_duration_milliseconds_bucket{response_code="201", le="30000"}': 2,
        'request_bytes_bucket{response_code="201", le="2500"}': 0,
        'request_bytes_bucket{response_code="201", le="5000"}': 2,
        'requests_total{destination_service_name="PassthroughCluster", destination_service="one.example.org"}': 5,
        'tcp_connections_closed_total{destination_service_name="PassthroughCluster", response_flags="UF"}': 1,
    }.items():
        mesh.settles(f"istio_{query}", expected)
    passed("gRPC's statuses and messages, faults, denials, sizes, durations and calls out of the mesh are counted")


def istio_peers(mesh: Mesh) -> None:
    address, certificates = (HOSTS["api-v1"].ip, 9000), mesh.pki.folder / "batch"
    own = {"WORKLOAD_NAME": "sums", "NAMESPACE": "false", "LABELS": {"app": 'a"b', "service.istio.io/canonical-name": "math"}}
    metadata, greeting = istio_peer.exchange("old", address, certificates, own)
    told = metadata["WORKLOAD_NAME"], metadata["LABELS"]["service.istio.io/canonical-revision"], greeting
    expect(told == ("api-v1", "v1", b"api-v1\n"), f"the exchange gave {told}")
    baggage = istio_peer.tunnel("old", address, certificates, "k8s.cronjob.name=nightly,service.name=math")
    expect(baggage["k8s.deployment.name"] == "api-v1", f"the baggage is {baggage}")
    for labels in ['source_workload="sums", source_app="a\\"b"', 'source_workload="nightly", source_app="math"']:
        both = 'source_canonical_service="math", source_workload_namespace="jobs"'
        mesh.settles(f"istio_tcp_connections_opened_total{{{labels}, {both}}}", 1)
    passed("the native proxy reads and writes Istio's preamble for TCP, and baggage over HBONE")


def our_dashboards(mesh: Mesh) -> list[Dashboard]:
    """As the chart ships them."""
    rendered = subprocess.run([mesh.binary, "manifest", "generate"], check=True, capture_output=True, text=True).stdout
    [files] = [it["data"] for it in yaml.load_all(rendered, yaml.CSafeLoader) if it["metadata"]["name"] == "lateen-dashboards"]
    for name, text in files.items():
        (mesh.scratch / name).write_text(text)
    choices = [
        {"service": f"{SERVERS[it]}.svc.cluster.local", "namespace": "shop", "workload": it} for it in ["api-v1", "ledger"]
    ]
    return [Dashboard(mesh.scratch / name, mesh.prometheus, **chosen) for name in files for chosen in choices]


def istios_dashboards(mesh: Mesh) -> list[Dashboard]:
    views = [Dashboard(ISTIO_DASHBOARDS / "istio-mesh-dashboard.gen.json", mesh.prometheus)]
    # Only stock Envoy itself can name it as the source of a TCP connection.
    for workload, reporters in [("api-v1", "destination"), ("ledger", "source|destination")]:
        choices = {"service": f"{SERVERS[workload]}.svc.cluster.local", "namespace": "shop", "workload": workload}
        for file in ["istio-service-dashboard.json", "istio-workload-dashboard.json"]:
            views.append(Dashboard(ISTIO_DASHBOARDS / file, mesh.prometheus, qrep=reporters, **choices))
    return views


def dashboards(mesh: Mesh) -> None:
    # Envoy updates its histograms every 5 s, and a rate needs two values.
    start = time.time()
    while time.time() < start + 12:
        mesh.call_all(lambda _: 1)
        # So that the control plane has something to report.
        ports = [{"name": "tls", "number": 443, "protocol": "TLS"}]
        entry = {"hosts": [f"at-{int(time.time()) // 4}.example.org"], "ports": ports}
        mesh.configure(CONFIG["start"] | {"ServiceEntry shop/changing": entry})
        time.sleep(0.3)
    for whose, find in [("our", our_dashboards), ("Istio's", istios_dashboards)]:
        if find is istios_dashboards and not ISTIO_DASHBOARDS.exists():
            return print(f"skip Istio's dashboards: there is no {ISTIO_DASHBOARDS}")
        views = find(mesh)
        blanks = [blank for view in views for blank in view.blanks(start, time.time())]
        expect(views and not blanks and all(view.queries() for view in views), "no data for:\n" + "\n".join(blanks))
        passed(f"all {sum(len(view.queries()) for view in views)} queries of {whose} dashboards have data, for either proxy")


def tap(mesh: Mesh) -> None:
    with mesh.open("api-v1", 15000, "/tap") as lines:
        mesh.send("web", "http://api/secret?token=hush", headers={"authorization": "Basic hush"}, status=403)
        text = lines.readline().decode()
    line = json.loads(text)
    found = line["peer"]["name"], line["mutual_tls"], line["status"], [origin["name"] for origin in line["decided_by"]]
    expect(found == ("web", True, 403, ["no-secrets"]) and "hush" not in text, text)
    expect(mesh.open("api-v1", 15090, "/tap").status == 404, "the tap is open to other pods")
    taps = [mesh.open("web", 15000, "/tap") for _ in range(5)]
    expect([each.status for each in taps] == [200] * 4 + [429], "the number of taps has no limit")
    taps.clear()
    wait_for("room for a tap", lambda: mesh.open("web", 15000, "/tap").status == 200, 5)
    passed("the tap names a request's caller and the policy that denied it, and shows no credential")


def overrides(mesh: Mesh) -> None:
    mesh.configure(CONFIG["start"] | CONFIG["later"])
    dumps = dict.fromkeys(NATIVE, "/config_dump?name=local") | dict.fromkeys(ENVOY, "/config_dump?resource=dynamic_listeners")
    wanted = {"web": b"failures", "api-v1": b"zipkin", "batch": b"x-team", "ledger": b"x-team"}
    wait_for(
        "the new settings", lambda: all(wanted[name] in mesh.open(name, 15000, dumps[name]).read().lower() for name in dumps)
    )
    # Envoy serves one more request on each connection under the settings that it came in with.
    mesh.call_all(lambda _: 2)
    for client, server in [("web", "api"), ("batch", "ledger")]:
        mesh.send(client, f"http://{server}.shop/", 2, headers={"x-team": 'sail"s', "x-status": 202}, status=202)
    for query, expected in {
        'requests_total{response_code="202", reporter="source", team="sail\\"s", destination_cluster=""}': 4,
        'requests_total{response_code="202", reporter="destination", team="", destination_cluster="Kubernetes"}': 4,
        'request_bytes_count{response_code="202", team=""}': 8,
        'response_bytes_count{response_code="202", reporter="source"}': 4,
        'response_bytes_count{response_code="202", reporter="destination"}': 0,
    }.items():
        mesh.settles(f"istio_{query}", expected)
    passed("a Telemetry resource adds a label by CEL, removes another and turns a metric off, each on its own side")

    verdict = subprocess.run([mesh.binary, "validate", mesh.source.path], capture_output=True, text=True, check=False)
    expect(re.findall("error: (.*): invalid CEL", verdict.stdout + verdict.stderr) == ["Telemetry shop/api"], verdict)
    logged = r'^\{.*"response_code":202'
    settle("the count of JSON entries", lambda: len(re.findall(logged, mesh.log("api-v1"), re.MULTILINE)), 2)
    passed("a filter that is not CEL is an error on its resource, and traffic and the log go on")


def logs_and_spans(mesh: Mesh) -> None:
    trace, caller = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
    headers = {"traceparent": f"00-{trace}-{caller}-01", "x-team": "keel", "x-sleep": 0.05}
    mesh.send("web", "http://api/broken", headers=headers | {"x-status": 500}, status=500)
    mesh.send("web", "http://ledger/", headers=headers)
    mesh.send("api-v1", "http://old.legacy/", headers={"b3": f"{trace}-{caller}-1"}, saw={"x-b3-traceid": trace})

    def chain() -> Counter[tuple[str, str, str, str]]:
        spans = [span for span in mesh.collector.spans if span.trace == trace]
        owners = {span.id: span.service for span in spans} | {caller: "the caller"}
        return Counter((owners.get(span.parent, "?"), span.service, span.kind, span.by) for span in spans)

    links = [("web.shop", "api.shop", "SERVER", "http"), ("web.shop", "ledger.shop", "SERVER", "grpc")]
    links += [("the caller", "web.shop", "CLIENT", "grpc")] * 2 + [("the caller", "api.shop", "CLIENT", "zipkin")]
    settle("the trace", chain, Counter(links))
    [failed] = [span for span in mesh.collector.spans if span.service == "web.shop" and "error" in span.tags]
    found = failed.name, failed.tags["team"], failed.tags["http.status_code"], failed.tags["istio.namespace"]
    expect(found == ("api.shop.svc.cluster.local:80/*", "keel", "500", "shop") and failed.seconds >= 0.05, failed)
    passed("spans by OTLP over gRPC and HTTP and by Zipkin join their caller's trace, with their tags")

    def entries() -> list[tuple[str, str, str, str]]:
        return [(it.resource["log_name"], it.body, it.attributes["to"], it.trace) for it in mesh.collector.entries]

    settle("the log by OTLP", entries, [("failures", "/broken 500", "outbound|80||api.shop.svc.cluster.local", trace)])
    usual = r'^\[20\S+Z\] "GET /broken HTTP/1.1" 500 - via_upstream - "-" 0 5 \d+ .* "api" "10.244.1.21:8080" outbound\|80\|\|api'
    expect(re.search(usual, mesh.log("web"), re.MULTILINE), "the default log has no entry")
    mesh.settles("lateen_proxy_telemetry_dropped_total", 0)
    passed("one proxy writes Istio's default log, and sends what a filter picks by OTLP")


def test(binary: Path, scratch: Path) -> None:
    mesh = Mesh(binary, scratch)
    for part in [standard_metrics, outcomes, istio_peers, dashboards, tap, overrides, logs_and_spans]:
        part(mesh)


if __name__ == "__main__":
    network.isolate()
    harness.run(test)
