//! Which of a virtual host's routes takes a request.

use std::sync::Arc;

use super::{
    request::{Request, query_parameter, split},
    shelves::Shelves,
    texts::Regexes,
};
use crate::{ClaimMatch, Cors, HeaderMatch, PathMatch, RequestMatch, TextMatch, ValueMatch, VirtualHost};

/// Up to here, trying each route is as quick as looking it up.
const FEW_ROUTES: usize = 8;

#[derive(Debug)]
pub struct Router {
    host: Arc<VirtualHost>,
    shelves: Option<Shelves>,
    pub(super) regexes: Regexes,
}

impl Router {
    pub fn new(host: Arc<VirtualHost>) -> Self {
        let shelves = (host.routes.len() > FEW_ROUTES).then(|| Shelves::new(&host.routes));
        Self { host, shelves, regexes: Regexes::default() }
    }

    pub fn host(&self) -> &Arc<VirtualHost> {
        &self.host
    }

    /// The position of the first route that takes the request.
    pub fn find(&self, request: &impl Request) -> Option<usize> {
        let takes = |position: &usize| self.takes(&self.host.routes[*position].matches, request);
        let Some(shelves) = &self.shelves else { return (0..self.host.routes.len()).find(takes) };
        shelves.candidates(request).fold(None, |best, shelf| {
            let positions = shelf.iter().map(|position| *position as usize);
            positions.take_while(|position| best.is_none_or(|best| *position < best)).find(takes).or(best)
        })
    }

    pub fn takes(&self, matches: &RequestMatch, request: &impl Request) -> bool {
        let parameter = |name| query_parameter(request.target(), name);
        self.takes_path(matches, request.target())
            && matches.headers.iter().all(|header| self.takes_header(header, request))
            && matches.query.iter().all(|(name, wanted)| self.regexes.takes_value(wanted, parameter(name)))
            && matches.claims.iter().all(|claim| self.takes_claim(claim, request))
    }

    pub fn allows_origin(&self, cors: &Cors, origin: &str) -> bool {
        cors.origins.iter().any(|wanted| self.regexes.takes(wanted, "*") || self.regexes.takes(wanted, origin))
    }

    /// Whether the request is a preflight that the proxy answers itself.
    pub fn answers_preflight(&self, cors: &Cors, request: &impl Request) -> bool {
        let Some(origin) = request.header("origin").filter(|origin| !origin.is_empty()) else { return false };
        request.header(":method").is_some_and(|method| method == "OPTIONS")
            && request.header("access-control-request-method").is_some()
            && (!cors.forward_unmatched || self.allows_origin(cors, &origin))
    }

    fn takes_path(&self, matches: &RequestMatch, target: &str) -> bool {
        let path = split(target).0;
        let after = |prefix: &str| {
            let (start, rest) = path.split_at_checked(prefix.len())?;
            (start == prefix || matches.ignore_path_case && start.eq_ignore_ascii_case(prefix)).then_some(rest)
        };
        match &matches.path {
            PathMatch::Text(TextMatch::Exact(whole)) => after(whole) == Some(""),
            PathMatch::Text(TextMatch::Prefix(prefix)) => after(prefix).is_some(),
            PathMatch::Text(regex) => self.regexes.takes(regex, path),
            PathMatch::Segments(prefix) => after(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
        }
    }

    fn takes_header(&self, HeaderMatch { name, value, negated }: &HeaderMatch, request: &impl Request) -> bool {
        let found = request.header(name);
        let stand_in = (*negated && *value != ValueMatch::Present).then_some("");
        self.regexes.takes_value(value, found.as_deref().or(stand_in)) != *negated
    }

    fn takes_claim(&self, ClaimMatch { path, value, negated }: &ClaimMatch, request: &impl Request) -> bool {
        let holds = request.claims().get(path).is_some_and(|texts| {
            *value == ValueMatch::Present || texts.iter().any(|text| self.regexes.takes_value(value, Some(text)))
        });
        holds != *negated
    }
}
