//! What Telemetry resources and the mesh's settings make a proxy report.

use std::fmt::Write;

use insta::assert_snapshot;
use lateen_compile::{Claims, Meters};
use lateen_model::{
    native::{Local, Piece},
    telemetry::{LogSink, Reporting, SpanTag},
};
use lateen_xds::{Node, ResourceType, View};

use crate::{
    native::{native, pieces, pod},
    support::{
        notation,
        world::{World, gateway, sidecar},
    },
};

const PROVIDERS: &str = "extensionProviders: [
    {name: file, envoyFileAccessLog: {path: /log}},
    {name: als, envoyOtelAls: {service: c.two.svc.cluster.local, port: 4317}},
    {name: otlp, opentelemetry: {service: c.two.svc.cluster.local, port: 4317}}]";
const SERVICES: &str = "Service two/c {ports: [{name: grpc, port: 4317}, {name: http, port: 9411}]}
    Service one/a {clusterIP: 10.0.0.1, ports: [{name: http, port: 80}, {name: tcp, port: 90}], selector: {app: a}}";

fn world(settings: &str, fixture: &str) -> World {
    let mesh = format!("MeshConfig istio-system/istio {{{PROVIDERS}, {settings}}}");
    World::new(notation::unchecked(&format!("{mesh}\n{SERVICES}\n{}{fixture}", pod("one"))))
}

fn local(view: &View) -> Local {
    let Piece::Local(local) = &pieces(view)["local"] else { panic!("not the local piece") };
    Local::clone(local)
}

/// A line for each side of a native sidecar in `one`.
fn sides(settings: &str, fixture: &str, describe: fn(&Reporting) -> String) -> String {
    let telemetry = local(&world(settings, fixture).view_of(native(sidecar("one")))).telemetry;
    format!("client: {}\nserver: {}", describe(&telemetry.client), describe(&telemetry.server))
}

fn metrics(reporting: &Reporting) -> String {
    let Some(metrics) = &reporting.metrics else { return "off".into() };
    let mut text = String::from("on");
    for (metric, change) in &metrics.overrides {
        write!(text, ", {metric:?}{}", if change.disabled { " off" } else { "" }).unwrap();
        for (name, value) in &change.labels {
            write!(text, " {name}={}", value.as_ref().map_or("removed", |it| &it.text)).unwrap();
        }
    }
    text
}

fn logs(reporting: &Reporting) -> String {
    let entries = reporting.logs.iter().map(|log| {
        let place = match &log.sink {
            LogSink::File { path, .. } => path.to_string(),
            LogSink::Otlp(otlp) => otlp.collector.upstream.to_string(),
        };
        log.filter.iter().fold(place, |place, filter| format!("{place} if {}", filter.text))
    });
    format!("[{}]", Vec::from_iter(entries).join(", "))
}

fn spans(reporting: &Reporting) -> String {
    let Some(tracing) = &reporting.tracing else { return "off".into() };
    let own = tracing.tags.iter().filter(|(name, _)| !name.starts_with("istio."));
    let (share, tags) = (tracing.sampling.as_percent(), Vec::from_iter(own.map(|(name, _)| name)));
    format!("{share}% of {} to {} with {tags:?}", tracing.service_name, tracing.collector.upstream)
}

#[test]
fn metrics_are_on_unless_the_mesh_has_no_provider() {
    assert_eq!(sides("", "", metrics), "client: on\nserver: on");
    assert_eq!(sides("defaultProviders: {metrics: []}", "", metrics), "client: off\nserver: off");
    let named = "Telemetry one/t {metrics: [{providers: [{name: prometheus}]}]}";
    assert_eq!(sides("defaultProviders: {metrics: []}", named, metrics), "client: on\nserver: on");
}

