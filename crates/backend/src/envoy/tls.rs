//! TLS contexts.

use lateen_model::{ClientTls, KeyPair, Roots, ServerTls, Stored, TlsParameters, TlsVersion, Verification};
use lateen_proto_envoy::envoy::{
    config::core::v3 as core,
    extensions::transport_sockets::tls::v3::{
        self as tls, CertificateValidationContext, CommonTlsContext, DownstreamTlsContext, SdsSecretConfig,
        UpstreamTlsContext,
        certificate_validation_context::TrustChainVerification,
        common_tls_context::{CombinedCertificateValidationContext, ValidationContextType},
        tls_parameters::TlsProtocol,
    },
    r#type::matcher::v3::string_matcher::MatchPattern,
};
use lateen_xds::ResourceType;
use prost::Name;

use super::secret;
use crate::wire::{FOREVER, Needs, ads, any, duration, pattern, text, texts};

pub(crate) const TLS_SOCKET: &str = "envoy.transport_sockets.tls";

/// The application protocols by which one proxy tells another that the handshake is the mesh's, and what follows it.
pub(super) mod alpn {
    pub(crate) const MESH_HTTP: [&str; 3] = ["istio-http/1.0", "istio-http/1.1", "istio-h2"];
    pub(crate) const MESH_TCP: [&str; 2] = [PEER_EXCHANGE, "istio"];
    /// Once it is agreed on, each end describes its workload before its data.
    pub(crate) const PEER_EXCHANGE: &str = "istio-peer-exchange";
    /// HTTP of a version that the server is left to recognise.
    pub(crate) const ANY_MESH_HTTP: [&str; 3] = ["istio-http/1.1", "istio-h2", "istio"];
}

pub(crate) fn socket(name: &str, config: &impl Name) -> core::TransportSocket {
    core::TransportSocket {
        name: name.into(),
        config_type: Some(core::transport_socket::ConfigType::TypedConfig(any(config))),
    }
}

pub(super) fn client(settings: &ClientTls, protocols: &[&str], needs: &mut Needs) -> core::TransportSocket {
    let validation = settings.verification.as_ref().map(|it| validation(it, false, needs));
    let common = common(settings.key_pair.as_slice(), validation, &settings.parameters, protocols, needs);
    socket(
        TLS_SOCKET,
        &UpstreamTlsContext {
            common_tls_context: Some(common),
            sni: text(&settings.server_name),
            ..Default::default()
        },
    )
}

pub(super) fn server(settings: &ServerTls, exchanges: bool, needs: &mut Needs) -> core::TransportSocket {
    let protocols: &[&str] = if exchanges { &[alpn::PEER_EXCHANGE, "h2", "http/1.1"] } else { &["h2", "http/1.1"] };
    let auth = settings.client_auth.as_ref();
    let validation = auth.map(|auth| validation(&auth.verification, auth.accept_untrusted, needs));
    let context = DownstreamTlsContext {
        common_tls_context: Some(common(&settings.key_pairs, validation, &settings.parameters, protocols, needs)),
        require_client_certificate: Some(auth.is_some_and(|auth| auth.required)),
        ..Default::default()
    };
    socket(TLS_SOCKET, &context)
}

