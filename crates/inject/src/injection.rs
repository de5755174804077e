//! One pod's injection, step by step.

use lateen_api::mesh::InterceptionMode;
use serde_json::{Map, Value, json};

use crate::annotations::Annotations;
use crate::capture::Account;
use crate::container::{INIT, PROXY, VALIDATION};
use crate::environment::NETWORK_LABEL;
use crate::owner::Owner;
use crate::pod::{Named, Pod, add_if_absent};
use crate::proxy::{Placement, Program, Proxy};
use crate::record::{self, AUTO_IMAGE, Record};
use crate::templates::{self, Choice, Template};
use crate::{Caller, Injector, Refusal, Surroundings, decision, environment, grpc, metrics, probes, stopping};

const REWRITE_PROBES: &str = "sidecar.istio.io/rewriteAppHTTPProbers";

struct Injection<'a> {
    injector: &'a Injector,
    surroundings: &'a Surroundings,
    pod: &'a mut Pod,
    annotations: Annotations,
    /// What the patches say of the injected containers.
    patches: Vec<Named>,
    /// The API server has filled in defaults since the pod's own `istio-proxy` was written.
    has_defaults: bool,
    record: Record,
}

/// Returns the warnings.
pub(crate) fn run(
    injector: &Injector,
    pod: &mut Pod,
    owner: &Owner,
    surroundings: &Surroundings,
    caller: Caller,
) -> Result<Vec<String>, Refusal> {
    let values = &injector.values;
    let undone = record::undo(pod)?;
    pod.metadata.annotations.extend(values.sidecar_injector_webhook.injected_annotations.clone());
    let choice = Choice::of_pod(pod, &values.sidecar_injector_webhook)?;
    let patches = choice.patch(pod)?;
    let annotations = Annotations::new(pod.metadata.annotations.clone());
    let has_defaults = caller == Caller::Webhook && !undone.was_injected;
    let mut injection =
        Injection { injector, surroundings, pod, annotations, patches, has_defaults, record: Record::default() };
    match choice.template {
        Some(Template::GrpcSimple) => grpc::bootstrap_in_plaintext(injection.pod, &surroundings.namespace, values),
        Some(template) => injection.add_proxy(template, owner)?,
        None => {}
    }
    undone.keep_mounted_volumes(injection.pod);
    Ok(injection.finish())
}

