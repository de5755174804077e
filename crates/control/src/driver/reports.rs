//! What the compiler's thread knows, for the console.

use std::{collections::BTreeMap, net::IpAddr};

use lateen_compile::{Code, Role};
use lateen_console::report::{
    Caller, Diagnostic, Diagnostics, Proxy, Reference, Service, ServicePage, ServiceQuery, Sync,
};
use lateen_xds::Receipt;

use super::{Driver, Stream};
use crate::inspect;

/// A proxy with the state that it has if it still owes its receipt.
pub(crate) struct Asked(Proxy, Option<Receipt>);

impl Asked {
    pub(crate) fn conclude(self) -> Proxy {
        let Self(proxy, receipt) = self;
        if receipt.is_some_and(|receipt| !receipt.is_owed()) { Proxy { sync: Sync::Synced, ..proxy } } else { proxy }
    }
}

impl Stream {
    fn caller(&self) -> Option<Caller> {
        let (namespace, name) = (self.claims.namespace.to_string(), self.claims.name.to_string());
        let has_proxy = self.view.is_some() && matches!(self.claims.role, Role::Sidecar | Role::Gateway);
        has_proxy.then_some(Caller { namespace, name, is_gateway: self.claims.role == Role::Gateway })
    }

    fn ask(&self) -> Asked {
        let sync = match (&self.view, &self.rejection) {
            (None, _) => Sync::Waiting,
            (_, Some(reason)) => Sync::Rejected { reason: reason.clone() },
            _ => Sync::Pending,
        };
        let (role, program) = match (self.claims.role, if self.claims.native { "native" } else { "Envoy" }) {
            (Role::Sidecar, program) => ("sidecar", program),
            (Role::Gateway, program) => ("gateway", program),
            (Role::Waypoint, program) => ("waypoint", program),
            (Role::Node, _) => ("node", if self.claims.native { "native" } else { "ztunnel" }),
            (Role::Grpc, _) => ("proxyless", "gRPC"),
        };
        let proxy = Proxy {
            namespace: self.claims.namespace.to_string(),
            name: self.claims.name.to_string(),
            role: role.into(),
            program: program.into(),
            address: self.address.to_string(),
            sync,
        };
        Asked(proxy, self.view.as_ref().map(|_| self.feed.receipt()))
    }
}

impl Driver {
    pub(crate) fn services(&mut self) -> Vec<Service> {
        self.mesh.read(inspect::services)
    }

    pub(crate) fn service(&mut self, query: &ServiceQuery) -> Option<ServicePage> {
        let gateways = self.reporters().into_keys().filter(|caller| caller.is_gateway).collect();
        self.mesh.read(|cx| inspect::service_page(cx, query, gateways))
    }

    pub(crate) fn proxies(&mut self) -> Vec<Asked> {
        self.streams.values().map(Stream::ask).collect()
    }

    /// Each with the address that it connected from, never one that it only claims.
    pub(crate) fn reporters(&mut self) -> BTreeMap<Caller, IpAddr> {
        self.streams.values().filter_map(|stream| Some((stream.caller()?, stream.address))).collect()
    }

    pub(crate) fn diagnostics(&self) -> Diagnostics {
        let problems = self.mesh.flawed().flat_map(|(id, resource)| {
            resource.problems().iter().map(move |it| Diagnostic {
                is_error: it.is_error(),
                code: if it.is_error() { "Invalid" } else { "Warning" }.into(),
                message: it.help.iter().fold(it.message.clone(), |message, help| format!("{message}; {help}")),
                origin: Reference::new(id, &it.path),
            })
        });
        let findings = self.findings.iter().flat_map(|(id, found)| {
            found.iter().map(move |it| Diagnostic {
                is_error: matches!(it.code, Code::Unresolved | Code::Ignored),
                code: format!("{:?}", it.code),
                message: it.message.clone(),
                origin: Reference::new(id, &it.field),
            })
        });
        let mut notes: Vec<_> = problems.chain(findings).collect();
        notes.sort_by_key(|note| !note.is_error);
        Diagnostics { notes, broken_files: self.metrics.broken_files.get().unsigned_abs() as usize }
    }
}
