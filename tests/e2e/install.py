"""`lateen install`, `tag`, `precheck`, `version`, `uninstall`, `analyze` and `check-inject` on a real node."""

import json
from pathlib import Path
from typing import Any

import kubelab
from harness import expect, passed
from injected import load_images
from kubelab import ROOT, apply, attempt, eventually, get, kubectl, output, until

IMAGES = ["--set", "tag=test"]
MINIMAL = [*IMAGES, "--set", "profile=minimal"]
OPERATOR = """
apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
spec:
  tag: test
  meshConfig: {accessLogFile: /dev/stdout}
  components:
    ingressGateways: [{name: public, namespace: edge, k8s: {service: {type: ClusterIP}}}]
  values: {pilot: {autoscaleEnabled: false}}
"""


class Lateen:
    def __init__(self, binary: Path) -> None:
        self.binary = binary

    def __call__(self, *arguments: str | Path, stdin: str = "") -> str:
        ended = attempt(self.binary, *arguments, stdin=stdin)
        expect(ended.returncode == 0, f"lateen {arguments}: {ended.stderr}")
        return ended.stdout + ended.stderr

    def refuses(self, *arguments: str | Path, saying: str) -> str:
        ended = attempt(self.binary, *arguments, stdin="")
        expect(ended.returncode == 1 and saying in ended.stderr, f"lateen {arguments}: {ended.stdout}{ended.stderr}")
        return ended.stderr


def everything() -> dict[str, Any]:
    """Each object in the cluster, by name, but for those that Kubernetes makes on its own account."""
    kinds = set(kubectl("api-resources", "--verbs=list,delete", "-o", "name").split()) - {"events", "events.events.k8s.io"}
    items = get(",".join(sorted(kinds)), "-A")["items"]
    # A kubelet makes its Lease some seconds after it is ready.
    items = [it for it in items if it["metadata"].get("namespace") != "kube-node-lease"]
    return {f"{it['kind']} {it['metadata'].get('namespace', '')}/{it['metadata']['name']}": it for it in items}


def wait_until_only(names: set[str]) -> None:
    def is_clean() -> None:
        left = set(everything()) ^ names
        expect(not left, sorted(left))

    eventually("the cluster to be as it was", is_clean, 30)


def namespace(name: str, labels: dict[str, str]) -> None:
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    until("its account", lambda: get("serviceaccount", "default", "-n", name))


def expect_injector(name: str, revision: str | None) -> None:
    """Which revision injects a new pod in that namespace."""

    def holds() -> None:
        pod = json.loads(kubectl("run", "a", "-n", name, "--image=busybox:lab", "--dry-run=server", "-o", "json"))
        found = pod["metadata"].get("annotations", {}).get("istio.io/rev")
        expect(found == revision, f"it is {found}")

    eventually(f"{revision} to inject in {name}", holds, 10)


def without_rights(lateen: Lateen, scratch: Path) -> None:
    config = json.loads(kubectl("config", "view", "--raw", "-o", "json"))
    config["users"][0]["user"]["as"] = "visitor"
    (scratch / "visitor").write_text(json.dumps(config))
    for command in (["install"], ["uninstall", "--purge"], ["tag", "set", "a", "-r", "b"]):
        said = lateen.refuses(*command, "--kubeconfig", scratch / "visitor", saying="you lack cluster-wide rights")
        expect(said.count("\n") == 1, said)
    passed("missing rights give one message, before anything changes")


def install_and_upgrade(lateen: Lateen) -> None:
    lateen("precheck")
    lateen.refuses(
        "install", "--set", "tag=absent", "--readiness-timeout=15s", saying="cannot pull the image `localhost/lateen:absent`"
    )
    expect(not get("mutatingwebhookconfigurations")["items"], "a webhook came before its control plane")
    passed("the wait says why a pod is not ready, and no webhook depends on it")

    lateen("install", *IMAGES)
    kubectl("apply", "-f", "-", stdin=json.dumps(policy({"mtls": {"mode": "STRICT"}})))
    expect(get("deployment", "istio-ingressgateway", "-n", "istio-system")["status"].get("availableReplicas"), "no gateway")
    versions = lateen("version").splitlines()
    for part in ("control plane", "proxy"):
        expect([*part.split(), "default", "1", "localhost/lateen:test"] in map(str.split, versions), versions)
    passed("once `install` returns, the webhooks answer and the gateway is ready")

    def generations() -> dict[str, int]:
        items = get("deployments,crds,mutatingwebhookconfigurations,validatingwebhookconfigurations", "-A")["items"]
        return {item["metadata"]["name"]: item["metadata"]["generation"] for item in items}

    before = generations()
    lateen("install", *IMAGES)
    expect(generations() == before, (before, generations()))
    lateen("install", "-f", "-", stdin=OPERATOR)
    expect("/dev/stdout" in get("configmap", "istio", "-n", "istio-system")["data"]["mesh"], "the settings are stale")
    expect(get("service", "public", "-n", "edge")["spec"]["type"] == "ClusterIP", "the gateway's settings are lost")
    names = kubectl("get", "services,hpa,roles", "-n", "istio-system", "-o", "name").split()
    expect(names == ["service/istiod", "role.rbac.authorization.k8s.io/istiod"], names)
    passed("a second run changes nothing, and an IstioOperator's upgrade prunes what it leaves out")


