//! Istio's standard metrics, out of Prometheus' text format. A line that cannot be read is passed over.

use std::{borrow::Cow, collections::BTreeMap};

use super::{Amounts, Flow, Node, Outcome};

pub(super) type Counts = BTreeMap<Flow, Amounts>;

pub(super) fn read(text: &str) -> Counts {
    let mut counts = Counts::new();
    for line in text.lines() {
        let Some((name, rest)) = line.strip_prefix("istio_").and_then(|line| line.split_once('{')) else { continue };
        let add: fn(&mut Amounts, &Labels, f64) = match name {
            "requests_total" | "tcp_connections_opened_total" => |it, _, value| it.calls += value,
            "tcp_sent_bytes_total" | "tcp_received_bytes_total" => |it, _, value| it.tcp_bytes += value,
            "request_duration_milliseconds_bucket" => |it, labels, value| {
                if let Ok(milliseconds) = labels.get("le").parse::<f64>() {
                    *it.durations.entry((milliseconds * 1000.0) as u64).or_default() += value;
                }
            },
            _ => continue,
        };
        if let Some((labels, value)) = sample(rest) {
            add(counts.entry(labels.flow()).or_default(), &labels, value);
        }
    }
    counts
}

struct Labels<'a>(Vec<(&'a str, Cow<'a, str>)>);

impl Labels<'_> {
    /// Empty for what a proxy does not know.
    fn get(&self, name: &str) -> &str {
        let value = self.0.iter().find(|(key, _)| *key == name).map_or("", |(_, value)| value);
        if matches!(value, "unknown" | "-") { "" } else { value }
    }

    fn node(&self, namespace: &str, names: [&str; 2]) -> Node {
        let name = names.into_iter().map(|name| self.get(name)).find(|name| !name.is_empty());
        Node { namespace: self.get(namespace).into(), name: name.unwrap_or("unknown").into() }
    }

    fn flow(&self) -> Flow {
        Flow {
            by_server: self.get("reporter") == "destination",
            source: self.node("source_workload_namespace", ["source_canonical_service", "source_workload"]),
            service: self.node("destination_service_namespace", ["destination_service_name", "destination_service"]),
            host: self.get("destination_service").into(),
            backend: self
                .node("destination_workload_namespace", ["destination_canonical_service", "destination_workload"]),
            protocol: self.get("request_protocol").into(),
            outcome: Outcome {
                status: self.get("response_code").parse().ok(),
                grpc_status: self.get("grpc_response_status").parse().ok(),
                flags: self.get("response_flags").into(),
            },
            mutual_tls: Some(self.get("connection_security_policy"))
                .filter(|it| !it.is_empty())
                .map(|it| it == "mutual_tls"),
        }
    }
}

/// Reads what follows a metric's `{`.
fn sample(mut rest: &str) -> Option<(Labels<'_>, f64)> {
    let mut labels = Vec::new();
    loop {
        rest = rest.trim_start_matches([',', ' ']);
        if let Some(value) = rest.strip_prefix('}') {
            let value = value.split_whitespace().next()?.parse().ok().filter(|it: &f64| it.is_finite())?;
            return Some((Labels(labels), value));
        }
        let (name, quoted) = rest.split_once("=\"")?;
        let (value, after) = unquote(quoted)?;
        labels.push((name, value));
        rest = after;
    }
}

fn unquote(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let (plain, rest) = text.split_once('"')?;
    if !plain.contains('\\') {
        return Some((plain.into(), rest));
    }
    let (mut value, mut letters) = (String::new(), text.chars());
    loop {
        match letters.next()? {
            '"' => return Some((value.into(), letters.as_str())),
            '\\' => value.push(letters.next().map(|letter| if letter == 'n' { '\n' } else { letter })?),
            letter => value.push(letter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_that_differ_only_in_other_labels_are_one_flow() {
        let counts = read(
            r#"# TYPE istio_requests_total counter
istio_requests_total{source_workload="a\"},\\\n",response_code="503",response_flags="FI",team="x"} 2
istio_requests_total{source_workload="a\"},\\\n",response_code="503",response_flags="FI",team="y",} 3e0 1700000000
istio_request_duration_milliseconds_bucket{source_workload="a\"},\\\n",response_code="503",response_flags="FI",le="0.5"} 4
istio_request_duration_milliseconds_bucket{source_workload="a\"},\\\n",response_code="503",response_flags="FI",le="+Inf"} 5
istio_requests_total{source_workload="cut off
istio_requests_total{source_workload="b"} NaN
envoy_server_live{} 1"#,
        );
        let [(flow, amounts)] = Vec::from_iter(counts).try_into().unwrap();
        assert_eq!((flow.source.name.as_str(), flow.service.name.as_str()), ("a\"},\\\n", "unknown"));
        assert_eq!(flow.outcome, Outcome { status: Some(503), grpc_status: None, flags: "FI".into() });
        assert_eq!(amounts, Amounts { calls: 5.0, tcp_bytes: 0.0, durations: [(500, 4.0), (u64::MAX, 5.0)].into() });
    }
}
