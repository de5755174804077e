//! Access logs and spans, and collectors that do not keep up.

use std::{sync::Arc, time::Duration};

use lateen_model::{
    Address, Discovery, Fraction, Host, Upstream, UpstreamId,
    native::{Name, Piece},
    telemetry::{AccessLog, Collector, Exporter, LogFormat, LogSink, SpanTag, Tracing},
};
use lateen_proxy::Update;
use serde_json::{Value, json};

use crate::{
    peers::{App, GET, eventually, header, status},
    rig::{Rig, expression},
};

const TRACE: &str = "463ac35c9f6413ad48485a3953bb6124";
const CALLER: &str = "a2fb4a1d1a96d312";

fn traced(app: &App, collector: &App, edit: impl FnOnce(&mut Tracing)) -> Rig {
    let host = Host::new("collector");
    let id = UpstreamId::Outbound { host: host.clone(), port: 9411, subset: "".into() };
    let mut tracing = Tracing {
        collector: Collector { upstream: id.clone(), host, timeout: Duration::from_secs(60), headers: Vec::new() },
        exporter: Exporter::Zipkin { path: "/api/v2/spans".into(), short_ids: false, w3c: false },
        service_name: "app.shop".into(),
        sampling: Fraction::ALL,
        sample_by_request_id: false,
        propagate: true,
        upstream_span: false,
        tags: Vec::new(),
        max_path_length: 8,
        origin: None,
    };
    edit(&mut tracing);
    let rig = Rig::with(app.address, |rig| rig.reporting().tracing = Some(tracing.into()));
    let place = Discovery::Fixed { address: Address::Ip(collector.address.ip()), port: collector.address.port() };
    let name = Name::Upstream(&id).to_string().into();
    rig.proxy.apply([Update { name, piece: Some(Piece::Upstream(Upstream::new(id, place).into())) }]);
    rig
}

fn spans(collector: &App, count: usize) -> Vec<Value> {
    eventually(|| {
        let batches = collector.heard().into_iter();
        let parse = |batch: String| serde_json::from_str::<Vec<_>>(batch.split_once("\r\n\r\n").unwrap().1).unwrap();
        Some(batches.flat_map(parse).collect::<Vec<_>>()).filter(|spans| spans.len() >= count)
    })
}

#[test]
fn each_log_has_its_own_filter_and_format() {
    let app = App::ok();
    let rig = Rig::with(app.address, |rig| {
        let logs = &mut rig.reporting().logs;
        let LogSink::File { path, .. } = logs[0].sink.clone() else { unreachable!() };
        let log = |filter, format, omit_empty| {
            let sink = LogSink::File { path: path.clone(), format, omit_empty };
            Arc::new(AccessLog { sink, filter: Some(expression(filter)), unmatched_connections: false, origin: None })
        };
        let text = "%REQ_WITHOUT_QUERY(:path)% %CEL(size(request.query) + (1))% %REQ(x-absent)%\n";
        let json = r#"{"code": "%RESPONSE_CODE%", "gone": "%REQ(x-absent)%", "flags": "%CEL(response.flags)%"}"#;
        *logs = vec![
            log("request.url_path.startsWith('/a')", LogFormat::Text(text.into()), false),
            log("response.code >= 400", LogFormat::Json(json.into()), true),
            log("request.headers['x-absent'] == ''", LogFormat::Text("failed\n".into()), false),
            log("not CEL", LogFormat::Text("unreadable\n".into()), false),
        ];
    });
    let mut caller = rig.connect();
    for request in [GET, "GET /a?b=c HTTP/1.1\r\nhost: app\r\n\r\n", "get / HTTP/1.1\r\nhost: app\r\n\r\n"] {
        caller.ask(request);
    }
    let lines = rig.log(2);
    assert_eq!(lines[0], "/a 4 -");
    assert_eq!(serde_json::from_str::<Value>(&lines[1]).unwrap(), json!({"code": 400, "flags": (1 << 18).to_string()}));
}

#[test]
fn a_span_joins_its_callers_trace_and_follows_its_decision() {
    let (app, collector) = (App::ok(), App::ok());
    let rig = traced(&app, &collector, |tracing| {
        (tracing.sampling, tracing.upstream_span) = (Fraction::NONE, true);
        tracing.collector.headers = vec![("x-tenant".into(), "shop".into())];
        tracing.tags = vec![
            ("component".into(), SpanTag::Literal("edge".into())),
            ("empty".into(), SpanTag::Environment { name: "NOT_SET".into(), default: "".into() }),
            ("user".into(), SpanTag::Header { name: "X-User".into(), default: "nobody".into() }),
        ];
    });
    rig.ask(GET);
    rig.ask(format!("GET /a/long/path HTTP/1.1\r\nhost: app\r\nx-user: \"}}\r\nb3: {TRACE}-{CALLER}-1\r\n\r\n"));
    let [request, call] = &spans(&collector, 2)[..] else { panic!("a request that is not sampled has a span") };
    assert_eq!([&request["traceId"], &request["parentId"], &request["kind"]], [TRACE, CALLER, "SERVER"]);
    assert_eq!([&call["parentId"], &call["kind"]], [&request["id"], &json!("CLIENT")]);
    let tags = ["component", "user", "http.url", "empty"].map(|name| request["tags"][name].as_str());
    assert_eq!(tags, [Some("edge"), Some("\"}"), Some("http://app/a/long/"), None]);
    let heard = app.heard();
    assert_eq!([0, 1].map(|at| header(&heard[at], "x-b3-sampled")), [Some("0"), Some("1")]);
    assert_eq!(header(&heard[1], "x-b3-spanid"), call["id"].as_str());
    assert_eq!(header(&collector.heard()[0], "x-tenant"), Some("shop"));
}

#[test]
fn a_collector_that_stalls_or_refuses_loses_spans_and_delays_nothing() {
    const DROPPED: &str = "lateen_proxy_telemetry_dropped_total";
    let (app, refusing) = (App::ok(), App::answering("HTTP/1.1 503 Busy\r\ncontent-length: 0\r\n\r\n"));
    let rig = traced(&app, &refusing, |_| {});
    (0..3).for_each(|_| rig.assert_serving());
    rig.await_metric(DROPPED, &["spans"], 3);

    let stalled = App::new(|mut wire, _| while wire.message().is_some() {});
    let rig = traced(&app, &stalled, |tracing| {
        tracing.tags =
            (0..16).map(|name| (name.to_string().into(), SpanTag::Literal("x".repeat(4000).into()))).collect();
    });
    // The queue and the batch under way have room for about 70 of them.
    let mut caller = rig.connect();
    (0..100).for_each(|_| assert_eq!(status(&caller.ask(GET)), 200));
    assert!((25.0..40.0).contains(&rig.metric(DROPPED, &["spans"])));
}
