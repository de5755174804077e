//! The standard metrics: who they name, what settings do to them, and what a caller can.

use std::sync::Arc;

use lateen_model::{
    Direction, Handler, HttpVersion, ProxyProtocol,
    telemetry::{Metric, MetricOverride, STANDARD_LABELS, Workload},
};

use crate::{
    mesh::{client, mesh_tls},
    peers::{App, GET, status},
    rig::{APP, MAX_SERIES, Rig, expression},
};

const REQUESTS: &str = "istio_requests_total";
const BOTH_ENDS: [&str; 5] = [
    r#"source_workload="web-v1",source_canonical_service="web",source_canonical_revision="v1""#,
    r#"source_principal="spiffe://cluster.local/ns/shop/sa/app",source_app="web",source_version="v1""#,
    r#"destination_workload="api-v1",destination_workload_namespace="shop""#,
    r#"destination_cluster="north""#,
    r#"connection_security_policy="mutual_tls""#,
];

fn workload(app: &str) -> Arc<Workload> {
    let (name, namespace, cluster) = (format!("{app}-v1").into(), "shop".into(), "north".into());
    let [canonical_service, app, canonical_revision, version] = [app, app, "v1", "v1"].map(Into::into);
    Arc::new(Workload { name, namespace, canonical_service, canonical_revision, app, version, cluster })
}

/// A client and a server, both of which `edit` is applied to.
fn pair(app: &App, edit: impl Fn(&mut Rig)) -> [Rig; 2] {
    let server = Rig::with(app.address, |rig| {
        (rig.chain().tls, rig.local.workload) = (Some(mesh_tls()), workload("api"));
        edit(rig);
    });
    let near = client(server.address, "app", |rig| {
        (rig.listener.direction, rig.local.workload) = (Direction::Outbound, workload("web"));
        edit(rig);
    });
    [near, server]
}

fn set_labels(rig: &mut Rig, metric: Metric, labels: &[(&str, Option<&str>)]) {
    let labels = labels.iter().map(|(name, text)| ((*name).into(), text.map(expression))).collect();
    rig.reporting().metrics.as_mut().unwrap().overrides.insert(metric, MetricOverride { disabled: false, labels });
}

