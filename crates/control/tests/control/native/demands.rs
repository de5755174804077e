//! What is resident, what a demand brings, and what each costs.

use lateen_control::Outcome;
use lateen_model::native::Piece;
use lateen_xds::{ResourceType, StreamId};

use super::{native, pieces, pod};
use crate::{
    incrementality::{self, route, runs, service},
    support::world::{World, differences, gateway, sidecar},
};

const PROXY: StreamId = StreamId(0);
const LARGE: usize = 600;
const HOST: &str = "host/80/s5.n5.svc.cluster.local:80";
const UPSTREAM: &str = "upstream/outbound|80||s5.n5.svc.cluster.local";
const ENDPOINTS: &str = "endpoints/outbound|80||s5.n5.svc.cluster.local";

fn world(services: usize) -> World {
    let database = "Service n0/db {clusterIP: 10.9.0.1, ports: [{name: tcp, port: 5432}]}";
    let mut world = World::of(&(incrementality::services(services) + &pod("n0") + database));
    world.connect(native(sidecar("n0")));
    world
}

/// Also the names of the pieces that differ afterwards.
fn change(world: &mut World, act: impl FnOnce(&mut World) -> Outcome) -> (Outcome, Vec<String>) {
    let (before, outcome) = (world.view(PROXY), act(world));
    let mut names = Vec::from_iter(differences(&before, &world.view(PROXY)).iter().map(|it| it.replace("model ", "")));
    names.sort();
    (outcome, names)
}

fn demand(world: &mut World, names: &[&str]) -> (Outcome, Vec<String>) {
    change(world, |world| {
        world.mesh.demand(PROXY, ["*"].iter().chain(names).copied());
        world.settle()
    })
}

#[test]
fn a_small_scope_is_sent_whole() {
    let mut world = world(30);
    assert!([HOST, UPSTREAM, ENDPOINTS].iter().all(|name| pieces(&world.view(PROXY)).contains_key(*name)));
    assert_eq!(demand(&mut world, &[HOST, UPSTREAM, "listener/10.9.0.1_5432"]).1, [""; 0]);
}

#[test]
fn a_large_scope_starts_with_its_index_and_what_takes_any_address() {
    let resident = pieces(&world(LARGE).view(PROXY));
    let expected = [
        "host/80/allow_any",
        "listener/0.0.0.0_80",
        "listener/virtualInbound",
        "listener/virtualOutbound",
        "local",
        "upstream/BlackHoleCluster",
        "upstream/InboundPassthroughCluster",
        "upstream/PassthroughCluster",
    ];
    assert_eq!(Vec::from_iter(resident.keys().filter(|name| !name.starts_with("index/"))), expected);
    assert!(matches!(&resident["local"], Piece::Local(it) if it.mesh_tls.is_some() && it.locality.zone == "z1"));
}

#[test]
fn a_demand_brings_its_closure_at_a_cost_that_does_not_grow_with_the_mesh() {
    let [large, larger] = [LARGE, 2 * LARGE].map(|size| demand(&mut world(size), &[HOST]));
    assert_eq!(large.1, [ENDPOINTS, HOST, UPSTREAM]);
    assert_eq!(large.0.runs, larger.0.runs);
    assert!(runs(&large.0, "") < 30, "{:?}", large.0.runs);
}

#[test]
fn what_is_no_longer_demanded_leaves_with_its_closure() {
    let mut world = world(LARGE);
    let database = "outbound|5432||db.n0.svc.cluster.local";
    let closure = [format!("endpoints/{database}"), "listener/10.9.0.1_5432".into(), format!("upstream/{database}")];
    assert_eq!(demand(&mut world, &["listener/10.9.0.1_5432"]).1, closure);
    assert_eq!(demand(&mut world, &[]).1, closure);
    assert_eq!(demand(&mut world, &[UPSTREAM]).1, [ENDPOINTS, UPSTREAM]);
}

#[test]
fn names_of_nothing_bring_nothing() {
    let odd = ["", "host/", "host/80/", "host//x", "listener/x", "upstream/outbound|x||", "upstream/outbound|81||s5"];
    let resident = ["local", "listener/0.0.0.0_80", "host/80/allow_any", "upstream/PassthroughCluster"];
    let mut world = world(LARGE);
    let before = pieces(&world.view(PROXY));
    demand(&mut world, &[&odd[..], &resident].concat());
    assert_eq!(pieces(&world.view(PROXY)), before);
}

#[test]
fn an_edit_resends_one_piece_and_only_to_those_that_hold_it() {
    let mut world = world(LARGE);
    demand(&mut world, &[HOST]);
    let (outcome, changed) = change(&mut world, |world| world.put(&route(5, "", "2s")));
    assert_eq!((changed, runs(&outcome, "native::index")), (vec![HOST.to_owned()], 0));
    assert_eq!(change(&mut world, |world| world.put(&incrementality::pod(5, "False", ""))).1, [ENDPOINTS]);
    for unheld in [route(6, "", "2s"), incrementality::pod(6, "False", "")] {
        assert_eq!(runs(&world.put(&unheld), "lateen_backend"), 0);
    }
    let (_, changed) = change(&mut world, |world| world.put(&service(LARGE + 5, "")));
    assert!(matches!(&changed[..], [page] if page.starts_with("index/hosts/80/")), "{changed:?}");
}

#[test]
fn equal_proxies_share_their_pieces() {
    let mut world = world(LARGE);
    demand(&mut world, &[HOST]);
    let twin = world.connect(native(sidecar("n0")));
    world.mesh.demand(twin, [HOST]);
    assert_eq!(runs(&world.settle(), "lateen_backend"), 0);
    let places = |stream| -> Vec<_> {
        world.view(stream).table(ResourceType::Model).iter().map(|it| it.chunks()[0].bytes().as_ptr()).collect()
    };
    assert_eq!(places(PROXY), places(twin));
}

#[test]
fn a_gateway_holds_all_its_hosts_and_only_the_upstreams_that_they_name() {
    let hosts = Vec::from_iter((0..LARGE).map(|it| format!("h{it}.test"))).join(", ");
    let mut world = world(30);
    world.put(&format!(
        r#"Gateway n0/g {{servers: [{{port: {{name: a, number: 80, protocol: HTTP}}, hosts: ["*"]}}]}}
           VirtualService n0/edge {{hosts: [{hosts}], gateways: [g],
             http: [{{route: [{{destination: {{host: s5.n5.svc.cluster.local}}}}]}}]}}"#
    ));
    let held = pieces(&world.view_of(native(gateway("n0"))));
    assert_eq!(held.keys().filter(|name| name.starts_with("host/")).count(), LARGE);
    assert_eq!(Vec::from_iter(held.keys().filter(|name| name.contains("outbound|"))), [ENDPOINTS, UPSTREAM]);
}
