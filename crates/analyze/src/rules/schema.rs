//! What is wrong with a resource by itself.

use lateen_api::{Kind, Problem, Resource, Severity};

use super::unreachable;
use crate::Code;
use crate::mesh::Mesh;
use crate::message::Messages;

pub(super) fn check(mesh: &Mesh, out: &mut Messages) {
    for resource in mesh.survey.resources() {
        for problem in resource.problems() {
            let help = problem.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
            out.add(
                code(resource.kind(), problem),
                &resource.id(),
                &problem.path,
                format!("{}{help}", problem.message),
            );
        }
        if let Resource::VirtualService(routes) = resource {
            unreachable::check(&resource.id(), routes, out);
        }
    }
}

fn code(kind: Kind, problem: &Problem) -> Code {
    // Istio warns of every EnvoyFilter, and users' suppressions count on its code.
    let is_inert = kind.is_inert() && kind != Kind::EnvoyFilter && problem.path.to_string() == "kind";
    match problem.severity {
        Severity::Error if problem.is_unknown_field() => Code::UnknownField,
        Severity::Error if kind.is_istios() => Code::Invalid,
        Severity::Error => Code::InvalidOther,
        Severity::Warning if is_inert => Code::NoEffect,
        Severity::Warning if kind.is_istios() => Code::Doubtful,
        Severity::Warning => Code::DoubtfulOther,
    }
}
