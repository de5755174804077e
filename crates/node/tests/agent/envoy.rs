//! With real Envoy.

use std::cell::Cell;
use std::process::ExitCode;
use std::time::Duration;

use lateen_proto_envoy::envoy::config::cluster::v3::Cluster;
use lateen_proto_envoy::envoy::config::endpoint::v3::ClusterLoadAssignment;
use lateen_xds::ResourceType;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::plane::{Plane, new_root};
use crate::workload::{Workload, eventually, http, in_pod};

const CLIENT_PORT: u16 = 8000;
const SERVER_PORT: u16 = 8001;

fn start(workload: &mut Workload, more: &Value, variables: &[&str]) {
    let envoy = std::env::var("ENVOY").expect("ENVOY must name an Envoy binary; `cargo xtask test` provides one");
    workload.write("more.json", &json!({"static_resources": more}).to_string());
    let envoy = format!("LATEEN_ENVOY={envoy}");
    let usual = [&envoy, "DISABLE_ENVOY=", "OUTPUT_CERTS=", "ISTIO_BOOTSTRAP_OVERRIDE=%/more.json"];
    workload.start(&[&usual, variables].concat());
}

fn typed(message: &str, mut config: Value) -> Value {
    config["@type"] = format!("type.googleapis.com/envoy.extensions.{message}").into();
    json!({"name": message, "typed_config": config})
}

fn listener(port: u16, chain: &Value) -> Value {
    let address = json!({"socket_address": {"address": "127.0.0.1", "port_value": port}});
    json!({"name": port.to_string(), "address": address, "filter_chains": [chain]})
}

fn mutual_tls() -> Value {
    let service = json!({"api_type": "GRPC", "grpc_services": [{"envoy_grpc": {"cluster_name": "sds-grpc"}}]});
    let secret = |name| json!({"name": name, "sds_config": {"api_config_source": service}});
    json!({"tls_certificate_sds_secret_configs": [secret("default")], "validation_context_sds_secret_config": secret("ROOTCA")})
}

fn echo_server() -> Value {
    let tls = json!({"common_tls_context": mutual_tls(), "require_client_certificate": true});
    let chain = json!({
        "filters": [typed("filters.network.echo.v3.Echo", json!({}))],
        "transport_socket": typed("transport_sockets.tls.v3.DownstreamTlsContext", tls),
    });
    json!({"listeners": [listener(SERVER_PORT, &chain)]})
}

/// It resumes no session, so that each connection checks both certificates.
fn client() -> Value {
    let proxy = typed("filters.network.tcp_proxy.v3.TcpProxy", json!({"stat_prefix": "out", "cluster": "server"}));
    let endpoint = json!({"endpoint": {"address": listener(SERVER_PORT, &Value::Null)["address"]}});
    let tls = json!({"common_tls_context": mutual_tls(), "max_session_keys": 0});
    let cluster = json!({
        "name": "server",
        "load_assignment": {"cluster_name": "server", "endpoints": [{"lb_endpoints": [endpoint]}]},
        "transport_socket": typed("transport_sockets.tls.v3.UpstreamTlsContext", tls),
    });
    json!({"listeners": [listener(CLIENT_PORT, &json!({"filters": [proxy]}))], "clusters": [cluster]})
}

async fn echo() -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", CLIENT_PORT)).await.unwrap();
    stream.write_u8(7).await.unwrap();
    assert_eq!(stream.read_u8().await.expect("a request was lost"), 7);
    stream
}

async fn admin(path: &str) -> String {
    http("127.0.0.1", 15000, &format!("GET {path}")).await.1
}

