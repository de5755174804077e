use lateen_proto::envoy::service::discovery::v3::{DeltaDiscoveryRequest, DiscoveryRequest};
use prost::Message;

use super::*;
use crate::Code;
use crate::ResourceType::{Cluster, Endpoints, Listener, Route};
use crate::protocol::request::MAX_NAMES;

fn plain(kind: ResourceType, name: &str, content: u8) -> Resource {
    resource(kind, name, content, &[])
}

/// A request that subscribes to these names, however the client's own state stands.
fn naming(variant: Variant, type_url: &str, names: &[&str]) -> Vec<u8> {
    let (type_url, names) = (type_url.into(), names.iter().map(|name| name.to_string()).collect());
    match variant {
        Variant::Delta => {
            DeltaDiscoveryRequest { type_url, resource_names_subscribe: names, ..Default::default() }.encode_to_vec()
        }
        Variant::StateOfTheWorld => {
            DiscoveryRequest { type_url, resource_names: names, ..Default::default() }.encode_to_vec()
        }
    }
}

#[test]
fn the_first_answer_waits_for_a_view_and_may_be_empty() {
    for mut link in VARIANTS.map(Link::new) {
        link.subscribe(Cluster, &["*"]);
        assert_eq!(link.receive(), "");
        link.publish(&[]);
        assert_eq!(link.receive(), "cds");
        assert_eq!(link.acknowledge(), "");
    }
}

#[test]
fn no_names_mean_everything_only_for_clusters_and_listeners() {
    for mut link in VARIANTS.map(Link::new) {
        link.publish(&[plain(Cluster, "a", 0), plain(Route, "80", 0)]);
        for type_url in [Cluster.type_url(), Route.type_url(), "type.googleapis.com/unknown"] {
            link.request(naming(link.session.variant, type_url, &[]));
        }
        assert_eq!(link.receive(), link.by_variant("cds +a; rds", "cds +a"));
    }
}

#[test]
fn only_whole_types_repeat_what_is_unchanged() {
    for mut link in VARIANTS.map(Link::new) {
        let all = |content| [Cluster, Endpoints].map(|kind| [plain(kind, "a", 0), plain(kind, "b", content)]).concat();
        link.publish(&all(0));
        link.subscribe(Cluster, &["*"]);
        link.subscribe(Endpoints, &["a", "b"]);
        link.settle();
        link.publish(&all(1));
        assert_eq!(link.receive(), link.by_variant("cds +b; eds +b", "cds +a +b; eds +b"));
    }
}

#[test]
fn a_missing_name_is_sent_when_it_appears_and_not_after_unsubscribing() {
    for mut link in VARIANTS.map(Link::new) {
        link.publish(&[]);
        link.subscribe(Route, &["80"]);
        link.subscribe(Listener, &["l"]);
        assert_eq!(link.receive(), link.by_variant("lds -l; rds -80", "lds"));
        link.publish(&[plain(Route, "80", 0), plain(Listener, "l", 0)]);
        assert_eq!(link.acknowledge(), "lds +l; rds +80");
        link.subscribe(Route, &[]);
        link.subscribe(Listener, &[]);
        link.publish(&[plain(Route, "80", 1), plain(Listener, "l", 1)]);
        assert_eq!(link.acknowledge(), "");
    }
}

#[test]
fn a_delta_client_that_asks_again_is_answered_again() {
    let mut link = Link::new(Variant::Delta);
    link.publish(&[plain(Route, "80", 0)]);
    link.subscribe(Route, &["80"]);
    link.settle();
    link.request(naming(Variant::Delta, Route.type_url(), &["80"]));
    assert_eq!(link.receive(), "rds +80");
}

#[test]
fn a_rejection_brings_nothing_until_the_next_change() {
    for mut link in VARIANTS.map(Link::new) {
        link.publish(&[plain(Cluster, "a", 0)]);
        link.subscribe(Cluster, &["*"]);
        link.receive();
        link.reply(Some("no"));
        assert_eq!(link.receive(), "");
        link.publish(&[plain(Cluster, "a", 1)]);
        assert_eq!(link.receive(), "cds +a");
    }
}

#[test]
fn a_request_with_a_stale_nonce_still_subscribes() {
    for mut link in VARIANTS.map(Link::new) {
        link.publish(&[plain(Route, "a", 0)]);
        link.subscribe(Route, &["a"]);
        link.settle();
        link.publish(&[plain(Route, "a", 1), plain(Route, "b", 0)]);
        link.receive();
        link.subscribe(Route, &["a", "b"]);
        assert_eq!(link.receive(), "rds +b");
    }
}

#[test]
fn a_busy_client_gets_the_newest_state_and_no_queue() {
    for mut link in VARIANTS.map(Link::new) {
        link.subscribe(Route, &["80"]);
        for content in 0..50 {
            link.publish(&[plain(Route, "80", content)]);
            link.receive();
        }
        assert_eq!(link.unanswered.len(), 3);
        assert_eq!(link.acknowledge(), "rds +80");
        assert_eq!(link.client.resources(Route)["80"].bytes, plain(Route, "80", 49).to_bytes());
    }
}

#[test]
fn resuming_sends_what_differs_and_all_endpoints() {
    for mut link in VARIANTS.map(Link::new) {
        let steady = [plain(Cluster, "a", 0), plain(Endpoints, "a", 0), plain(Listener, "l", 0)];
        link.publish(&[&steady[..], &[plain(Cluster, "b", 0), plain(Cluster, "c", 0)]].concat());
        link.subscribe(Cluster, &["*"]);
        link.subscribe(Endpoints, &["a"]);
        link.subscribe(Listener, &["*"]);
        link.settle();
        link.publish(&[&steady[..], &[plain(Cluster, "b", 1)]].concat());
        link.reconnect();
        assert_eq!(link.receive(), link.by_variant("cds +b; eds +a; lds", "cds +a +b -c; eds +a"));
        assert_eq!(link.acknowledge(), link.by_variant("cds -c", ""));
    }
}

#[test]
fn an_on_demand_type_is_silent_until_its_demand_is_answered() {
    for mut link in VARIANTS.map(Link::new) {
        link.published.on_demand[Listener] = true;
        link.publish(&[]);
        link.subscribe(Listener, &["b"]);
        let first = link.session.next_demand().unwrap();
        link.subscribe(Listener, &["b", "a"]);
        let second = link.session.next_demand().unwrap();
        assert_eq!(second.names, ["a", "b"]);
        link.published.serial = first.serial;
        link.publish(&[plain(Listener, "b", 0)]);
        assert_eq!(link.receive(), "");
        link.published.serial = second.serial;
        link.publish(&[plain(Listener, "b", 0)]);
        assert_eq!(link.receive(), link.by_variant("lds +b -a", "lds +b"));
        link.settle();
        assert!(link.session.next_demand().is_none());
    }
}

#[test]
fn malformed_and_oversized_requests_are_errors() {
    let code = |bytes: &[u8]| Request::parse(Variant::Delta, bytes).err().map(|status| status.code);
    assert_eq!(code(b"\x1a\x05ab"), Some(Code::InvalidArgument));
    assert_eq!(code(b"\x1a\x01\xff"), Some(Code::InvalidArgument));
    assert_eq!(code(&[0x0b; 1000]), Some(Code::InvalidArgument));
    assert_eq!(code(&b"\x1a\x00".repeat(MAX_NAMES + 1)), Some(Code::ResourceExhausted));
    assert_eq!(code(&naming(Variant::Delta, "", &[&"x".repeat(3000)])), Some(Code::ResourceExhausted));
}
