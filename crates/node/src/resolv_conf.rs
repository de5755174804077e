use std::net::IpAddr;

/// What matters here of `/etc/resolv.conf`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResolvConf {
    pub servers: Vec<IpAddr>,
    /// In lower case, without a final dot.
    pub search: Vec<String>,
}

impl ResolvConf {
    /// Skips what it cannot read, as resolvers do.
    pub fn parse(text: &str) -> Self {
        let mut found = Self::default();
        for line in text.lines() {
            let mut words = line.split(['#', ';']).next().unwrap_or_default().split_whitespace();
            match words.next() {
                Some("nameserver") => found.servers.extend(words.next().and_then(|word| word.parse::<IpAddr>().ok())),
                Some("search" | "domain") => {
                    let domains = words.map(|domain| domain.trim_end_matches('.').to_ascii_lowercase());
                    found.search = domains.filter(|domain| !domain.is_empty()).collect();
                }
                _ => {}
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_every_server_and_the_last_search_list() {
        let found = ResolvConf::parse("domain a\nnameserver ::1 # near\nnameserver x\nsearch B.c. d\n;nameserver ::2");
        assert_eq!(found, ResolvConf { servers: vec!["::1".parse().unwrap()], search: vec!["b.c".into(), "d".into()] });
    }
}
