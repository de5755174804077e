use super::*;
use crate::ResourceType::{Cluster, Endpoints, Listener, Route};

/// A listener, whose route leads to a cluster with endpoints.
fn mesh(route: &str, cluster: &str, cluster_content: u8) -> Vec<Resource> {
    vec![
        resource(Listener, "l", 0, &[(Route, route)]),
        resource(Route, route, 0, &[(Cluster, cluster)]),
        resource(Cluster, cluster, cluster_content, &[(Endpoints, cluster)]),
        resource(Endpoints, cluster, 0, &[]),
    ]
}

/// Clients that have `mesh("80", "old", 0)`.
fn clients(clusters: &str) -> [Link; 2] {
    VARIANTS.map(|variant| {
        let mut link = Link::new(variant);
        link.publish(&mesh("80", "old", 0));
        for (kind, name) in [(Cluster, clusters), (Endpoints, "old"), (Listener, "*"), (Route, "80")] {
            link.subscribe(kind, &[name]);
        }
        link.settle();
        assert_eq!((link.client.resources(Route).len(), link.session.deadline()), (1, None));
        link
    })
}

#[test]
fn a_route_moves_after_its_new_cluster_is_ready_and_before_the_old_one_goes() {
    for mut link in clients("*") {
        link.publish(&mesh("80", "new", 0));
        assert_eq!(link.receive(), link.by_variant("cds +new", "cds +new +old"));
        assert_eq!(link.acknowledge(), "");
        link.subscribe(Endpoints, &["old", "new"]);
        assert_eq!(link.receive(), "eds +new");
        assert_eq!(link.acknowledge(), "rds +80");
        assert_eq!(link.acknowledge(), link.by_variant("cds -old", "cds +new -old"));
        assert_eq!(link.acknowledge(), link.by_variant("eds -old", ""));
    }
}

#[test]
fn waiting_is_bounded() {
    for mut link in clients("*") {
        link.publish(&mesh("80", "new", 0));
        link.receive();
        assert_eq!(link.wait(), (5, "rds +80".into()));
        assert_eq!(link.wait(), (5, link.by_variant("cds -old; eds -old", "cds +new -old").into()));
        assert_eq!(link.session.deadline(), None);
    }
}

#[test]
fn an_old_cluster_stays_until_a_new_listener_has_its_route() {
    for mut link in clients("*") {
        link.subscribe(Endpoints, &["old", "new"]);
        link.publish(&mesh("81", "new", 0));
        link.settle();
        assert!(link.client.resources(Cluster).contains_key("old"));
        link.subscribe(Route, &["81"]);
        link.settle();
        assert!(!link.client.resources(Cluster).contains_key("old"));
    }
}

#[test]
fn a_changed_cluster_brings_its_unchanged_endpoints() {
    for mut link in clients("*") {
        link.publish(&mesh("80", "old", 1));
        assert_eq!(link.receive(), "cds +old; eds +old");
    }
}

#[test]
fn a_route_waits_only_for_what_it_needs_and_the_view_has() {
    for mut link in clients("*") {
        let mut resources = mesh("80", "old", 0);
        resources[1] = resource(Route, "80", 1, &[(Cluster, "old"), (Cluster, "absent")]);
        resources.push(resource(Cluster, "other", 0, &[]));
        link.publish(&resources);
        assert_eq!(link.receive(), link.by_variant("cds +other; rds +80", "cds +old +other; rds +80"));
    }
}

#[test]
fn a_rejected_cluster_holds_nothing_back() {
    for mut link in clients("*") {
        link.publish(&mesh("80", "new", 0));
        link.receive();
        link.reply(Some("no"));
        assert_eq!(link.receive(), "rds +80");
    }
}

#[test]
fn a_client_that_names_its_clusters_gets_the_route_first() {
    for mut link in clients("old") {
        link.publish(&mesh("80", "new", 0));
        assert_eq!(link.receive(), "rds +80");
        assert_eq!(link.acknowledge(), "cds -old");
    }
}

#[test]
fn a_cluster_that_went_during_a_disconnection_outlasts_its_route() {
    let [mut link, _] = clients("*");
    link.subscribe(Endpoints, &["old", "new"]);
    link.publish(&mesh("80", "new", 0));
    for request in link.disconnect() {
        link.request(request);
        link.receive();
    }
    assert_eq!(link.acknowledge(), "rds +80");
    assert_eq!(link.acknowledge(), "cds -old");
}