fn common(
    key_pairs: &[KeyPair],
    validation_context_type: Option<ValidationContextType>,
    parameters: &TlsParameters,
    protocols: &[&str],
    needs: &mut Needs,
) -> CommonTlsContext {
    let key_pairs = key_pairs.iter().map(|key_pair| match key_pair {
        KeyPair::Mesh => from_agent("default".into()),
        KeyPair::Files { chain, key } => from_agent(format!("file-cert:{chain}~{key}")),
        KeyPair::Stored(stored) => from_control_plane(stored, needs),
    });
    CommonTlsContext {
        tls_certificate_sds_secret_configs: key_pairs.collect(),
        validation_context_type,
        alpn_protocols: texts(protocols),
        tls_params: Some(tls::TlsParameters {
            tls_minimum_protocol_version: version(parameters.min_version).into(),
            tls_maximum_protocol_version: version(parameters.max_version).into(),
            cipher_suites: texts(&parameters.cipher_suites),
            ecdh_curves: texts(&parameters.curves),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn version(version: Option<TlsVersion>) -> TlsProtocol {
    match version {
        None => TlsProtocol::TlsAuto,
        Some(TlsVersion::V1_0) => TlsProtocol::TlSv10,
        Some(TlsVersion::V1_1) => TlsProtocol::TlSv11,
        Some(TlsVersion::V1_2) => TlsProtocol::TlSv12,
        Some(TlsVersion::V1_3) => TlsProtocol::TlSv13,
    }
}

/// What a certificate must show beside a trusted issuer.
#[expect(deprecated, reason = "Istio's names may be of any type, and gRPC reads only the untyped list")]
pub(crate) fn requirements(verification: &Verification) -> CertificateValidationContext {
    let names = verification.names.iter().map(|name| MatchPattern::Exact(name.to_string()));
    let domains = verification.trust_domains.iter().map(|domain| MatchPattern::Prefix(format!("spiffe://{domain}/")));
    let file = |path: &_| core::DataSource {
        specifier: Some(core::data_source::Specifier::Filename(format!("{path}"))),
        ..Default::default()
    };
    CertificateValidationContext {
        match_subject_alt_names: names.chain(domains).map(pattern).collect(),
        verify_certificate_spki: texts(&verification.key_pins),
        verify_certificate_hash: texts(&verification.certificate_pins),
        crl: verification.revocation_list.as_ref().map(file),
        ..Default::default()
    }
}

fn validation(verification: &Verification, accept_untrusted: bool, needs: &mut Needs) -> ValidationContextType {
    let roots = match &verification.roots {
        Roots::Mesh => from_agent("ROOTCA".into()),
        Roots::System => from_agent("file-root:system".into()),
        Roots::File(path) => from_agent(format!("file-root:{path}")),
        Roots::Stored(stored) => from_control_plane(stored, needs),
    };
    let mut requirements = requirements(verification);
    if accept_untrusted {
        requirements.set_trust_chain_verification(TrustChainVerification::AcceptUntrusted);
    }
    ValidationContextType::CombinedValidationContext(CombinedCertificateValidationContext {
        default_validation_context: Some(requirements),
        validation_context_sds_secret_config: Some(roots),
        ..Default::default()
    })
}

fn from_control_plane(stored: &Stored, needs: &mut Needs) -> SdsSecretConfig {
    SdsSecretConfig { name: needs.add(ResourceType::Secret, secret::name(stored)), sds_config: ads(None) }
}

/// Nothing works without the workload's own identity, so that is waited for. A file that is missing must not hold up
/// the rest of the configuration.
fn from_agent(name: String) -> SdsSecretConfig {
    let target = core::grpc_service::EnvoyGrpc { cluster_name: "sds-grpc".into(), ..Default::default() };
    let service = core::GrpcService {
        target_specifier: Some(core::grpc_service::TargetSpecifier::EnvoyGrpc(target)),
        ..Default::default()
    };
    let source = core::ApiConfigSource {
        api_type: core::api_config_source::ApiType::Grpc.into(),
        transport_api_version: core::ApiVersion::V3.into(),
        grpc_services: vec![service],
        set_node_on_first_message_only: true,
        ..Default::default()
    };
    let sds_config = Some(core::ConfigSource {
        config_source_specifier: Some(core::config_source::ConfigSourceSpecifier::ApiConfigSource(source)),
        initial_fetch_timeout: duration(FOREVER).filter(|_| !name.starts_with("file-")),
        resource_api_version: core::ApiVersion::V3.into(),
        ..Default::default()
    });
    SdsSecretConfig { name, sds_config }
}
