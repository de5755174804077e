//! Random AuthorizationPolicies, over values that the calls have or nearly have.

use fastrand::Rng;
use serde_json::{Map, Value, json};

pub(super) const ISSUERS: [&str; 2] = ["https://login.test", "https://login.test/tenant"];

type Field = (&'static str, &'static [&'static str]);

const PRINCIPALS: &[&str] = &[
    "*",
    "cluster.local/ns/one/sa/web",
    "cluster.local/ns/one/*",
    "*/sa/web",
    "*/ns/a.b/sa/web",
    "old.example/ns/two/sa/db",
    "other.example/*",
];
const NAMESPACES: &[&str] = &["*", "one", "t*", "*ne", "a.b", "o*e", "one/sa", "web"];
const ACCOUNTS: &[&str] = &["web", "two/db", "a.b/web", "one/we"];
const DOMAINS: &[&str] = &["*", "cluster.local", "*.example", "other*", "old.example"];
const ADDRESSES: &[&str] = &["127.0.0.2", "127.0.0.0/30", "192.0.2.0/24", "192.0.2.7", "::/0", "nonsense"];
const REQUEST_PRINCIPALS: &[&str] = &[
    "*",
    "https://login.test/kim",
    "https://login.test/*",
    "https://login.test/tenant/kim",
    "*/kim",
    "*im",
    "https*",
    "*tenant/a/b",
];
const HOSTS: &[&str] = &["*", "www.test", "WWW.test", "*.test", "www.*", "www.test:8443", "api.test"];
const METHODS: &[&str] = &["GET", "POST", "P*", "*", "get"];
const PATHS: &[&str] =
    &["*", "/a", "/a/*", "*.png", "/a/b", "/a/{*}", "/{*}/b", "/a/{**}", "/{**}/c.png", "/a.b/{*}", "/"];
const PORTS: &[&str] = &["8443", "9443", "1"];

const SOURCE: &[Field] = &[
    ("principals", PRINCIPALS),
    ("namespaces", NAMESPACES),
    ("serviceAccounts", ACCOUNTS),
    ("trustDomains", DOMAINS),
    ("ipBlocks", ADDRESSES),
    ("remoteIpBlocks", ADDRESSES),
    ("requestPrincipals", REQUEST_PRINCIPALS),
];
const OPERATION: &[Field] =
    &[("hosts", HOSTS), ("methods", METHODS), ("paths", PATHS), ("paths", PATHS), ("ports", PORTS)];
const CONDITIONS: &[Field] = &[
    ("source.principal", PRINCIPALS),
    ("source.namespace", NAMESPACES),
    ("source.serviceAccount", ACCOUNTS),
    ("source.trustDomain", DOMAINS),
    ("source.ip", ADDRESSES),
    ("remote.ip", ADDRESSES),
    ("destination.ip", &["127.0.0.1", "127.0.0.8/29"]),
    ("destination.port", PORTS),
    ("connection.sni", &["*", "www.test", "api.*"]),
    ("request.headers[X-Role]", &["*", "admin", "ad*", "*ser", "admin,user"]),
    ("request.headers[Host]", HOSTS),
    ("request.auth.principal", REQUEST_PRINCIPALS),
    ("request.auth.audiences", &["*", "shop", "ba*"]),
    ("request.auth.presenter", &["app"]),
    ("request.auth.claims[groups]", &["*", "staff", "*ops"]),
    ("request.auth.claims[org][unit]", &["sales"]),
    ("request.auth.claims[scope]", &["read", "write"]),
    ("experimental.envoy.filters.a[b]", &["c", "[c]"]),
];

fn several<T>(random: &mut Rng, least: usize, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..random.usize(least..=2)).map(|_| make(random)).collect()
}

fn values(random: &mut Rng, choices: &[&str]) -> Value {
    json!(several(random, 1, |random| *random.choice(choices).unwrap()))
}

fn fields(random: &mut Rng, choices: &[Field]) -> Map<String, Value> {
    let fields = several(random, 1, |random| {
        let (name, choices) = random.choice(choices).unwrap();
        let negated = format!("not{}{}", name[..1].to_uppercase(), &name[1..]);
        (if random.u8(..3) == 0 { negated } else { name.to_string() }, values(random, choices))
    });
    fields.into_iter().collect()
}

fn rule(random: &mut Rng) -> Map<String, Value> {
    let parts = several(random, 1, |random| match random.u8(..3) {
        0 => ("from", several(random, 1, |random| json!({"source": fields(random, SOURCE)}))),
        1 => ("to", several(random, 1, |random| json!({"operation": fields(random, OPERATION)}))),
        _ => {
            let (key, choices) = random.choice(CONDITIONS).unwrap();
            let list = random.choice(["values", "values", "notValues"]).unwrap();
            ("when", vec![json!({"key": key, list: values(random, choices)})])
        }
    });
    parts.into_iter().map(|(name, items)| (name.into(), json!(items))).collect()
}

/// In the notation of fixtures.
pub(super) fn random(random: &mut Rng) -> String {
    let policies = several(random, 1, |random| {
        let action = random.choice(["ALLOW", "ALLOW", "ALLOW", "DENY", "DENY", "AUDIT"]).unwrap();
        let namespace = random.choice(["one", "one", "istio-system"]).unwrap();
        let (name, dry_run) = (random.u32(..), random.u8(..10) == 0);
        let spec = json!({"action": action, "rules": several(random, 1, rule)});
        format!("AuthorizationPolicy {namespace}/p{name} [annotations: {{istio.io/dry-run: '{dry_run}'}}] {spec}\n")
    });
    policies.concat()
}
