//! What holds for any mesh and any edits.

use std::{collections::BTreeMap, time::Duration};

use lateen_api::Kind;
use lateen_compile::{Claims, Role};
use lateen_xds::StreamId;

use crate::support::{
    generator::{Generator, seeds},
    notation::has_error,
    world::{World, differences, dual_stack, gateway, proxy, sidecar},
};

const GRPC_LISTENERS: [&str; 5] =
    ["a:80", "b.one:8080", "c.two.svc.cluster.local", "x.example.com:80", "xds.istio.io/grpc/lds/inbound/0.0.0.0:80"];

fn with_proxies(mut world: World) -> World {
    let stranger = Claims { name: "b".into(), proven: None, ..sidecar("one") };
    for claims in [sidecar("one"), dual_stack(sidecar("two")), stranger, gateway("one"), gateway("istio-system")] {
        world.connect(claims);
    }
    let library = world.connect(proxy(Role::Grpc, "one"));
    world.mesh.demand(library, GRPC_LISTENERS);
    world.settle();
    world
}

/// A few batches, some within each other's grace period.
fn edit(world: &mut World, generator: &mut Generator) {
    for _ in 0..generator.rng.usize(1..5) {
        world.now += Duration::from_secs(generator.rng.u64(..4));
        world.apply(generator.edit());
    }
}

#[test]
fn incremental_results_equal_a_fresh_compile() {
    for seed in seeds(0..8) {
        let mut generator = Generator::new(seed);
        generator.mesh();
        let mut world = with_proxies(World::new(generator.resources()));
        for round in 0..5 {
            edit(&mut world, &mut generator);
            world.wait_out_grace();
            let fresh = with_proxies(World::new(generator.resources()));
            for (stream, view) in &fresh.views {
                let differing = differences(&world.view(*stream), view.as_ref().unwrap());
                assert!(differing.is_empty(), "seed {seed}, round {round}, {stream:?}: {differing:?}");
            }
            assert_eq!(world.findings, fresh.findings, "seed {seed}, round {round}");
        }
    }
}

#[test]
fn nothing_is_remembered_of_what_has_gone() {
    for seed in seeds(8..16) {
        let (mut world, mut generator) = (World::new(Vec::new()), Generator::new(seed));
        let empty = world.mesh.size();
        world = with_proxies(world);
        world.apply(generator.mesh());
        edit(&mut world, &mut generator);
        world.apply(generator.stored.keys().map(|id| (id.clone(), None)).collect());
        (0..world.views.len()).for_each(|stream| world.mesh.disconnect(StreamId(stream as u64)));
        world.wait_out_grace();
        assert_eq!((world.mesh.size(), world.findings.len()), (empty, 0), "seed {seed}");
    }
}

#[test]
fn names_are_unique_within_a_view() {
    for seed in seeds(16..32) {
        let mut generator = Generator::new(seed);
        generator.mesh();
        for view in with_proxies(World::new(generator.resources())).views.into_values() {
            for (_, table) in view.unwrap().iter() {
                let mut names: Vec<_> = table.iter().map(|resource| resource.name()).collect();
                names.sort_unstable();
                assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None, "seed {seed}");
            }
        }
    }
}

/// A slip in the grammar would otherwise leave a kind untested, and nobody the wiser.
#[test]
fn the_grammar_gives_sound_resources_of_every_kind() {
    let mut sound = BTreeMap::<Kind, usize>::new();
    for seed in 0..20 {
        for resource in Generator::new(seed * 4).mesh().into_iter().filter_map(|(_, resource)| resource) {
            *sound.entry(resource.kind()).or_default() += usize::from(!has_error(&resource));
        }
    }
    let compiled = Kind::ALL.iter().filter(|kind| !kind.is_inert() && **kind != Kind::ProxyConfig);
    let scarce: Vec<_> = compiled.filter(|kind| sound.get(kind).is_none_or(|count| *count < 8)).collect();
    assert!(scarce.is_empty(), "{scarce:?} in {sound:?}");
}