#[test]
fn traffic_survives_short_certificates_and_a_root_rotation() {
    in_pod(async {
        let (old, new) = (new_root(), new_root());
        let plane = Plane::start(&old).await;
        let mut workloads = [Workload::new(&old, 0), Workload::new(&old, 100)];
        start(&mut workloads[0], &client(), &["SECRET_TTL=6s", "SECRET_GRACE_PERIOD_RATIO=0.8"]);
        start(&mut workloads[1], &echo_server(), &["SECRET_TTL=6s", "ECC_SIGNATURE_ALGORITHM="]);
        for workload in &workloads {
            workload.ready().await;
        }
        let requests = Cell::new(0);
        let traffic = async {
            for sent in 1..=10_000 {
                echo().await;
                requests.set(sent);
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        let rotation = async {
            for (signer, trusted) in [(&old, &[&old, &new][..]), (&new, &[&old, &new]), (&new, &[&new])] {
                plane.trust(signer, trusted);
                plane.acknowledged_by(2).await;
            }
            // By now every certificate from before has expired, and the mounted root is of no use in renewing.
            let before = requests.get();
            tokio::time::sleep(Duration::from_secs(7)).await;
            assert!(requests.get() > before);
        };
        tokio::select! {
            () = traffic => panic!("the rotation never ended"),
            () = rotation => {}
        }
    });
}

#[test]
fn envoy_is_configured_through_the_relay_and_outlasts_the_control_plane() {
    in_pod(async {
        let root = new_root();
        let mut plane = Plane::start(&root).await;
        let publish = |plane: &Plane, name: &str| {
            plane.publish(ResourceType::Cluster, name, &Cluster { name: name.into(), ..Default::default() });
        };
        publish(&plane, "first");
        let local = ClusterLoadAssignment { cluster_name: "local_cluster".into(), ..Default::default() };
        plane.publish(ResourceType::Endpoints, "local_cluster", &local);
        let (mut workload, mut both) = (Workload::new(&root, 0), client());
        both["listeners"].as_array_mut().unwrap().push(echo_server()["listeners"][0].clone());
        workload.write("annotations", "sidecar.istio.io/statsInclusionRegexps=\"tcp.*\"");
        start(&mut workload, &both, &["ISTIO_META_ENABLE_SELF_DISCOVERY=true"]);
        workload.ready().await;
        let clusters = admin("/clusters").await;
        assert!(clusters.contains("first::") && clusters.contains("local_cluster::"), "{clusters}");
        assert_eq!(
            plane.state.streams.lock().unwrap()[0].0.id,
            "sidecar~10.0.0.1~web-15000.shop~shop.svc.cluster.local"
        );
        let metrics = http("127.0.0.1", 15090, "GET /stats/prometheus").await.1;
        assert!(
            metrics.contains("envoy_server_live")
                && metrics.contains("envoy_tcp_")
                && !metrics.contains("envoy_runtime_")
        );
        for port in [15021, 15090] {
            assert_eq!(http("127.0.0.1", port, "POST /quitquitquit").await.0, 404);
        }

        plane.stop().await;
        echo().await;
        assert!(workload.is_ready().await);
        publish(&plane, "second");
        plane.resume().await;
        eventually("Envoy has the new cluster", async || admin("/clusters").await.contains("second::")).await;
        plane.acknowledged_by(1).await;

        http("127.0.0.1", 15000, "POST /quitquitquit").await;
        assert_eq!(workload.exit().await, ExitCode::SUCCESS);
    });
}

#[test]
fn stopping_waits_for_open_connections() {
    in_pod(async {
        let root = new_root();
        let _plane = Plane::start(&root).await;
        let (mut workload, mut server) = (Workload::new(&root, 0), Workload::new(&root, 100));
        start(&mut workload, &client(), &["EXIT_ON_ZERO_ACTIVE_CONNECTIONS=true", "MINIMUM_DRAIN_DURATION=0s"]);
        start(&mut server, &echo_server(), &[]);
        workload.ready().await;
        server.ready().await;
        let mut open = echo().await;
        workload.terminate();
        eventually("the agent is not ready", async || !workload.is_ready().await).await;
        tokio::time::sleep(Duration::from_millis(300)).await;
        open.write_u8(1).await.unwrap();
        assert_eq!((open.read_u8().await.unwrap(), workload.has_exited()), (1, false));
        drop(open);
        assert_eq!(workload.exit().await, ExitCode::SUCCESS);
        assert_eq!(http("127.0.0.1", 15000, "GET /ready").await.0, 0);

        assert_eq!(http("127.0.0.1", 15120, "POST /drain").await.0, 200);
        server.terminate();
        assert_eq!(server.exit().await, ExitCode::SUCCESS);
    });
}

#[test]
fn the_agent_fails_when_envoy_does() {
    in_pod(async {
        let mut workload = Workload::new(&new_root(), 0);
        start(&mut workload, &json!({"listeners": [{"name": "without an address"}]}), &[]);
        assert_eq!(workload.exit().await, ExitCode::FAILURE);
    });
}

#[test]
fn the_standard_metrics_get_istios_names_and_the_pods_labels() {
    in_pod(async {
        let root = new_root();
        let plane = Plane::start(&root).await;
        let mut workload = Workload::new(&root, 0);
        let tag = |name, format| json!({"name": name, "value_format": format});
        let tags = [
            tag("source_workload", "%ENVIRONMENT(LATEEN_WORKLOAD)%"),
            tag("source_canonical_service", "%ENVIRONMENT(LATEEN_SERVICE)%"),
            tag("source_principal", "%DOWNSTREAM_PEER_URI_SAN%"),
            tag("source_canonical_revision", "%DOWNSTREAM_PEER_URI_SAN%"),
            tag("destination_principal", "spiffe://a"),
            tag("connection_security_policy", "%DOWNSTREAM_PEER_URI_SAN%"),
            tag("introduction", "%CEL(xds.node.metadata['PEER_METADATA'])%"),
        ];
        // Enough of them that lines are split between chunks.
        let counter = |number| json!({"stat": {"name": format!("m{number}"), "tags": tags}, "value_fixed": 1});
        let counters = json!({"stats_scope": {"prefix": "istio"}, "counters": Vec::from_iter((0..200).map(counter))});
        let mut server = listener(SERVER_PORT, &json!({"filters": [typed("filters.network.echo.v3.Echo", json!({}))]}));
        server["access_log"] = json!([typed("access_loggers.stats.v3.Config", counters)]);
        workload.write("labels", "app=\"shop\"");
        start(&mut workload, &json!({"listeners": [server]}), &["ISTIO_META_WORKLOAD_NAME=web"]);
        workload.ready().await;
        drop(TcpStream::connect(("127.0.0.1", SERVER_PORT)).await.unwrap());

        let labels = concat!(
            r#"{source_workload="web",source_canonical_service="shop",source_principal="unknown","#,
            r#"source_canonical_revision="latest",destination_principal="spiffe://a","#,
            r#"connection_security_policy="mutual_tls",introduction="C"#,
        );
        for port in [15090, 15020] {
            let page = async || {
                let chunked = http("127.0.0.1", port, "GET /stats/prometheus").await.1;
                String::from_iter(chunked.split("\r\n").filter(|part| usize::from_str_radix(part, 16).is_err()))
            };
            eventually("all are counted", async || page().await.matches(labels).count() == 200).await;
            let page = page().await;
            assert!(page.contains("# TYPE istio_m199 counter\nistio_m199{") && !page.contains("envoy_istio"), "{page}");
        }
        drop(plane);
    });
}
