use lateen_api::Scope;
use lateen_files::Change;

use super::*;

const WEB: &str = "Deployment web {replicas: 2, template: {metadata: {labels: {app: web}}, spec: POD}}";

/// Each line is `KIND NAME SPEC`, where `POD` stands for a pod's spec.
fn apply(manifests: &mut Manifests, lines: &[&str]) -> anyhow::Result<()> {
    for line in lines {
        let [kind, name, spec] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let version = match kind {
            "Deployment" | "StatefulSet" => "apps/v1",
            "Gateway" if spec.contains("listeners") => "gateway.networking.k8s.io/v1",
            "Gateway" => "networking.istio.io/v1",
            _ => "v1",
        };
        let spec = spec.replace("POD", "{containers: [{name: app, ports: [{name: http, containerPort: 81}]}]}");
        let text = format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}}}, spec: {spec}}}");
        let resource = lateen_api::parse_in(Scope::Cluster, text.as_bytes()).unwrap().resources.remove(0).resource;
        assert_eq!(resource.problems(), [], "{line}");
        manifests.apply(&Change::Put(resource))?;
    }
    Ok(())
}

pub(crate) fn plan(lines: &[&str]) -> Plan {
    let mut manifests = Manifests::default();
    apply(&mut manifests, lines).unwrap();
    Plan::new(&manifests, ProxyKind::Native, &mut Addresses::default())
}

fn annotated(annotations: &str) -> String {
    WEB.replace("labels:", &format!("annotations: {{{annotations}}}, labels:"))
}

fn pod_names(plan: &Plan) -> Vec<String> {
    plan.pods.keys().map(Name::to_string).collect()
}

#[test]
fn the_demo_application_listens_wherever_services_lead() {
    let service =
        "Service web {selector: {app: web}, ports: [{name: a, port: 1, targetPort: http}, {name: b, port: 2}]}";
    let ports = |plan: Plan| plan.pods.into_values().map(|pod| pod.application.unwrap().ports).collect::<Vec<_>>();
    assert_eq!(ports(plan(&[WEB, service])), [[81, 2], [81, 2]]);
    assert_eq!(ports(plan(&[&annotated("lateen.mesh/command: serve"), service])), [[81], [81]]);
}

#[test]
fn annotations_choose_the_proxy() {
    let kind = |annotations| plan(&[&annotated(annotations)]).pods.pop_first().unwrap().1.proxy.map(|proxy| proxy.kind);
    assert_eq!(kind(""), Some(ProxyKind::Native));
    assert_eq!(kind("lateen.mesh/proxy: envoy"), Some(ProxyKind::Envoy));
    assert_eq!(kind("sidecar.istio.io/inject: 'false'"), None);
}

#[test]
fn a_workload_that_cannot_be_run_stays_as_it_was() {
    let mut manifests = Manifests::default();
    apply(&mut manifests, &[WEB]).unwrap();
    for (edit, expected) in [
        (annotated("lateen.mesh/comand: x"), "unknown annotation `lateen.mesh/comand`"),
        (annotated("lateen.mesh/command: ' '"), "is empty"),
        (annotated("lateen.mesh/proxy: nginx"), "expected `native` or `envoy`"),
        (annotated("traffic.sidecar.istio.io/excludeInboundPorts: '1; flush'"), "excludeInboundPorts"),
        (WEB.replace('2', "2000"), "at most 250"),
    ] {
        let error = format!("{:#}", apply(&mut manifests, &[&edit]).unwrap_err());
        assert!(error.contains(expected), "{error}");
    }
    let plan = Plan::new(&manifests, ProxyKind::Native, &mut Addresses::default());
    assert_eq!(pod_names(&plan), ["default/web-0", "default/web-1"]);
}

#[test]
fn what_has_no_effect_draws_a_warning() {
    assert_eq!(plan(&[&annotated("traffic.sidecar.istio.io/excludeInboundPorts: '1'")]).warnings, BTreeSet::new());
    let pod = "{volumes: [{name: a}], containers: [{name: a, args: [b], resources: {}}, {name: b}]}";
    let workload = annotated("lateen.mesh/command: serve, sidecar.istio.io/logLevel: debug");
    let warnings = plan(&[&workload.replace("POD", pod).replace("replicas", "replica")]).warnings;
    let expected = [
        "workload default/web: its command stands for the first container, and no other is run",
        "workload default/web: these have no effect: `args`, `replica`, `volumes`, `sidecar.istio.io/logLevel`",
    ];
    assert_eq!(Vec::from_iter(warnings), expected);
}

#[test]
fn gateways_get_the_pods_that_they_lack() {
    let server = "servers: [{port: {name: http, number: 80, protocol: HTTP}, hosts: ['*']}]";
    let plan = plan(&[
        &format!("Gateway in {{selector: {{istio: ingressgateway}}, {server}}}"),
        &format!("Gateway out {{selector: {{istio: egressgateway}}, {server}}}"),
        &format!("Gateway own {{selector: {{app: edge}}, {server}}}"),
        "Deployment edge {template: {metadata: {labels: {app: edge}}, spec: {containers: [{name: istio-proxy}]}}}",
        "Service edge {selector: {app: edge}, ports: [{port: 80, targetPort: 8080}]}",
        "Gateway api {gatewayClassName: istio, listeners: [{name: a, port: 9, protocol: HTTP}]}",
        "Gateway other {gatewayClassName: other, listeners: [{name: a, port: 9, protocol: HTTP}]}",
    ]);
    let pods = [
        "default/api-istio",
        "default/edge-0",
        "istio-system/istio-egressgateway",
        "istio-system/istio-ingressgateway",
    ];
    assert_eq!(pod_names(&plan), pods);
    let entrances: Vec<_> = plan.entrances.iter().map(|it| (it.gateway.name.as_str(), it.port, it.target)).collect();
    assert_eq!(entrances, [("api-istio", 9, 9), ("edge", 80, 8080), ("istio-ingressgateway", 80, 80)]);
}

#[test]
fn a_service_keeps_its_address() {
    let (mut manifests, mut addresses) = (Manifests::default(), Addresses::default());
    let mut add = |line: &str| {
        apply(&mut manifests, &[line]).unwrap();
        let services = Plan::new(&manifests, ProxyKind::Native, &mut addresses).services;
        services.values().map(|service| service.spec.cluster_ips[0].to_string()).collect::<Vec<_>>()
    };
    assert_eq!(add("Service c {ports: [{port: 1}]}"), ["10.96.0.11"]);
    assert_eq!(add("Service b {clusterIP: 10.96.0.12, ports: [{port: 1}]}"), ["10.96.0.12", "10.96.0.11"]);
    assert_eq!(add("Service a {ports: [{port: 1}]}"), ["10.96.0.13", "10.96.0.12", "10.96.0.11"]);
}
