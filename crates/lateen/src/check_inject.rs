//! `lateen check-inject`

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use lateen_api::{Kind, Labels, Resource, ResourceId, Text, closest_matches};
use lateen_kube::Cluster;
use lateen_survey::Survey;

use crate::source::{Reading, SourceArgs};
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A pod, or a controller as in `deployment/web`; `.NAMESPACE` may follow
    #[arg(value_name = "[TYPE/]NAME", required_unless_present = "labels", conflicts_with = "labels")]
    workload: Option<String>,

    /// The labels of a pod that does not exist yet, as in `app=web,version=v1`
    #[arg(long, short, value_name = "PAIRS", value_delimiter = ',', value_parser = label)]
    labels: Vec<(Text, Text)>,

    /// The pod's namespace [default: kubectl's]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,

    #[command(flatten)]
    source: SourceArgs,
}

fn label(pair: &str) -> Result<(Text, Text), &'static str> {
    let (key, value) = pair.split_once('=').ok_or("expected `KEY=VALUE`")?;
    Ok((key.trim().into(), value.trim().into()))
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let cluster = &args.source.cluster;
    let of_kubectl = || Cluster::namespace_for_user(cluster.kubeconfig.as_deref(), cluster.context.as_deref());
    let usual = args.namespace.clone().or_else(of_kubectl).unwrap_or("default".into());
    let survey = args.source.survey_with(&Reading { namespace: usual.clone(), ..Reading::default() })?;
    let (namespace, labels) = match &args.workload {
        Some(written) => workload(&survey, written, &usual)?,
        None => (usual.into(), args.labels.iter().cloned().collect()),
    };
    let id = ResourceId { kind: Kind::Namespace, namespace: Text::default(), name: namespace.clone() };
    let namespace_labels = match survey.get(&id) {
        Some(declared) => declared.meta().labels.clone(),
        None => {
            survey.check_namespace(&namespace)?;
            eprintln!(
                "warning: the Namespace `{}` is not declared, and is taken to have no labels",
                namespace.escape_debug()
            );
            [("kubernetes.io/metadata.name".into(), namespace)].into()
        }
    };
    let verdicts = lateen_analyze::check_injection(&survey, &namespace_labels, &labels);
    if verdicts.is_empty() {
        eprintln!("warning: there is no injection webhook, so no pod gets a proxy; `lateen install` adds one");
        return Ok(ExitCode::SUCCESS);
    }
    let rows = verdicts.iter().map(|it| {
        let cells: [&str; 4] = [&it.name, &it.revision, if it.injects { "\u{2714}" } else { "\u{2718}" }, &it.reason];
        cells.map(|cell| cell.replace(char::is_control, "\u{fffd}"))
    });
    terminal::print(&terminal::table(["WEBHOOK", "REVISION", "INJECTED", "REASON"], rows))?;
    if verdicts.iter().filter(|verdict| verdict.injects).count() > 1 {
        eprintln!("warning: several webhooks inject this pod; remove all but one");
    }
    Ok(ExitCode::SUCCESS)
}

/// Its namespace, and its pods' labels.
fn workload(survey: &Survey, written: &str, usual_namespace: &str) -> Result<(Text, Labels)> {
    let (of_type, name) = written.split_once('/').unwrap_or(("pod", written));
    let (kind, spelt) = match of_type.to_ascii_lowercase().trim_end_matches(".apps") {
        "po" | "pod" | "pods" => (Kind::Pod, "Pod"),
        "deploy" | "deployment" | "deployments" => (Kind::Workload, "Deployment"),
        "sts" | "statefulset" | "statefulsets" => (Kind::Workload, "StatefulSet"),
        "ds" | "daemonset" | "daemonsets" => (Kind::Workload, "DaemonSet"),
        _ => bail!("unknown type `{}`; expected pod, deployment, statefulset or daemonset", of_type.escape_debug()),
    };
    let find = |(name, namespace): (&str, &str)| {
        survey
            .entry(&ResourceId { kind, namespace: namespace.into(), name: name.into() })
            .filter(|it| it.written.kind == spelt)
    };
    let found = find((name, usual_namespace)).or_else(|| find(name.rsplit_once('.')?)).with_context(|| {
        let known = survey.of_kind(kind).filter(|it| it.written.kind == spelt).map(|it| it.resource.meta());
        let wanted = if name.contains('.') { name.into() } else { format!("{name}.{usual_namespace}") };
        let near = closest_matches(&wanted, known.map(|it| format!("{}.{}", it.name, it.namespace)));
        let hint = near.first().map(|near| format!("; did you mean `{}`?", near.escape_debug())).unwrap_or_default();
        format!("there is no {spelt} `{}`{hint}", wanted.escape_debug())
    })?;
    let (labels, annotations, pod) = match &found.resource {
        Resource::Workload(it) => (&it.spec.labels, &it.spec.annotations, &it.spec.pod),
        Resource::Pod(it) => (&it.meta.labels, &it.meta.annotations, &it.spec),
        other => bail!("{} has no pods", other.id()),
    };
    let meta = lateen_api::Meta { labels: labels.clone(), annotations: annotations.clone(), ..Default::default() };
    // The selectors see neither of these.
    if !lateen_survey::wants_sidecar(&meta, pod, None) && !labels.contains_key("sidecar.istio.io/inject") {
        eprintln!(
            "warning: a webhook that is called leaves it alone: it has `hostNetwork`, or is annotated not to be injected"
        );
    }
    Ok((found.resource.meta().namespace.clone(), meta.labels))
}
