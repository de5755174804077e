//! The rules, under the names that `--analyzer` takes. Those are Istio's, but for the ones that start with `lateen.`.

mod ambient;
mod annotations;
mod destination_rules;
mod destinations;
mod envoy_filters;
mod findings;
mod gateways;
mod hosts;
mod injection;
mod policies;
mod schema;
mod selectors;
mod services;
mod surroundings;
mod unreachable;
mod webhooks;
mod workloads;

use lateen_api::Kind;

use crate::Message;
use crate::mesh::Mesh;
use crate::message::Messages;

const VALIDATION: &str = "schema.ValidationAnalyzer";

pub struct Analyzer {
    pub name: &'static str,
    pub description: &'static str,
    pub(crate) run: fn(&Mesh, &mut Messages),
}

impl Analyzer {
    /// Validation also has a name for each kind, such as `schema.ValidationAnalyzer.Gateway`.
    pub fn names() -> impl Iterator<Item = String> {
        let by_kind = Kind::ALL.iter().map(|kind| format!("{VALIDATION}.{kind}"));
        ANALYZERS.iter().map(|analyzer| analyzer.name.into()).chain(by_kind)
    }
}

impl Message {
    /// For one of [`Analyzer::names`].
    pub fn is_from(&self, name: &str) -> bool {
        name.strip_prefix(self.analyzer)
            .is_some_and(|rest| rest.is_empty() || rest.strip_prefix('.') == Some(self.resource.kind.name()))
    }
}

macro_rules! analyzers {
    ($($name:expr => $run:path, $description:literal;)*) => {
        &[$(Analyzer { name: $name, description: $description, run: $run },)*]
    };
}

/// In the order that they run. The compiler's findings leave out what an earlier one has said.
pub const ANALYZERS: &[Analyzer] = analyzers! {
    "annotations.K8sAnalyzer" => annotations::check, "Unknown, misplaced, invalid and deprecated annotations";
    "applicationUID.Analyzer" => workloads::reserved_user, "Applications that run as the proxy's user";
    "auth.AuthorizationPoliciesAnalyzer" => policies::authorization, "Policies that name no workload or namespace";
    "authn.BlockedCIDRsAnalyzer" => workloads::key_fetching, "Where Istio's control plane may fetch key sets from";
    "deployment.MultiServiceAnalyzer" => workloads::services, "Services that disagree about one workload's ports";
    "deprecation.DeprecationAnalyzer" => surroundings::deprecated, "Deprecated fields and CRDs";
    "destinationrule.CaCertificateAnalyzer" => destination_rules::roots, "TLS without roots for the server";
    "destinationrule.SubsetSelectPodAnalyzer" => destination_rules::subsets, "Unknown hosts and empty subsets";
    "envoyfilter.EnvoyPatchAnalyzer" => envoy_filters::patches, "Patches that are ignored, or depend on their order";
    "externalcontrolplane.ExternalControlPlaneAnalyzer" => webhooks::addresses, "The addresses of the webhooks";
    "gateway.CertificateAnalyzer" => gateways::shared_certificates, "Gateways that share a certificate";
    "gateway.ConflictingGatewayAnalyzer" => gateways::conflicts, "Gateways that share a host and a port";
    "gateway.IngressGatewayPortAnalyzer" => gateways::ports, "Gateways without pods, and ports without a Service";
    "gateway.SecretAnalyzer" => gateways::secrets, "Missing and unusable certificates";
    "injection.Analyzer" => injection::labels, "Namespaces' labels, and pods without a proxy";
    "injection.ImageAnalyzer" => injection::images, "Proxies that run an outdated image";
    "injection.ImageAutoAnalyzer" => injection::auto_images, "An `image: auto` that nothing replaces";
    "k8sgateway.CRDVersionAnalyzer" => surroundings::crd_versions, "Outdated CRDs of Gateway API";
    "k8sgateway.SelectorAnalyzer" => policies::gateway_selectors, "Selectors in place of `targetRefs`";
    "meshnetworks.MeshNetworksAnalyzer" => surroundings::networks, "Unknown registries in `meshNetworks`";
    VALIDATION => schema::check, "Each resource by itself; add `.KIND` for one kind";
    "service.PortNameAnalyzer" => services::port_names, "Ports that do not declare their protocol";
    "serviceentry.Analyzer" => services::addresses, "TCP ports without an address";
    "serviceentry.ConflictingServiceEntryProtocolAnalyzer" => services::protocols, "One port with several protocols";
    "sidecar.SelectorAnalyzer" => selectors::sidecars, "Sidecars that select nothing, or the same pods";
    "telemetry.DefaultSelectorAnalyzer" => selectors::general_telemetries, "Several Telemetries for one namespace";
    "telemetry.LightstepAnalyzer" => policies::lightstep, "Tracing to Lightstep";
    "telemetry.ProviderAnalyzer" => policies::log_providers, "Access logs without a provider";
    "telemetry.SelectorAnalyzer" => selectors::telemetries, "Telemetries that select nothing, or the same pods";
    "virtualservice.ConflictingMeshGatewayHostsAnalyzer" => hosts::shared, "Several VirtualServices for one host";
    "virtualservice.DestinationHostAnalyzer" => destinations::hosts, "Destinations' hosts and ports";
    "virtualservice.DestinationRuleAnalyzer" => destinations::subsets, "Destinations' subsets";
    "virtualservice.GatewayAnalyzer" => hosts::gateways, "The Gateways that VirtualServices name";
    "virtualservice.JWTClaimRouteAnalyzer" => hosts::claims, "Routes by claim where no token is checked";
    "webhook.Analyzer" => webhooks::injection, "Injection webhooks that overlap, or lead nowhere";
    "lateen.NativeProxyAnalyzer" => envoy_filters::native_proxies, "EnvoyFilters for workloads that run no Envoy";
    "lateen.AmbientAnalyzer" => ambient::lost, "Policies and routes that stop applying in ambient mode";
    "lateen.FindingsAnalyzer" => findings::compiled, "Whatever the control plane ignores, shadows or cannot resolve";
    "conditions.ConditionAnalyzer" => findings::stored, "Negative conditions in a stored status";
};
