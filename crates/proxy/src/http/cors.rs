//! Cross-origin resource sharing.

use ::http::{HeaderMap, HeaderValue, header};
use lateen_model::{Cors, Route, Text, evaluate::Router};

use super::{Head, Local, headers};
use crate::record::Reason;

/// Answers a preflight, or gives the headers that the upstream's response is to have.
pub(super) fn apply(router: &Router, route: &Route, cors: &Cors, head: &Head) -> Result<HeaderMap, Local> {
    let mut granted = HeaderMap::new();
    let Some(origin) = head.headers.get(header::ORIGIN).filter(|origin| !origin.is_empty()) else { return Ok(granted) };
    let is_allowed = router.allows_origin(cors, &headers::text(origin));
    if is_allowed {
        granted.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        if cors.credentials {
            granted.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
        }
        grant(&mut granted, header::ACCESS_CONTROL_EXPOSE_HEADERS, &cors.exposed, None);
    }
    if !router.answers_preflight(cors, head) {
        return Ok(granted);
    }
    if is_allowed {
        let asked_method = head.headers.get(header::ACCESS_CONTROL_REQUEST_METHOD);
        let asked_headers = head.headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS);
        grant(&mut granted, header::ACCESS_CONTROL_ALLOW_METHODS, &cors.methods, asked_method);
        grant(&mut granted, header::ACCESS_CONTROL_ALLOW_HEADERS, &cors.headers, asked_headers);
        granted.extend(cors.max_age.map(|age| (header::ACCESS_CONTROL_MAX_AGE, age.as_secs().into())));
    }
    let mut answer = Local::from(Reason::Preflight.by(route.origin.clone()));
    *answer.response.headers_mut() = granted;
    Err(answer)
}

/// Browsers take `*` literally in a request with credentials, so it is answered with what was asked for.
fn grant(granted: &mut HeaderMap, name: header::HeaderName, list: &[Text], asked: Option<&HeaderValue>) {
    match (list, asked) {
        ([], _) => {}
        ([any], Some(asked)) if any == "*" => drop(granted.insert(name, asked.clone())),
        _ => headers::set(granted, name, list.join(",")),
    }
}
