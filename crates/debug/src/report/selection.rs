//! Which pods and containers `--include` and `--exclude` mean.

use std::{collections::BTreeMap, str::FromStr};

use crate::pods::Pod;

/// `NAMESPACES/WORKLOADS/PODS/LABELS/ANNOTATIONS/CONTAINERS`. Each part is a list of patterns with `*`, of which one
/// must match, and may be empty.
#[derive(Clone, Debug)]
pub struct Selection([Vec<String>; 6]);

impl FromStr for Selection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let list = |part: &str| part.split(',').filter(|it| !it.is_empty()).map(String::from).collect();
        let mut parts = text.split('/').map(list);
        let selection = Self(std::array::from_fn(|_| parts.next().unwrap_or_default()));
        match parts.next() {
            None if selection.0[3..5].iter().flatten().all(|it| it.contains('=')) => Ok(selection),
            _ => Err("expected NAMESPACES/WORKLOADS/PODS/KEY=VALUE/KEY=VALUE/CONTAINERS, or a start of that".into()),
        }
    }
}

impl Selection {
    pub(super) fn covers(&self, pod: &Pod, container: &str) -> bool {
        let pairs = |all: &BTreeMap<_, _>| all.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let one = |name: &str| vec![name.to_owned()];
        let facts = [
            one(&pod.namespace),
            one(&pod.workload),
            one(&pod.name),
            pairs(&pod.labels),
            pairs(&pod.annotations),
            one(container),
        ];
        self.0.iter().zip(facts).all(|(patterns, facts): (_, Vec<String>)| {
            patterns.is_empty() || patterns.iter().any(|pattern| facts.iter().any(|fact| fits(pattern, fact)))
        })
    }
}

fn fits(pattern: &str, text: &str) -> bool {
    let regex = format!("(?s)^{}$", regex::escape(pattern).replace(r"\*", ".*"));
    if pattern.contains('*') { regex::Regex::new(&regex).is_ok_and(|it| it.is_match(text)) } else { pattern == text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_that_is_given_must_match() {
        let (namespace, name, workload) = ("shop".into(), "api-7d9-x2".into(), "api".into());
        let pod = Pod { namespace, name, workload, labels: [("version".into(), "v1".into())].into(), ..Pod::default() };
        let covers = |text: &str| text.parse::<Selection>().unwrap().covers(&pod, "istio-proxy");
        assert_eq!(["", "edge,sh*", "shop/api", "//api-*/version=v*", "/////istio-*"].map(covers), [true; 5]);
        assert_eq!(["sho", "shop/web", "///version=v2", "////a=b", "/////discovery"].map(covers), [false; 5]);
        assert!("///version".parse::<Selection>().is_err() && "//////".parse::<Selection>().is_err());
    }
}
