//! Reading, locating, laying over a cluster, and standing in.
#![cfg(test)]

use lateen_api::{Kind, Resource, ResourceId, parse_for_survey};
use lateen_survey::Survey;

fn id(kind: Kind, name: &str) -> ResourceId {
    ResourceId { kind, namespace: "default".into(), name: name.into() }
}

fn files(text: &str) -> Survey {
    Survey::of_text("mesh.yaml", text).unwrap()
}

fn deployment(name: &str, labels: &str) -> String {
    let template = format!("{{metadata: {{labels: {{{labels}}}}}, spec: {{containers: [{{name: app}}]}}}}");
    format!(
        "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{template: {template}}}}}\n"
    )
}

/// Each Pod's name and address, and whether it has a sidecar.
fn pods(survey: &Survey) -> Vec<(String, String, bool)> {
    let describe = |resource: Resource| {
        let Resource::Pod(pod) = resource else { return None };
        let is_meshed = pod.meta.labels.contains_key("security.istio.io/tlsMode");
        Some((pod.meta.name.to_string(), pod.spec.ips[0].to_string(), is_meshed))
    };
    survey.deployed().resources.into_iter().filter_map(describe).collect()
}

const STORED: &str = r#"
{apiVersion: v1, kind: Service, metadata: {name: web, creationTimestamp: "2026-01-01T00:00:00Z"},
 spec: {clusterIP: 10.96.0.5, selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
 metadata: {name: web-1, labels: {kubernetes.io/service-name: web}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d9-x
  generateName: web-7d9-
  labels: {app: web, pod-template-hash: 7d9}
  ownerReferences: [{kind: ReplicaSet, name: web-7d9, controller: true}]
status: {podIP: 10.0.0.1}
"#;

fn cluster() -> Survey {
    let text = format!("{STORED}{}", deployment("web", "app: web"));
    Survey::of_cluster(parse_for_survey(text.as_bytes(), "default").unwrap().resources, [Kind::Secret])
}

#[test]
fn a_field_is_found_in_a_document_and_in_an_item_of_a_list() {
    let survey = files(
        "# First\napiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec:\n  ports:\n  - port: 1\n  - port: 2\n---\n\
         kind: List\nitems:\n- apiVersion: v1\n  kind: Service\n  metadata: {name: b}\n  spec:\n    ports:\n    - port: 1\n\
         - {apiVersion: v1, kind: Service,\n   metadata: {name: c}}\n",
    );
    let line = |name, field| survey.locate(&id(Kind::Service, name), field).unwrap().line;
    assert_eq!([line("a", ""), line("a", "spec.ports[1]"), line("a", "spec.absent")], [2, 8, 5]);
    assert_eq!([line("b", "spec.ports[0].port"), line("c", "metadata.name")], [17, 19]);
    assert_eq!(cluster().locate(&id(Kind::Service, "web"), "spec"), None);
}

#[test]
fn unusable_files_are_errors() {
    assert!(Survey::of_text("a.yaml", "a: [").unwrap_err().to_string().starts_with("invalid YAML"));
    assert!(Survey::of_paths(&["absent"], "default").unwrap_err().to_string().starts_with("there is no `absent`"));
}

#[test]
fn a_controller_stands_in_at_an_address_that_others_do_not_move() {
    let alone = pods(&files(&deployment("web", "app: web")));
    assert!(alone[0].1.starts_with("240.241.") && alone[0].2);
    let plain = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: default}}\n";
    let more = [plain, &deployment("api", "sidecar.istio.io/inject: 'true'"), &deployment("web", "app: web")];
    let more = pods(&files(&more.concat()));
    assert_eq!((more[0].2, &more[1]), (true, &("web".into(), alone[0].1.clone(), false)));
}

#[test]
fn a_file_keeps_the_age_and_address_of_what_it_replaces() {
    let survey = files("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 81}]}}");
    let survey = survey.over(cluster());
    let Some(Resource::Service(web)) = survey.get(&id(Kind::Service, "web")) else { panic!("it is gone") };
    assert_eq!((web.spec.ports[0].port, web.spec.cluster_ips[0].to_string()), (81, "10.96.0.5".into()));
    assert_eq!(web.meta.created, cluster().get(&id(Kind::Service, "web")).unwrap().meta().created);
    assert!(survey.has_cluster() && !survey.knows(Kind::Secret));
}

#[test]
fn only_a_changed_template_replaces_running_pods() {
    let applied = |labels| files(&deployment("web", labels)).over(cluster());
    let has_slices = |survey: &Survey| survey.deployed().resources.iter().any(|it| it.kind() == Kind::EndpointSlice);
    let (same, changed) = (applied("app: web"), applied("app: web, version: v2"));
    assert_eq!((pods(&same)[0].0.as_str(), pods(&same).len(), has_slices(&same)), ("web-7d9-x", 1, true));
    assert_eq!((pods(&changed)[0].0.as_str(), pods(&changed).len(), has_slices(&changed)), ("web", 1, false));
    assert_eq!(changed.deployed().stand_ins[&id(Kind::Pod, "web")], id(Kind::Workload, "web"));
}