#[test]
fn both_proxies_name_both_ends_and_tell_no_application() {
    for version in [HttpVersion::Http1, HttpVersion::Http2] {
        let app = App::answering("HTTP/1.1 200 OK\r\nx-envoy-peer-metadata: CgA=\r\ncontent-length: 2\r\n\r\nok");
        let rigs = pair(&app, |rig| {
            if rig.listener.direction == Direction::Outbound {
                rig.upstream.http = version;
            }
        });
        let forged =
            "GET / HTTP/1.1\r\nhost: app\r\nx-envoy-peer-metadata: CgA=\r\nx-envoy-peer-metadata-id: x\r\n\r\n";
        let answers = [GET, forged, GET].map(|request| rigs[0].ask(request));
        assert!(answers.iter().chain(&app.heard()).all(|message| !message.contains("peer-metadata")), "{answers:?}");
        for (rig, own) in rigs.iter().zip([r#"reporter="source""#, r#"reporter="destination""#]) {
            rig.await_metric(REQUESTS, &[&BOTH_ENDS[..], &[own, r#"response_code="200""#]].concat(), 3);
            let page: String = rig.proxy.metrics().collect();
            assert!(STANDARD_LABELS.iter().all(|label| page.contains(&format!("{label}=\""))));
        }
    }
}

#[test]
fn a_connection_is_counted_while_it_is_open_whether_it_is_shared_or_not() {
    for has_its_own in [false, true] {
        let app = App::new(|wire, _| wire.echo());
        let rigs = pair(&app, |rig| {
            rig.chain().handler = Handler::tcp(APP);
            match rig.listener.direction {
                Direction::Inbound => rig.listener.proxy_protocol = has_its_own,
                Direction::Outbound => rig.upstream.proxy_protocol = has_its_own.then_some(ProxyProtocol::V2),
            }
        });
        let mut caller = rigs[0].connect();
        caller.send("hello");
        assert_eq!(caller.take(5).unwrap(), b"hello");
        let expected = [("sent_bytes", 5), ("received_bytes", 5), ("connections_opened", 1), ("connections_closed", 0)];
        for (rig, (name, count)) in rigs.iter().flat_map(|rig| expected.map(|each| (rig, each))) {
            rig.await_metric(&format!("istio_tcp_{name}_total"), &BOTH_ENDS, count);
        }
        drop(caller);
        rigs.iter().for_each(|rig| rig.await_metric("istio_tcp_connections_closed_total", &BOTH_ENDS, 1));
    }
}

#[test]
fn sizes_are_those_of_the_whole_messages() {
    let (app, request) = (App::ok(), "POST /a HTTP/1.1\r\nhost: app\r\ncontent-length: 3\r\n\r\nabc");
    let rig = Rig::new(&app);
    rig.ask(request);
    rig.await_metric("istio_request_bytes_sum", &[r#"source_workload="unknown""#], request.len() as u32);
    rig.await_metric("istio_response_bytes_sum", &[r#"policy="none""#], crate::peers::OK.len() as u32);
}

#[test]
fn an_override_changes_its_own_metric_on_a_connection_that_is_open() {
    let app = App::ok();
    let mut rig = Rig::new(&app);
    let mut caller = rig.connect();
    caller.ask(GET);
    rig.await_metric(REQUESTS, &[], 1);
    rig.change(|rig| {
        let labels = [
            ("source_cluster", None),
            ("response_code", Some("string(response.code / 100) + 'xx'")),
            ("length", Some("response.headers['content-length']")),
            ("absent", Some("request.headers['x-absent']")),
        ];
        set_labels(rig, Metric::Requests, &labels);
        let off = MetricOverride { disabled: true, ..MetricOverride::default() };
        rig.reporting().metrics.as_mut().unwrap().overrides.insert(Metric::RequestBytes, off);
    });
    caller.ask(GET);
    rig.await_metric("istio_response_bytes_count", &[r#"response_code="200""#, "source_cluster"], 2);
    rig.await_metric(REQUESTS, &[r#"absent="unknown",length="2",response_code="2xx"}"#], 1);
    assert_eq!([rig.metric(REQUESTS, &["source_cluster"]), rig.metric("istio_request_bytes_count", &[])], [1.0, 1.0]);
}

#[test]
fn a_caller_can_neither_write_a_series_nor_make_too_many() {
    let app = App::ok();
    let rig =
        Rig::with(app.address, |rig| set_labels(rig, Metric::Requests, &[("who", Some("request.useragent + '\\n'"))]));
    let ask = |agent: &str| rig.ask(format!("GET / HTTP/1.1\r\nhost: app\r\nuser-agent: {agent}\r\n\r\n"));
    ask(r#"a"} 9 \"#);
    rig.await_metric(REQUESTS, &[r#",who="a\"} 9 \\\n"} 1"#], 1);
    ask(&"é".repeat(5000));
    rig.await_metric(REQUESTS, &[&format!("who=\"{}\"", "é".repeat(128))], 1);
    (2..100).for_each(|number| assert_eq!(status(&ask(&number.to_string())), 200));
    rig.await_metric(REQUESTS, &[], 100);
    // The histograms share one set of labels.
    assert_eq!(rig.metric(REQUESTS, &[r#"overflow="true""#]), (100 - (MAX_SERIES - 1)) as f64);
    assert_eq!(rig.metric("lateen_proxy_label_sets", &[]), (MAX_SERIES + 1) as f64);
}

#[test]
fn metadata_that_cannot_be_read_costs_only_the_labels() {
    let app = App::ok();
    let rig = Rig::new(&app);
    for metadata in ["!", "AAAA", "", &"CgAK".repeat(8000)] {
        let request = format!("GET / HTTP/1.1\r\nhost: app\r\nx-envoy-peer-metadata: {metadata}\r\n\r\n");
        assert!(!rig.ask(request).contains("peer-metadata"));
    }
    rig.await_metric(REQUESTS, &[r#"source_workload="unknown""#, r#"response_code="200""#], 4);
}
