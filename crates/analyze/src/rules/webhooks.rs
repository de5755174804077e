//! The control plane's admission webhooks.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use lateen_api::kube::{Webhook, WebhookAddress};
use lateen_api::{Kind, Labels, ResourceId, Text};

use crate::Code;
use crate::injectors::{injectors, is_called};
use crate::mesh::{Mesh, REVISION, objects};
use crate::message::Messages;
use crate::pods::shown_selector;

pub(super) fn addresses(mesh: &Mesh, out: &mut Messages) {
    const NAMES: [&str; 3] = ["istio-sidecar-injector", "istio-validator", "istiod-default-validator"];
    let mutating = objects!(mesh.survey, MutatingWebhooks).map(|(id, it)| (id, &it.spec.webhooks));
    let validating = objects!(mesh.survey, ValidatingWebhooks).map(|(id, it)| (id, &it.spec.webhooks));
    for (id, webhooks) in mutating.chain(validating).filter(|(id, _)| NAMES.iter().any(|it| id.name.starts_with(it))) {
        for (index, WebhookAddress { url, service }) in webhooks.iter().map(|it| &it.client_config).enumerate() {
            let mut add = |code, text: String| out.add(code, &id, format_args!("webhooks[{index}].clientConfig"), text);
            let parsed =
                url.as_ref().and_then(|url| url.parse::<http::Uri>().ok()).filter(|url| url.scheme().is_some());
            match (url, parsed.as_ref().and_then(http::Uri::host)) {
                (None, _) if service.is_none() => {
                    add(Code::InvalidWebhookAddress, "it has no `url` or `service`".into())
                }
                (Some(url), None) => add(Code::InvalidWebhookAddress, format!("`{url}` is not a URL")),
                (_, Some(host)) if host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() => {
                    add(Code::WebhookAtIpAddress, format!("`{host}` is an IP address; use a host name"));
                }
                _ => {}
            }
        }
    }
}

pub(super) fn injection(mesh: &Mesh, out: &mut Messages) {
    let mut webhooks = Vec::new();
    for configuration in injectors(mesh.survey) {
        let id = ResourceId::new(Kind::MutatingWebhooks, &configuration.meta);
        let mut absent = BTreeSet::new();
        for (index, webhook) in configuration.spec.webhooks.iter().enumerate() {
            webhooks.push((id.clone(), index, webhook));
            let service = webhook.client_config.service.as_ref().filter(|_| mesh.knows_all(Kind::Service));
            let service = service.filter(|it| mesh.get(Kind::Service, &it.namespace, &it.name).is_none());
            if let Some(it) = service.filter(|it| absent.insert((&it.namespace, &it.name))) {
                let text = format!("there is no Service {}/{}", it.namespace, it.name);
                out.add(Code::InvalidWebhook, &id, format_args!("webhooks[{index}].clientConfig"), text);
            }
        }
    }
    overlaps(&webhooks, out);
}

/// Tries every way of labelling a namespace and a pod for injection.
fn overlaps(webhooks: &[(ResourceId, usize, &Webhook)], out: &mut Messages) {
    let selectors = webhooks.iter().flat_map(|(.., it)| [&it.namespace_selector, &it.object_selector]);
    let revisions: BTreeSet<_> = selectors
        .flat_map(|selector| {
            let listed = selector.match_expressions.iter().filter(|it| it.key == REVISION).flat_map(|it| &it.values);
            listed.chain(selector.match_labels.get(REVISION))
        })
        .collect();
    let labellings = |switch: &str, values: [&str; 2]| -> Vec<Labels> {
        let revisions =
            || [None].into_iter().chain(revisions.iter().map(|it| Some((REVISION.into(), Text::clone(it)))));
        let switches = [None].into_iter().chain(values.map(|value| Some((switch.into(), value.into()))));
        switches.flat_map(|switch| revisions().map(move |it| it.into_iter().chain(switch.clone()).collect())).collect()
    };
    let pods = labellings("sidecar.istio.io/inject", ["true", "false"]);
    let mut found = BTreeMap::new();
    for namespace in labellings("istio-injection", ["enabled", "disabled"]) {
        let near: Vec<_> = webhooks.iter().filter(|(.., it)| it.namespace_selector.matches(&namespace)).collect();
        for pod in &pods {
            let called: Vec<_> = near.iter().filter(|(.., it)| is_called(it, &namespace, pod)).collect();
            for (position, (id, index, _)) in called.iter().enumerate().filter(|_| called.len() > 1) {
                let (other, _, theirs) = called[usize::from(position == 0)];
                let [namespace, pod] = [&namespace, pod].map(shown_selector);
                let when =
                    format!("for a pod with `{pod}` in a namespace with `{namespace}`").replace("``", "no labels");
                found.entry((id, index)).or_insert(format!("`{}` of {other} is called too, {when}", theirs.name));
            }
        }
    }
    for ((id, index), text) in found {
        out.add(Code::InvalidWebhook, id, format_args!("webhooks[{index}]"), text);
    }
}
