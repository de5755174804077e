"""The web console in Chromium, `lateen top` and `lateen tap`, on a mesh under `lateen up`.

With `SCREENSHOTS=DIR` it keeps a picture of each page.
"""

import http.client
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml
from playwright.sync_api import Page, sync_playwright
from playwright.sync_api import expect as sees

import harness
from harness import Failure, expect, passed
from local_mesh import Mesh, ask, running
from planes import wait_for
from proxies import envoy_binary
from world import Json, manifest

CALLS = {"storefront": ["catalog", "cart"], "catalog": ["stock"], "cart": ["stock", "payments"], "reports": ["storefront"]}
SERVICES = ["storefront", "catalog", "cart", "stock", "payments"]
ON_ENVOY = ["catalog", "payments"]
IDLE_SERVICES = 1000
MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE_MS = 40_000
CONTROL_PLANE = "10.244.0.1:15014"  # in the mesh's own network


def deployment(name: str, labels: Json) -> Json:
    annotations = {"lateen.mesh/proxy": "envoy" if name in ON_ENVOY else "native"}
    pod = {"serviceAccountName": name, "containers": [{"name": "app", "image": name, "ports": [{"containerPort": 8000}]}]}
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name} | labels, "annotations": annotations}, "spec": pod},
    }
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": "shop"}, "spec": spec}


def service(path: str) -> Json:
    ports = [{"name": "http", "port": 80, "targetPort": 8000}]
    return manifest(f"Service {path}", {"selector": {"app": path.split("/")[1]}, "ports": ports})


def route(host: str, rule: Json, **spec: object) -> Json:
    return manifest(
        f"VirtualService shop/{host}", {"hosts": [host], **spec, "http": [rule | {"route": [{"destination": {"host": host}}]}]}
    )


def write(file: Path, *objects: Json) -> None:
    file.write_text(yaml.safe_dump_all(objects, sort_keys=False))


def write_shop(folder: Path) -> None:
    folder.mkdir()
    pods = [*(deployment(name, {}) for name in SERVICES), deployment("reports", {"sidecar.istio.io/inject": "false"})]
    write(folder / "workloads.yaml", *pods, *(service(f"shop/{name}") for name in SERVICES))
    servers = [{"port": {"name": "http", "number": 80, "protocol": "HTTP"}, "hosts": ["*"]}]
    gateway = manifest("Gateway shop/public", {"selector": {"istio": "ingressgateway"}, "servers": servers})
    write(folder / "gateway.yaml", gateway, route("storefront", {}, hosts=["*"], gateways=["public"]))
    strict = manifest(
        "PeerAuthentication shop/payments", {"selector": {"matchLabels": {"app": "payments"}}, "mtls": {"mode": "STRICT"}}
    )
    write(folder / "payments.yaml", strict, route("payments", {"timeout": "2s"}))


@contextmanager
def calls(binary: Path, mesh: Mesh) -> Iterator[None]:
    def curl(url: str, rate: int) -> list[str]:
        return [
            "curl",
            "-s",
            "--noproxy",
            "*",
            "-H",
            "authorization: Bearer hunter2",
            "--rate",
            f"{rate}/s",
            f"{url}/item/[1-5000]",
        ]

    commands = [
        [str(binary), "exec", caller, "--", *curl(f"http://{callee}", 4 + len(callee))]
        for caller, callees in CALLS.items()
        for callee in callees
    ]
    with ExitStack() as stack:
        for command in [*commands, curl(f"http://127.0.0.1:{mesh.port()}", 20)]:
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL)).terminate)
        yield


def picture(page: Page, name: str) -> None:
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def from_a_red_edge_to_its_cause(page: Page, folder: Path) -> None:
    edge = page.get_by_role("link", name="shop/cart to shop/payments")
    sees(edge).to_have_class("edge good")
    sees(edge).to_have_accessible_name(re.compile("0% errors, p99 .* ms, mutual TLS"))
    sees(page.locator(".wire.plain")).to_have_count(1)
    sees(page.locator(".edge")).to_have_count(7)
    for name in ["storefront to shop/catalog", "catalog to shop/stock"]:
        sees(page.get_by_role("link", name=name)).to_have_accessible_name(re.compile("p99 .* ms, mutual TLS"))
    passed("the graph has each edge, with its rate, errors, latency and mutual TLS")

    fault = route("payments", {"fault": {"abort": {"httpStatus": 503, "percentage": {"value": 40}}}})
    strict = next(yaml.safe_load_all((folder / "payments.yaml").read_text()))
    write(folder / "payments.yaml", strict, fault)
    sees(edge.locator("rect")).to_have_css("stroke", "rgb(207, 34, 46)")
    sees(page.locator(".edge.bad")).to_have_count(1)
    sees(edge).to_have_accessible_name(re.compile(r", [3-5]\d% errors"))
    picture(page, "traffic")
    edge.focus()
    page.keyboard.press("Enter")
    cause = (
        page.get_by_role("row")
        .filter(has_text="503: a fault was injected")
        .get_by_role("link", name="VirtualService shop/payments")
    )
    sees(page.get_by_role("row").filter(has_text="Must use mutual TLS")).to_contain_text("PeerAuthentication shop/payments")
    picture(page, "service")
    cause.click()
    sees(page.locator("mark").filter(has_text="httpStatus: 503")).to_be_visible()
    sees(page.locator("pre")).not_to_contain_text("PeerAuthentication")
    picture(page, "manifest")
    passed("an edge turns red under a fault, and leads by keyboard to the lines that cause it")


