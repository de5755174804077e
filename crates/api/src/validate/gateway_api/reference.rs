use crate::check::{Checker, Flaw, Verdict, ensure, if_set, if_some, names, numbers};
use crate::gateway_api::*;
use crate::{FieldPath, Text};

pub(super) fn group_and_kind(c: &mut Checker, at: &FieldPath, group: &str, kind: &str) {
    c.field(at, "group", if_set(group, names::subdomain));
    let is_kind = names::label(kind).is_ok() && kind.starts_with(|first: char| first.is_ascii_alphabetic());
    c.field(at, "kind", ensure(is_kind, || Flaw::not(kind, "a kind")));
}

pub(super) fn object_name(name: &str) -> Verdict {
    numbers::length(name, 1..=253)
}

fn object(c: &mut Checker, at: &FieldPath, group: &str, kind: &str, namespace: &Option<Text>, name: &str) {
    group_and_kind(c, at, group, kind);
    c.field(at, "namespace", if_some(namespace.as_deref(), names::kube_label));
    c.field(at, "name", object_name(name));
}

pub(super) fn object_ref(c: &mut Checker, at: &FieldPath, to: &ObjectRef) {
    object(c, at, &to.group, &to.kind, &to.namespace, &to.name);
}

pub(super) fn secret_ref(c: &mut Checker, at: &FieldPath, to: &SecretRef) {
    object(c, at, &to.group, &to.kind, &to.namespace, &to.name);
}

pub(super) fn local_ref(c: &mut Checker, at: &FieldPath, to: &LocalObjectRef) {
    object(c, at, &to.group, &to.kind, &None, &to.name);
}

fn backend_port(c: &mut Checker, at: &FieldPath, group: &str, kind: &str, port: Option<u16>) {
    c.require(port.is_some() || (group, kind) != ("", "Service"), at, "port", "a reference to a Service needs a port");
    c.field(at, "port", if_some(port, numbers::port));
}

pub(super) fn backend_object_ref(c: &mut Checker, at: &FieldPath, to: &BackendObjectRef) {
    object(c, at, &to.group, &to.kind, &to.namespace, &to.name);
    backend_port(c, at, &to.group, &to.kind, to.port);
}

pub(super) fn backend_ref(c: &mut Checker, at: &FieldPath, to: &BackendRef) {
    object(c, at, &to.group, &to.kind, &to.namespace, &to.name);
    backend_port(c, at, &to.group, &to.kind, to.port);
    c.field(at, "weight", numbers::within(to.weight, 0..=1_000_000));
}

pub(super) fn parent_refs(c: &mut Checker, at: &FieldPath, parents: &[ParentRef]) {
    let is_same = |a: &ParentRef, b: &ParentRef| {
        (&a.group, &a.kind, &a.namespace, &a.name) == (&b.group, &b.kind, &b.namespace, &b.name)
    };
    c.at_most(at, "parentRefs", parents, 32);
    c.each(at, "parentRefs", parents, |c, at, parent| {
        object(c, at, &parent.group, &parent.kind, &parent.namespace, &parent.name);
        c.field(at, "sectionName", if_some(parent.section_name.as_deref(), names::subdomain));
        c.field(at, "port", if_some(parent.port, numbers::port));
        let has_sections = parents.iter().take(32).any(|other| is_same(other, parent) && other.section_name.is_some());
        let message = "another reference to this parent has a `sectionName`, so this one needs one too";
        c.require(parent.section_name.is_some() || !has_sections, at, "sectionName", message);
    });
    // The experimental channel lets references differ by port alone.
    c.unique(at, "parentRefs", parents, "parent and section", |parent| {
        Some((&parent.group, &parent.kind, &parent.namespace, &parent.name, &parent.section_name, parent.port))
    });
}

pub(crate) fn reference_grant(c: &mut Checker, at: &FieldPath, grant: &ReferenceGrant) {
    c.require(!grant.from.is_empty(), at, "from", "a grant needs at least one source");
    c.at_most(at, "from", &grant.from, 16);
    c.each(at, "from", &grant.from, |c, at, from| {
        group_and_kind(c, at, &from.group, &from.kind);
        c.field(at, "namespace", names::kube_label(&from.namespace));
    });
    c.require(!grant.to.is_empty(), at, "to", "a grant needs at least one target");
    c.at_most(at, "to", &grant.to, 16);
    c.each(at, "to", &grant.to, |c, at, to| {
        group_and_kind(c, at, &to.group, &to.kind);
        c.field(at, "name", if_some(to.name.as_deref(), object_name));
    });
}
