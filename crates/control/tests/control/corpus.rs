//! Envoy accepts what comes of other projects' manifests. They are not part of this repository.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use lateen_api::{Labels, Resource};
use lateen_compile::{Claims, Role};
use lateen_xds::{Variant, View};
use serde_json::json;

use crate::{
    acceptance::assert_accepted,
    support::{
        isolation::isolated,
        notation,
        world::{World, proxy},
    },
};

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/corpus");

/// Most samples route to these applications, which other files define.
const APPLICATIONS: [&str; 3] = [
    "samples/bookinfo/platform/kube/bookinfo.yaml",
    "samples/httpbin/httpbin.yaml",
    "samples/tcp-echo/tcp-echo-services.yaml",
];

fn manifests(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let files = paths.into_iter().flat_map(|path| if path.is_dir() { manifests(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|it| it == "yaml")).collect()
}

/// A few files are templates, and no YAML until they are rendered.
fn load(path: &Path) -> Vec<Resource> {
    let text = fs::read_to_string(path).unwrap();
    notation::parse(&text)
        .or_else(|| text.contains("{{").then(Vec::new))
        .unwrap_or_else(|| panic!("cannot load {path:?}"))
}

/// Two versions of a pod behind each Service.
fn pods(resources: &[Resource]) -> Vec<Resource> {
    let mut entries = String::new();
    for (number, resource) in resources.iter().enumerate() {
        let Resource::Service(service) = resource else { continue };
        for version in 1..=2 {
            let mut labels = service.spec.selector.clone();
            labels.entry("version".into()).or_insert(format!("v{version}").into());
            entries += &format!(
                r#"Pod {}/pod-{number}-{version} [labels: {}] spec: {{containers: [{{name: app}}]}},
                     status: {{podIP: 10.9.{number}.{version}, conditions: [{{type: Ready, status: "True"}}]}}
                "#,
                service.meta.namespace,
                json!(labels),
            );
        }
    }
    notation::resources(&entries)
}

/// The proxies of this role that the resources are about.
fn proxies(resources: &[Resource], role: Role) -> Vec<Claims> {
    let mut chosen = BTreeMap::new();
    for resource in resources {
        let meta = resource.meta();
        let labels = match (resource, role) {
            (Resource::Gateway(gateway), Role::Gateway) => gateway.spec.selector.clone(),
            (Resource::KubeGateway(_), Role::Gateway) => {
                Labels::from([("gateway.networking.k8s.io/gateway-name".into(), meta.name.clone())])
            }
            (Resource::Sidecar(it), Role::Sidecar) => it.spec.workload_selector.clone().unwrap_or_default().labels,
            (_, Role::Sidecar) => Labels::from([("app".into(), "httpbin".into())]),
            _ => continue,
        };
        let namespace = if meta.namespace.is_empty() { "default" } else { &meta.namespace };
        chosen
            .insert((namespace.to_owned(), labels.clone()), Claims { labels, proven: None, ..proxy(role, namespace) });
    }
    chosen.into_values().collect()
}

fn views(folder: &str, role: Role) -> impl Iterator<Item = (String, View)> {
    let corpus = Path::new(CORPUS);
    let applications = APPLICATIONS.iter().filter(|_| folder == "samples").flat_map(|path| load(&corpus.join(path)));
    let applications: Vec<_> = applications.collect();
    manifests(&corpus.join(folder)).into_iter().flat_map(move |path| {
        let own = load(&path);
        let (proxies, all) = (proxies(&own, role), [applications.clone(), own].concat());
        let mut world = World::new([pods(&all), all].concat());
        let mut views: Vec<_> = proxies.into_iter().map(|claims| world.view_of(claims)).collect();
        views.dedup();
        views.into_iter().map(move |view| (path.display().to_string(), view))
    })
}

fn assert_folder_accepted(folder: &str) {
    if !Path::new(CORPUS).is_dir() {
        return eprintln!("skipped: there is no corpus at {CORPUS}");
    }
    isolated(|| {
        assert_accepted(Variant::Delta, views(folder, Role::Sidecar));
        assert_accepted(Variant::StateOfTheWorld, views(folder, Role::Gateway));
    });
}

#[test]
fn istios_samples() {
    assert_folder_accepted("samples");
}

#[test]
fn the_gateway_controllers_inputs() {
    assert_folder_accepted("gateway-api");
}

#[test]
fn the_analyzers_inputs() {
    assert_folder_accepted("analysis");
}
