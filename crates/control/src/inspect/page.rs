//! What is in effect for a service or a pod, in words.

use std::rc::Rc;

use lateen_compile::{
    Claims, Cx, Proxy, Role,
    describe::{self, Calls, Guard, Outline},
    identify,
};
use lateen_console::report::{Caller, Rule, Section, Service, ServicePage, ServiceQuery};
use lateen_model::{Host, ServiceKey};

use super::phrases;
pub use super::phrases::reference;

/// What the title of each section about a workload's own policies starts with.
pub const SECURITY: &str = "Security";

pub(crate) fn services(cx: &Cx) -> Vec<Service> {
    describe::outlines(cx).into_iter().map(service).collect()
}

fn service(Outline { key, name, ports, workloads, ready, origin }: Outline) -> Service {
    let (host, namespace) = (key.host.to_string(), key.namespace.to_string());
    Service { host, name: name.into(), namespace, ports, workloads, ready, origin: reference(&origin) }
}

/// Unless the query names a caller, it has the routes of sidecars and those of the `gateways`.
pub fn service_page(cx: &Cx, query: &ServiceQuery, gateways: Vec<Caller>) -> Option<ServicePage> {
    let key = ServiceKey { namespace: query.namespace.as_str().into(), host: Host::new(&query.host) };
    let outline = describe::outline(cx, &key)?;
    let of = |caller: Caller| {
        let calls = describe::calls(cx, Some(proxy(cx, &caller)?), &key);
        Some((format!("the {} {}", if caller.is_gateway { "gateway" } else { "pod" }, caller.name), calls))
    };
    let (first, others) = match query.caller.as_deref().and_then(Caller::parse).and_then(of) {
        Some(chosen) => (chosen, Vec::new()),
        None => ((format!("sidecars in {}", key.namespace), describe::calls(cx, None, &key)), gateways),
    };
    let mut sections = vec![routes(&first.0, &first.1)];
    for section in others.into_iter().filter_map(of).map(|(place, calls)| routes(&place, &calls)) {
        // A gateway's pods all have the same.
        if !sections.iter().any(|known| known.rules == section.rules) {
            sections.push(section);
        }
    }
    sections.push(Section {
        title: "Connections".into(),
        rules: first.1.upstreams.iter().map(phrases::upstream).collect(),
    });
    sections.extend(describe::guards(cx, &key).iter().map(|guard| security(guard, outline.workloads)));
    sections.retain(|section| !section.rules.is_empty());
    Some(ServicePage { service: service(outline), sections })
}

fn proxy(cx: &Cx, Caller { namespace, name, is_gateway }: &Caller) -> Option<Rc<Proxy>> {
    let role = if *is_gateway { Role::Gateway } else { Role::Sidecar };
    let claims = Claims { role, native: true, namespace: namespace.into(), name: name.into(), ..Claims::default() };
    identify(cx, &claims).ok().map(Rc::new)
}

fn routes(place: &str, calls: &Calls) -> Section {
    let http = calls.routes.iter().flat_map(|(host, routes)| routes.iter().map(|route| phrases::route(host, route)));
    let tcp = calls.streams.iter().map(|(port, forward, origin)| phrases::stream(*port, forward, origin));
    Section { title: format!("Routes at {place}"), rules: http.chain(tcp).collect() }
}

pub fn pod_security(guard: &Guard, is_gateway: bool) -> Section {
    match is_gateway {
        true => {
            Section { title: SECURITY.into(), rules: guard.access.iter().flat_map(|it| phrases::access(it)).collect() }
        }
        false => security(guard, guard.workloads),
    }
}

fn security(guard: &Guard, workloads: usize) -> Section {
    let title = match guard.workloads {
        count if count == workloads => SECURITY.into(),
        count => format!("{SECURITY} of {count} of its {workloads} workloads"),
    };
    let mut rules: Vec<_> =
        guard.modes.iter().map(|(port, mode, origin)| phrases::mode(*port, *mode, origin.as_ref())).collect();
    if rules.is_empty() {
        rules.push(Rule {
            when: "Any call".into(),
            then: vec!["There is no proxy to check it".into()],
            ..Rule::default()
        });
    }
    rules.extend(guard.access.iter().flat_map(|access| phrases::access(access)));
    Section { title, rules }
}
