//! An authorizer that gets a copy of the request, and says yes with 200.

use ::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use lateen_model::access::{HttpCheck, Pattern};

use super::authorizer::{Decision, PARTIAL_BODY, Question};
use crate::{
    http::{Head, is_framing, joined, value_of},
    record::{Reason, Record, Trouble},
};

const TO_REMOVE: &str = "x-envoy-auth-headers-to-remove";

fn select(headers: &HeaderMap, wanted: &[Pattern], always: &[HeaderName]) -> HeaderMap {
    let is_wanted =
        |name: &HeaderName| always.contains(name) || wanted.iter().any(|it| it.matches_ignoring_case(name.as_str()));
    let chosen = headers.iter().filter(|(name, _)| is_wanted(name) && !is_framing(name));
    chosen.map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub(super) async fn ask(
    question: &Question<'_>,
    check: &HttpCheck,
    record: &Record,
    head: &Head,
) -> Result<Decision, Trouble> {
    let mut copy = Head::new(head.method.clone(), head.authority.clone(), head.target.clone());
    copy.set_target(format!("{}{}", check.path_prefix, head.target))?;
    copy.headers = select(&head.headers, &check.sent_headers, &[header::AUTHORIZATION]);
    for (name, value) in &check.added_headers {
        if let Ok(name) = HeaderName::try_from(name.as_str()) {
            // The caller's own must not stand in for one that comes to nothing.
            copy.headers.remove(&name);
            copy.headers.extend(value_of(value, record).map(|value| (name, value)));
        }
    }
    copy.headers.remove(PARTIAL_BODY);
    if let Some((_, is_whole)) = question.body {
        copy.headers.insert(PARTIAL_BODY, HeaderValue::from_static(if is_whole { "false" } else { "true" }));
    }
    let body = question.body.clone().unwrap_or_default().0;
    copy.headers.insert(header::CONTENT_LENGTH, body.len().into());

    let (answer, _) = question.send(&copy, body).await?;
    match answer.status() {
        StatusCode::OK => {
            let mut changed = Box::new(head.clone());
            changed.headers.extend(select(answer.headers(), &check.to_upstream, &[]));
            for name in joined(answer.headers(), TO_REMOVE).iter().flat_map(|names| names.split(',')) {
                changed.headers.remove(name.trim());
            }
            Ok(Decision::Allowed(Some(changed), select(answer.headers(), &check.to_caller_if_allowed, &[])))
        }
        status if status.is_server_error() => Err(Trouble::from(Reason::BadResponse).because(status.as_u16())),
        status => {
            let wanted =
                if check.to_caller_if_denied.is_empty() { &[Pattern::Any] } else { &check.to_caller_if_denied[..] };
            let mut refusal = question.refusal().with_status(status.as_u16()).with_body(answer.body().clone());
            *refusal.response.headers_mut() =
                select(answer.headers(), wanted, &[header::WWW_AUTHENTICATE, header::LOCATION]);
            Ok(Decision::Refused(refusal))
        }
    }
}
