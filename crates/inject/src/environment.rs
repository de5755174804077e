//! The proxy's environment variables. `docs/agent.md` says what each means.

use lateen_handoff::proxy_config;

use crate::container::Variable;
use crate::owner::Owner;
use crate::pod::Pod;
use crate::proxy::{Program, Proxy};
use crate::volumes::{BOOTSTRAP, DATA};

pub(crate) const NETWORK_LABEL: &str = "topology.istio.io/network";

/// They come first, since a later value may refer to them as `$(NAME)`.
const POD_FIELDS: [(&str, &str); 6] = [
    ("POD_NAME", "metadata.name"),
    ("POD_NAMESPACE", "metadata.namespace"),
    ("INSTANCE_IP", "status.podIP"),
    ("SERVICE_ACCOUNT", "spec.serviceAccountName"),
    ("HOST_IP", "status.hostIP"),
    ("ISTIO_META_NODE_NAME", "spec.nodeName"),
];

pub(crate) fn of(proxy: &Proxy<'_>, pod: &Pod, owner: &Owner, namespace: &str, trust_domain: &str) -> Vec<Variable> {
    let global = &proxy.values.global;
    let mut variables = Vec::from(POD_FIELDS.map(|(name, field)| Variable::field(name, field)));
    variables.push(Variable::cores("ISTIO_CPU_LIMIT"));

    let bootstrap = proxy.bootstrap.as_ref().map(|_| format!("{}/custom_bootstrap.json", BOOTSTRAP.mount_path));
    let owner_url = (!owner.name.is_empty()).then(|| owner.url(namespace));
    let mesh_ids = [&proxy.config.read.mesh_id, &global.mesh_id];
    let settings = [
        (proxy_config::VARIABLE, &*proxy.config.fields.to_json().to_string()),
        ("CA_ADDR", &global.ca_address),
        ("TRUST_DOMAIN", trust_domain),
        ("ISTIO_BOOTSTRAP_OVERRIDE", bootstrap.as_deref().unwrap_or_default()),
        ("ISTIO_META_CLUSTER_ID", &global.multi_cluster.cluster_name),
        ("ISTIO_META_MESH_ID", mesh_ids.into_iter().find(|id| !id.is_empty()).map_or(trust_domain, |id| id)),
        ("ISTIO_META_NETWORK", pod.label(NETWORK_LABEL).unwrap_or_default()),
        ("ISTIO_META_INTERCEPTION_MODE", proxy.mode.as_str()),
        ("ISTIO_META_WORKLOAD_NAME", pod.label("service.istio.io/workload-name").unwrap_or(&owner.name)),
        ("ISTIO_META_OWNER", owner_url.as_deref().unwrap_or_default()),
    ]
    .map(|(name, value)| (!value.is_empty()).then(|| Variable::new(name, value)));
    variables.extend(settings.into_iter().flatten());

    let proxyless = [
        ("ISTIO_META_GENERATOR", "grpc"),
        ("DISABLE_ENVOY", "true"),
        ("OUTPUT_CERTS", DATA.mount_path),
        ("ISTIO_META_DNS_CAPTURE", "false"),
    ];
    let proxyless = proxyless.into_iter().filter(|_| proxy.program == Program::Proxyless);
    for variable in proxy.metadata().chain(proxyless.map(|(name, value)| Variable::new(name, value))) {
        match variables.iter_mut().find(|earlier| earlier.name == variable.name) {
            Some(earlier) => *earlier = variable,
            None => variables.push(variable),
        }
    }
    variables
}
