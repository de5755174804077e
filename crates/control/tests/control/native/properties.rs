//! What holds for the pieces of any mesh.

use std::collections::{BTreeMap, BTreeSet};

use lateen_compile::Claims;
use lateen_model::{
    Discovery, Handler, Routes, Stored, UpstreamId, VirtualHost,
    native::{ListedHost, Name, Piece},
};
use lateen_xds::{ResourceType, View};

use super::{crowd, native, pieces, pod};
use crate::support::{
    generator::{Generator, seeds},
    notation,
    world::{World, dual_stack, gateway, sidecar},
};

type Pieces = BTreeMap<String, Piece>;

/// Every other mesh is too large to be sent whole.
fn world(seed: u64, generator: &Generator) -> World {
    let crowd = if seed % 2 == 1 { crowd("one") } else { String::new() };
    let extra = notation::resources(&(["one", "two", "istio-system"].map(pod).concat() + &crowd));
    World::new([generator.resources(), extra].concat())
}

fn proxies() -> [Claims; 5] {
    let stranger = Claims { proven: None, ..gateway("one") };
    [sidecar("one"), dual_stack(sidecar("two")), stranger, gateway("one"), gateway("istio-system")].map(native)
}

fn listed_hosts(pieces: &Pieces) -> impl Iterator<Item = (&str, String, &ListedHost)> {
    let tables = pieces.values().flat_map(|piece| match piece {
        Piece::Index(index) => &index.tables[..],
        _ => &[],
    });
    tables.flat_map(|table| {
        let name = |host: &ListedHost| Name::Host { table: &table.name, name: &host.name }.to_string();
        table.hosts.iter().map(move |host| (table.name.as_str(), name(host), host))
    })
}

/// All that the index lists, but for the crowd.
fn listed(pieces: &Pieces) -> Vec<String> {
    let listeners = pieces.values().flat_map(|piece| match piece {
        Piece::Index(index) => &index.listeners[..],
        _ => &[],
    });
    let hosts = listed_hosts(pieces).map(|(_, name, _)| name).filter(|name| !name.ends_with(".test:7000"));
    listeners.map(|it| Name::Listener(&it.name).to_string()).chain(hosts).collect()
}

/// What an Envoy in the same place is sent says which upstreams exist.
fn assert_closed(view: &View, envoy: &View, context: &str) {
    let pieces = pieces(view);
    let clusters: BTreeSet<_> = envoy.table(ResourceType::Cluster).iter().map(|it| it.name()).collect();
    let has = |name: Name| pieces.contains_key(&name.to_string());
    let upstream =
        |id: &UpstreamId| assert_eq!(has(Name::Upstream(id)), clusters.contains(&*id.to_string()), "{context}: {id}");
    let host =
        |host: &VirtualHost| host.routes.iter().flat_map(|it| it.targets()).for_each(|it| upstream(&it.upstream));
    let credential = |stored: &Stored| assert!(has(Name::Credential(stored)), "{context}: {stored:?}");
    let catch_all = |wanted: &str| {
        let any = listed_hosts(&pieces).filter(|(table, _, it)| *table == wanted && it.domains.contains(&"*".into()));
        any.for_each(|(_, name, _)| assert!(pieces.contains_key(&name), "{context}: {name}"));
    };
    for piece in pieces.values() {
        match piece {
            Piece::Listener(listener) => {
                for chain in listener.chains.iter().chain(&listener.fallback) {
                    chain.tls.iter().flat_map(|tls| tls.stored()).for_each(credential);
                    chain.access.iter().flat_map(|it| &it.delegations).for_each(|it| upstream(&it.authorizer.upstream));
                    match &chain.handler {
                        Handler::Tcp(forward) => forward.legs.iter().for_each(|(id, _)| upstream(id)),
                        Handler::Http(server) => match &server.routes {
                            Routes::Fixed { host: fixed, .. } => host(fixed),
                            Routes::Table(name) => catch_all(name),
                        },
                    }
                }
            }
            Piece::Host(it) => host(it),
            Piece::Upstream(it) => {
                assert_eq!(has(Name::Endpoints(&it.id)), it.discovery == Discovery::Registry, "{context}: {}", it.id);
                it.tls.client().into_iter().flat_map(|tls| tls.stored()).for_each(credential);
            }
            _ => {}
        }
    }
    let credentials = pieces.values().filter(|piece| matches!(piece, Piece::Credential(_)));
    assert!(credentials.count() <= envoy.table(ResourceType::Secret).len(), "{context}");
}

#[test]
fn every_piece_comes_with_what_it_needs_and_all_that_is_listed_can_be_had() {
    let mut loaded = 0;
    for seed in seeds(0..12) {
        let mut generator = Generator::new(seed);
        generator.mesh();
        let mut world = world(seed, &generator);
        for (position, claims) in proxies().into_iter().enumerate() {
            let context = format!("seed {seed}, proxy {position}");
            let (envoy, stream) = (world.view_of(Claims { native: false, ..claims.clone() }), world.connect(claims));
            // Discovery selectors may hide its Pod.
            let Ok(resident) = world.views[&stream].as_ref().map(pieces) else { continue };
            let all = listed(&resident);
            let some = all.iter().filter(|_| generator.rng.bool()).cloned().collect();
            for demanded in [Vec::new(), some, all.clone()] {
                world.mesh.demand(stream, demanded);
                world.settle();
                assert_closed(&world.view(stream), &envoy, &context);
            }
            let full = pieces(&world.view(stream));
            assert_eq!(all.iter().find(|name| !full.contains_key(*name)), None, "{context}");
            for listener in envoy.table(ResourceType::Listener).iter() {
                assert!(full.contains_key(&Name::Listener(listener.name()).to_string()), "{context}: {listener:?}");
            }
            for (_, name, listed) in listed_hosts(&full) {
                let differs = matches!(full.get(&name), Some(Piece::Host(host)) if host.domains != listed.domains);
                assert!(!differs, "{context}: {name}");
            }
            loaded += full.len() - resident.len();
        }
    }
    assert!(loaded > 0);
}

#[test]
fn incremental_pieces_equal_fresh_ones() {
    for seed in seeds(12..16) {
        let mut generator = Generator::new(seed);
        generator.mesh();
        let mut edited = world(seed, &generator);
        let streams = proxies().map(|claims| edited.connect(claims));
        let demands = streams.map(|stream| edited.views[&stream].as_ref().map_or(Vec::new(), |it| listed(&pieces(it))));
        let demand = |world: &mut World| {
            streams.iter().zip(&demands).for_each(|(stream, names)| world.mesh.demand(*stream, names));
            world.settle();
        };
        demand(&mut edited);
        for round in 0..4 {
            edited.apply(generator.edit());
            edited.wait_out_grace();
            let mut fresh = world(seed, &generator);
            assert_eq!(proxies().map(|claims| fresh.connect(claims)), streams);
            demand(&mut fresh);
            assert_eq!(edited.views, fresh.views, "seed {seed}, round {round}");
        }
    }
}
