use super::service_entry::workload_template;
use crate::FieldPath;
use crate::check::{Checker, Flaw, ensure, http, names, numbers};
use crate::istio::{GroupMetadata, HttpProbe, ReadinessProbe, WorkloadGroup};

pub(crate) fn workload_group(c: &mut Checker, at: &FieldPath, group: &WorkloadGroup) {
    c.optional(at, "metadata", &group.metadata, metadata);
    workload_template(c, &at.field("template"), &group.template);
    c.optional(at, "probe", &group.probe, probe);
}

fn metadata(c: &mut Checker, at: &FieldPath, metadata: &GroupMetadata) {
    c.field(at, "labels", numbers::count(metadata.labels.len(), 256));
    c.entries(at, "labels", &metadata.labels, names::label_pair);
    c.field(at, "annotations", numbers::count(metadata.annotations.len(), 256));
}

fn probe(c: &mut Checker, at: &FieldPath, probe: &ReadinessProbe) {
    for (name, number) in [
        ("initialDelaySeconds", probe.initial_delay_seconds),
        ("timeoutSeconds", probe.timeout_seconds),
        ("periodSeconds", probe.period_seconds),
        ("successThreshold", probe.success_threshold),
        ("failureThreshold", probe.failure_threshold),
    ] {
        c.field(at, name, numbers::int32(number));
    }
    let methods = [
        ("httpGet", probe.http_get.is_some()),
        ("tcpSocket", probe.tcp_socket.is_some()),
        ("exec", probe.exec.is_some()),
        ("grpc", probe.grpc.is_some()),
    ];
    c.one_of(at, "a probe", &methods);
    c.optional(at, "httpGet", &probe.http_get, http_probe);
    c.optional(at, "tcpSocket", &probe.tcp_socket, |c, at, tcp| c.field(at, "port", numbers::port(tcp.port)));
    c.optional(at, "exec", &probe.exec, |c, at, exec| {
        c.require(!exec.command.is_empty(), at, "command", "the command cannot be empty");
        c.strings(at, "command", &exec.command, numbers::filled);
    });
}

fn http_probe(c: &mut Checker, at: &FieldPath, probe: &HttpProbe) {
    c.field(at, "port", numbers::port(probe.port));
    let is_known = matches!(probe.scheme.as_str(), "" | "HTTP" | "HTTPS");
    c.field(at, "scheme", ensure(is_known, || Flaw::not(&probe.scheme, "`HTTP` or `HTTPS`")));
    c.each(at, "httpHeaders", &probe.http_headers, |c, at, header| {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        let unfit = || Flaw::not(&header.name, "a header name").help("use letters, digits, `-` and `_`");
        c.field(at, "name", ensure(!header.name.is_empty() && header.name.bytes().all(is_plain), unfit));
        c.field(at, "value", http::line(&header.value));
    });
}