#[test]
fn overrides_add_up_from_the_root_to_the_workload() {
    assert_snapshot!(sides(
        "",
        "Telemetry istio-system/root {metrics: [{overrides: [
           {match: {metric: REQUEST_COUNT}, tagOverrides: {a.b: {value: request.method}, response_code: {operation: REMOVE}}},
           {match: {metric: REQUEST_SIZE}, disabled: true}]}]}
         Telemetry one/all {metrics: [{overrides: [{match: {metric: REQUEST_SIZE, mode: SERVER}, disabled: false}]}]}
         Telemetry one/a {selector: {matchLabels: {app: a}}, metrics: [{overrides: [
           {match: {metric: REQUEST_COUNT, mode: CLIENT}, tagOverrides: {a.b: {value: '\"x\"'}, bad: {value: 'a +'}}}]}]}
         Telemetry one/other {selector: {matchLabels: {app: b}}, metrics: [{overrides: [{disabled: true}]}]}
         Telemetry istio-system/elsewhere {selector: {matchLabels: {app: a}}, metrics: [{overrides: [{disabled: true}]}]}",
        metrics
    ), @"
    client: on, Requests a_b='x' response_code=removed, RequestBytes off
    server: on, Requests a_b=request.method response_code=removed
    ");
}

#[test]
fn a_namespace_turns_on_what_the_root_turned_off() {
    let fixture = "Telemetry istio-system/root {metrics: [{overrides: [{disabled: true}]}]}
        Telemetry one/all {metrics: [{overrides: [{match: {mode: SERVER}, disabled: false}]}]}";
    assert_eq!(sides("", fixture, metrics), "client: off\nserver: on");
}

#[test]
fn the_last_layer_to_name_providers_chooses_the_logs() {
    assert_snapshot!(sides(
        "accessLogFile: /old",
        "Telemetry istio-system/root {accessLogging: [{providers: [{name: file}], filter: {expression: 'response.code>=400'}}]}
         Telemetry one/all {accessLogging: [{match: {mode: SERVER}, providers: [{name: envoy}, {name: als}]}]}",
        logs
    ), @"
    client: [/log if response.code >= 400]
    server: [outbound|4317||c.two.svc.cluster.local, /dev/stdout]
    ");
}

#[test]
fn an_entry_without_providers_is_for_the_inherited_ones() {
    let fixture = "Telemetry one/all {accessLogging: [
        {match: {mode: CLIENT}, disabled: true}, {match: {mode: SERVER}, filter: {expression: 'has(request.id)'}}]}";
    let settings = "accessLogFile: /old, defaultProviders: {accessLogging: [file]}";
    assert_eq!(sides(settings, fixture, logs), "client: []\nserver: [/log if has(request.id)]");
    assert_eq!(sides(settings, "", logs), "client: [/log]\nserver: [/log]");
    assert_eq!(sides("accessLogFile: /old", "", logs), "client: [/old]\nserver: [/old]");
}

#[test]
fn a_bad_filter_lets_every_entry_through() {
    let fixture = "Telemetry one/all {accessLogging: [{providers: [{name: file}], filter: {expression: 'a >'}}]}";
    assert_eq!(sides("", fixture, logs), "client: [/log]\nserver: [/log]");
}

#[test]
fn each_setting_of_tracing_is_the_last_layers() {
    assert_snapshot!(sides(
        "defaultProviders: {tracing: [otlp]}, defaultConfig: {tracing: {sampling: 5, customTags: {old: {literal: {value: a}}}}}",
        "Telemetry istio-system/root {tracing: [{match: {mode: SERVER}, randomSamplingPercentage: 50, customTags: {a: {literal: {value: a}}}}]}
         Telemetry one/all {tracing: [{match: {mode: SERVER}, customTags: {b: {header: {name: x-b}}}}]}",
        spans
    ), @r#"
    client: 5% of a.one to outbound|4317||c.two.svc.cluster.local with ["old"]
    server: 50% of a.one to outbound|4317||c.two.svc.cluster.local with ["b"]
    "#);
}

#[test]
fn the_older_zipkin_address_applies_where_nothing_else_speaks() {
    let settings = "defaultConfig: {tracing: {zipkin: {address: 'c.two:9411'}}}";
    assert!(sides(settings, "", spans).starts_with("client: 1% of a.one to outbound|9411||c.two.svc.cluster.local"));
    assert_eq!(sides(&format!("{settings}, enableTracing: false"), "", spans), "client: off\nserver: off");
    assert_eq!(
        sides(settings, "Telemetry one/t {tracing: [{disableSpanReporting: true}]}", spans),
        "client: off\nserver: off"
    );
}

#[test]
fn a_target_reaches_only_its_gateway() {
    let mut world = world(
        "",
        "KubeGateway one/a {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}
         Telemetry one/t {targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: a}], tracing: [{providers: [{name: otlp}]}]}",
    );
    let tracing = local(&world.view_of(native(gateway("one")))).telemetry.client.tracing.clone().unwrap();
    assert!(
        tracing.upstream_span && tracing.tags.contains(&("istio.namespace".into(), SpanTag::Literal("one".into())))
    );
    assert_eq!(local(&world.view_of(native(sidecar("one")))).telemetry.client.tracing, None);
}

