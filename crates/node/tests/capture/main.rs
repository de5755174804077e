//! The rules in a real kernel.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

#[path = "../support/isolation.rs"]
mod isolation;
mod pod;

use std::net::{SocketAddr, TcpStream};
use std::str::FromStr;
use std::time::Duration;

use lateen_node::capture::{Ambient, Dns, List, Mode, Namespace, Options, Selection};

use isolation::shell;
use pod::{as_user, converse, install, query, reach, reach_from, reach_marked, transparent_socket, with_pod};

fn everything() -> Options {
    Options { inbound_ports: Selection::All, outbound_ranges: Selection::All, ipv6: true, ..Options::default() }
}

fn list<T: FromStr<Err: std::fmt::Debug>>(text: &str) -> Vec<T> {
    text.parse::<List<T>>().unwrap().0
}

#[test]
fn both_directions_and_families_are_redirected() {
    with_pod(|peer| {
        install(&Options { drop_invalid: true, ..everything() });
        for (pod, other, local, passthrough) in
            [("10.0.0.1", "10.0.0.2", "127.0.0.1", "127.0.0.6"), ("[fd00::1]", "[fd00::2]", "[::1]", "[::6]")]
        {
            let [pod_80, other_80, local_80] = [pod, other, local].map(|host| format!("{host}:80"));
            assert_eq!(peer.run(|| [reach(&pod_80), reach(&format!("{pod}:15008"))]), ["in", "hbone"]);
            assert_eq!([reach(&other_80), reach(&pod_80), reach(&local_80)], ["out", "app", "app"]);
            for (user, group) in [(1337, 5), (5, 1337)] {
                let by_proxy = || [reach(&other_80), reach(&pod_80), reach_from(&format!("{passthrough}:0"), &pod_80)];
                assert_eq!(as_user(user, group, by_proxy), ["peer", "in", "app"]);
            }
        }
    });
}

#[test]
fn a_mark_can_stand_for_the_proxy() {
    with_pod(|_| {
        install(&Options { proxy_mark: Some(7), ..everything() });
        assert_eq!([reach_marked(7, "10.0.0.2:80"), reach_marked(7, "10.0.0.1:80")], ["peer", "in"]);
        assert_eq!([reach_marked(8, "10.0.0.2:80"), reach("10.0.0.2:80")], ["out", "out"]);
    });
}

#[test]
fn ports_and_ranges_select_what_is_captured() {
    with_pod(|peer| {
        let outbound = || ["10.0.0.2:80", "10.0.0.2:81", "10.0.0.3:80", "[fd00::2]:80"].map(reach);
        let inbound = || peer.run(|| ["10.0.0.1:80", "10.0.0.1:81"].map(reach));
        install(&Options {
            excluded_inbound_ports: list("81-90,85"),
            excluded_outbound_ports: list("81"),
            excluded_outbound_ranges: list("10.0.0.3,fd00::/8,fd00::/64"),
            ..everything()
        });
        assert_eq!(outbound(), ["out", "peer", "peer", "peer"]);
        assert_eq!(inbound(), ["in", "app"]);
        install(&Options {
            inbound_ports: Selection::Only(list("81")),
            outbound_ranges: Selection::Only(list("10.0.0.3/32,fd00::/8")),
            outbound_ports: list("81"),
            ..Options::default()
        });
        assert_eq!(outbound(), ["peer", "out", "out", "peer"]);
        assert_eq!(inbound(), ["app", "in"]);
    });
}

#[test]
fn groups_and_interfaces_select_what_is_captured() {
    with_pod(|peer| {
        let by_group = || [7, 8].map(|group| as_user(5, group, || reach("10.0.0.2:80")));
        install(&Options { excluded_owner_groups: vec![7], ..everything() });
        assert_eq!(by_group(), ["peer", "out"]);
        install(&Options { owner_groups: Selection::Only(vec![7]), ..everything() });
        assert_eq!(by_group(), ["out", "peer"]);
        install(&Options { excluded_interfaces: list("eth+"), ..everything() });
        assert_eq!([reach("10.0.0.2:80"), peer.run(|| reach("10.0.0.1:80"))], ["peer", "app"]);
        install(&Options { virtual_interfaces: list("eth0"), ..everything() });
        assert_eq!(peer.run(|| reach("10.0.0.1:80")), "out");
    });
}

#[test]
fn queries_go_to_the_agent_and_the_agents_go_out() {
    with_pod(|_| {
        let dns = |servers| Options { dns: Some(Dns { servers, agent_port: 15053 }), ..everything() };
        install(&dns(Selection::Only(list("10.0.0.2"))));
        for _ in 0..2 {
            assert_eq!(as_user(1337, 1337, || [query("10.0.0.2:53"), reach("10.0.0.2:53")]), ["peer", "peer"]);
            assert_eq!([query("10.0.0.2:53"), reach("10.0.0.2:53"), query("10.0.0.3:53")], ["dns", "dns", "peer"]);
        }
        install(&dns(Selection::All));
        assert_eq!([query("10.0.0.9:53"), reach("[fd00::2]:53")], ["dns", "dns"]);
    });
}