impl Injection<'_> {
    fn add_proxy(&mut self, template: Template, owner: &Owner) -> Result<(), Refusal> {
        let Injector { values, mesh, traffic } = self.injector;
        // Labels come first, since a ProxyConfig may select by them.
        self.describe(template, owner);
        let config = mesh.config_for(&self.pod.metadata.labels, &mut self.annotations, self.surroundings, values)?;
        let proxy = Proxy::plan(template, self.pod, &mut self.annotations, self.surroundings, config, values)?;
        let env = environment::of(&proxy, self.pod, owner, &self.surroundings.namespace, &mesh.settings.trust_domain);
        let (container, volumes) = proxy.build(env, &mut self.annotations)?;
        let mut container = self.customize(container, proxy.placement == Placement::Init);

        let mut init = None;
        if proxy.captures() {
            if proxy.mode == InterceptionMode::Tproxy {
                // Only root gets the capability that it needs, whatever an override says.
                container.merge(&Named::new(json!({"securityContext": {"runAsUser": 0, "runAsNonRoot": false}})));
            }
            let account = Account::of(&container)?;
            // What a pod says of the container that it does not get must not stay behind as one of its own.
            let unused = if values.pilot.cni.enabled { INIT } else { VALIDATION };
            if self.pod.take_container(unused).is_some() {
                self.annotations.warn(format!("`{unused}` has no effect with this mesh's `pilot.cni.enabled`"));
            }
            account.warnings(self.pod).for_each(|warning| self.annotations.warn(warning));
            let capture = traffic.of_pod(&mut self.annotations)?.container(&proxy, account, &mesh.settings);
            init = Some(self.customize(Named::new(capture), true));
        }
        self.adapt_application(&proxy, &mut container)?;
        self.place(container, init, proxy.placement);
        self.add_volumes_and_secrets(volumes);
        Ok(())
    }

    fn describe(&mut self, template: Template, owner: &Owner) {
        owner.label_canonically(self.pod);
        let network = &self.injector.values.global.network;
        let first = self.pod.applications().next().map(|container| container.name().into());
        let metadata = &mut self.pod.metadata;
        if template == Template::Sidecar {
            metadata.labels.entry("security.istio.io/tlsMode".into()).or_insert("istio".into());
        }
        if !network.is_empty() {
            metadata.labels.entry(NETWORK_LABEL.into()).or_insert(network.clone());
        }
        for key in ["kubectl.kubernetes.io/default-container", "kubectl.kubernetes.io/default-logs-container"] {
            if let Some(name) = first.clone() {
                metadata.annotations.entry(key.into()).or_insert(name);
            }
        }
    }

    /// Lays the patches over an injected container, and then the pod's own container of that name.
    fn customize(&mut self, mut container: Named, is_init: bool) -> Named {
        let (name, standard) = (container.name().to_owned(), container.clone());
        self.patches.iter().filter(|patch| patch.name() == name).for_each(|patch| container.merge(patch));
        if let Some(mut written) = self.pod.take_container(&name) {
            if written.get("/image") == AUTO_IMAGE {
                written.remove("image");
                // The API server pulls an image without a tag always, and took `auto` for one.
                if self.has_defaults && written.get("/imagePullPolicy") == "Always" {
                    written.remove("imagePullPolicy");
                }
            }
            container.merge(&written);
            let overrides = &mut self.record.overrides;
            if is_init { &mut overrides.init_containers } else { &mut overrides.containers }.push(written);
        }
        misfits(&container, &standard).for_each(|warning| self.annotations.warn(warning));
        container
    }

    /// The pod does not hold the proxy yet.
    fn adapt_application(&mut self, proxy: &Proxy<'_>, container: &mut Named) -> Result<(), Refusal> {
        let Injector { values, mesh, .. } = self.injector;
        match proxy.program {
            Program::Proxyless => grpc::share_agent(self.pod),
            // The agent reads them.
            Program::Envoy => ["Prefixes", "Suffixes", "Regexps"]
                .iter()
                .for_each(|kind| self.annotations.accept(&format!("sidecar.istio.io/statsInclusion{kind}"))),
            Program::Native => {}
        }
        if proxy.is_gateway {
            allow_low_ports(self.pod);
        } else if proxy.config.read.proxy_metadata.get("ISTIO_META_ENABLE_HBONE").is_some_and(|on| on == "true") {
            self.pod.metadata.labels.entry("networking.istio.io/tunnel".into()).or_insert("http".into());
        }
        let rewrites = self.annotations.switch(REWRITE_PROBES)?;
        let rewrites = rewrites.unwrap_or(values.sidecar_injector_webhook.rewrite_app_http_probe);
        let holds = self.annotations.switch(stopping::ANNOTATION)?.unwrap_or(rewrites);
        let Some(port) = proxy.status_port() else { return Ok(()) };
        if proxy.captures() && rewrites {
            probes::rewrite(self.pod, container, port, proxy.placement == Placement::Init);
        }
        if proxy.captures() && holds {
            stopping::hold(self.pod, port);
        }
        metrics::merge(self.pod, container, &mut self.annotations, port, mesh.settings.enable_prometheus_merge)
    }

    /// Behind a native sidecar, the pod's init containers are in the mesh. Otherwise they run before any capture,
    /// unless that is the CNI plugin's.
    fn place(&mut self, proxy: Named, init: Option<Named>, placement: Placement) {
        let (spec, status) = (&mut self.pod.spec, &mut self.record.status);
        if let Some(init) = &init {
            status.init_containers.push(init.name());
        }
        if placement == Placement::Init {
            status.init_containers.push(PROXY);
            spec.init_containers.splice(..0, init.into_iter().chain([proxy]));
        } else {
            status.containers.push(PROXY);
            let is_check = init.as_ref().is_some_and(|init| init.name() == VALIDATION);
            let position = if is_check { 0 } else { spec.init_containers.len() };
            spec.init_containers.splice(position..position, init);
            spec.containers.insert(if placement == Placement::First { 0 } else { spec.containers.len() }, proxy);
        }
    }

    /// A volume that the pod has already stays its own.
    fn add_volumes_and_secrets(&mut self, volumes: Vec<Named>) {
        let (spec, status) = (&mut self.pod.spec, &mut self.record.status);
        for volume in volumes {
            if add_if_absent(&mut spec.volumes, volume.clone()) {
                status.volumes.push(volume.name());
            }
        }
        for name in &self.injector.values.global.image_pull_secrets {
            add_if_absent(&mut spec.image_pull_secrets, Named::new(json!({"name": name})));
            status.image_pull_secrets.push(name);
        }
    }

    fn finish(mut self) -> Vec<String> {
        // A label of this name may hold a tag, and so is left alone.
        self.record.status.revision = self.injector.revision().into();
        self.pod.annotate(decision::REVISION, self.injector.revision());
        self.record.write(self.pod);
        if let Some(wish) = decision::written_wish(self.pod).filter(|wish| !["true", ""].contains(wish)) {
            let key = decision::INJECT;
            self.annotations.warn(format!("`{key}` is {wish:?}, which has no effect; use \"true\" or \"false\""));
        }
        [decision::INJECT, templates::ANNOTATION].iter().for_each(|key| self.annotations.accept(key));
        self.annotations.into_warnings()
    }
}

/// Overrides that were written for Istio's image, which has a shell and other arguments.
fn misfits(container: &Named, standard: &Named) -> impl Iterator<Item = String> {
    let hooks = ["/command", "/lifecycle/postStart/exec/command", "/lifecycle/preStop/exec/command"];
    let programs = hooks.into_iter().filter_map(|pointer| container.get(pointer)[0].as_str());
    let missing =
        programs.filter(|program| !["lateen", "envoy"].contains(&program.rsplit('/').next().unwrap_or_default()));
    let missing = missing.map(|program| format!("runs {program:?}, which lateen's images do not have"));
    let arguments = (container.get("/args") != standard.get("/args")).then(|| "has `args` in place of lateen's".into());
    let has_our_image = container.get("/image") == standard.get("/image");
    missing
        .chain(arguments)
        .filter(move |_| has_our_image)
        .map(|finding: String| format!("`{}` {finding}", container.name()))
}

/// A gateway listens on 80 and 443 without being root.
fn allow_low_ports(pod: &mut Pod) {
    let context = pod.spec.rest.entry("securityContext").or_insert(Value::Null);
    if context.is_null() {
        *context = Map::new().into();
    }
    if let Value::Object(context) = context {
        context.entry("sysctls").or_insert(json!([{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}]));
    }
}