def policy(spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": "security.istio.io/v1", "kind": "PeerAuthentication", "metadata": {"name": "a"}, "spec": spec}


def injectors_are_foretold(lateen: Lateen) -> None:
    for name, revisions in [("plain", ["default"]), ("canary", ["canary"]), ("early", ["canary"]), ("prod", [])]:
        rows = [line.split() for line in lateen("check-inject", "-n", name, "-l", "app=a").splitlines()[1:]]
        expect([row[1] for row in rows if row[2] == "✔"] == revisions, rows)
    expect("✔" in lateen("check-inject", "deployment/public.edge"), "the gateway is not injected")
    lateen.refuses("check-inject", "deployment/pubilc", "-n", "edge", saying="did you mean `public.edge`?")
    passed("`check-inject` names the revision that does inject")


def mistakes_are_found(lateen: Lateen) -> None:
    def codes(*flags: str, stdin: str = "") -> list[tuple[str, str]]:
        messages = json.loads(output(lateen.binary, "analyze", "-o", "json", *flags, stdin=stdin))
        return [(message["code"], message["origin"]) for message in messages]

    found = codes("-A", "--output-threshold", "Warning")
    expect(not found, f"a fresh installation draws {found}")
    routes = {"apiVersion": "networking.istio.io/v1", "kind": "VirtualService", "metadata": {"name": "a", "namespace": "plain"}}
    apply(routes | {"spec": {"hosts": ["api"], "http": [{"route": [{"destination": {"host": "api"}}]}]}})
    found = codes("-n", "plain")
    expect(found == [("IST0101", "VirtualService plain/a")], found)
    expect(attempt(lateen.binary, "analyze", "-A").returncode == 79, "an error does not fail the command")
    expect(attempt(lateen.binary, "analyze").returncode == 0, "another namespace's error fails the command")
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "api"},
        "spec": {"ports": [{"name": "http", "port": 80}]},
    }
    found = codes("-n", "plain", "-", stdin=json.dumps(service))
    expect(not found, f"with the Service laid over the cluster: {found}")
    lateen.refuses("analyze", "-n", "plian", saying="did you mean `plain`?")
    passed("`analyze` passes a fresh installation, finds a stored mistake, and sees a file mend it")


def revisions_and_tags(lateen: Lateen) -> None:
    lateen("install", "--revision", "canary", *MINIMAL, "--set", "revisionTags={early}")
    namespace("plain", {"istio-injection": "enabled"})
    for name in ("canary", "early", "prod"):
        namespace(name, {"istio.io/rev": name})
    for name, revision in [("plain", "default"), ("canary", "canary"), ("early", "canary"), ("prod", None), ("default", None)]:
        expect_injector(name, revision)
    passed("two revisions run side by side, and each injects its own namespaces")
    injectors_are_foretold(lateen)
    mistakes_are_found(lateen)

    lateen.refuses("tag", "set", "prod", "--revision", "typo", saying="installed: `default`, `canary`")
    lateen.refuses("tag", "set", "canary", "--revision", "default", saying="`canary` is a revision")
    lateen.refuses("install", "--revision", "early", saying="`early` is a tag")
    kubectl("apply", "-f", "-", stdin=lateen("tag", "generate", "prod", "--revision", "default"))
    expect_injector("prod", "default")
    lateen.refuses("tag", "set", "prod", "--revision", "canary", saying="--overwrite")
    lateen("tag", "set", "prod", "--revision", "canary", "--overwrite")
    expect_injector("prod", "canary")
    lateen("tag", "set", "default", "--revision", "canary")
    expect_injector("plain", "canary")
    lateen("install", "-f", "-", stdin=OPERATOR)
    lateen("install", "--revision", "canary", *MINIMAL)
    expect_injector("plain", "canary")
    listed = [line.split() for line in lateen("tag", "list").splitlines()[1:]]
    expect(listed == [["default", "canary", "plain"], ["prod", "canary", "prod"]], listed)
    passed("tags move namespaces between revisions, and those of `tag set` outlast upgrades")

    lateen("tag", "remove", "default")
    expect_injector("plain", "default")
    lateen.refuses("tag", "remove", "prod", saying="new pods in prod would get no proxy")
    lateen("tag", "set", "default", "--revision", "canary")
    lateen("uninstall", "--revision", "canary")
    left = [name for name in everything() if "-canary" in name or "revision-tag" in name]
    expect(not left, left)
    expect_injector("plain", "default")
    passed("uninstalling a revision takes its tags, and the default revision takes over again")
    kubectl("delete", "namespace", "plain", "canary", "early", "prod")


