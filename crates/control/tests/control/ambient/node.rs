//! The workload API, and the certificates of a node's pods.

use lateen_identity::SpiffeId;
use lateen_proto::{
    authorization::{Action, Authorization, Match, Scope, StringMatch, Test},
    istio::{CREATE_CERTIFICATE, IstioCertificateRequest, IstioCertificateResponse},
    workload::{Address, Addressed, Destination, Service, TunnelProtocol, Workload},
};
use lateen_xds::{Code, ResourceType, Variant, View, grpc::Channel};
use prost::Message;
use tokio_rustls::rustls::pki_types::{CertificateDer, pem::PemObject};

use super::{BOUND, MESH, node};
use crate::support::{
    client::{self, next},
    plane::Plane,
    world::{World, differences},
};

const WEB: &str = "Kubernetes//Pod/one/web";

fn addressed(view: &View, name: &str) -> Addressed {
    let table = view.table(ResourceType::Address);
    let resource = table.get(name).unwrap_or_else(|| panic!("{name} in {table:?}"));
    Address::decode(resource.to_bytes()).unwrap().addressed.unwrap()
}

fn workload(view: &View, uid: &str) -> Workload {
    let Addressed::Workload(workload) = addressed(view, uid) else { panic!("{uid} is a service") };
    *workload
}

fn service(view: &View, name: &str) -> Service {
    let Addressed::Service(service) = addressed(view, name) else { panic!("{name} is a workload") };
    *service
}

fn policy(view: &View, name: &str) -> Authorization {
    Authorization::decode(view.table(ResourceType::Authorization).get(name).unwrap().to_bytes()).unwrap()
}

fn matches(policy: &Authorization) -> Vec<Match> {
    policy.rules.iter().flat_map(|rule| &rule.clauses).flat_map(|clause| clause.matches.clone()).collect()
}

fn view(more: &str) -> View {
    World::of(&format!("{MESH}\n{more}")).view_of(node())
}

#[test]
fn a_pod_names_its_services_and_a_change_to_it_sends_nothing_else() {
    let mut world = World::of(MESH);
    let stream = world.connect(node());
    let before = world.view(stream);
    let web = workload(&before, WEB);
    assert_eq!((web.tunnel_protocol(), &*web.node, &*web.service_account), (TunnelProtocol::Hbone, "n1", "web"));
    let ports = &web.services["one/a.one.svc.cluster.local"].ports;
    assert_eq!((ports[0].service_port, ports[0].target_port), (80, 8080));

    world.put("Pod one/web [labels: {app: web}] {containers: [{name: app}]}");
    assert_eq!(differences(&before, &world.view(stream)), [format!("wds {WEB}")]);
    let starting = workload(&world.view(stream), WEB);
    assert_eq!((starting.tunnel_protocol(), starting.addresses.len()), (TunnelProtocol::None, 0));
}

#[test]
fn a_service_entry_gets_an_address_and_a_workload_to_resolve() {
    let view = view("ServiceEntry one/x {hosts: [x.test], resolution: DNS, ports: [{name: tls, number: 443}]}");
    assert_eq!(service(&view, "one/x.test").addresses[0].address[..2], [240, 240]);
    let resolved = workload(&view, "Kubernetes/networking.istio.io/ServiceEntry/one/x/x.test");
    assert!(resolved.hostname == "x.test" && resolved.services.contains_key("one/x.test"));
}

#[test]
fn a_waypoint_stands_before_its_namespace_but_not_itself_nor_one_that_it_does_not_admit() {
    let view = view(&format!(
        "{BOUND}
         Service one/alone [labels: {{istio.io/use-waypoint: none}}] {{ports: [{{port: 80}}]}}
         Service two/b [labels: {{istio.io/use-waypoint: w, istio.io/use-waypoint-namespace: one}}] {{ports: [{{port: 80}}]}}"
    ));
    for waypoint in [service(&view, "one/a.one.svc.cluster.local").waypoint, workload(&view, WEB).waypoint] {
        let Some(Destination::Hostname(named)) = waypoint.unwrap().destination else { panic!("it has no name") };
        assert_eq!(named.hostname, "w.one.svc.cluster.local");
    }
    for name in ["one/w.one", "one/alone.one", "two/b.two"] {
        assert!(service(&view, &format!("{name}.svc.cluster.local")).waypoint.is_none(), "{name}");
    }
    assert!(workload(&view, "Kubernetes//Pod/one/waypoint").waypoint.is_none());
}

#[test]
fn http_conditions_never_allow_and_deny_on_what_is_left() {
    let rules = r#"rules: [{to: [{operation: {methods: [GET], ports: ["8080"]}}]}]"#;
    let view = view(&format!(
        "AuthorizationPolicy one/allow {{selector: {{matchLabels: {{app: web}}}}, {rules}}}
         AuthorizationPolicy istio-system/deny {{action: DENY, {rules}}}
         AuthorizationPolicy one/targeted {{targetRefs: [{{kind: Service, name: a}}], {rules}}}"
    ));
    let (allow, deny) = (policy(&view, "one/allow"), policy(&view, "istio-system/deny"));
    assert_eq!((allow.action(), allow.scope(), allow.rules.len()), (Action::Allow, Scope::WorkloadSelector, 0));
    assert_eq!((deny.action(), deny.scope()), (Action::Deny, Scope::Global));
    assert!(matches(&deny) == [Match { destination_ports: vec![8080], ..Match::default() }]);
    assert_eq!(workload(&view, WEB).authorization_policies, ["one/allow"]);
    assert!(view.table(ResourceType::Authorization).get("one/targeted").is_none());
}

