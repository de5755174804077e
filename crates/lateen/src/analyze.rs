//! `lateen analyze`, with the flags and exit codes of `istioctl analyze`.

mod output;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use lateen_analyze::{ANALYZERS, Analyzer, Level, Message, Suppression};
use lateen_api::mesh::MeshConfig;
use lateen_api::{Severity, closest_matches};
use lateen_kube::{Cluster, Revision};
use lateen_survey::Survey;
use output::{Format, Line};

use crate::source::{Reading, SourceArgs};
use crate::terminal;

const UNPARSABLE: u8 = 65;
const FOUND_ISSUES: u8 = 79;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files and folders of manifests, or `-` for standard input; they are laid over kubectl's cluster, if it has one
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    source: SourceArgs,

    /// Report only this namespace, and put in it what names none [default: all that is in files, and kubectl's namespace]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,

    /// Report every namespace
    #[arg(long, short = 'A')]
    all_namespaces: bool,

    /// How to print the messages
    #[arg(long, short, value_name = "FORMAT", default_value = "log", ignore_case = true)]
    output: Format,

    /// Leave a code out for some resources, as in `IST0103=Pod *.shop`; may be repeated
    #[arg(long, short = 'S', value_name = "CODE=RESOURCE")]
    suppress: Vec<Suppression>,

    /// With `-o log`, exit with 79 on a message this grave: Info, Warning or Error [default: Error]
    #[arg(long, value_name = "LEVEL", value_parser = level)]
    failure_threshold: Option<Level>,

    /// Print only the messages that are this grave
    #[arg(long, value_name = "LEVEL", default_value = "Info", value_parser = level)]
    output_threshold: Level,

    /// List the analyzers, and do nothing else
    #[arg(long, short = 'L')]
    list_analyzers: bool,

    /// Report only what this analyzer finds; may be repeated
    #[arg(long, value_name = "NAME", value_parser = analyzer)]
    analyzer: Vec<String>,

    /// The mesh's settings, in place of those in the files or the cluster
    #[arg(long = "meshConfigFile", value_name = "FILE")]
    mesh_config_file: Option<PathBuf>,

    /// Pass over files and documents that are not manifests, and do not exit with 65
    #[arg(long)]
    ignore_unknown: bool,

    /// Colour the levels [default: on a terminal]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    color: Option<bool>,

    /// How long the cluster may take to list its resources
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    timeout: Duration,

    /// Read the cluster as this revision's control plane does
    #[arg(long, short, value_name = "NAME", default_value = Revision::DEFAULT)]
    revision: String,

    /// Where in the cluster the control plane is
    #[arg(long, short, alias = "istioNamespace", value_name = "NAME", default_value = "istio-system")]
    istio_namespace: String,

    /// Say what was read and which analyzers ran
    #[arg(long, short)]
    verbose: bool,

    #[arg(long, short = 'R', hide = true)]
    recursive: bool,

    #[arg(long, hide = true)]
    remote_contexts: Vec<String>,
}

fn level(text: &str) -> Result<Level, &'static str> {
    let is_named = |level: &Level| level.name().eq_ignore_ascii_case(text);
    [Level::Info, Level::Warning, Level::Error].into_iter().find(is_named).ok_or("expected Info, Warning or Error")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    lateen_api::parse_duration(text).ok_or("expected a duration such as 30s")
}

fn analyzer(name: &str) -> Result<String, String> {
    match closest_matches(name, Analyzer::names()).into_iter().next() {
        Some(known) if known.eq_ignore_ascii_case(name) => Ok(known),
        Some(near) => Err(format!("did you mean `{near}`?")),
        None => Err("`--list-analyzers` shows their names".into()),
    }
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    if args.list_analyzers {
        let mut listed: Vec<_> =
            ANALYZERS.iter().map(|it| format!("* {}:\n    {}\n", it.name, it.description)).collect();
        listed.sort();
        return terminal::print(&listed.concat()).map(|()| ExitCode::SUCCESS);
    }
    let (survey, usual_namespace) = match args.read() {
        Err(error) if matches!(error.downcast_ref(), Some(lateen_survey::Error::Unusable(_))) => {
            eprintln!("error: {error}");
            return Ok(ExitCode::from(UNPARSABLE));
        }
        read => read?,
    };
    args.warnings(&survey).iter().for_each(|warning| eprintln!("warning: {warning}"));

    let mut messages = lateen_analyze::analyze(&survey);
    messages.retain(|message| args.wants(&survey, &usual_namespace, message));
    let shows_namespace = args.namespace.is_some() && !args.all_namespaces || survey.has_cluster();
    let shown = messages.iter().filter(|message| message.code.level() >= args.output_threshold);
    let lines: Vec<_> = shown.map(|message| Line::new(&survey, message, shows_namespace)).collect();
    let subject = args.subject(&survey, &usual_namespace);
    if args.verbose {
        let all = || ANALYZERS.iter().map(|analyzer| analyzer.name.into()).collect();
        let names = if args.analyzer.is_empty() { all() } else { args.analyzer.clone() };
        eprintln!(
            "Read {} resources, and analyzed {subject} with:\n  {}\n",
            survey.entries().count(),
            names.join("\n  ")
        );
    }
    terminal::print(&output::render(&lines, args.output, args.color)?)?;

    let threshold = args.failure_threshold.unwrap_or(Level::Error);
    let is_whole = survey.reports().iter().all(|report| report.severity != Severity::Error);
    // A program that reads JSON or YAML judges for itself, as with istioctl.
    let is_judged = args.output == Format::Log;
    if is_judged && messages.iter().any(|message| message.code.level() >= threshold) {
        eprintln!("error: there are issues in {subject}; docs/analyze.md has the fix for each code");
        return Ok(ExitCode::from(FOUND_ISSUES));
    }
    if lines.is_empty() && is_whole {
        eprintln!("\u{2714} No validation issues found in {subject}.");
    }
    Ok(if is_whole || !is_judged { ExitCode::SUCCESS } else { ExitCode::from(UNPARSABLE) })
}

