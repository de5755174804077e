//! A control plane that is reached by its xDS port, as one outside the cluster is.

use std::{fs, path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::HeaderMap;
use lateen_kube::Cluster;
use lateen_proto::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use lateen_xds::{
    DEBUG_TYPE, Variant,
    grpc::{Channel, bearer},
    method_path,
};
use prost::Message;
use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore,
    client::WantsClientCert,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
};
use tokio_rustls::TlsConnector;

use super::{MAX_ANSWER_BYTES, connect};

const ROOTS: &str = "root-cert.pem";

pub struct Central {
    pub(super) address: String,
    name: ServerName<'static>,
    proof: Proof,
}

/// How the two ends know each other. By default they do not, and talk in plaintext.
#[derive(Default)]
pub struct Proof {
    tls: Option<TlsConnector>,
    headers: HeaderMap,
}

impl Proof {
    /// The folder has the files of a workload's certificate.
    pub fn of_folder(folder: &Path) -> Result<Self> {
        let read = |name| {
            let help = "--cert-dir needs cert-chain.pem, key.pem and root-cert.pem";
            fs::read(folder.join(name)).with_context(|| format!("{help}; cannot read {}", folder.join(name).display()))
        };
        let chain = CertificateDer::pem_slice_iter(&read("cert-chain.pem")?).collect::<Result<_, _>>();
        let key = PrivateKeyDer::from_pem_slice(&read("key.pem")?).ok().context("key.pem has no private key")?;
        let config = trusting(&read(ROOTS)?)?.with_client_auth_cert(chain.context("cert-chain.pem is not PEM")?, key);
        Ok(Self::over(config.context("cannot use cert-chain.pem with key.pem")?, HeaderMap::new()))
    }

    /// A token of one of the namespace's pods, and the roots that the cluster's proxies trust.
    pub async fn of_cluster(cluster: &Cluster, namespace: &str) -> Result<Self> {
        let roots = cluster.config_map(namespace, "istio-ca-root-cert").await?.and_then(|mut it| it.remove(ROOTS));
        let roots =
            roots.with_context(|| format!("the namespace `{namespace}` lacks the mesh's roots; give --cert-dir"))?;
        let token = cluster.token(namespace).await?;
        Ok(Self::over(trusting(roots.as_bytes())?.with_no_client_auth(), bearer(&token)?))
    }

    fn over(mut config: ClientConfig, headers: HeaderMap) -> Self {
        config.alpn_protocols = vec![b"h2".to_vec()];
        Self { tls: Some(Arc::new(config).into()), headers }
    }
}

fn trusting(pem: &[u8]) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).map_while(Result::ok));
    ensure!(!roots.is_empty(), "{ROOTS} has no certificate");
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    Ok(builder.with_safe_default_protocol_versions()?.with_root_certificates(roots))
}

impl Central {
    /// The server's certificate must have the `authority`, or else the address's host name, or else `usual_name`.
    pub fn new(address: &str, authority: Option<&str>, usual_name: &str, proof: Proof) -> Result<Self> {
        let host = address.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map(|(host, _)| host);
        let host = host.with_context(|| format!("`{address}` has no port; xDS is usually on 15012"))?;
        let is_named = host != "localhost" && matches!(ServerName::try_from(host), Ok(ServerName::DnsName(_)));
        let name = authority.unwrap_or(if is_named { host } else { usual_name });
        let name = ServerName::try_from(name.to_owned()).with_context(|| format!("`{name}` is not a server's name"))?;
        Ok(Self { address: address.into(), name, proof })
    }

    pub(super) async fn page(&self, page: &str) -> Result<Bytes> {
        let socket = connect(&self.address, "--xds-address").await?;
        let channel = match &self.proof.tls {
            Some(tls) => {
                let socket = tls.connect(self.name.clone(), socket).await;
                Channel::connect(socket.context("TLS has failed; check --authority, --cert-dir and --plaintext")?)
                    .await?
            }
            None => Channel::connect(socket).await?,
        };
        let request =
            DiscoveryRequest { type_url: DEBUG_TYPE.into(), resource_names: vec![page.into()], ..Default::default() };
        let (path, first) = (method_path(Variant::StateOfTheWorld), Some(request.encode_to_vec().into()));
        let mut call = channel.stream(path, self.proof.headers.clone(), first, MAX_ANSWER_BYTES).await?;
        let Some(response) = call.responses.next().await? else { return Err(call.responses.status().await?.into()) };
        Ok(DiscoveryResponse::decode(response)?.resources.pop().context("the answer is empty")?.value.into())
    }
}