#[test]
fn a_strict_port_refuses_callers_without_a_certificate() {
    let anonymous = Match { not_principals: vec![StringMatch { test: Some(Test::Presence(())) }], ..Match::default() };
    let own = |ports| format!("PeerAuthentication one/web {{selector: {{matchLabels: {{app: web}}}}, {ports}}}");
    let strict = "PeerAuthentication istio-system/all {mtls: {mode: STRICT}}\n";
    for (fixture, expected) in [
        (String::new(), None),
        (strict.into(), Some(anonymous.clone())),
        (strict.to_owned() + &own("mtls: {mode: PERMISSIVE}"), None),
        (
            strict.to_owned() + &own("portLevelMtls: {8080: {mode: DISABLE}}"),
            Some(Match { not_destination_ports: vec![8080], ..anonymous.clone() }),
        ),
        (own("portLevelMtls: {8080: {mode: STRICT}}"), Some(Match { destination_ports: vec![8080], ..anonymous })),
    ] {
        let view = view(&fixture);
        let policies = Vec::from_iter(workload(&view, WEB).authorization_policies.iter().map(|it| policy(&view, it)));
        assert!(policies.iter().all(|it| it.action() == Action::Deny), "{fixture}");
        assert!(policies.iter().flat_map(matches).eq(expected), "{fixture}");
    }
}

#[tokio::test]
async fn only_the_native_node_proxy_gets_a_large_mesh_in_parts() {
    let entry = |it| {
        let hosts = Vec::from_iter((0..250).map(|host| format!("{0}.{0}.{0}.h{host}.e{it}.test", "x".repeat(60))));
        format!("ServiceEntry one/e{it} {{hosts: [{}], ports: [{{name: tls, number: 443}}]}}\n", hosts.join(", "))
    };
    let plane = Plane::start(&(0..12).map(entry).collect::<String>()).await;
    for (metadata, parts) in [(&[("GENERATOR", "lateen")][..], 2), (&[], 1)] {
        let mut client = plane.plaintext(Variant::Delta, client::node("ztunnel", "istio-system", metadata)).await;
        client.subscribe(ResourceType::Address, ["*"]);
        for _ in 0..parts {
            assert!(client.resources(ResourceType::Address).len() < 3000);
            next(&mut client).await.unwrap();
        }
        assert_eq!(client.resources(ResourceType::Address).len(), 3000);
    }
}

#[tokio::test]
async fn a_node_proxy_gets_certificates_only_for_the_pods_of_its_node() {
    let pod = |id, account, node| {
        format!("Pod {id} {{nodeName: {node}, serviceAccountName: {account}, containers: [{{name: app}}]}}\n")
    };
    let pods = [pod("istio-system/z", "ztunnel", "n1"), pod("one/near", "near", "n1"), pod("one/far", "far", "n2")];
    let plane = Plane::start(&pods.concat()).await;
    let key = rcgen::KeyPair::generate().unwrap();
    let csr = rcgen::CertificateParams::default().serialize_request(&key).unwrap().pem().unwrap();
    for (caller, wanted, expected) in [
        ("istio-system/ztunnel", "spiffe://cluster.local/ns/one/sa/near", Code::Ok),
        ("istio-system/ztunnel", "spiffe://cluster.local/ns/one/sa/far", Code::PermissionDenied),
        ("istio-system/ztunnel", "spiffe://other.local/ns/one/sa/near", Code::PermissionDenied),
        ("istio-system/ztunnel", "near", Code::PermissionDenied),
        ("one/near", "spiffe://cluster.local/ns/istio-system/sa/ztunnel", Code::PermissionDenied),
    ] {
        let metadata = Some(prost_types::Struct { fields: [("ImpersonatedIdentity".into(), wanted.into())].into() });
        let request = IstioCertificateRequest { csr: csr.clone(), validity_duration: 0, metadata };
        let channel = Channel::connect(plane.secure_socket(caller).await).await.unwrap();
        let answer = channel.unary::<IstioCertificateResponse>(CREATE_CERTIFICATE, Default::default(), &request).await;
        assert_eq!(answer.as_ref().map_or_else(|status| status.code, |_| Code::Ok), expected, "{caller} for {wanted}");
        if let Ok(answer) = answer {
            let leaf = CertificateDer::from_pem_slice(answer.cert_chain[0].as_bytes()).unwrap();
            assert_eq!(SpiffeId::from_certificate(&leaf).unwrap().to_string(), wanted);
        }
    }
}
