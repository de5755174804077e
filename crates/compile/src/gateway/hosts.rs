//! A gateway's route tables.

use std::collections::BTreeMap;

use lateen_model::{Action, Host, Route, Text};
use smol_str::format_smolstr;

use super::{Carries, Server};
use crate::{
    Cx,
    proxy::{Options, proxy_is_in},
    registry::{preferred, services_named},
    routing::{Bound, Content, Family, HostPlan, Parent, RouteSet, Site, Source, attached_to, bind},
    surface::{RouteTable, authority},
    visibility::Visibility,
};

/// The route resources that a server takes, each with its hosts on that server. As on sidecars, the more narrowly
/// one is exported the earlier it comes; then the older.
pub(super) fn attached(cx: &Cx, server: &Server) -> Vec<(std::sync::Arc<RouteSet>, Vec<Host>)> {
    let hosts_of = |set: &RouteSet| -> Vec<Host> {
        let own = set.attachments.iter().filter(|it| it.parent == server.parent && it.visibility.includes_proxy(cx));
        own.flat_map(|attachment| server.admits(set.age.namespace(), &attachment.hosts)).collect()
    };
    let sets = attached_to(cx, &server.parent).into_iter().map(|set| (hosts_of(&set), set));
    let mut sets: Vec<_> = sets.filter(|(hosts, _)| !hosts.is_empty()).map(|(hosts, set)| (set, hosts)).collect();
    sets.sort_by_cached_key(|(set, _)| {
        let is_public = set.family == Family::GatewayApi
            || set.attachments.iter().all(|it| it.visibility == Visibility::Everywhere);
        (is_public, is_public || !proxy_is_in(cx, set.age.namespace()))
    });
    sets
}

pub(super) fn bound(cx: &Cx, set: &RouteSet) -> lateen_reactive::Hashed<Bound> {
    bind(set, |host| preferred(cx, services_named(cx, host)))
}

pub(super) fn site(server: &Server) -> Site {
    Site { parent: server.parent.clone(), port: server.port, tls: server.termination.is_some() }
}

#[derive(Default)]
struct Entry {
    namespace: Text,
    sources: Vec<Source>,
    redirect_to_https: bool,
}

/// A name that another TLS server on the same port answers to.
pub(super) struct Neighbour {
    pub(super) name: Host,
    /// That server asks more of its clients than this one, so this one must not serve the name at all.
    pub(super) guarded: bool,
}

/// The one table of `servers`. `on_port` is every server on their port, these included.
pub(super) fn table(
    cx: &Cx,
    name: Text,
    servers: &[&Server],
    on_port: &[&Server],
    neighbours: &[Neighbour],
    options: &Options,
) -> RouteTable {
    let mut entries = BTreeMap::<Host, Entry>::new();
    for server in servers {
        let redirects = matches!(server.carries, Carries::Http { redirect_to_https: true, .. });
        for (set, hosts) in attached(cx, server).into_iter().filter(|(set, _)| set.has_http) {
            let source = Source { routes: bound(cx, &set), site: site(server) };
            for host in hosts.into_iter().filter(|host| !belongs_to_another(host, server, on_port)) {
                let entry = entries
                    .entry(host)
                    .or_insert_with(|| Entry { namespace: set.age.namespace().clone(), ..Entry::default() });
                entry.redirect_to_https |= redirects;
                if !entry.sources.contains(&source) {
                    entry.sources.push(source.clone());
                }
            }
        }
        // Without a virtual host of its own, such a name would fall to a broader one that is not meant for it.
        if redirects || matches!(server.parent, Parent::Listener(..)) {
            for host in server.names() {
                entries.entry(host).or_default().redirect_to_https |= redirects;
            }
        }
    }

    // A client may reuse a connection for any name that its certificate covers. 421 makes it open another.
    let own_names: Vec<_> = servers.iter().flat_map(|server| server.names()).collect();
    let mut misdirected = Vec::new();
    for Neighbour { name, guarded } in neighbours.iter().filter(|neighbour| !own_names.contains(&neighbour.name)) {
        let is_own =
            |host: &Host| own_names.iter().any(|own| own.covers(host) && own.specificity() > name.specificity());
        if *guarded {
            entries.retain(|host, _| !name.covers(host) || is_own(host));
        }
        if *guarded || !entries.keys().any(|host| host.covers(name)) {
            misdirected.push(name);
        }
    }
    for own in own_names.iter().filter(|own| misdirected.iter().any(|name| name.covers(own))) {
        entries.entry(own.clone()).or_default();
    }
    misdirected.sort();
    misdirected.dedup();

    let port = servers.first().map_or(0, |server| server.port);
    let plan = |host: &Host, content| {
        let domain = authority(host.as_str());
        HostPlan::new(format_smolstr!("{domain}:{port}"), vec![domain], content, options)
    };
    let misdirected = misdirected.into_iter().filter(|name| !entries.contains_key(*name));
    let misdirected: Vec<_> = misdirected
        .map(|name| {
            (Text::default(), plan(name, Content::Fixed(Box::new(Route::new("misdirected", Action::status(421))))))
        })
        .collect();
    let served = entries.into_iter().map(|(host, Entry { namespace, sources, redirect_to_https })| {
        (namespace, plan(&host, Content::Shared { sources, redirect_to_https }))
    });
    RouteTable::new(cx, name, served.chain(misdirected))
}

/// Gateway API gives a request to the listener with the closest hostname, and to that listener's routes alone.
fn belongs_to_another(host: &Host, server: &Server, on_port: &[&Server]) -> bool {
    let closest = |server: &Server| {
        server.hosts.iter().filter(|(_, own)| own.covers(host)).map(|(_, own)| own.specificity()).max()
    };
    let Parent::Listener(gateway, _) = &server.parent else { return false };
    on_port.iter().any(|other| {
        matches!(&other.parent, Parent::Listener(same, _) if same == gateway) && closest(other) > closest(server)
    })
}
