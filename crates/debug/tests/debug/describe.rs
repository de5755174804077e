//! `describe`, and how a pod is named.

use insta::assert_snapshot;
use lateen_compile::Settings;
use lateen_debug::{
    describe::{self, Described},
    pods::{Pod, Target},
};

use crate::{MESH, or_error, survey};

fn shown(described: anyhow::Result<Described>) -> String {
    or_error(described.map(|it| it.text + if it.is_meshed { "" } else { "(not in the mesh)\n" }))
}

#[test]
fn pods() {
    let pod = |name: &str| shown(describe::pod(&survey(MESH), Settings::default(), &name.parse().unwrap(), None));
    assert_snapshot!(["deployment/api", "legacy.shop", "edge", "apj"].map(pod).join("=====\n"));
    assert_eq!(pod("api-1.shop"), pod("deployment/api"));
}

#[test]
fn services() {
    let service = |name, namespace| shown(describe::service(&survey(MESH), Settings::default(), name, namespace));
    let api = service("api", None);
    assert_eq!([service("api.shop", Some("default")), service("api.shop.svc.cluster.local", None)], [&*api; 2]);
    let others = [service("bank.example", None), service("api", Some("default")), service("apj.shop", None)];
    assert_snapshot!(api + "=====\n" + &others.join("=====\n"));
}

#[test]
fn names() {
    let pods = [("a", "web-7d9-x1", false), ("a", "web-7d9-x2", true), ("b", "web-5c4-y1", true)];
    let pods = pods.map(|(namespace, name, is_running)| Pod {
        namespace: namespace.into(),
        name: name.into(),
        workload: "web".into(),
        is_running,
        ..Pod::default()
    });
    let names =
        ["web-7d9-x1", "deploy/web.a", "web.b", "web", "pod/web.a", "web-7d9-qqqqq.a", "web-5c4-y1.a", "node/a"];
    let choose = |name: &str| {
        let target = name.parse::<Target>().map_err(anyhow::Error::msg);
        format!("{name} => {}", or_error(target.and_then(|it| Ok(format!("{}\n", it.choose(&pods, None)?)))))
    };
    assert_snapshot!(names.map(choose).concat());
}
