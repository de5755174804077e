//! The mesh's names, by every spelling that an application may use.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use lateen_proto::istio::NameTable;

pub(crate) struct Names {
    /// In lower case, without a final dot.
    addresses: HashMap<String, Arc<[IpAddr]>>,
    /// The first search domain, after a dot.
    search_suffix: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Found<'a> {
    /// The name that was meant, if the resolver has added its search domain to it.
    pub(super) canonical: Option<&'a str>,
    pub(super) addresses: Arc<[IpAddr]>,
}

impl Names {
    /// `domain` is the pod's, such as `shop.svc.cluster.local`.
    pub(crate) fn new(table: NameTable, namespace: &str, domain: &str, search: Option<&str>) -> Self {
        let services_domain = domain.strip_prefix(&format!("{namespace}.")).unwrap_or(domain);
        let mut addresses = HashMap::new();
        for (host, info) in table.table {
            let ips: Arc<[IpAddr]> = info.ips.iter().filter_map(|ip| ip.parse().ok()).collect();
            if ips.is_empty() {
                continue;
            }
            let host = host.trim_end_matches('.').to_ascii_lowercase();
            let qualified = format!("{}.{}", info.shortname, info.namespace);
            // A service of another cluster domain does not answer to short names here.
            if info.registry == "Kubernetes" && host == format!("{qualified}.{services_domain}") {
                let short = (info.namespace == namespace).then_some(info.shortname);
                for alias in [format!("{qualified}.svc"), qualified].into_iter().chain(short) {
                    addresses.entry(alias).or_insert_with(|| ips.clone());
                }
            }
            addresses.insert(host, ips);
        }
        Self { addresses, search_suffix: search.map(|domain| format!(".{domain}")) }
    }

    pub(super) fn find<'n>(&self, name: &'n str) -> Option<Found<'n>> {
        find(name, self.search_suffix.as_deref(), |name| self.addresses.get(name).cloned())
    }
}

/// Answering the resolver's first guess saves it a query for each further search domain.
pub(crate) fn find<'n>(
    name: &'n str,
    search_suffix: Option<&str>,
    exact: impl Fn(&str) -> Option<Arc<[IpAddr]>>,
) -> Option<Found<'n>> {
    let meant = search_suffix.and_then(|suffix| name.strip_suffix(suffix));
    let wildcard = |name: &str| name.match_indices('.').find_map(|(dot, _)| exact(&format!("*{}", &name[dot..])));
    let found = |canonical, addresses: Option<Arc<[IpAddr]>>| Some(Found { canonical, addresses: addresses? });
    found(None, exact(name))
        .or_else(|| found(meant, exact(meant?)))
        .or_else(|| found(meant, wildcard(meant?)))
        .or_else(|| found(None, wildcard(name)))
}

#[cfg(test)]
mod tests {
    use lateen_proto::istio::NameInfo;

    use super::*;

    #[test]
    fn names_have_short_expanded_and_wildcard_forms() {
        let entries = [
            ("web.shop.svc.cluster.local", "10.0.0.1", "Kubernetes", "web", "shop"),
            ("db.data.svc.cluster.local", "10.0.0.2", "Kubernetes", "db", "data"),
            ("far.shop.svc.clusterset.local", "10.0.0.3", "Kubernetes", "far", "shop"),
            ("*.Example.com", "10.0.0.4", "External", "", ""),
            ("*.a.example.com", "10.0.0.5", "External", "", ""),
            ("unusable.test", "x", "External", "", ""),
        ];
        let table = entries.map(|(host, ip, registry, shortname, namespace)| {
            let [registry, shortname, namespace] = [registry, shortname, namespace].map(String::from);
            (host.to_owned(), NameInfo { ips: vec![ip.into()], registry, shortname, namespace })
        });
        let domain = "shop.svc.cluster.local";
        let names = Names::new(NameTable { table: table.into() }, "shop", domain, Some(domain));
        for (name, canonical, last_byte) in [
            ("web", None, 1),
            ("web.shop.svc.cluster.local", None, 1),
            ("db.data", None, 2),
            ("db.data.svc", None, 2),
            ("db.data.shop.svc.cluster.local", Some("db.data"), 2),
            ("x.y.example.com", None, 4),
            ("x.a.example.com.shop.svc.cluster.local", Some("x.a.example.com"), 5),
        ] {
            let addresses = [IpAddr::from([10, 0, 0, last_byte])].into();
            assert_eq!(names.find(name), Some(Found { canonical, addresses }), "{name}");
        }
        for name in ["db", "far", "far.shop", "example.com", "unusable.test", "db.shop.svc.cluster.local", ""] {
            assert_eq!(names.find(name), None, "{name}");
        }
    }
}
