use std::{borrow::Cow, cell::Cell, sync::Arc};

use super::*;
use crate::*;

#[derive(Default)]
struct Call {
    target: String,
    headers: Vec<(&'static str, String)>,
    claims: Claims,
    looks: Cell<usize>,
}

impl Request for Call {
    fn target(&self) -> &str {
        self.looks.set(self.looks.get() + 1);
        &self.target
    }

    fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        self.headers.iter().find(|(it, _)| *it == name).map(|(_, value)| value.into())
    }

    fn claims(&self) -> &Claims {
        &self.claims
    }
}

fn call(target: &str, headers: &[(&'static str, &str)]) -> Call {
    let headers = headers.iter().map(|(name, value)| (*name, value.to_string())).collect();
    Call { target: target.into(), headers, ..Call::default() }
}

fn router(matches: impl IntoIterator<Item = RequestMatch>) -> Router {
    let routes = matches.into_iter().map(|matches| Route { matches, ..Route::new("", Action::status(200)) });
    Router::new(Arc::new(VirtualHost { routes: routes.collect(), ..VirtualHost::default() }))
}

fn by_path(path: PathMatch) -> RequestMatch {
    RequestMatch { path, ..RequestMatch::default() }
}

fn header(name: &str, value: &str, negated: bool) -> HeaderMatch {
    HeaderMatch { name: name.into(), value: ValueMatch::Text(TextMatch::Exact(value.into())), negated }
}

#[test]
fn looking_up_finds_what_trying_each_route_finds() {
    const PATHS: [&str; 8] = ["/", "/a", "/A", "/a/", "/a/b", "/ab", "/b", "/b/a"];
    const REGEXES: [&str; 8] = ["/a.*", "^/ab?", "/a|/b", "/(a|b)/.*", "(?i)/a", "/a{0}b", "/a[(]|/b", "/ab\\Q\\E?"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let router = router((0..20).map(|_| {
            let path = Text::from(PATHS[random.usize(1..8)]);
            let path = match random.u8(..4) {
                0 => PathMatch::Text(TextMatch::Exact(path)),
                1 => PathMatch::Text(TextMatch::Prefix(path)),
                2 => PathMatch::Segments(path.trim_end_matches('/').into()),
                _ => PathMatch::Text(TextMatch::Regex(REGEXES[random.usize(..8)].into())),
            };
            let value = ["1", "2"][random.usize(..2)];
            let headers = random.bool().then(|| header("x", value, random.bool())).into_iter().collect();
            let query = random.bool().then(|| ("q".into(), ValueMatch::Text(TextMatch::Exact(value.into()))));
            RequestMatch {
                headers,
                query: query.into_iter().collect(),
                ignore_path_case: random.bool(),
                ..by_path(path)
            }
        }));
        for path in PATHS {
            let request = call(&format!("{path}?q={}", random.u8(1..4)), &[("x", ["1", "2", "3"][random.usize(..3)])]);
            let first = router.host().routes.iter().position(|route| router.takes(&route.matches, &request));
            assert_eq!(router.find(&request), first, "{}", request.target);
        }
    }
}

#[test]
fn a_route_is_found_among_thousands_without_trying_them() {
    let tenant = |n| RequestMatch { headers: vec![header("x-tenant", &format!("t{n}"), false)], ..Default::default() };
    let prefix = |n| by_path(PathMatch::Segments(format!("/app/{n}").into()));
    let regex = |n| by_path(PathMatch::Text(TextMatch::Regex(format!("/user/{n}/[0-9]+").into())));
    let router = router((0..2000).flat_map(|n| [tenant(n), prefix(n), regex(n)]));
    let cases = [call("/", &[("x-tenant", "t1999")]), call("/app/1999/x", &[]), call("/user/1999/7", &[])];
    for (request, position) in cases.iter().zip(5997..) {
        assert_eq!(router.find(request), Some(position));
        assert!(request.looks.get() < 10);
    }
}

#[test]
fn rewrites_keep_the_query_and_exactly_one_slash() {
    let rewritten = |path, rewrite, target| router([]).rewrite(&rewrite, &by_path(path), target);
    let (segments, new) = (|| PathMatch::Segments("/old".into()), |text: &str| PathRewrite::Segments(text.into()));
    assert_eq!(rewritten(segments(), new("/new/"), "/old/x?a=1"), "/new/x?a=1");
    assert_eq!(rewritten(segments(), new("/"), "/old/x"), "/x");
    assert_eq!(rewritten(segments(), new("/"), "/old"), "/");
    assert_eq!(rewritten(PathMatch::default(), new("/new"), "/x"), "/new/x");
    let regex = PathRewrite::Regex { pattern: "^/(\\w+)/(.*)$".into(), substitution: "/\\2/$1\\1".into() };
    assert_eq!(rewritten(PathMatch::default(), regex, "/a/b?c"), "/b/$1a?c");
}

#[test]
fn a_redirect_drops_the_old_schemes_own_port() {
    let location = |authority, port| {
        let redirect = Redirect { status: 301, scheme: Some("https".into()), authority: None, port, path: None };
        let request = call("/a?b", &[(":scheme", "http"), (":authority", authority)]);
        router([]).location(&redirect, &RequestMatch::default(), &request)
    };
    assert_eq!(location("shop:80", RedirectPort::Implied), "https://shop/a?b");
    assert_eq!(location("shop:8080", RedirectPort::Implied), "https://shop:8080/a?b");
    assert_eq!(location("[::1]:8080", RedirectPort::Number(8443)), "https://[::1]:8443/a?b");
}

#[test]
fn the_closest_chain_is_not_passed_over_for_failing_a_later_field() {
    let chain = |port, transport| Chain {
        matches: ChainMatch { port, transport: Some(transport), ..ChainMatch::default() },
        ..Chain::new("", Handler::close())
    };
    let listener = Listener {
        name: Text::default(),
        direction: Direction::Inbound,
        address: Address::parse("0.0.0.0"),
        alternates: Vec::new(),
        port: 15006,
        binding: Binding::Socket,
        chains: vec![chain(None, Transport::Plain), chain(Some(80), Transport::Tls)],
        fallback: None,
        sniff_timeout: None,
        proxy_protocol: false,
    };
    let choice = |port, opening| listener.choose(Arrival { destination: ([10, 0, 0, 1], port).into(), opening });
    let tls = Opening::Tls { server_name: None, announced: None };
    assert_eq!(choice(80, &tls), Some(1));
    assert_eq!(choice(80, &Opening::Other), None);
    // Nothing on the other ports asks for a handshake, so none is looked for.
    assert_eq!(choice(81, &tls), Some(0));
}
