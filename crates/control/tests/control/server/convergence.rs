//! A client that has followed the edits ends up with what a new one is given.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use lateen_control::claims;
use lateen_xds::{Peer, ResourceType, Variant, View, client::Client};
use tokio::task::JoinSet;

use crate::support::{
    PATIENCE,
    client::node,
    generator::{Generator, seeds},
    plane::Plane,
    world::World,
};

const ROOTS: [ResourceType; 2] = [ResourceType::Cluster, ResourceType::Listener];
const NAMED: [ResourceType; 2] = [ResourceType::Endpoints, ResourceType::Route];

type State = BTreeMap<(ResourceType, String), Bytes>;

fn state_of_view(view: &View) -> State {
    let all = ROOTS.iter().chain(&NAMED).flat_map(|kind| view.table(*kind).iter());
    all.map(|it| ((it.kind(), it.name().into()), it.to_bytes())).collect()
}

fn state_of_client(client: &Client) -> State {
    let all = ROOTS.iter().chain(&NAMED).flat_map(|kind| client.resources(*kind).iter().map(move |it| (*kind, it)));
    all.map(|(kind, (name, held))| ((kind, name.clone()), held.bytes.clone())).collect()
}

/// Subscribes as Envoy would once it had the view, and follows until it does.
async fn reach(client: &mut Client, view: &View, case: &str) {
    ROOTS.into_iter().for_each(|kind| client.subscribe(kind, ["*"]));
    NAMED.into_iter().for_each(|kind| client.subscribe(kind, view.table(kind).iter().map(|it| it.name())));
    let wanted = state_of_view(view);
    while state_of_client(client) != wanted {
        let Ok(update) = tokio::time::timeout(PATIENCE, client.next()).await else {
            let held = state_of_client(client);
            let differing: BTreeSet<_> =
                held.keys().chain(wanted.keys()).filter(|it| held.get(it) != wanted.get(it)).collect();
            panic!("{case}: {differing:?}");
        };
        update.unwrap();
    }
}

async fn converges(seed: u64) {
    let mut generator = Generator::new(seed);
    generator.mesh();
    let (plane, node) =
        (Plane::start(&generator.entries()).await, node(["sidecar", "router"][seed as usize % 2], "one", &[]));
    let claims = claims(&node, &Peer { address: plane.addresses.plaintext, identity: None }).unwrap();
    let compile = |generator: &Generator| World::new(generator.resources()).view_of(claims.clone());
    let variants = [Variant::Delta, Variant::StateOfTheWorld];

    let (mut clients, first) = (Vec::new(), compile(&generator));
    for variant in variants {
        clients.push(plane.plaintext(variant, node.clone()).await);
        reach(clients.last_mut().unwrap(), &first, &format!("seed {seed}, {variant:?}, at first")).await;
    }
    for _ in 0..12 {
        generator.edit();
        plane.write("mesh.yaml", &generator.entries());
        // Whatever has come by now is taken, so that edits meet clients in every state.
        for client in &mut clients {
            while tokio::time::timeout(std::time::Duration::from_millis(10), client.next())
                .await
                .is_ok_and(|it| it.is_ok())
            {}
        }
    }
    let last = compile(&generator);
    for (variant, client) in variants.into_iter().zip(&mut clients) {
        reach(client, &last, &format!("seed {seed}, {variant:?}, after the edits")).await;
        reach(&mut plane.plaintext(variant, node.clone()).await, &last, &format!("seed {seed}, {variant:?}, anew"))
            .await;
    }
}

#[tokio::test]
async fn followers_and_newcomers_end_with_what_a_fresh_compile_gives() {
    // Side by side, since each may have to sit out the grace period.
    for batch in seeds(0..6).collect::<Vec<_>>().chunks(6) {
        batch.iter().copied().map(converges).collect::<JoinSet<_>>().join_all().await;
    }
}
