//! `describe`: what is in effect for a pod or a service, from the model and so also before anything is deployed.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use lateen_api::{Kind, Object, Resource, ResourceId, kube};
use lateen_compile::{
    Compiler, Cx, Settings,
    describe::{self, Outline, PortOutline},
    findings,
};
use lateen_console::report::{Caller, Reference, Section, ServiceQuery};
use lateen_control::pages;
use lateen_survey::{Deployed, Survey, is_gateway};

use crate::{
    pods::{Pod, Target, unknown},
    text::inert,
};

const GATEWAY_LABEL: &str = "gateway.networking.k8s.io/gateway-name";

pub struct Described {
    pub text: String,
    /// False for a pod without a proxy, or a service with such a pod.
    pub is_meshed: bool,
}

/// Without a namespace, the name must be in only one.
pub fn pod(survey: &Survey, settings: Settings, target: &Target, namespace: Option<&str>) -> Result<Described> {
    let deployed = survey.deployed();
    let known: Vec<_> = pods(&deployed).map(facts).collect();
    let chosen = target.choose(&known, namespace).or_else(|missing| {
        // One pod stands in for all of a workload's, which `lateen up` and a StatefulSet number.
        let numbered = target.name.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok());
        let workload = numbered.map(|(name, _)| Target { name: name.into(), ..target.clone() });
        let is_stand_in =
            |it: &&Pod| deployed.stand_ins.keys().any(|id| id.name == it.name && id.namespace == it.namespace);
        workload.and_then(|it| it.choose(&known, namespace).ok()).filter(is_stand_in).ok_or(missing)
    })?;
    let is_chosen = |it: &&Object<kube::Pod>| it.meta.name == chosen.name && it.meta.namespace == chosen.namespace;
    let pod = pods(&deployed).find(is_chosen).context("the pod has gone")?;
    Compiler::new(settings, deployed.resources.clone()).engine().read(|cx| {
        let (mut page, caller) = (Page::new(survey, &deployed), caller(pod));
        let found = describe::pod(cx, &pod.meta.namespace, &pod.meta.name, caller.is_gateway);
        let found = found.context("the mesh's discoverySelectors leave out the pod's namespace")?;
        let is_meshed = caller.is_gateway || !found.guard.modes.is_empty();
        page.pod(pod, is_meshed);
        for (key, ports) in &found.services {
            describe::outline(cx, key).iter().for_each(|outline| page.service(cx, outline, ports, false));
        }
        page.section(&pages::pod_security(&found.guard, caller.is_gateway));
        Ok(Described { text: page.finish(cx), is_meshed })
    })
}

/// `name` is `NAME[.NAMESPACE]`, or a host.
pub fn service(survey: &Survey, settings: Settings, name: &str, namespace: Option<&str>) -> Result<Described> {
    let deployed = survey.deployed();
    Compiler::new(settings, deployed.resources.clone()).engine().read(|cx| {
        let all = describe::outlines(cx);
        let outline = choose(&all, name.split_once('/').map_or(name, |(_, name)| name), namespace)?;
        let mut page = Page::new(survey, &deployed);
        page.service(cx, outline, &describe::ports(cx, &outline.key), true);
        let is_meshed = outline.origin.kind() != Kind::Service.name()
            || describe::guards(cx, &outline.key).iter().all(|guard| !guard.modes.is_empty());
        Ok(Described { text: page.finish(cx), is_meshed })
    })
}

fn choose<'a>(all: &'a [Outline], name: &str, namespace: Option<&str>) -> Result<&'a Outline> {
    let is_within = |it: &Outline| namespace.is_none_or(|namespace| it.key.namespace == namespace);
    let is_named = |it: &&Outline| {
        it.key.host.as_str() == name
            || format!("{}.{}", it.name, it.key.namespace) == name
            || it.name == name && is_within(it)
    };
    let mut found: Vec<_> = all.iter().filter(is_named).collect();
    if found.len() > 1 && found.iter().any(|it| is_within(it)) {
        found.retain(|it| is_within(it));
    }
    match found[..] {
        [only] => Ok(only),
        [one, other, ..] => {
            let (one, other) = (&one.key.namespace, &other.key.namespace);
            anyhow::bail!("`{name}` is in the namespaces `{one}` and `{other}`\n  = help: choose with `-n NAMESPACE`")
        }
        [] => {
            let known = all.iter().map(|it| (it.name.to_string(), it.key.namespace.to_string())).collect();
            Err(match name.split('.').collect::<Vec<_>>()[..] {
                [name, its] if all.iter().any(|it| it.key.namespace == its) => {
                    unknown("service", name, Some(its), &known)
                }
                _ => unknown("service", name, namespace, &known),
            })
        }
    }
}

fn pods(deployed: &Deployed) -> impl Iterator<Item = &Object<kube::Pod>> {
    deployed.resources.iter().filter_map(|it| if let Resource::Pod(pod) = it { Some(&**pod) } else { None })
}

