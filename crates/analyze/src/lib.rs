//! Finds what is wrong with a mesh's resources, under Istio's codes and our own. No I/O. `docs/analyze.md` describes it.
//!
//! What a resource means is `compile`'s to say: a rule asks `lateen_compile::inspect`. A rule reads through indexes,
//! never through all pairs of resources.

mod codes;
mod injectors;
mod mesh;
mod message;
mod pods;
mod rules;
mod suppress;

pub use codes::{Code, Level, NEVER_REPORTED};
pub use injectors::{InjectorVerdict, check_injection};
use lateen_survey::Survey;
pub use message::Message;
pub use rules::{ANALYZERS, Analyzer};
pub use suppress::Suppression;

/// Kubernetes' own, where nothing is injected.
const SYSTEM_NAMESPACES: [&str; 4] = ["kube-node-lease", "kube-public", "kube-system", "local-path-storage"];

/// The gravest first, then by code and resource. What a resource's annotation suppresses is left out.
pub fn analyze(survey: &Survey) -> Vec<Message> {
    let mesh = mesh::Mesh::new(survey);
    let mut messages = message::Messages::default();
    for analyzer in ANALYZERS {
        messages.analyzer = analyzer.name;
        (analyzer.run)(&mesh, &mut messages);
    }
    let mut messages = messages.into_sorted();
    messages.retain(|message| {
        survey.entry(&message.resource).is_some_and(|entry| {
            let is_kubernetes_own = entry.file.is_none() && SYSTEM_NAMESPACES.contains(&message.namespace());
            !is_kubernetes_own && !suppress::is_annotated(entry.resource.meta(), message.code)
        })
    });
    messages
}
