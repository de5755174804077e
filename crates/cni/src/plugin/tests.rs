use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::answer;
use crate::message::{Reply, Request};
use crate::packets::Listener;

/// A node whose agent is down, and whose plugin has no way to the cluster.
struct Node(TempDir);

impl Node {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("namespaces"), "shop\nkube-system\n").unwrap();
        Self(folder)
    }

    fn config(&self) -> Value {
        let path = |name| self.0.path().join(name);
        json!({
            "cniVersion": "1.1.0", "name": "net", "type": "lateen-cni", "ambient": true,
            "agentSocket": path("socket"), "kubeconfig": path("absent"), "ambientNamespaces": path("namespaces"),
            "excludeNamespaces": ["kube-system"],
            "prevResult": {"cniVersion": "1.1.0", "ips": [{"address": "10.0.0.7/24"}], "extra": 1},
        })
    }

    fn call(&self, command: &str, namespace: &str, input: impl ToString) -> Result<Option<Value>, Value> {
        let variables = |name: &str| match name {
            "CNI_COMMAND" => Some(command.into()),
            "CNI_CONTAINERID" => Some("c1".into()),
            "CNI_NETNS" => Some(self.0.path().display().to_string()),
            "CNI_ARGS" => Some(format!("IgnoreUnknown=1;K8S_POD_NAMESPACE={namespace};K8S_POD_NAME=web;odd")),
            _ => None,
        };
        answer(&variables, input.to_string().as_bytes())
    }
}

#[test]
fn without_the_agent_only_pods_of_the_mesh_wait() {
    let node = Node::new();
    for namespace in ["default", "kube-system", ""] {
        assert_eq!(node.call("ADD", namespace, node.config()), Ok(Some(node.config()["prevResult"].clone())));
    }
    assert_eq!(node.call("ADD", "shop", node.config()).unwrap_err()["code"], 11);
    for command in ["DEL", "CHECK", "GC", "STATUS"] {
        assert_eq!(node.call(command, "shop", node.config()), Ok(None));
    }
}

#[test]
fn the_agent_gets_the_pod_and_its_network_and_has_the_last_word() {
    let node = Node::new();
    let listener = Listener::bind(&node.0.path().join("socket")).unwrap();
    let agent = thread::spawn(move || {
        for reply in [Reply::Done, Reply::Refused("no proxy".into())] {
            let link = listener.accept(Duration::from_secs(60)).unwrap();
            let (packet, network) = link.receive().unwrap();
            let Ok(Request::Add(sandbox)) = serde_json::from_slice(&packet) else { panic!("not an ADD") };
            assert!(network.is_some() && sandbox.name == "web" && sandbox.addresses[0].to_string() == "10.0.0.7");
            link.send(&serde_json::to_vec(&reply).unwrap(), None).unwrap();
        }
    });
    assert!(node.call("ADD", "shop", node.config()).is_ok());
    let refusal = json!({"cniVersion": "1.1.0", "code": 11, "msg": "no proxy"});
    assert_eq!(node.call("ADD", "default", node.config()), Err(refusal));
    agent.join().unwrap();
}

#[test]
fn a_malformed_request_gets_the_error_object() {
    let node = Node::new();
    let with = |key: &str, value: Value| {
        let mut config = node.config();
        config[key] = value;
        config.to_string()
    };
    for (command, input, code) in [
        ("", node.config().to_string(), 4),
        ("UPDATE", node.config().to_string(), 4),
        ("ADD", "{".into(), 6),
        ("ADD", "[]".into(), 1),
        ("ADD", with("cniVersion", "0.2.0".into()), 1),
        ("CHECK", with("cniVersion", "0.3.1".into()), 1),
        ("GC", with("cniVersion", "1.0.0".into()), 1),
        ("ADD", with("agentSocket", 5.into()), 7),
        ("ADD", with("prevResult", "none".into()), 7),
    ] {
        let error = node.call(command, "default", &input).unwrap_err();
        assert!(error["code"] == code && error["msg"].is_string() && error["cniVersion"].is_string(), "{error}");
    }
    assert_eq!(node.call("VERSION", "", "").unwrap().unwrap()["supportedVersions"][1], "0.3.1");
}