def other_pages(page: Page, folder: Path) -> None:
    page.keyboard.press("4")
    sees(page.get_by_role("row").filter(has_text="synced")).to_have_count(len(SERVICES) + 1)
    picture(page, "proxies")
    odd = manifest("VirtualService shop/stock", {"hosts": ["stock"], MARKUP: 1})
    write(folder / "odd.yaml", odd, manifest("DestinationRule shop/gone", {"host": "gone"}))
    page.keyboard.press("3")
    sees(page.get_by_role("row").filter(has_text="there is no service")).to_contain_text("DestinationRule shop/gone")
    page.get_by_role("button", name="Switch between light and dark").click()
    sees(page.locator("body")).to_have_css("background-color", "rgb(14, 19, 26)")
    picture(page, "diagnostics")
    page.get_by_role("row").filter(has_text=MARKUP).get_by_role("link").click()
    sees(page.locator("mark")).to_contain_text(MARKUP)
    sees(page.locator("main img")).to_have_count(0)
    passed("proxies and diagnostics are listed, in light or dark, and markup in a resource stays text")

    write(folder / "idle.yaml", *(service(f"team-{number % 50}/idle-{number}") for number in range(IDLE_SERVICES)))
    page.keyboard.press("2")
    sees(page.get_by_role("heading")).to_contain_text(f"{IDLE_SERVICES + len(SERVICES) + 1:,}")
    page.keyboard.type("/idle-777")
    sees(page.get_by_role("row")).to_have_count(2)
    page.get_by_role("link", name="idle-777", exact=True).click()
    sees(page.get_by_text("Sends to idle-777.team-27:80")).to_be_visible()
    passed("one of a thousand services is found by typing")


def crowded_graph(page: Page, url: str) -> None:
    """The real answer, repeated under other names."""
    graph = page.request.get(f"{url}/graph").json()
    good = next(edge for edge in graph["edges"] if not edge["failures"])
    places = [{"namespace": f"team-{number % 50}", "name": f"app-{number}"} for number in range(IDLE_SERVICES + 1)]
    graph["edges"] += [good | {"source": places[number // 3], "service": place} for number, place in enumerate(places[1:])]
    page.route("**/graph", lambda request: request.fulfill(json=graph))
    page.keyboard.press("1")
    sees(page.get_by_text(f"These are the 24 of {len(graph['edges'])} edges")).to_be_visible()
    sees(page.locator(".edge.bad").first).to_be_in_viewport()
    picture(page, "crowded")
    page.keyboard.type("/app-77")
    sees(page.locator(".edge")).to_have_count(14)
    passed("among a thousand edges the failing one is drawn, and the filter finds others")


def browse(url: str, folder: Path) -> None:
    faults: list[str] = []
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium", args=flags)
        page = browser.new_page(viewport={"width": 1360, "height": 820}, color_scheme="light")
        page.set_default_timeout(PATIENCE_MS)
        sees.set_options(timeout=PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: None if request.url.startswith(url) else faults.append(request.url))
        page.goto(url)
        try:
            from_a_red_edge_to_its_cause(page, folder)
            other_pages(page, folder)
            crowded_graph(page, url)
        except AssertionError as error:
            raise Failure(error) from error
    expect(not faults, faults)


def guards(url: str) -> None:
    console = http.client.HTTPConnection(url.removeprefix("http://"), timeout=30)
    expect(ask(console, "POST", "/graph")[0] == 405, "it takes more than GET")
    expect(ask(console, path="/inspect/manifest?kind=Deployment&namespace=shop&name=cart") == (200, "null"), "a pod is shown")
    console.request("GET", "/graph", headers={"host": "console.example.com"})
    expect(console.getresponse().status == 421, "it answers to any name")
    passed("the console only reads, only the mesh's resources, and only as localhost")


def terminal(binary: Path) -> None:
    def lateen(*arguments: str) -> str:
        return subprocess.run([binary, *arguments], check=True, capture_output=True, text=True, timeout=60).stdout

    worst = re.compile(r"FROM .*\nshop/cart +shop/payments +[\d.]+ req/s +[1-9][\d.]+% .* ms +100% +503 FI\n")
    wait_for("the failing edge at the top", lambda: bool(worst.search(lateen("top"))), 30)
    failure = lateen("tap", "cart", "--failed", "--count", "1")
    expect(re.search(r" GET payments/item/\d+ 503 .* FI .*VirtualService shop/payments, spec.http\[0\]", failure), failure)
    lines = lateen("tap", "stock", "--json", "--count", "3").splitlines()
    expect([json.loads(line)["mutual_tls"] for line in lines] == [True] * 3, lines)
    expect("authorization" in lines[0] and "hunter2" not in "".join(lines), lines)
    refusal = lateen("exec", "reports", "--", "curl", "-s", "--noproxy", "*", f"http://{CONTROL_PLANE}/inspect/proxies")
    expect("only for callers on the same machine" in refusal, refusal)
    passed("`top` and `tap` show the fault and no credential, and a pod cannot ask the control plane for reports")


def test(binary: Path, scratch: Path) -> None:
    os.environ.update(LATEEN_MESH=scratch.name, LATEEN_ENVOY=str(envoy_binary()))
    write_shop(scratch / "shop")
    with running([binary, "up", "--quiet", scratch / "shop"], scratch / "up.log") as mesh, calls(binary, mesh):
        [url] = mesh.said(r"The console is at (\S+)")
        browse(url, scratch / "shop")
        guards(url)
        terminal(binary)


if __name__ == "__main__":
    harness.run(test)