fn facts(Object { meta, spec, .. }: &Object<kube::Pod>) -> Pod {
    let (namespace, name, workload) = (meta.namespace.to_string(), meta.name.to_string(), spec.owner.to_string());
    Pod { namespace, name, workload, is_running: spec.is_ready(), ..Pod::default() }
}

fn caller(Object { meta, .. }: &Object<kube::Pod>) -> Caller {
    let is_gateway = is_gateway(meta) || meta.labels.contains_key(GATEWAY_LABEL);
    Caller { namespace: meta.namespace.to_string(), name: meta.name.to_string(), is_gateway }
}

struct Page<'a> {
    survey: &'a Survey,
    deployed: &'a Deployed,
    lines: Vec<String>,
    cited: BTreeSet<ResourceId>,
}

impl<'a> Page<'a> {
    fn new(survey: &'a Survey, deployed: &'a Deployed) -> Self {
        Self { survey, deployed, lines: Vec::new(), cited: BTreeSet::new() }
    }

    fn pod(&mut self, pod: &Object<kube::Pod>, has_proxy: bool) {
        let (Object { meta, spec, .. }, id) = (pod, ResourceId::new(Kind::Pod, &pod.meta));
        let place = self.place(self.deployed.stand_ins.get(&id).unwrap_or(&id), "");
        self.lines.push(format!("Pod: {}.{}{place}", meta.name, meta.namespace));
        let proxy = match (caller(pod).is_gateway, has_proxy) {
            (true, _) => "gateway",
            (_, true) => "sidecar",
            _ => "none",
        };
        self.lines.extend([format!("   Proxy: {proxy}"), format!("   Service Account: {}", spec.service_account)]);
        let ports: Vec<_> =
            spec.ports.iter().map(|it| format!("{} {}", it.container_port, it.name).trim().to_owned()).collect();
        self.lines.extend((!ports.is_empty()).then(|| format!("   Pod Ports: {}", ports.join(", "))));
    }

    fn service(&mut self, cx: &Cx, outline: &Outline, ports: &[PortOutline], with_security: bool) {
        let Outline { key, name, ready, workloads, origin, .. } = outline;
        self.lines.extend((!self.lines.is_empty()).then(String::new));
        let place = self.cited(&pages::reference(origin)).map(|id| self.place(&id, "")).unwrap_or_default();
        let title = if key.host.as_str() == name { name.to_string() } else { format!("{name}.{}", key.namespace) };
        self.lines.push(format!("Service: {title}{place}"));
        for PortOutline { number, name, protocol, target } in ports {
            let name = if name.is_empty() { String::new() } else { format!("{name} ") };
            self.lines.push(format!("   Port: {name}{number}/{protocol} targets pod port {target}"));
        }
        self.lines.push(format!("   Workloads: {ready} of {workloads} ready"));
        let query = ServiceQuery { namespace: key.namespace.to_string(), host: key.host.to_string(), caller: None };
        let gateways = pods(self.deployed).map(caller).filter(|it| it.is_gateway).collect();
        let sections = pages::service_page(cx, &query, gateways).into_iter().flat_map(|page| page.sections);
        sections.filter(|it| with_security || !it.title.starts_with(pages::SECURITY)).for_each(|it| self.section(&it));
    }

    fn section(&mut self, Section { title, rules }: &Section) {
        self.lines.extend([String::new(), format!("{title}:")].into_iter().filter(|_| !rules.is_empty()));
        for rule in rules {
            self.lines.push(format!("   {}: {}", rule.when, rule.then.join("; ")));
            if let Some(origin @ Reference { kind, namespace, name, field }) = &rule.origin {
                let place = self.cited(origin).map(|id| self.place(&id, field)).unwrap_or_default();
                let field = if field.is_empty() { String::new() } else { format!(", {field}") };
                self.lines.push(format!("      {kind}: {name}.{namespace}{field}{place}"));
            }
        }
    }

    fn cited(&mut self, reference: &Reference) -> Option<ResourceId> {
        let id = reference.candidates().into_iter().find(|id| self.survey.get(id).is_some())?;
        self.cited.insert(id.clone());
        Some(id)
    }

    fn place(&self, id: &ResourceId, field: &str) -> String {
        self.survey.locate(id, field).map(|place| format!(" ({place})")).unwrap_or_default()
    }

    /// With what is amiss in the resources that it names.
    fn finish(mut self, cx: &Cx) -> String {
        let mut warnings = Vec::new();
        for id in &self.cited {
            let errors = self.survey.get(id).into_iter().flat_map(Resource::problems).filter(|it| it.is_error());
            let errors = errors.map(|it| (it.path.to_string(), it.message.clone()));
            let found = findings(cx, id).unwrap_or_default();
            for (field, message) in errors.chain(found.iter().map(|it| (it.field.to_string(), it.message.clone()))) {
                warnings.push(format!("   {id}, {field}{}: {message}", self.place(id, &field)));
            }
        }
        if !warnings.is_empty() {
            self.lines.extend([String::new(), "Warnings:".into()].into_iter().chain(warnings));
        }
        self.lines.iter().map(|line| inert(line) + "\n").collect()
    }
}
