use std::{collections::BTreeSet, net::SocketAddr};

use lateen_proto::{
    authorization::{self, Account, Action, Block, Clause, Match, Rule, StringMatch, Test},
    workload::{
        self as wire, Destination, GatewayAddress, LoadBalancing, Mode, NamespacedHostname, NetworkAddress, Port,
        PortList, Scope, TunnelProtocol, WorkloadStatus,
    },
};

use super::*;

fn ports(service_port: u32, target_port: u32) -> Vec<Port> {
    vec![Port { service_port, target_port, app_protocol: 0 }]
}

/// At 10.0.0.`last`, in the service `shop/SERVICE`, on the node `here`.
fn pod(name: &str, last: u8, service: &str) -> wire::Workload {
    wire::Workload {
        uid: format!("Kubernetes//Pod/shop/{name}"),
        name: name.into(),
        namespace: "shop".into(),
        service_account: service.into(),
        addresses: vec![vec![10, 0, 0, last]],
        tunnel_protocol: TunnelProtocol::Hbone as i32,
        node: "here".into(),
        services: [(format!("shop/{service}"), PortList::default())].into(),
        ..Default::default()
    }
}

/// At 10.96.0.`last`, with port 80 leading to 8080.
fn service(host: &str, last: u8) -> wire::Service {
    let addresses = vec![NetworkAddress { address: vec![10, 96, 0, last], ..Default::default() }];
    wire::Service {
        namespace: "shop".into(),
        hostname: host.into(),
        addresses,
        ports: ports(80, 8080),
        ..Default::default()
    }
}

fn gate() -> Option<GatewayAddress> {
    let name = NamespacedHostname { namespace: "shop".into(), hostname: "gate".into() };
    Some(GatewayAddress { destination: Some(Destination::Hostname(name)), hbone_mtls_port: 15008 })
}

impl Mesh {
    fn of(pods: impl IntoIterator<Item = wire::Workload>, services: impl IntoIterator<Item = wire::Service>) -> Self {
        let mut mesh = Self::new("here".into(), "".into());
        pods.into_iter().chain([pod("web", 1, "web")]).for_each(|it| mesh.put(it));
        for it in services {
            let name = format!("{}/{}", it.namespace, it.hostname);
            mesh.apply(Change::Address(name, Some(("1".into(), Addressed::Service(Box::new(it))))));
        }
        mesh
    }

    fn put(&mut self, it: wire::Workload) {
        self.apply(Change::Address(it.uid.clone(), Some(("1".into(), Addressed::Workload(Box::new(it))))));
    }

    fn web(&self) -> &Workload {
        self.own(&PodName { namespace: "shop".into(), name: "web".into(), account: "web".into() }).unwrap()
    }

    /// All that come of many calls from `web`.
    fn ways(&self, dialled: &str) -> String {
        fastrand::seed(1);
        let describe = |Way { workload, port, tunnel }| {
            let tunnel = tunnel.map_or("plain", |it| if it.is_waypoint { "waypoint" } else { "tunnel" });
            format!("{}:{port} {tunnel}", workload.as_ref().map_or("outside", |it| &it.name))
        };
        let ways = (0..100).map(|_| self.way(self.web(), dialled.parse().unwrap()).1.map_or_else(|why| why, describe));
        Vec::from_iter(ways.collect::<BTreeSet<_>>()).join(", ")
    }
}

#[test]
fn a_service_leads_to_its_healthy_members_by_their_own_ports() {
    let own_port = [("shop/api".into(), PortList { ports: ports(80, 9090) })].into();
    let pods = [
        pod("a", 2, "api"),
        wire::Workload { services: own_port, tunnel_protocol: 0, ..pod("b", 3, "api") },
        wire::Workload { status: WorkloadStatus::Unhealthy as i32, ..pod("c", 4, "api") },
        wire::Workload { network: "other".into(), ..pod("d", 5, "api") },
    ];
    let mesh = Mesh::of(pods, [service("api", 1), service("empty", 2)]);
    assert_eq!(mesh.ways("10.96.0.1:80"), "a:8080 tunnel, b:9090 plain");
    assert_eq!(mesh.ways("10.96.0.1:81"), "the service api has no port 81");
    assert_eq!(mesh.ways("10.96.0.2:80"), "the service empty has no healthy endpoint");
    assert_eq!(mesh.ways("10.0.0.4:1"), "c:1 tunnel");
    assert_eq!(mesh.ways("10.0.0.5:1"), "outside:1 plain");
}

#[test]
fn nearer_members_go_first_and_strict_takes_no_others() {
    let far = || wire::Workload { node: "there".into(), ..pod("far", 3, "api") };
    let preferring = |mode: Mode| {
        let balancing =
            LoadBalancing { routing_preference: vec![Scope::Node as i32], mode: mode as i32, health_policy: 0 };
        [wire::Service { load_balancing: Some(balancing), ..service("api", 1) }]
    };
    assert_eq!(
        Mesh::of([pod("near", 2, "api"), far()], preferring(Mode::Failover)).ways("10.96.0.1:80"),
        "near:8080 tunnel"
    );
    assert_eq!(Mesh::of([far()], preferring(Mode::Failover)).ways("10.96.0.1:80"), "far:8080 tunnel");
    assert!(Mesh::of([far()], preferring(Mode::Strict)).ways("10.96.0.1:80").contains("no healthy endpoint"));
}

#[test]
fn a_waypoint_is_never_bypassed() {
    let pods = || [wire::Workload { waypoint: gate(), ..pod("a", 2, "api") }, pod("gate-0", 9, "gate")];
    let api = || wire::Service { waypoint: gate(), ..service("api", 1) };
    let mesh = Mesh::of(pods(), [api(), wire::Service { ports: ports(15008, 15008), ..service("gate", 9) }]);
    assert_eq!([mesh.ways("10.96.0.1:80"), mesh.ways("10.0.0.2:80")], ["gate-0:15008 waypoint"; 2]);
    assert_eq!(Mesh::of(pods(), [api()]).ways("10.96.0.1:80"), "the destination has a waypoint, which is not there");
}

