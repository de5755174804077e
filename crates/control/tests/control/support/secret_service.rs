//! Stands in for the agent, which serves Envoy the workload's certificates and those in files.

use lateen_proto::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use lateen_proto_envoy::envoy::{
    config::core::v3::{DataSource, data_source::Specifier},
    extensions::transport_sockets::tls::v3::{CertificateValidationContext, Secret, TlsCertificate, secret::Type},
};
use lateen_xds::{
    Status,
    grpc::{self, Frame, Reader},
};
use prost::Message;
use tokio::net::TcpListener;

use super::pki::{MESH_CA, SELF_SIGNED};

/// Every name is answered, since Envoy checks a TLS context only once it has the secrets.
pub(super) async fn serve(listener: TcpListener) {
    while let Ok((socket, _)) = listener.accept().await {
        socket.set_nodelay(true).unwrap();
        tokio::spawn(async move {
            let mut connection = h2::server::Builder::new().handshake::<_, Frame>(socket).await.unwrap();
            while let Some(Ok((request, respond))) = connection.accept().await {
                tokio::spawn(answer(Reader::new(request.into_body(), usize::MAX), respond));
            }
        });
    }
}

async fn answer(mut requests: Reader, mut respond: h2::server::SendResponse<Frame>) -> Result<(), Status> {
    let mut responses = respond.send_response(grpc::response_head(), false)?;
    while let Some(request) = requests.next().await? {
        let DiscoveryRequest { resource_names, type_url, response_nonce, .. } = Message::decode(request)?;
        if response_nonce.is_empty() {
            let resources = resource_names.into_iter().map(secret).collect();
            let (version_info, nonce) = ("1".into(), "1".into());
            let response = DiscoveryResponse { version_info, resources, type_url, nonce, ..Default::default() };
            grpc::send_message(&mut responses, &response)?;
        }
    }
    Ok(())
}

fn secret(name: String) -> prost_types::Any {
    let inline =
        |text: &str| Some(DataSource { specifier: Some(Specifier::InlineString(text.into())), ..Default::default() });
    let content = if name == "ROOTCA" || name.starts_with("file-root:") {
        let mesh = String::from_utf8_lossy(MESH_CA.roots_pem());
        let trusted_ca = inline(if name == "ROOTCA" { &mesh } else { &SELF_SIGNED.certificate });
        Type::ValidationContext(CertificateValidationContext { trusted_ca, ..Default::default() })
    } else {
        let (certificate_chain, private_key) = (inline(&SELF_SIGNED.certificate), inline(&SELF_SIGNED.key));
        Type::TlsCertificate(TlsCertificate { certificate_chain, private_key, ..Default::default() })
    };
    prost_types::Any::from_msg(&Secret { name, r#type: Some(content) }).unwrap()
}
