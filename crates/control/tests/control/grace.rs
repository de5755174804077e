//! A subset and the routes that name it may change in either order.

use std::time::Duration;

use lateen_compile::GRACE;
use lateen_xds::StreamId;

use crate::support::{
    outline::{routes, upstreams},
    world::{World, differences, sidecar},
};

const MOMENT: Duration = Duration::from_millis(1);
const PROXY: StreamId = StreamId(0);

fn rule(subsets: &str, more: &str) -> String {
    format!("DestinationRule two/r {{host: a, subsets: [{subsets}], {more}}}\n")
}

fn route(subset: &str, more: &str) -> String {
    format!(
        "VirtualService two/r {{hosts: [a], http: [{{route: [{{destination: {{host: a, subset: {subset}}}}}]}}], {more}}}\n"
    )
}

/// The route names `v1`, and nothing names `spare`.
fn world() -> World {
    let service = "Service two/a {ports: [{name: http, port: 80}]}\n";
    let mut world = World::of(&[service, &rule("{name: v1}, {name: spare}", ""), &route("v1", "")].concat());
    world.connect(sidecar("one"));
    world
}

fn subsets(world: &World) -> String {
    upstreams(&world.view(PROXY)).replace("a.two:80", "").trim().into()
}

fn target(world: &World) -> String {
    routes(&world.view(PROXY), "80", "a.two").replace("/ a.two:80", "")
}

#[test]
fn a_removed_subset_lingers_for_five_seconds_if_a_route_names_it() {
    for remove in [|it: &mut World| it.put(&rule("", "")), |it: &mut World| it.remove("DestinationRule two/r")] {
        let mut world = world();
        remove(&mut world);
        assert_eq!(world.mesh.deadline(), Some(world.now + Duration::from_secs(5)));
        world.wait(GRACE - MOMENT);
        assert_eq!(subsets(&world), "/v1");
        world.wait(MOMENT);
        assert_eq!((subsets(&world).as_str(), world.mesh.deadline()), ("", None));
    }
}

#[test]
fn a_route_edit_waits_for_its_subset_and_goes_out_with_it() {
    let mut world = world();
    assert!(world.put(&route("v2", "")).views.is_empty());
    world.wait(GRACE - MOMENT);
    assert_eq!(target(&world), "/v1");
    world.put(&rule("{name: v2}", ""));
    assert_eq!([target(&world), subsets(&world)], ["/v2", "/v1 /v2"]);
}

#[test]
fn further_edits_do_not_prolong_the_wait() {
    let mut world = world();
    world.put(&route("v2", ""));
    world.wait(GRACE - MOMENT);
    world.put(&route("v3", ""));
    assert_eq!(target(&world), "/v1");
    world.wait(MOMENT);
    assert_eq!(target(&world), "/v3");
}

#[test]
fn a_waiting_edit_gives_way_to_a_sound_one_or_to_a_removal() {
    let mut world = world();
    world.put(&route("v2", ""));
    world.put(&route("spare", ""));
    assert_eq!((target(&world).as_str(), world.mesh.deadline()), ("/spare", None));
    world.put(&route("v2", ""));
    world.remove("VirtualService two/r");
    assert_eq!((target(&world).as_str(), world.mesh.deadline()), ("", None));
}

#[test]
fn what_is_stored_at_start_up_never_waits() {
    let mut world = World::of(&format!("Service two/a {{ports: [{{name: http, port: 80}}]}}\n{}", route("v2", "")));
    world.connect(sidecar("one"));
    assert_eq!((target(&world).as_str(), world.mesh.deadline()), ("/v2", None));
}

#[test]
fn visibility_is_never_delayed() {
    let mut world = world();
    world.put(&rule("", "exportTo: [.]"));
    assert_eq!(subsets(&world), "");
    world.put(&route("v2", "exportTo: [.]"));
    assert_eq!(target(&world), "");
}

#[test]
fn a_lingering_subset_goes_when_its_namespace_is_no_longer_discovered() {
    let mut world = World::of(
        "Service one/a {ports: [{name: http, port: 80}]}
         DestinationRule istio-system/r {host: a.one.svc.cluster.local, subsets: [{name: v1}]}
         VirtualService one/r {hosts: [a], http: [{route: [{destination: {host: a, subset: v1}}]}]}",
    );
    world.connect(sidecar("one"));
    world.remove("DestinationRule istio-system/r");
    world
        .put("MeshConfig istio-system/istio {discoverySelectors: [{matchLabels: {kubernetes.io/metadata.name: one}}]}");
    assert_eq!(upstreams(&world.view(PROXY)), "a.one:80");
}

#[test]
fn a_policy_is_never_delayed_and_covers_a_lingering_subset() {
    let mut world = world();
    world.put(&route("v2", ""));
    let before = world.view(PROXY);
    world.put(
        &(rule("{name: spare}", "trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}")
            + "PeerAuthentication one/p {mtls: {mode: STRICT}}"),
    );
    let changed = differences(&before, &world.view(PROXY));
    for name in ["cds outbound|80|v1|a.two.svc.cluster.local", "lds virtualInbound"] {
        assert!(changed.iter().any(|it| it == name), "{changed:?}");
    }
    assert_eq!(subsets(&world), "/spare /v1");
}
