//! Messages that the user does not want.

use std::str::FromStr;

use lateen_api::{Meta, ResourceId};

use crate::{Code, NEVER_REPORTED};

const ANNOTATION: &str = "galley.istio.io/analyze-suppress";

pub(crate) fn is_annotated(meta: &Meta, code: Code) -> bool {
    let mut listed = meta.annotations.get(ANNOTATION).into_iter().flat_map(|codes| codes.split(','));
    listed.any(|listed| ["*", code.id()].contains(&listed.trim()))
}

/// `CODE=KIND NAME.NAMESPACE`, where `*` stands for any text.
#[derive(Clone, Debug)]
pub struct Suppression {
    pub code: String,
    resource: String,
}

impl FromStr for Suppression {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (code, resource) = text.split_once('=').ok_or("write it like `IST0102=Namespace shop`")?;
        Ok(Self { code: code.trim().into(), resource: resource.trim().into() })
    }
}

impl Suppression {
    pub fn has_known_code(&self) -> bool {
        let others = NEVER_REPORTED.iter().flat_map(|(codes, _)| codes.iter().copied());
        Code::ALL.iter().map(|code| code.id()).chain(others).any(|code| matches(&self.code, code))
    }

    /// `kind` is as written. The resource may also be named as messages name it.
    pub fn covers(&self, code: Code, kind: &str, ResourceId { namespace, name, .. }: &ResourceId) -> bool {
        let is_named = |form: String| matches(&self.resource, &form);
        matches(&self.code, code.id())
            && (is_named(format!("{kind} {name}.{namespace}"))
                || is_named(format!("{kind} {namespace}/{name}"))
                || ["", "default"].contains(&namespace.as_str()) && is_named(format!("{kind} {name}")))
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use lateen_api::Kind;

    use super::*;

    #[test]
    fn a_resource_is_named_in_either_order_or_by_a_pattern() {
        let id = ResourceId { kind: Kind::Pod, namespace: "shop".into(), name: "web-1".into() };
        let covers = |text: &str| text.parse::<Suppression>().unwrap().covers(Code::PodWithoutProxy, "Pod", &id);
        for text in ["IST0103=Pod web-1.shop", "IST0103=Pod shop/web-1", "IST0103=Pod w*-*.shop", "IST*=*"] {
            assert!(covers(text), "{text}");
        }
        for text in ["IST0102=*", "IST0103=Pod web-1", "IST0103=Pod *.other", "IST0103=Pod web-1*1.shop"] {
            assert!(!covers(text), "{text}");
        }
    }
}