#[test]
fn a_collector_is_sent_though_it_is_not_imported() {
    let mut world = world("defaultProviders: {tracing: [otlp]}", "Sidecar one/s {egress: [{hosts: [./*]}]}");
    let name = "outbound|4317||c.two.svc.cluster.local";
    assert!(pieces(&world.view_of(native(sidecar("one")))).contains_key(&format!("upstream/{name}")));
    assert!(world.view_of(sidecar("one")).table(ResourceType::Cluster).get(name).is_some());
}

#[test]
fn a_pod_is_named_after_its_deployment() {
    let mut world = world("", "");
    let yaml = "{apiVersion: v1, kind: Pod, spec: {containers: [{name: app}]}, metadata: {name: native, namespace: one,
        generateName: web-5d8f-, labels: {pod-template-hash: 5d8f, app.kubernetes.io/version: v2},
        ownerReferences: [{kind: ReplicaSet, name: web-5d8f, controller: true}]}}";
    world.apply(notation::parse(yaml).unwrap().into_iter().map(|it| (it.id(), Some(it))).collect());
    let workload = local(&world.view_of(native(sidecar("one")))).workload;
    let names = [&workload.name, &workload.canonical_service, &workload.canonical_revision, &workload.app];
    assert_eq!(names, ["web", "web", "v2", ""]);
}

#[test]
fn an_edit_changes_one_piece_of_a_native_proxy() {
    let mut world = world("", "");
    let stream = world.connect(native(sidecar("one")));
    let before = world.view(stream);
    world.put("Telemetry one/t {accessLogging: [{providers: [{name: file}]}]}");
    assert_eq!(crate::support::world::differences(&before, &world.view(stream)), ["model local"]);
}

#[test]
fn istios_filters_go_only_to_its_build() {
    let mentions = |meters, kind, name: &str, text: &str| {
        let view = world("", "").view_of(Claims { meters, ..sidecar("one") });
        String::from_utf8_lossy(&view.table(kind).get(name).unwrap().to_bytes()).contains(text)
    };
    for (kind, name, text) in [
        (ResourceType::Listener, "0.0.0.0_80", "stats.PluginConfig"),
        (ResourceType::Listener, "0.0.0.0_80", "upstream_propagation"),
        (ResourceType::Listener, "10.0.0.1_90", "stats.PluginConfig"),
        (ResourceType::Listener, "virtualInbound", "downstream_discovery"),
        (ResourceType::Listener, "virtualInbound", "MetadataExchange"),
        (ResourceType::Cluster, "outbound|90||a.one.svc.cluster.local", "istio-peer-exchange"),
    ] {
        let found = [Meters::Istio, Meters::Stock, Meters::None].map(|meters| mentions(meters, kind, name, text));
        assert_eq!(found, [true, false, false], "{text} in {name}");
    }
}

#[test]
fn an_envoy_is_known_by_its_extensions_and_version() {
    let stock = ["access_loggers.stats", "filters.http.header_mutation", "filters.http.lua"];
    let istio = [
        "filters.http.istio_stats",
        "filters.http.peer_metadata",
        "filters.network.istio_stats",
        "filters.network.metadata_exchange",
    ];
    let meters = |names: &[&str], version| {
        let extensions = names.iter().map(|name| format!("envoy.{name}")).collect();
        lateen_backend::meters(&Node { extensions, version, ..Node::default() })
    };
    assert_eq!(meters(&[&stock[..], &istio].concat(), (1, 40)), Meters::Istio);
    assert_eq!(meters(&stock, (1, 40)), Meters::Stock);
    assert_eq!([meters(&stock, (1, 39)), meters(&stock[1..], (1, 40))], [Meters::None; 2]);
}