def purge(lateen: Lateen, before: set[str]) -> None:
    kubectl("create", "secret", "generic", "certificate", "-n", "edge")
    expect("Namespace edge stays, since it holds Secret certificate" in lateen("uninstall", "--purge"), "a user's Secret is lost")
    kubectl("delete", "secret", "certificate", "-n", "edge")
    lateen("uninstall", "--purge")
    wait_until_only(before)
    passed("`uninstall --purge` leaves nothing, and spares a namespace that holds something else")


def after_helm(lateen: Lateen) -> None:
    kubectl("create", "namespace", "istio-system")
    until("its account", lambda: get("serviceaccount", "default", "-n", "istio-system"))
    before = set(everything())
    output("helm", "install", "base", ROOT / "charts/base", "-n", "istio-system")
    output("helm", "install", "istiod", ROOT / "charts/control", "-n", "istio-system", "--set", "global.tag=test", "--wait")
    lateen.refuses("install", *MINIMAL, saying="the Helm release `istiod`")
    lateen("uninstall", "--purge")
    wait_until_only(before)
    passed("a Helm release is not overwritten, and is purged with its records")


def beside_istio(lateen: Lateen) -> None:
    """Istio's part is played by objects with its names and labels, and no pods."""
    rendered = lateen(
        "manifest", "generate", "--set", "replicaCount=0", "--set", "autoscaleEnabled=false", "--set", "profile=minimal"
    )
    rendered = rendered.replace("part-of: lateen", "part-of: istio").replace("managed-by: lateen", "managed-by: Helm")
    kubectl("create", "-f", "-", stdin=rendered.replace("failurePolicy: Fail", "failurePolicy: Ignore"))
    kubectl("wait", "crd", "--all", "--for=condition=Established")
    apply(
        policy({"portLevelMtls": {"80": {}}}), {**policy({}), "apiVersion": "networking.istio.io/v1alpha3", "kind": "EnvoyFilter"}
    )
    apply(policy({}) | {"metadata": {"name": "b", "labels": {"istio.io/rev": "default"}}})
    until("the Service's endpoints", lambda: get("endpointslices", "-n", "istio-system")["items"])
    before = everything()

    lateen.refuses("install", *MINIMAL, saying="add `--revision NAME`")
    said = lateen("precheck", "--revision", "next", *MINIMAL)
    expect("PeerAuthentication default/a has an error" in said and "no effect to EnvoyFilter default/a" in said, said)
    expect("will not read PeerAuthentication default/b" in said, said)
    expect("stay as they are" in lateen("install", "--revision", "next", *MINIMAL), "nothing is said of the CRDs")
    namespace("moved", {"istio.io/rev": "next"})
    expect_injector("moved", "next")
    kubectl("delete", "namespace", "moved")
    lateen.refuses("tag", "set", "default", "--revision", "next", saying="would inject the same pods")
    lateen.refuses("uninstall", "--revision", "default", saying="there is no revision `default`")
    lateen("uninstall", "--purge")

    after = everything()
    for name, earlier in before.items():
        expect(name in after, f"{name} is gone")
        if earlier["metadata"].get("labels", {}).get("app.kubernetes.io/part-of") == "istio":
            expect(after[name] | {"metadata": 0, "status": 0} == earlier | {"metadata": 0, "status": 0}, f"{name} has changed")
            expect(after[name]["metadata"]["labels"] == earlier["metadata"]["labels"], f"{name} has other labels")
    new = [name for name in set(after) - set(before) if not name.endswith(("/istio-ca-root-cert", "/istio-ca-secret"))]
    expect(not new, new)
    passed("beside Istio, lateen is one more revision, and leaves only the root that they share")


def test(binary: Path, scratch: Path) -> None:
    load_images(binary, scratch)
    lateen, before = Lateen(binary), set(everything())
    without_rights(lateen, scratch)
    install_and_upgrade(lateen)
    revisions_and_tags(lateen)
    purge(lateen, before)
    after_helm(lateen)
    beside_istio(lateen)


if __name__ == "__main__":
    kubelab.run(test, nodes=1)
