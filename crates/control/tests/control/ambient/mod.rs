//! What node proxies, waypoints and their callers are sent.

mod envoy;
mod node;
mod waypoint;

use std::collections::BTreeSet;

use lateen_compile::{Claims, Role};

use crate::{
    native::{native, pod},
    support::{
        generator::{Generator, seeds},
        notation,
        world::{World, differences, gateway, proxy, sidecar},
    },
};

/// A waypoint `one/w` for everything, and the service `one/a` with an ambient pod.
const MESH: &str = r#"
    KubeGateway one/w [labels: {istio.io/waypoint-for: all}]
      {gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}
    Service one/w {clusterIP: 10.0.0.9, ports: [{name: mesh, port: 15008}],
      selector: {gateway.networking.k8s.io/gateway-name: w}}
    Pod one/waypoint [labels: {gateway.networking.k8s.io/gateway-name: w}] spec: {containers: [{name: proxy}]},
      status: {podIP: 10.1.0.9, conditions: [{type: Ready, status: "True"}]}
    Service one/a {clusterIP: 10.0.0.1, selector: {app: web}, ports: [{name: http, port: 80, targetPort: web}]}
    Pod one/web [labels: {app: web}, annotations: {ambient.istio.io/redirection: enabled}]
      spec: {nodeName: n1, serviceAccountName: web, containers: [{name: app, ports: [{name: web, containerPort: 8080}]}]},
      status: {podIP: 10.1.0.2, conditions: [{type: Ready, status: "True"}]}
"#;

const BOUND: &str = "Namespace one [labels: {istio.io/use-waypoint: w}]";

fn waypoint() -> Claims {
    Claims { name: "waypoint".into(), ..native(proxy(Role::Waypoint, "one")) }
}

fn node() -> Claims {
    proxy(Role::Node, "istio-system")
}

#[test]
fn incremental_results_equal_a_fresh_compile() {
    let start = |generator: &Generator| {
        let mut world = World::new([generator.resources(), notation::resources(&pod("one"))].concat());
        for claims in [node(), waypoint(), native(sidecar("one")), native(gateway("one"))] {
            world.connect(claims);
        }
        world
    };
    for seed in seeds(0..8) {
        let mut generator = Generator::ambient(seed);
        generator.mesh();
        let mut world = start(&generator);
        for round in 0..5 {
            (0..3).for_each(|_| drop(world.apply(generator.edit())));
            world.wait_out_grace();
            let fresh = start(&generator);
            for (stream, view) in &fresh.views {
                let context = format!("seed {seed}, round {round}, {stream:?}");
                let Ok(view) = view else { continue };
                assert_eq!(differences(&world.view(*stream), view), [""; 0], "{context}");
                for (_, table) in view.iter() {
                    assert_eq!(BTreeSet::from_iter(table.iter().map(|it| it.name())).len(), table.len(), "{context}");
                }
            }
            assert_eq!(world.findings, fresh.findings, "seed {seed}, round {round}");
        }
    }
}
