//! What the node proxy knows, under the keys of ztunnel's `/config_dump`.

use serde_json::{Map, Value, json};

use super::{
    NodeProxy,
    mesh::{Mesh, Service, Waypoint, Workload},
};

impl NodeProxy {
    pub fn dump(&self) -> Value {
        let mesh = self.0.mesh();
        let policies = mesh.policies().map(|(key, it)| {
            json!({
                "name": key.split_once('/').map_or(key.as_str(), |(_, name)| name),
                "namespace": it.namespace,
                "scope": format!("{:?}", it.scope),
                "action": if it.denies { "Deny" } else { "Allow" },
                "dryRun": it.is_dry_run,
                "conditions": it.rules.iter().map(ToString::to_string).collect::<Value>(),
            })
        });
        let pods = self.0.pods().into_iter().filter(|pod| pod.is_enrolled()).map(|pod| {
            let (name, has_certificate) = (&pod.name, pod.credentials.borrow().is_some());
            let state = if has_certificate && mesh.own(name).is_some() { "Up" } else { "Pending" };
            let info = json!({"name": name.name, "namespace": name.namespace, "serviceAccount": name.account});
            (format!("{}/{}", name.namespace, name.name), json!({"state": state, "info": info}))
        });
        json!({
            "workloads": mesh.workloads().into_iter().map(|(uid, it)| workload(&uid, it)).collect::<Value>(),
            "services": mesh.services().map(|it| service(&mesh, it)).collect::<Value>(),
            "policies": policies.collect::<Value>(),
            "workloadState": pods.collect::<Map<_, _>>(),
        })
    }
}

fn status(workload: &Workload) -> &'static str {
    if workload.is_healthy { "Healthy" } else { "Unhealthy" }
}

fn waypoint(waypoint: Option<&Waypoint>) -> Option<Value> {
    let destination = match waypoint? {
        Waypoint::Service(key) => key.to_string(),
        Waypoint::Address(address) => format!("/{address}"),
        Waypoint::Unreadable => String::new(),
    };
    Some(json!({"destination": destination}))
}

fn workload(uid: &str, it: &Workload) -> Value {
    let (kind, described) = (&it.kind, &it.kind.described);
    json!({
        "uid": uid,
        "name": it.name,
        "namespace": described.namespace,
        "workloadIps": it.addresses,
        "hostname": kind.hostname,
        "protocol": if kind.takes_hbone { "HBONE" } else { "TCP" },
        "serviceAccount": kind.account,
        "workloadName": described.name,
        "clusterId": described.cluster,
        "network": kind.network,
        "node": it.place.node,
        "status": status(it),
        "waypoint": waypoint(kind.waypoint.as_deref()),
        "authorizationPolicies": kind.policies,
        "services": kind.services.iter().map(|it| it.service.as_str()).collect::<Value>(),
    })
}

fn service(mesh: &Mesh, it: &Service) -> Value {
    let vips = it
        .addresses
        .iter()
        .map(|it| if it.prefix_len() == it.max_prefix_len() { format!("/{}", it.addr()) } else { format!("/{it}") });
    let endpoints = mesh
        .members(it)
        .iter()
        .map(|it| (it.resource_name(), json!({"workloadUid": it.resource_name(), "status": status(it)})));
    json!({
        "name": it.name,
        "namespace": it.namespace,
        "hostname": it.host,
        "vips": vips.collect::<Value>(),
        "ports": it.ports.iter().map(|(port, target)| (port.to_string(), json!(target))).collect::<Map<_, _>>(),
        "endpoints": endpoints.collect::<Map<_, _>>(),
        "waypoint": waypoint(it.waypoint.as_deref()),
    })
}
