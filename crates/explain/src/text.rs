//! An explanation for a terminal. Its styles are for the printer to strip.

use std::fmt::{self, Display, Formatter};

use anstyle::{AnsiColor, Style};

use crate::{
    Explanation,
    explanation::{Delivery, Doubt, End, Fate, Outcome, Step, Topic, Trail},
    phrases::{inert, percent},
};

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const WARY: Style = AnsiColor::Yellow.on_default();
const LABEL_WIDTH: usize = 11;

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{BOLD}{}{BOLD:#}", inert(&self.call))?;
        trail(f, &self.trail, "")?;
        writeln!(f, "\n{BOLD}Result{BOLD:#}")?;
        self.outcomes.iter().try_for_each(|outcome| {
            let style = if matches!(outcome.fate, Fate::Delivered(_)) { GOOD } else { BAD };
            writeln!(f, "  {:>6}  {style}{}{style:#}", percent(outcome.share), inert(&outcome.to_string()))
        })
    }
}

fn trail(f: &mut Formatter<'_>, Trail { steps, end }: &Trail, margin: &str) -> fmt::Result {
    steps.iter().try_for_each(|each| step(f, each, margin))?;
    let End::Branches(branches) = end else { return Ok(()) };
    branches.iter().try_for_each(|branch| {
        writeln!(f, "{}\n{margin}  ┌ {BOLD}{}{BOLD:#}", margin.trim_end(), percent(branch.share))?;
        trail(f, &branch.trail, &format!("{margin}  │ "))
    })
}

fn step(f: &mut Formatter<'_>, Step { topic, text, source, doubt }: &Step, margin: &str) -> fmt::Result {
    let text = inert(text);
    if *topic == Topic::Hop {
        return writeln!(f, "{}\n{margin}{BOLD}{text}{BOLD:#}", margin.trim_end());
    }
    let (label, style) = (format!("{topic:?}").to_lowercase(), if doubt.is_some() { WARY } else { Style::new() });
    writeln!(f, "{margin}  {style}{label:LABEL_WIDTH$}{text}{style:#}")?;
    source.iter().try_for_each(|it| writeln!(f, "{margin}  {:LABEL_WIDTH$}{DIM}{}{DIM:#}", "", inert(&it.to_string())))
}

/// What must be so for an answer with these doubts to hold.
pub(crate) fn provided(doubts: &[Doubt]) -> Option<String> {
    let causes = doubts.iter().map(|doubt| match doubt {
        Doubt::Authorizer => "the authorizer agrees",
        Doubt::Keys => "the token's signature is good",
        Doubt::Certificate => "the certificates pass",
        Doubt::Extension => "no extension interferes",
    });
    (!doubts.is_empty()).then(|| format!("if {}", causes.collect::<Vec<_>>().join(" and ")))
}

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.fate.fmt(f)?;
        provided(&self.doubts).iter().try_for_each(|causes| write!(f, ", {causes}"))
    }
}

impl Display for Fate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delivered(Delivery { to, port, subset, mutual_tls, .. }) => {
                write!(f, "reaches {to} on port {port}")?;
                subset.iter().try_for_each(|subset| write!(f, " as subset {subset}"))?;
                f.write_str(if *mutual_tls { ", over mutual TLS" } else { ", without the mesh's mutual TLS" })
            }
            Self::Answered { status, by, is_denied: true } => write!(f, "denied with {status} by {by}"),
            Self::Answered { status, by, .. } => write!(f, "answered with {status} by {by}"),
            Self::Aborted { grpc_status, by } => write!(f, "ended with the gRPC status {grpc_status} by {by}"),
            Self::Closed { by, is_denied: true } => write!(f, "denied by {by}, which closes the connection"),
            Self::Closed { by, .. } => write!(f, "the connection is refused or closed by {by}"),
        }
    }
}
