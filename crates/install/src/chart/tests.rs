use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use lateen_api::Kind;
use serde_json::{Value, json};

use super::{BASE, CHARTS, CNI, CONTROL, Chart, GATEWAY, NODE};
use crate::object::{Object, Type};
use crate::tree;

/// Text that would end a string, start a document or turn into another type, if a template let it.
const AWKWARD: [&str; 9] =
    ["a\"\n---\nkind: Secret\n", "{{ .Values }}", "yes", "1.30", "007", "a: b # c", " é\t", "null", "*a"];

fn folder(chart: &Chart) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../charts").join(chart.name)
}

/// The manifests, or what Helm has against the values.
fn helm(chart: &Chart, values: &Value) -> Result<Vec<Object>, String> {
    let mut helm = Command::new("helm");
    helm.args(["template", "istio-edge", "--namespace", "mesh", "--values", "-"]).arg(folder(chart));
    let helm = helm.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut helm = helm.expect("this test needs helm, which `cargo xtask setup` installs");
    helm.stdin.take().unwrap().write_all(values.to_string().as_bytes()).unwrap();
    let output = helm.wait_with_output().unwrap();
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let text = String::from_utf8(output.stdout).unwrap().replace("managed-by: Helm", "managed-by: lateen");
    Ok(tree::documents(&text).unwrap().into_iter().map(|manifest| Object::rendered(manifest).unwrap()).collect())
}

/// Two writers may spell the YAML inside a ConfigMap differently.
fn comparable(mut objects: Vec<Object>) -> Vec<Value> {
    objects.sort_by_key(Object::to_string);
    let mut manifests: Vec<_> = objects.iter().map(|object| serde_json::to_value(&object.body).unwrap()).collect();
    for (_, text) in manifests.iter_mut().filter_map(|it| it.get_mut("data")?.as_object_mut()).flatten() {
        *text = lateen_api::parse_untyped(text.as_str().unwrap()).unwrap();
    }
    manifests
}

fn faults(chart: &Chart, values: &Value) -> Vec<String> {
    let mut faults = Vec::new();
    chart.schema().unwrap().conform("", &mut values.clone(), "", &mut faults);
    faults
}

fn assert_same_as_helm(chart: &Chart, values: Value) -> Vec<Value> {
    assert_eq!(faults(chart, &values), [""; 0]);
    let theirs = comparable(helm(chart, &values).unwrap());
    let ours = comparable(chart.render("istio-edge", "mesh", values).unwrap());
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    assert_eq!(ours.len(), theirs.len());
    ours
}

#[test]
fn rendering_equals_helms() {
    for chart in CHARTS {
        assert!(!assert_same_as_helm(chart, json!({})).is_empty());
    }
    for (chart, cases) in [
        (&CONTROL, include_str!("cases/control.yaml")),
        (&GATEWAY, include_str!("cases/gateway.yaml")),
        (&CNI, include_str!("cases/cni.yaml")),
        (&NODE, include_str!("cases/node.yaml")),
    ] {
        tree::documents(cases).unwrap().into_iter().for_each(|values| drop(assert_same_as_helm(chart, values)));
    }
}

#[test]
fn users_text_stays_text() {
    let find = |objects: &[Value], kind: &str| objects.iter().find(|object| object["kind"] == kind).unwrap().clone();
    for text in AWKWARD {
        let values = json!({
            "meshConfig": {"accessLogFormat": text, "zone": text},
            "podAnnotations": {"a": text},
            "extraContainerArgs": [text],
            "global": {"hub": text, "network": text, "priorityClassName": text, "imagePullSecrets": [text]},
        });
        let control = assert_same_as_helm(&CONTROL, values);
        assert_eq!(find(&control, "ConfigMap")["data"]["mesh"]["accessLogFormat"], text);
        assert_eq!(find(&control, "ConfigMap")["data"]["mesh"]["zone"], text);
        let pod = &find(&control, "Deployment")["spec"]["template"];
        assert_eq!(pod["metadata"]["annotations"]["a"], text);
        assert_eq!(pod["spec"]["priorityClassName"], text);

        let values = json!({"env": {"A": text}, "labels": {"istio": text}, "serviceAccount": {"name": text}});
        let pod = &find(&assert_same_as_helm(&GATEWAY, values), "Deployment")["spec"]["template"];
        assert_eq!(pod["spec"]["containers"][0]["env"][0]["value"], text);
        assert_eq!(pod["metadata"]["labels"]["istio"], text);
    }
}

#[test]
fn both_name_an_unsupported_value() {
    let cases = [
        (&CONTROL, json!({"global": {"proxy": {"tracer": "zipkin"}}}), "tracer"),
        (&CONTROL, json!({"pilot": {"env": {"PILOT_PUSH_THROTTLE": "1"}}}), "PILOT_PUSH_THROTTLE"),
        (&CONTROL, json!({"pilot": {"autoscaleMin": 0}}), "autoscaleMin"),
        (&CONTROL, json!({"revision": "1.31"}), "revision"),
        (&CONTROL, json!({"global": {"tag": 1.3}}), "tag"),
        (&GATEWAY, json!({"service": {"ports": [{"name": "a"}]}}), "port"),
        (&GATEWAY, json!({"service": {"type": "Public"}}), "type"),
        (&BASE, json!({"base": {"excludedCRDs": []}}), "base"),
    ];
    for (chart, values, name) in cases {
        assert!(helm(chart, &values).unwrap_err().contains(name), "{values}");
        assert!(matches!(&faults(chart, &values)[..], [fault] if fault.contains(name)), "{values}");
    }
}

#[test]
fn the_charts_have_the_version_of_the_binary() {
    for chart in CHARTS {
        let about: Value =
            tree::documents(&std::fs::read_to_string(folder(chart).join("Chart.yaml")).unwrap()).unwrap().remove(0);
        assert_eq!([&about["version"], &about["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
    }
}

#[test]
fn the_node_agent_may_change_pods_only_when_asked_to() {
    let writes = |values| {
        let objects = CNI.render("cni", "mesh", values).unwrap();
        let roles = objects.iter().filter(|object| object.of == Type::ClusterRole);
        let rules = roles.flat_map(|role| role.body.data["rules"].as_array().unwrap());
        let writing = rules.filter(|rule| rule["verbs"] != json!(["get"]) && rule["verbs"] != json!(["list", "watch"]));
        writing.map(|rule| json!([rule["verbs"], rule["resources"]])).collect::<Value>()
    };
    assert_eq!(writes(json!({})), json!([]));
    assert_eq!(writes(json!({"profile": "ambient"})), json!([[["patch"], ["pods/status"]]]));
    assert_eq!(writes(json!({"repair": {"repairPods": false, "deletePods": true}})), json!([[["delete"], ["pods"]]]));
}

#[test]
fn the_control_plane_may_watch_every_kind() {
    let objects = CONTROL.render("istiod", "mesh", json!({})).unwrap();
    let rules = objects.iter().find(|object| object.of == Type::ClusterRole).unwrap().body.data["rules"].clone();
    for kind in Kind::ALL {
        let has = |list: &Value, item: &str| list.as_array().unwrap().iter().any(|it| it == item || it == "*");
        let allows = |rule: &Value| {
            has(&rule["apiGroups"], kind.group())
                && has(&rule["resources"], &kind.plural())
                && has(&rule["verbs"], "watch")
        };
        assert!(rules.as_array().unwrap().iter().any(allows), "{kind:?}");
    }
}
