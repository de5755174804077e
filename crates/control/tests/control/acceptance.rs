//! Real Envoy accepts whatever it is sent.

use std::{fs, ops::Range};

use lateen_compile::{Capture, Claims, Meters};
use lateen_xds::{Variant, View};

use crate::support::{
    envoy::Envoy,
    generator::{Generator, seeds},
    isolation::isolated,
    notation,
    world::{World, dual_stack, gateway, sidecar},
};

/// One Envoy follows all the views, unless it fails on one.
pub(crate) fn assert_accepted(variant: Variant, views: impl Iterator<Item = (String, View)>) {
    let (mut envoy, mut failures, mut count) = (None, Vec::new(), 0);
    for (name, view) in views {
        count += 1;
        if let Err(reason) = envoy.get_or_insert_with(|| Envoy::start(variant)).follow(&view) {
            failures.push(format!("{name}: {reason:.3000}"));
            envoy = None;
        }
    }
    assert!(count > 0 && failures.is_empty(), "{} of {count} failed:\n\n{}", failures.len(), failures.join("\n\n"));
}

fn random(usual: Range<u64>, claims: Claims) -> impl Iterator<Item = (String, View)> {
    let claims = Claims { meters: Meters::Stock, ..claims };
    seeds(usual).map(move |seed| {
        let mut generator = Generator::new(seed);
        generator.mesh();
        let path = format!("{}/mesh-{seed}.yaml", env!("CARGO_TARGET_TMPDIR"));
        fs::write(&path, notation::yaml(&generator.entries())).unwrap();
        (path, World::new(generator.resources()).view_of(claims.clone()))
    })
}

#[test]
fn random_meshes_on_a_sidecar() {
    isolated(|| assert_accepted(Variant::Delta, random(0..16, sidecar("one"))));
}

#[test]
fn random_meshes_on_a_transparent_dual_stack_sidecar() {
    let claims = Claims { capture: Some(Capture::Transparent), ..dual_stack(sidecar("one")) };
    isolated(|| assert_accepted(Variant::StateOfTheWorld, random(16..24, claims)));
}

#[test]
fn random_meshes_on_a_sidecar_without_capture() {
    let claims = Claims { capture: Some(Capture::None), ..sidecar("one") };
    isolated(|| assert_accepted(Variant::Delta, random(24..32, claims)));
}

#[test]
fn random_meshes_on_a_gateway() {
    isolated(|| assert_accepted(Variant::StateOfTheWorld, random(32..48, gateway("one"))));
}

#[test]
fn random_meshes_on_a_dual_stack_gateway() {
    isolated(|| assert_accepted(Variant::Delta, random(48..56, dual_stack(gateway("one")))));
}