#[test]
fn tproxy_keeps_the_clients_address_and_fails_closed() {
    with_pod(|peer| {
        let options = Options { mode: Mode::Tproxy, excluded_inbound_ports: list("81"), ..everything() };
        install(&options);
        assert_eq!(peer.run(|| ["10.0.0.1:80", "[fd00::1]:80", "10.0.0.1:81"].map(reach)), ["in", "in", "app"]);
        assert_eq!([reach("10.0.0.2:80"), as_user(1337, 1337, || reach("10.0.0.2:80"))], ["out", "peer"]);

        let client: SocketAddr = "10.0.0.2:0".parse().unwrap();
        let as_client = transparent_socket(client);
        socket2::SockRef::from(&as_client).set_mark(1337).unwrap();
        rustix::net::bind(&as_client, &client).unwrap();
        assert_eq!(converse(as_client, "10.0.0.1:80"), "app");

        install(&Options { inbound_port: 15007, ..options });
        let pod = "10.0.0.1:80".parse().unwrap();
        assert!(peer.run(|| TcpStream::connect_timeout(&pod, Duration::from_millis(200))).is_err());
    });
}

#[test]
fn a_connection_that_reuses_a_closed_ones_ports_is_captured() {
    with_pod(|peer| {
        let expire_soon = || shell("echo 1 >/proc/sys/net/netfilter/nf_conntrack_tcp_timeout_close");
        let from_peer = |port: u16| peer.run(|| reach_from(&format!("10.0.0.2:{port}"), "10.0.0.1:80"));
        for (mode, port) in [(Mode::Redirect, 5000), (Mode::Tproxy, 5001)] {
            install(&Options { mode, excluded_inbound_ports: list("80"), ..everything() });
            expire_soon();
            assert_eq!(from_peer(port), "app");
            install(&Options { mode, ..everything() });
            assert_eq!(from_peer(port), "in");
        }
        assert_eq!(as_user(1337, 1337, || reach_from("10.0.0.1:5002", "10.0.0.2:80")), "peer");
        assert_eq!(reach_from("10.0.0.1:5002", "10.0.0.2:80"), "out");
    });
}

#[test]
fn installing_and_removing_are_idempotent() {
    with_pod(|_| {
        let state =
            || shell("nft list ruleset; ip rule; ip -6 rule; ip address show lo; ip route show table all dev lo");
        let (namespace, options) = (Namespace::default(), Options { mode: Mode::Tproxy, ..everything() });
        assert_eq!([false, true].map(|dual_stack| namespace.uses_ipv6(dual_stack).unwrap()), [false, true]);
        let before = state();
        install(&options);
        let installed = state();
        install(&options);
        assert_eq!(state(), installed);
        for _ in 0..2 {
            namespace.remove(&Options::default()).unwrap();
            assert_eq!(state(), before);
        }
        assert_eq!(reach("10.0.0.2:80"), "peer");
    });
}

fn ambient() -> Ambient {
    Ambient { inbound: true, dns: true, virtual_interfaces: Vec::new() }
}

#[test]
fn an_ambient_pod_is_captured_until_it_is_released() {
    with_pod(|peer| {
        let (pod, routing) = (Namespace::default(), || shell("ip rule; ip -6 rule; nft list ruleset"));
        let before = routing();
        (0..2).for_each(|_| pod.enrol(&ambient()).unwrap());
        for (own, other) in [("10.0.0.1", "10.0.0.2:80"), ("[fd00::1]", "[fd00::2]:80")] {
            assert_eq!(peer.run(|| [80, 15008].map(|port| reach(&format!("{own}:{port}")))), ["in", "hbone"]);
            assert_eq!([reach(other), reach(&format!("{own}:80")), reach_marked(1337, other)], ["out", "app", "peer"]);
        }
        assert_eq!([query("10.0.0.2:53"), reach("10.0.0.2:53")], ["dns", "dns"]);

        let as_client = transparent_socket("10.0.0.2:0".parse().unwrap());
        socket2::SockRef::from(&as_client).set_mark(1337).unwrap();
        rustix::net::bind(&as_client, &"10.0.0.2:4001".parse::<SocketAddr>().unwrap()).unwrap();
        assert_eq!(converse(as_client, "10.0.0.1:80"), "app");

        pod.enrol(&Ambient { inbound: false, dns: false, ..ambient() }).unwrap();
        assert_eq!([peer.run(|| reach("10.0.0.1:81")), query("10.0.0.3:53")], ["app", "peer"]);
        (0..2).for_each(|_| pod.release().unwrap());
        assert_eq!((reach("10.0.0.3:81").as_str(), routing()), ("peer", before));
    });
}

#[test]
fn a_nodes_probes_pass_the_proxy_of_an_ambient_pod() {
    with_pod(|node| {
        shell("ip route add default via 10.0.0.2; ip route add default via fd00::2");
        Namespace::default().enrol(&ambient()).unwrap();
        node.run(|| {
            let pods = ["10.0.0.1", "fd00::1"].map(|address| address.parse().unwrap());
            Namespace::default().admit_probes(&pods.into()).unwrap();
            assert_eq!([reach("10.0.0.1:80"), reach("[fd00::1]:80")], ["app", "app"]);
            Namespace::default().admit_probes(&[pods[1]].into()).unwrap();
            assert_eq!([reach("10.0.0.1:81"), reach("[fd00::1]:81")], ["in", "app"]);
        });
    });
}
