//! A workload as W3C baggage, with the keys that ztunnel and Istio's Envoy use over HBONE.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::{Peer, field};

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b',').add(b';').add(b'\\').add(b'%');

pub(super) fn write(Peer { workload, pod }: &Peer) -> String {
    let members = [
        ("k8s.deployment.name", &workload.name),
        ("k8s.namespace.name", &workload.namespace),
        ("k8s.cluster.name", &workload.cluster),
        ("k8s.instance.name", pod),
        ("service.name", &workload.canonical_service),
        ("service.version", &workload.canonical_revision),
        ("app.name", &workload.app),
        ("app.version", &workload.version),
    ];
    // An empty member is kept, or a reader would take the app's name and version from the service's.
    members.map(|(key, value)| format!("{key}={}", utf8_percent_encode(value, ESCAPED))).join(",")
}

pub(super) fn read(text: &str) -> Peer {
    let (mut peer, mut app, mut version) = (Peer::default(), None, None);
    let Peer { workload, pod } = &mut peer;
    for (key, value) in text.split(',').filter_map(|member| member.split(';').next()?.split_once('=')) {
        let place = match key.trim() {
            "k8s.deployment.name" | "k8s.pod.name" | "k8s.job.name" | "k8s.cronjob.name" => &mut workload.name,
            "k8s.namespace.name" => &mut workload.namespace,
            "k8s.cluster.name" => &mut workload.cluster,
            "k8s.instance.name" => &mut *pod,
            "service.name" => &mut workload.canonical_service,
            "service.version" => &mut workload.canonical_revision,
            "app.name" => app.get_or_insert_default(),
            "app.version" => version.get_or_insert_default(),
            _ => continue,
        };
        *place = field(&percent_decode_str(value.trim()).decode_utf8_lossy());
    }
    workload.app = app.unwrap_or_else(|| workload.canonical_service.clone());
    workload.version = version.unwrap_or_else(|| workload.canonical_revision.clone());
    peer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_write_another_member() {
        let mut peer = Peer { pod: "a,service.name=b;\n%".into(), ..Peer::default() };
        peer.workload.canonical_service = "web".into();
        assert_eq!(read(&write(&peer)), peer);
    }

    #[test]
    fn the_app_is_the_service_unless_it_is_named() {
        let workload = read("k8s.job.name = report;p=1, other=x,service.name=sums,service.version=v2,junk").workload;
        assert_eq!([workload.name, workload.app, workload.version], ["report", "sums", "v2"]);
    }
}
