//! Certificates, by SDS and as files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use lateen_identity::Material;
use lateen_proto::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use lateen_proto::istio::ProxyConfig;
use lateen_proto_envoy::envoy::config::cluster::v3::Cluster;
use lateen_xds::client::Client;
use lateen_xds::grpc::{self, Call, Channel};
use lateen_xds::{Node, ResourceType, SINGLETON, Uptake, Variant};
use prost::Message;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tokio::net::UnixStream;

use crate::plane::{Plane, TOKEN, new_root, workload_id};
use crate::workload::{Workload, eventually, in_pod};

/// Stands for Envoy, and acknowledges only when told to.
struct Secrets {
    call: Call,
    request: DiscoveryRequest,
}

impl Secrets {
    async fn subscribe(workload: &Workload, name: &str) -> Self {
        let channel = Channel::connect(UnixStream::connect(workload.path("sds")).await.unwrap()).await.unwrap();
        let request = DiscoveryRequest { resource_names: vec![name.into()], ..Default::default() };
        let method = "/envoy.service.secret.v3.SecretDiscoveryService/StreamSecrets";
        let call = channel.stream(method, Default::default(), Some(request.encode_to_vec().into()), 1 << 20).await;
        Self { call: call.unwrap(), request }
    }

    /// The encoded secret, in which PEM can be searched for.
    async fn next(&mut self) -> String {
        let response = DiscoveryResponse::decode(self.call.responses.next().await.unwrap().unwrap()).unwrap();
        self.request.response_nonce = response.nonce;
        String::from_utf8_lossy(&response.resources[0].value).into()
    }

    fn acknowledge(&mut self) {
        drop(grpc::send_message(&mut self.call.requests, &self.request).unwrap());
    }
}

fn is_trusted_by(plane: &Plane, workload: &Workload) -> bool {
    let chain = CertificateDer::pem_file_iter(workload.path("out/cert-chain.pem")).unwrap();
    plane.state.authority.current().identify(&chain.map(Result::unwrap).collect::<Vec<_>>()) == Some(workload_id())
}

#[test]
fn a_bundle_is_acknowledged_only_once_the_proxy_has_it() {
    in_pod(async {
        let (old, new) = (new_root(), new_root());
        let plane = Plane::start(&old).await;
        let mut workload = Workload::new(&old, 0);
        // Such a certificate is read often, and yet not due for renewal.
        workload.start(&["SECRET_GRACE_PERIOD_RATIO=0", "SECRET_GRACE_PERIOD_RATIO_JITTER=0"]);
        workload.ready().await;
        let mut roots = Secrets::subscribe(&workload, "ROOTCA").await;
        let mut certificate = Secrets::subscribe(&workload, "default").await;
        assert!(roots.next().await.contains(&old.roots));
        let first = certificate.next().await;

        plane.trust(&new, &[&old, &new]);
        assert!(roots.next().await.contains(&[&new.roots[..], &old.roots].concat()));
        roots.acknowledge();
        assert_ne!(certificate.next().await, first);
        tokio::time::sleep(Duration::from_millis(1500)).await;
        assert_eq!(plane.acknowledgements(), 0);
        certificate.acknowledge();
        plane.acknowledged_by(1).await;

        plane.trust(&new, &[&new]);
        drop((roots, certificate));
        plane.acknowledged_by(1).await;
        assert!(is_trusted_by(&plane, &workload));

        let garbage = ProxyConfig { ca_certificates_pem: vec!["garbage".into()] };
        plane.publish(ResourceType::TrustBundle, SINGLETON, &garbage);
        eventually("the bundle is rejected", async || plane.count(Uptake::Rejected) == 1).await;
        assert_eq!(workload.read("out/root-cert.pem"), new.roots);
    });
}

#[test]
fn secrets_from_files_follow_them() {
    in_pod(async {
        let (old, new) = (new_root(), new_root());
        let mut workload = Workload::new(&old, 0);
        let mount = |workload: &Workload, material: &Material| {
            workload.write("cert", &material.certificate);
            workload.write("key", &material.key);
        };
        mount(&workload, &old);
        workload.start(&["SSL_CERT_FILE=%/root"]);
        eventually("the socket exists", async || workload.path("sds").exists()).await;
        let [cert, key] = ["cert", "key"].map(|name| workload.path(name).display().to_string());
        let mut pair = Secrets::subscribe(&workload, &format!("file-cert:{cert}~{key}")).await;
        let mut roots = Secrets::subscribe(&workload, &format!("file-root:{cert}")).await;
        assert!(Secrets::subscribe(&workload, "file-root:system").await.next().await.contains(&old.roots));
        assert!(pair.next().await.contains(&old.key) && roots.next().await.contains(&old.roots));

        // While the key is another's, the pair is not sent.
        workload.write("cert", &new.certificate);
        assert!(roots.next().await.contains(&new.roots));
        mount(&workload, &new);
        let sent = pair.next().await;
        assert!(sent.contains(&new.key) && sent.contains(&new.certificate));
    });
}

#[test]
fn a_grpc_application_gets_files_and_a_relay() {
    in_pod(async {
        let root = new_root();
        let plane = Plane::start(&root).await;
        plane.publish(ResourceType::Cluster, "db", &Cluster { name: "db".into(), ..Default::default() });
        let mut workload = Workload::new(&root, 0);
        workload.start(&["ISTIO_META_GENERATOR=grpc", "SECRET_TTL=4s"]);
        workload.ready().await;
        let bootstrap: Value = workload.read("grpc-bootstrap.json").parse().unwrap();
        let files = &bootstrap["certificate_providers"]["default"]["config"];
        assert_eq!(files["refresh_interval"], "1s");
        let key = fs::metadata(files["private_key_file"].as_str().unwrap()).unwrap();
        assert_eq!(key.permissions().mode() & 0o777, 0o600);
        let first = workload.read("out/key.pem");
        eventually("the key is renewed", async || workload.read("out/key.pem") != first).await;
        assert!(is_trusted_by(&plane, &workload));

        let socket = bootstrap["xds_servers"][0]["server_uri"].as_str().unwrap().strip_prefix("unix://").unwrap();
        let socket = UnixStream::connect(socket).await.unwrap();
        let mut client = Client::connect(socket, Variant::StateOfTheWorld, Node::default()).await.unwrap();
        client.subscribe(ResourceType::Cluster, ["db"]);
        assert_eq!(client.next().await.unwrap().sent, ["db"]);
        plane.acknowledged_by(1).await;
    });
}

#[test]
fn the_agent_recovers_from_a_bad_token_a_restart_and_a_missed_rotation() {
    in_pod(async {
        let (old, new) = (new_root(), new_root());
        let mut plane = Plane::start(&old).await;
        let mut workload = Workload::new(&old, 0);
        let variables = ["PROV_CERT=%/out", "SECRET_GRACE_PERIOD_RATIO=0"];
        workload.write("token", "expired");
        workload.start(&variables);
        tokio::time::sleep(Duration::from_millis(200)).await;
        assert!(!workload.is_ready().await);
        workload.write("token", TOKEN);
        workload.ready().await;

        workload.terminate();
        workload.exit().await;
        fs::remove_file(workload.path("token")).unwrap();
        workload.start(&variables);
        workload.ready().await;
        plane.acknowledged_by(1).await;

        plane.stop().await;
        plane.trust(&new, &[&new]);
        workload.write("root", &new.roots);
        workload.write("token", TOKEN);
        plane.resume().await;
        plane.acknowledged_by(1).await;
        assert!(is_trusted_by(&plane, &workload));
    });
}