#[test]
fn an_address_stays_with_its_new_pod_whatever_the_order() {
    let leaving = || wire::Workload { status: WorkloadStatus::Unhealthy as i32, ..pod("old", 2, "api") };
    for pods in [[leaving(), pod("new", 2, "api")], [pod("new", 2, "api"), leaving()]] {
        let mut mesh = Mesh::of(pods, []);
        assert_eq!(mesh.ways("10.0.0.2:80"), "new:80 tunnel");
        mesh.apply(Change::Address(leaving().uid, None));
        assert_eq!(mesh.ways("10.0.0.2:80"), "new:80 tunnel");
        mesh.apply(Change::Address(pod("new", 2, "api").uid, None));
        assert_eq!(mesh.ways("10.0.0.2:80"), "outside:80 plain");
        assert!(mesh.displaced.is_empty() && mesh.members.len() == 1);
        assert_eq!(mesh.versions()[0], [("Kubernetes//Pod/shop/web".into(), "1".into())]);
    }
}

#[test]
fn the_narrowest_block_and_the_callers_namespace_win() {
    let block = vec![NetworkAddress { address: vec![10, 0, 0, 0], length: Some(8), ..Default::default() }];
    let services = [
        wire::Service { addresses: block, ..service("wide", 0) },
        wire::Service { namespace: "other".into(), canonical: true, ..service("api", 1) },
        service("api", 1),
        wire::Service {
            namespace: "other".into(),
            visibility: wire::Visibility::Namespace as i32,
            ..service("private", 2)
        },
    ];
    let mesh = Mesh::of([pod("a", 2, "api"), pod("b", 3, "wide")], services);
    assert_eq!(
        ["10.96.0.1:80", "10.96.0.2:80", "10.0.0.2:80"].map(|it| mesh.ways(it)),
        ["a:8080 tunnel", "b:8080 tunnel", "a:80 tunnel"]
    );
    assert_eq!(mesh.addresses_of("api", "third").as_deref(), Some(&[IpAddr::from([10, 96, 0, 1])][..]));
    assert_eq!([mesh.addresses_of("private", "shop"), mesh.addresses_of("wide", "shop")], [None, None]);
}

/// For `shop/api` on port 80, `jobs/batch` on port 81, and a caller in plaintext.
fn verdicts(policies: &[(Action, authorization::Scope, Match)], selecting: &[&str]) -> [bool; 3] {
    let mut mesh = Mesh::of([], []);
    mesh.put(wire::Workload {
        authorization_policies: selecting.iter().map(|it| it.to_string()).collect(),
        ..pod("web", 1, "web")
    });
    for (number, (action, scope, only)) in policies.iter().cloned().enumerate() {
        let rules = vec![Rule { clauses: vec![Clause { matches: vec![only] }, Clause::default()] }];
        let policy = Authorization {
            namespace: "shop".into(),
            scope: scope as i32,
            action: action as i32,
            rules,
            ..Default::default()
        };
        mesh.apply(Change::Policy(format!("shop/{number}"), Some(("1".into(), policy))));
    }
    let callers = [
        (Some("spiffe://cluster.local/ns/shop/sa/api"), 80),
        (Some("spiffe://cluster.local/ns/jobs/sa/batch"), 81),
        (None, 80),
    ];
    callers.map(|(peer, port)| {
        mesh.check(mesh.web(), peer, [10, 0, 0, 7].into(), SocketAddr::from(([10, 0, 0, 1], port))).is_ok()
    })
}

#[test]
fn policies_decide_by_identity_address_and_port() {
    use authorization::Scope::{Global, Namespace, WorkloadSelector};
    let text = |test| vec![StringMatch { test: Some(test) }];
    let plaintext = || Match { not_principals: text(Test::Presence(())), ..Match::default() };
    let jobs = || Match { namespaces: text(Test::Prefix("jo".into())), ..Match::default() };
    let api =
        Match { service_accounts: vec![Account { namespace: "shop".into(), name: "api".into() }], ..Match::default() };
    let near = Match {
        source_ips: vec![Block { address: vec![10, 0, 0, 0], length: 24 }],
        not_destination_ports: vec![81],
        ..Match::default()
    };
    let unreadable = || Match { not_destination_ports: vec![1 << 16], ..Match::default() };
    assert_eq!(verdicts(&[], &[]), [true; 3]);
    assert_eq!(verdicts(&[(Action::Deny, Global, plaintext())], &[]), [true, true, false]);
    assert_eq!(
        verdicts(&[(Action::Allow, Namespace, jobs()), (Action::Allow, Namespace, api)], &[]),
        [true, true, false]
    );
    assert_eq!(
        verdicts(&[(Action::Allow, Namespace, near), (Action::Deny, Global, plaintext())], &[]),
        [true, false, false]
    );
    assert_eq!(verdicts(&[(Action::Allow, WorkloadSelector, jobs())], &[]), [true; 3]);
    assert_eq!(verdicts(&[(Action::Allow, WorkloadSelector, jobs())], &["shop/0"]), [false, true, false]);
    assert_eq!(verdicts(&[], &["shop/0"]), [false; 3]);
    assert_eq!(verdicts(&[(Action::Allow, Global, Match::default())], &[]), [false; 3]);
    for action in [Action::Allow, Action::Deny] {
        assert_eq!(verdicts(&[(action, Global, unreadable())], &[]), [false; 3]);
    }
}
