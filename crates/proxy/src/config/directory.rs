//! Which listeners and hosts exist, in 16 bytes for each address or domain.
//!
//! Only a hash of each is kept. It has 64 bits and a secret key, so a collision is neither likely nor to be arranged.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
    net::IpAddr,
    sync::Arc,
};

use lateen_model::{
    Text,
    evaluate::without_port,
    native::{Index, Name},
};
use smol_str::ToSmolStr;

#[derive(Hash)]
enum Key<'a> {
    Listener(IpAddr, u16),
    /// The table matches a host with its port.
    KeepsPort(&'a str),
    Domain(&'a str, &'a str),
    /// What follows a domain's `*`.
    Ending(&'a str, &'a str),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Line {
    hash: u64,
    page: u32,
    /// A position in the page's names.
    item: u32,
}

#[derive(Clone, Default)]
pub(super) struct Directory {
    hasher: RandomState,
    /// In order, once [`settle`](Self::settle) has been called.
    lines: Vec<Line>,
    /// The pieces' names.
    pages: BTreeMap<u32, Arc<[Text]>>,
    next_page: u32,
    ending_lengths: BTreeSet<Reverse<usize>>,
}

impl Directory {
    /// The name of every piece that is listed.
    pub(super) fn names(&self) -> impl Iterator<Item = &Text> {
        self.pages.values().flat_map(|names| names.iter())
    }

    /// Gives the page's number.
    pub(super) fn add(&mut self, index: &Index) -> u32 {
        let (page, mut names) = (self.next_page, Vec::new());
        self.next_page = page.wrapping_add(1);
        let mut file = |key, item| self.lines.push(Line { hash: self.hasher.hash_one::<Key>(key), page, item });
        for listener in &index.listeners {
            listener.addresses.iter().for_each(|ip| file(Key::Listener(*ip, listener.port), names.len() as u32));
            names.push(Name::Listener(&listener.name).to_smolstr());
        }
        for table in &index.tables {
            for host in &table.hosts {
                let item = names.len() as u32;
                names.push(Name::Host { table: &table.name, name: &host.name }.to_smolstr());
                if !table.ignore_port {
                    file(Key::KeepsPort(&table.name), item);
                }
                for domain in &host.domains {
                    let ending = domain.strip_prefix('*');
                    self.ending_lengths.extend(ending.map(|ending| Reverse(ending.len())));
                    file(ending.map_or(Key::Domain(&table.name, domain), |it| Key::Ending(&table.name, it)), item);
                }
            }
        }
        self.pages.insert(page, names.into());
        page
    }

    pub(super) fn remove(&mut self, page: u32) {
        self.pages.remove(&page);
    }

    pub(super) fn settle(&mut self) {
        self.lines.retain(|line| self.pages.contains_key(&line.page));
        self.lines.sort_unstable();
        self.lines.shrink_to_fit();
    }

    fn find(&self, key: Key) -> Option<&Text> {
        let hash = self.hasher.hash_one(key);
        let line = self.lines[self.lines.binary_search_by_key(&hash, |line| line.hash).ok()?];
        self.pages.get(&line.page)?.get(line.item as usize)
    }

    pub(super) fn listener(&self, ip: IpAddr, port: u16) -> Option<&Text> {
        self.find(Key::Listener(ip, port))
    }

    pub(super) fn has_domain(&self, table: &str, domain: &str) -> bool {
        self.find(Key::Domain(table, domain)).is_some()
    }

    /// An exact name is preferred, then the longest wildcard.
    pub(super) fn host(&self, table: &str, authority: &str) -> Option<&Text> {
        let bare = without_port(authority);
        let keeps_port = bare.len() < authority.len() && self.find(Key::KeepsPort(table)).is_some();
        let name = if keeps_port { authority } else { bare };
        let lowered = name.bytes().any(|byte| byte.is_ascii_uppercase()).then(|| name.to_ascii_lowercase());
        let name = lowered.as_deref().unwrap_or(name);
        self.find(Key::Domain(table, name)).or_else(|| {
            let lengths = self.ending_lengths.iter().filter(|Reverse(length)| *length < name.len().max(1));
            let mut endings = lengths.filter_map(|Reverse(length)| name.get(name.len() - length..));
            endings.find_map(|ending| self.find(Key::Ending(table, ending)))
        })
    }
}

#[cfg(test)]
mod tests {
    use lateen_model::native::{ListedHost, ListedTable};

    use super::*;

    fn page(domains: &[&str]) -> Index {
        let hosts = domains.iter().map(|it| ListedHost { name: Text::new(it), domains: vec![Text::new(it)] });
        let table = ListedTable { name: "80".into(), ignore_port: true, hosts: hosts.collect() };
        Index { listeners: Vec::new(), tables: vec![table] }
    }

    #[test]
    fn the_closest_domain_of_the_pages_that_remain_is_found() {
        let mut directory = Directory::default();
        let first = directory.add(&page(&["a.b.com", "*-x.b.com"]));
        directory.add(&page(&["*.b.com", "*"]));
        directory.settle();
        let found =
            ["A.b.com:80", "y-x.b.com", "-x.b.com", "b.com"].map(|it| directory.host("80", it).unwrap().clone());
        assert_eq!(found, ["host/80/a.b.com", "host/80/*-x.b.com", "host/80/*.b.com", "host/80/*"]);
        assert_eq!(directory.host("81", "a.b.com"), None);
        directory.remove(first);
        directory.settle();
        assert_eq!(directory.host("80", "a.b.com").unwrap(), "host/80/*.b.com");
    }
}
