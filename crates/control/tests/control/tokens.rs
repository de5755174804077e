//! Which keys of a RequestAuthentication reach a proxy.

use lateen_compile::Claims;
use lateen_xds::ResourceType;

use crate::support::{
    outline::find,
    world::{World, sidecar},
};

const SECRET: &str = "c2l4dGVlbiBieXRlcyBhbmQgc2l4dGVlbiBtb3JlISE";

fn world() -> World {
    let keys = format!(r#"{{"keys": [{{"kty": "oct", "k": "{SECRET}"}}, {{"kty": "oct", "k": "!"}}]}}"#);
    World::of(&format!("RequestAuthentication one/r {{jwtRules: [{{issuer: login, jwks: '{keys}'}}]}}"))
}

#[test]
fn a_shared_secret_goes_only_to_authenticated_proxies() {
    let mut world = world();
    let has_secret = [sidecar("one"), Claims { proven: None, ..sidecar("one") }].map(|claims| {
        find(&world.view_of(claims), ResourceType::Listener, "virtualInbound").to_string().contains(SECRET)
    });
    assert_eq!(has_secret, [true, false]);
}

#[test]
fn a_key_that_is_left_out_draws_a_finding() {
    let findings = Vec::from_iter(world().findings.values().flat_map(|all| all.iter().map(ToString::to_string)));
    assert_eq!(findings, ["spec.jwtRules[0].jwks: key 2 is unusable: one of its numbers is not base64"]);
}
