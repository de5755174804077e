//! Fields that are accepted and do nothing. `docs/compatibility.md` lists the same.

use lateen_api::{
    Kind, Object, Resource, gateway_api,
    istio::{self, ClientTlsMode},
    kube::SessionAffinity,
    mesh::MeshConfig,
};

use super::{Code, Findings};
use crate::{ambient::WAYPOINT_CLASS, spot::Spot};

pub(super) const UNSUPPORTED: &str = "this has no effect: lateen does not support it";
const AS_IN_ISTIO: &str = "this has no effect, as in Istio";

impl Findings {
    fn no_effect(&mut self, spot: &Spot, why: &str, fields: &[(&'static str, bool)]) {
        for (field, _) in fields.iter().filter(|(_, is_set)| *is_set) {
            self.add(Code::NoEffect, spot.field(field).path(), why);
        }
    }
}

pub(super) fn resource(resource: &Resource, found: &mut Findings) {
    match resource {
        Resource::VirtualService(object) => virtual_service(object, found),
        Resource::DestinationRule(object) => {
            let spot = Spot::spec(Kind::DestinationRule, object);
            traffic_policy(&spot, &object.spec.traffic_policy, found);
            for (spot, subset) in spot.items("subsets", &object.spec.subsets) {
                traffic_policy(&spot, &subset.traffic_policy, found);
            }
        }
        Resource::Gateway(object) => {
            for (spot, server) in Spot::spec(Kind::Gateway, object).items("servers", &object.spec.servers) {
                found.no_effect(&spot, AS_IN_ISTIO, &[("defaultEndpoint", !server.default_endpoint.is_empty())]);
            }
        }
        Resource::KubeGateway(object) if object.spec.gateway_class_name == WAYPOINT_CLASS => waypoint(object, found),
        Resource::KubeGateway(object) => kube_gateway(object, found),
        Resource::HttpRoute(object) => {
            for (spot, rule) in Spot::spec(Kind::HttpRoute, object).items("rules", &object.spec.rules) {
                found.no_effect(&spot, UNSUPPORTED, &[("sessionPersistence", rule.session_persistence.is_some())]);
                extension_filters(&spot, &rule.filters, found);
            }
        }
        Resource::GrpcRoute(object) => {
            for (spot, rule) in Spot::spec(Kind::GrpcRoute, object).items("rules", &object.spec.rules) {
                found.no_effect(&spot, UNSUPPORTED, &[("sessionPersistence", rule.session_persistence.is_some())]);
                extension_filters(&spot, &rule.filters, found);
            }
        }
        Resource::Service(object) => {
            let why =
                "this has no effect on calls through a proxy, as in Istio; hash on `useSourceIp` in a DestinationRule";
            let is_set = object.spec.session_affinity != SessionAffinity::None;
            found.no_effect(&Spot::spec(Kind::Service, object), why, &[("sessionAffinity", is_set)]);
        }
        _ => {}
    }
}

fn virtual_service(object: &Object<istio::VirtualService>, found: &mut Findings) {
    let spot = Spot::spec(Kind::VirtualService, object);
    for (spot, route) in spot.items("http", &object.spec.http) {
        for (spot, matches) in spot.items("match", &route.matches) {
            let by_source = [
                ("sourceLabels", !matches.source_labels.is_empty()),
                ("sourceNamespace", !matches.source_namespace.is_empty()),
            ];
            if !matches.gateways.is_empty() {
                found.no_effect(&spot, "this has no effect beside `gateways`, as in Istio", &by_source);
            }
        }
        let Some(fault) = &route.fault else { continue };
        if let Some(delay) = &fault.delay {
            found.no_effect(
                &spot.field("fault").field("delay"),
                AS_IN_ISTIO,
                &[("exponentialDelay", delay.exponential_delay.is_some())],
            );
        }
        if let Some(abort) = &fault.abort {
            found.no_effect(
                &spot.field("fault").field("abort"),
                AS_IN_ISTIO,
                &[("http2Error", abort.http2_error.is_some())],
            );
            found.no_effect(
                &spot.field("fault"),
                "this has no effect without a `percentage`",
                &[("abort", abort.percentage.is_none())],
            );
        }
    }
    for (spot, route) in spot.items("tcp", &object.spec.tcp) {
        for (spot, matches) in spot.items("match", &route.matches) {
            found.no_effect(&spot, AS_IN_ISTIO, &[("sourceSubnet", !matches.source_subnet.is_empty())]);
        }
    }
}

fn traffic_policy(spot: &Spot, policy: &Option<istio::TrafficPolicy>, found: &mut Findings) {
    let (spot, Some(policy)) = (spot.field("trafficPolicy"), policy) else { return };
    let ports = spot
        .items("portLevelSettings", &policy.port_level_settings)
        .map(|(spot, it)| (spot, &it.outlier_detection, &it.tls));
    for (spot, outliers, tls) in [(spot.clone(), &policy.outlier_detection, &policy.tls)].into_iter().chain(ports) {
        let old_count = outliers.as_ref().is_some_and(|it| it.consecutive_errors != 0);
        found.no_effect(&spot.field("outlierDetection"), AS_IN_ISTIO, &[("consecutiveErrors", old_count)]);
        if let Some(tls) = tls.as_ref().filter(|tls| tls.mode == ClientTlsMode::IstioMutual) {
            let fields = [
                ("credentialName", !tls.credential_name.is_empty()),
                ("insecureSkipVerify", tls.insecure_skip_verify == Some(true)),
            ];
            found.no_effect(&spot.field("tls"), "this has no effect with `ISTIO_MUTUAL`", &fields);
        }
    }
}

fn kube_gateway(object: &Object<gateway_api::Gateway>, found: &mut Findings) {
    let (spot, spec) = (Spot::spec(Kind::KubeGateway, object), &object.spec);
    let fields = [
        ("infrastructure", spec.infrastructure.is_some()),
        ("allowedListeners", spec.allowed_listeners != gateway_api::AllowedListeners::default()),
    ];
    found.no_effect(&spot, UNSUPPORTED, &fields);
    found.no_effect(
        &spot.field("tls"),
        UNSUPPORTED,
        &[("backend", spec.tls.as_ref().is_some_and(|tls| tls.backend.is_some()))],
    );
    for (spot, listener) in spot.items("listeners", &spec.listeners) {
        let why = "the listener has no effect: lateen supports only `HTTP` and `HTTPS`";
        found.no_effect(&spot, why, &[("protocol", !matches!(listener.protocol.as_str(), "HTTP" | "HTTPS"))]);
    }
    for (spot, address) in spot.items("addresses", &spec.addresses) {
        found.no_effect(
            &spot,
            "only a `Hostname` that names a Service has an effect",
            &[("type", address.address_type != "Hostname")],
        );
    }
}

fn waypoint(object: &Object<gateway_api::Gateway>, found: &mut Findings) {
    let (spot, spec) = (Spot::spec(Kind::KubeGateway, object), &object.spec);
    found.no_effect(&spot, UNSUPPORTED, &[("addresses", !spec.addresses.is_empty()), ("tls", spec.tls.is_some())]);
    for (spot, listener) in spot.items("listeners", &spec.listeners) {
        let fields = [("protocol", listener.protocol != "HBONE"), ("port", listener.port != lateen_model::HBONE_PORT)];
        found.no_effect(&spot, "this has no effect: a waypoint takes only `HBONE`, on port 15008", &fields);
    }
}

fn extension_filters<'a>(spot: &Spot<'a>, filters: &'a [gateway_api::Filter], found: &mut Findings) {
    for (spot, _) in spot.items("filters", filters).filter(|(_, filter)| filter.extension_ref.is_some()) {
        found.add(Code::Unresolved, spot.path(), "the rule answers 500: lateen knows no extension filters");
    }
}

pub(super) fn mesh(mesh: &MeshConfig, found: &mut Findings) {
    let default = MeshConfig::default();
    macro_rules! changed {
        ($($name:literal => $($field:ident).+,)*) => { [$(($name, mesh.$($field).+ != default.$($field).+),)*] };
    }
    let fields = changed! {
        "ca" => ca,
        "caCertificates" => ca_certificates,
        "certificates" => certificates,
        "configSources" => config_sources,
        "defaultConfig.connectionSettings" => default_config.connection_settings,
        "defaultConfig.tracing.datadog" => default_config.tracing.datadog,
        "defaultConfig.tracing.lightstep" => default_config.tracing.lightstep,
        "defaultConfig.tracing.openCensusAgent" => default_config.tracing.open_census_agent,
        "defaultConfig.tracing.stackdriver" => default_config.tracing.stackdriver,
        "defaultConfig.tracing.tlsSettings" => default_config.tracing.tls_settings,
        "enableEnvoyAccessLogService" => enable_envoy_access_log_service,
        "hboneIdleTimeout" => hbone_idle_timeout,
        "ingressClass" => ingress_class,
        "ingressControllerMode" => ingress_controller_mode,
        "ingressSelector" => ingress_selector,
        "ingressService" => ingress_service,
        "serviceScopeConfigs" => service_scope_configs,
        "serviceSettings" => service_settings,
        "verifyCertificateAtClient" => verify_certificate_at_client,
    };
    for (name, _) in fields.into_iter().filter(|(_, is_changed)| *is_changed) {
        found.add(Code::NoEffect, format_args!("data.mesh.{name}"), UNSUPPORTED);
    }
}
