//! The debug pages, and who may see what in them.

use lateen_console::debug::{ProxySync, SyncStatus};
use lateen_proto::{
    admin::{ClientConfig, ConfigStatus, ResourcesDump},
    envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse},
};
use lateen_xds::{
    Code,
    ResourceType::{Cluster, Listener},
    Status, Variant,
    client::Client,
    grpc::Channel,
    method_path,
};
use prost::Message;
use prost_types::Any;
use tokio::net::TcpStream;

use super::{cluster, service};
use crate::support::{
    PATIENCE,
    client::{next, node},
    plane::Plane,
};

async fn ask(channel: &Channel, kind: &str, names: &[&str]) -> Result<Vec<Any>, Status> {
    let resource_names = names.iter().map(ToString::to_string).collect();
    let request = DiscoveryRequest { type_url: format!("istio.io/debug{kind}"), resource_names, ..Default::default() };
    let (path, first) = (method_path(Variant::StateOfTheWorld), Some(request.encode_to_vec().into()));
    let mut call = channel.stream(path, Default::default(), first, usize::MAX).await?;
    match call.responses.next().await? {
        Some(response) => Ok(DiscoveryResponse::decode(response)?.resources),
        None => Err(call.responses.status().await?),
    }
}

async fn page(channel: &Channel, name: &str) -> Result<String, Code> {
    let mut answers = ask(channel, "", &[name]).await.map_err(|status| status.code)?;
    Ok(String::from_utf8(answers.remove(0).value).unwrap())
}

async fn as_caller(plane: &Plane, identity: &str) -> Channel {
    Channel::connect(plane.secure_socket(identity).await).await.unwrap()
}

async fn served(plane: &Plane, namespace: &str) -> Client {
    let mut client = plane.plaintext(Variant::Delta, node("sidecar", namespace, &[])).await;
    client.subscribe(Cluster, ["*"]);
    next(&mut client).await.unwrap();
    client
}

#[tokio::test]
async fn a_caller_sees_its_own_namespace_and_an_administrator_all() {
    let plane = Plane::start(&(service("a") + "Service two/b {ports: [{name: http, port: 80}]}")).await;
    let _proxies = [served(&plane, "one").await, served(&plane, "two").await];
    let (member, administrator) = (as_caller(&plane, "one/web").await, as_caller(&plane, "istio-system/any").await);
    let local = Channel::connect(TcpStream::connect(plane.addresses.plaintext).await.unwrap()).await.unwrap();

    for (channel, sees_all) in [(&member, false), (&administrator, true), (&local, true)] {
        for name in ["syncz", "connections", "registryz", "endpointz"] {
            let text = page(channel, name).await.unwrap();
            assert_eq!((text.contains(".one"), text.contains(".two")), (true, sees_all), "{name}: {text}");
        }
        assert_eq!(ask(channel, "/syncz", &[]).await.unwrap().len(), 1 + usize::from(sees_all));
        assert_eq!(ask(channel, "/config_dump", &["proxy.two"]).await.unwrap().is_empty(), !sees_all);
        let theirs = page(channel, "config_dump?proxyID=proxy.two").await;
        assert_eq!(theirs.err(), (!sees_all).then_some(Code::NotFound));
    }
    assert!(page(&member, "config_dump?proxyID=proxy.one").await.unwrap().contains(&cluster("a")));
    let clusters = ask(&member, "/config_dump", &["proxy.one"]).await.unwrap().remove(0).value;
    assert!(!ResourcesDump::decode(&clusters[..]).unwrap().dynamic.is_empty());
    assert_eq!(page(&member, "config_dump").await, Err(Code::InvalidArgument));
    assert_eq!(page(&member, "nonsense").await, Err(Code::NotFound));
}

/// Such a request may come from a web page that the machine's user is visiting.
#[tokio::test]
async fn a_request_for_another_host_is_anonymous() {
    let plane = Plane::start(&service("a")).await;
    for path in ["/debug", "/debug/syncz", "/debug/registryz", "/scopej"] {
        assert_eq!(plane.get(path).await.0, 401, "{path}");
    }
}

async fn comes_to(plane: &Plane, expected: [SyncStatus; 2]) -> ProxySync {
    let reached = async {
        loop {
            let socket = TcpStream::connect(plane.addresses.monitoring).await.unwrap();
            let json = lateen_web::fetch(socket, "/debug/syncz", 1 << 20).await.unwrap();
            let syncs: Vec<ProxySync> = serde_json::from_slice(&json).unwrap();
            match syncs.into_iter().find(|sync| sync.resources.values().map(|it| it.status).eq(expected)) {
                Some(sync) => return sync,
                None => tokio::time::sleep(PATIENCE / 1000).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, reached).await.unwrap_or_else(|_| panic!("it never came to {expected:?}"))
}

#[tokio::test]
async fn each_type_has_its_own_state() {
    let plane = Plane::start(&service("a")).await;
    let mut client = served(&plane, "one").await;
    client.subscribe(Listener, ["*"]);
    let listeners = client.receive().await.unwrap();
    comes_to(&plane, [SyncStatus::Synced, SyncStatus::Stale]).await;

    client.reject(&listeners, "no such filter");
    let sync = comes_to(&plane, [SyncStatus::Synced, SyncStatus::Error]).await;
    assert_eq!(sync.proxy, "proxy.one");
    let answer = ask(&as_caller(&plane, "one/web").await, "/syncz", &[]).await.unwrap().remove(0);
    let rejected = ClientConfig::decode(&answer.value[..]).unwrap().generic_xds_configs.remove(1);
    assert_eq!(rejected.config_status(), ConfigStatus::Error);
    assert_eq!(rejected.error_state.unwrap().details, "no such filter");

    drop(client);
    let mut unknown = plane.plaintext(Variant::Delta, node("sidecar", "one", &[("GENERATOR", "lateen")])).await;
    [Cluster, Listener].into_iter().for_each(|kind| unknown.subscribe(kind, ["*"]));
    comes_to(&plane, [SyncStatus::NotSent; 2]).await;
}

#[tokio::test]
async fn no_dump_has_a_shared_key() {
    const KEY: &str = "c2hhcmVkLXNlY3JldC1zaGFyZWQtc2VjcmV0LXNoYXJlZA";
    let keys = format!(r#"{{"keys": [{{"kty": "oct", "alg": "HS256", "k": "{KEY}"}}]}}"#);
    let plane =
        Plane::start(&format!("RequestAuthentication one/a {{jwtRules: [{{issuer: me, jwks: '{keys}'}}]}}")).await;
    let mut proxy = plane.secure(Variant::Delta, "one/web", node("sidecar", "one", &[])).await;
    proxy.subscribe(Listener, ["*"]);
    next(&mut proxy).await.unwrap();
    let has_key = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(KEY);
    assert!(proxy.resources(Listener).values().any(|held| has_key(&held.bytes)));

    let caller = as_caller(&plane, "istio-system/any").await;
    for (kind, name) in [("/config_dump", "proxy.one"), ("", "config_dump?proxyID=proxy.one")] {
        let dumps = ask(&caller, kind, &[name]).await.unwrap();
        assert!(!dumps.is_empty() && !dumps.iter().any(|dump| has_key(&dump.value)), "{name}");
    }
}
