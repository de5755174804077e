//! Narrows a long list of routes to the few that could take a request.
//!
//! Each route is filed under one thing that it demands: the start of the path, or the value of a header or a query
//! parameter, whichever the fewest other routes demand too.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::StrExt;

use super::request::{Request, query_parameter, split};
use crate::{PathMatch, RequestMatch, Route, Text, TextMatch, ValueMatch};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// So many bytes of the path, in lower case.
    PathStart(usize),
    Header(Text),
    Parameter(Text),
}

#[derive(Debug, Default)]
pub(super) struct Shelves(BTreeMap<Place, BTreeMap<Text, Vec<u32>>>);

impl Shelves {
    pub(super) fn new(routes: &[Route]) -> Self {
        let mut popularity = BTreeMap::<_, usize>::new();
        for demand in routes.iter().flat_map(|route| demands(&route.matches)) {
            *popularity.entry(demand).or_default() += 1;
        }
        let mut shelves = Self::default();
        for (route, position) in routes.iter().zip(0..) {
            let rarest = demands(&route.matches).min_by_key(|demand| popularity.get(demand));
            if let Some((place, value)) = rarest {
                shelves.0.entry(place).or_default().entry(value).or_default().push(position);
            }
        }
        shelves
    }

    /// Lists of positions, each in ascending order.
    pub(super) fn candidates<'a>(&'a self, request: &'a impl Request) -> impl Iterator<Item = &'a [u32]> {
        let path = split(request.target()).0.to_ascii_lowercase();
        self.0.iter().filter_map(move |(place, shelf)| {
            let found = match place {
                Place::PathStart(length) => shelf.get(path.get(..*length)?),
                Place::Header(name) => shelf.get(&*request.header(name)?),
                Place::Parameter(name) => shelf.get(query_parameter(request.target(), name)?),
            };
            found.map(Vec::as_slice)
        })
    }
}

/// There is always one, since every path starts with the empty text.
fn demands(matches: &RequestMatch) -> impl Iterator<Item = (Place, Text)> {
    let start = match &matches.path {
        PathMatch::Text(TextMatch::Exact(path) | TextMatch::Prefix(path)) | PathMatch::Segments(path) => split(path).0,
        PathMatch::Text(TextMatch::Regex(pattern)) => literal_start(pattern),
    };
    let exact = |value: &ValueMatch| match value {
        ValueMatch::Text(TextMatch::Exact(value)) => Some(value.clone()),
        _ => None,
    };
    let headers = matches.headers.iter().filter(|header| !header.negated);
    let headers = headers.filter_map(|header| Some((Place::Header(header.name.clone()), exact(&header.value)?)));
    let query = matches.query.iter().filter_map(|(name, value)| Some((Place::Parameter(name.clone()), exact(value)?)));
    let path = (Place::PathStart(start.len()), start.to_ascii_lowercase_smolstr());
    [path].into_iter().chain(headers).chain(query).collect::<BTreeSet<_>>().into_iter()
}

/// Something that every match of the pattern starts with.
fn literal_start(pattern: &str) -> &str {
    let pattern = pattern.strip_prefix('^').unwrap_or(pattern);
    let end = pattern.find(|letter: char| !letter.is_ascii_alphanumeric() && !"/-_".contains(letter));
    let (literal, rest) = pattern.split_at(end.unwrap_or(pattern.len()));
    // An escape or a flag can hide a repetition that follows it.
    let is_last_optional = rest.starts_with(['*', '?', '{', '\\']) || rest.starts_with("(?");
    if has_outer_alternative(rest) { "" } else { &literal[..literal.len().saturating_sub(is_last_optional.into())] }
}

/// Errs toward yes wherever a parenthesis might not be one.
fn has_outer_alternative(pattern: &str) -> bool {
    let is_tricky = pattern.contains("\\(") || pattern.contains("\\Q") || pattern.contains('[');
    let mut depth = 0;
    pattern.chars().any(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == '|' && (depth <= 0 || is_tricky)
    })
}