impl Args {
    /// The resources, and the namespace of those that name none.
    fn read(&self) -> Result<(Survey, String)> {
        let mut source = self.source.clone();
        source.files.extend(self.paths.iter().cloned());
        let (kubeconfig, context) = (source.cluster.kubeconfig.as_deref(), source.cluster.context.as_deref());
        let of_kubectl = Cluster::namespace_for_user(kubeconfig, context).filter(|_| source.use_kube != Some(false));
        let is_unsaid = source.use_kube.is_none() && !source.cluster.is_named() && source.mesh.is_none();
        let is_cluster_optional = is_unsaid && !source.files.is_empty() && of_kubectl.is_some();
        if is_cluster_optional {
            source.use_kube = Some(true);
        }
        let reading = Reading {
            namespace: self.namespace.clone().or(of_kubectl).unwrap_or("default".into()),
            revision: Revision { name: self.revision.clone(), namespace: self.istio_namespace.clone() },
            patience: self.timeout,
            ignores_unknown: self.ignore_unknown,
            is_cluster_optional,
        };
        let settings = self.mesh_config_file.as_deref().map(mesh_settings).transpose()?;
        let survey = source.survey_with(&reading)?;
        if let Some(name) = self.namespace.as_ref().filter(|_| !self.all_namespaces) {
            survey.check_namespace(name)?;
        }
        Ok((settings.into_iter().fold(survey, |survey, settings| settings.over(survey)), reading.namespace))
    }

    fn warnings(&self, survey: &Survey) -> Vec<String> {
        let idle = [
            (survey.entries().next().is_none(), "there are no resources to analyze; check the paths"),
            (self.recursive, "--recursive has no effect: folders are always read whole"),
            (!self.remote_contexts.is_empty(), "--remote-contexts has no effect: one cluster is read"),
            (self.revision != Revision::DEFAULT && !survey.has_cluster(), "--revision has no effect without a cluster"),
            (
                self.istio_namespace != "istio-system" && !survey.has_cluster(),
                "--istio-namespace has no effect without a cluster",
            ),
            (
                self.failure_threshold.is_some() && self.output != Format::Log,
                "--failure-threshold has an effect only with `-o log`",
            ),
        ];
        let unknown = self.suppress.iter().filter(|suppression| !suppression.has_known_code());
        let unknown = unknown.map(|it| format!("there is no code `{}` to suppress", it.code.escape_debug()));
        idle.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()).chain(unknown).collect()
    }

    fn wants(&self, survey: &Survey, usual_namespace: &str, message: &Message) -> bool {
        let Some(entry) = survey.entry(&message.resource) else { return false };
        let is_in_view = self.all_namespaces
            || ["", usual_namespace].contains(&message.namespace())
            || self.namespace.is_none() && entry.file.is_some();
        is_in_view
            && (self.analyzer.is_empty() || self.analyzer.iter().any(|name| message.is_from(name)))
            && !self.suppress.iter().any(|it| it.covers(message.code, &entry.written.kind, &message.resource))
    }

    fn subject(&self, survey: &Survey, usual_namespace: &str) -> String {
        let namespace = format!("the namespace `{}`", usual_namespace.escape_debug());
        match (survey.has_cluster(), self.paths.is_empty() && self.source.files.is_empty()) {
            (true, _) if self.all_namespaces => "all namespaces".into(),
            _ if self.namespace.is_some() && !self.all_namespaces => namespace,
            (true, true) => namespace,
            (true, false) => format!("the files and {namespace}"),
            (false, _) => "the files".into(),
        }
    }
}

fn mesh_settings(path: &Path) -> Result<Survey> {
    let shown = path.to_string_lossy().escape_debug().to_string();
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read `{shown}`, given as --meshConfigFile"))?;
    let problems = MeshConfig::check(&text).map_err(|reason| anyhow!("cannot use `{shown}`: {reason}"))?;
    if let Some(error) = problems.iter().find(|problem| problem.is_error()) {
        bail!("cannot use `{shown}`: {error}");
    }
    let metadata = serde_json::json!({"namespace": "istio-system", "name": "istio"});
    let map =
        serde_json::json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"mesh": text}});
    Ok(Survey::of_text(&shown, &map.to_string())?)
}
