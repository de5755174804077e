//! A diff as text for a terminal, and as Markdown for a pull request.

use std::{
    collections::BTreeMap,
    fmt::{self, Display, Formatter},
};

use anstyle::Style;

use super::{
    Both,
    report::{AccessChange, Audience, Callers, Diff, Grant, Proxies, Seen, Shift},
};
use crate::{
    citation::Citation,
    phrases::{counted, inert, some_of},
    text::{BAD, BOLD, DIM, GOOD, WARY},
};

/// A comment on a pull request can hold about 65,000 characters.
const MAX_MARKDOWN_LINES: usize = 40;
const NO_CHANGE: &str = "No call is handled differently.";

#[derive(Clone, Copy)]
enum Mark {
    More,
    Less,
    Other,
    Plain,
}

struct Line<'d> {
    mark: Mark,
    text: String,
    details: Vec<String>,
    sources: Vec<&'d Citation>,
}

impl<'d> Line<'d> {
    fn new(mark: Mark, text: String, sources: impl IntoIterator<Item = &'d Citation>) -> Self {
        Self { mark, text: inert(&text), details: Vec::new(), sources: sources.into_iter().collect() }
    }

    fn cited(&self) -> impl Iterator<Item = String> {
        const MAX_CITED: usize = 3;
        let more =
            self.sources.len().checked_sub(MAX_CITED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
        self.sources.iter().take(MAX_CITED).map(|it| inert(&it.to_string())).chain(more)
    }
}

impl Diff {
    fn sections(&self) -> impl Iterator<Item = (&'static str, Vec<Line<'_>>)> {
        let checks = self
            .checks
            .iter()
            .map(|it| Line::new(Mark::Other, format!("{}: {}", some_of(&it.workloads), it.change), &it.source));
        let access = self.access.iter().map(access).chain(checks);

        let loss = |is_lost| if is_lost { Mark::Less } else { Mark::Other };
        let servers = self.mutual_tls.servers.iter().map(|it| {
            Line::new(
                loss(it.is_lost),
                format!("{}: {}, and was {}", some_of(&it.ports), it.mode.after, it.mode.before),
                &it.source,
            )
        });
        let callers = self.mutual_tls.callers.iter().map(|Seen { change: it, seen_by }| {
            let text = format!(
                "calls to {} use {}, and used {}{}",
                it.destination,
                it.tls.after,
                it.tls.before,
                self.whose(seen_by)
            );
            Line::new(loss(it.is_lost), text, &it.source)
        });

        let routes = self.routes.iter().map(|Seen { change: it, seen_by }| {
            let Both { before, after } = it.effects.as_ref().map(|effects| inert(&effects.join("; ")));
            let labels = if after.is_empty() {
                ["no longer", ""]
            } else {
                ["was", if before.is_empty() { "now also" } else { "now" }]
            };
            let sides = labels.into_iter().zip([before, after]).filter(|(_, effects)| !effects.is_empty());
            let title = format!("{}, {}{}", it.host, it.calls, self.whose(seen_by));
            Line {
                details: sides.map(|(label, effects)| format!("{label}: {effects}")).collect(),
                ..Line::new(Mark::Other, title, &it.source)
            }
        });
        let destinations = self.destinations.iter().map(|Seen { change: it, seen_by }| {
            Line::new(Mark::Other, format!("{} {}{}", it.destination, it.change, self.whose(seen_by)), &it.source)
        });
        let all = [
            ("Access", access.collect()),
            ("Mutual TLS", servers.chain(callers).collect()),
            ("Routes", routes.collect()),
            ("Destinations", destinations.collect()),
            ("Proxies", proxies(&self.proxies)),
        ];
        all.into_iter().filter(|(_, lines): &(_, Vec<_>)| !lines.is_empty())
    }

    /// Nothing, if it is every proxy.
    fn whose(&self, Audience { proxies, workloads }: &Audience) -> String {
        match *proxies {
            all if all == self.proxies.total - self.proxies.added => String::new(),
            count if workloads.len() > 3 => format!(" (for {count} proxies)"),
            _ => format!(" (for {})", some_of(workloads)),
        }
    }

    pub fn markdown(&self) -> impl Display {
        fmt::from_fn(|f| {
            writeln!(f, "### What this change does to the mesh")?;
            if self.is_empty() {
                writeln!(f, "\n{NO_CHANGE}")?;
            }
            for (title, lines) in self.sections() {
                writeln!(f, "\n**{title}**\n")?;
                // In a fenced block users' text stays text, and no line can end it, since each starts with its mark.
                writeln!(f, "```diff")?;
                for line in lines.iter().take(MAX_MARKDOWN_LINES) {
                    writeln!(f, "{} {}", ["+", "-", "!", "#"][line.mark as usize], line.text)?;
                    line.details.iter().try_for_each(|detail| writeln!(f, "!     {detail}"))?;
                    line.cited().try_for_each(|source| writeln!(f, "#     {source}"))?;
                }
                writeln!(f, "```")?;
                if lines.len() > MAX_MARKDOWN_LINES {
                    writeln!(f, "\n{} more are in the output of `lateen diff`.", lines.len() - MAX_MARKDOWN_LINES)?;
                }
            }
            Ok(())
        })
    }
}

impl Display for Diff {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            writeln!(f, "{NO_CHANGE}\n")?;
        }
        for (position, (title, lines)) in self.sections().enumerate() {
            writeln!(f, "{}{BOLD}{title}{BOLD:#}", if position == 0 { "" } else { "\n" })?;
            for line in lines {
                let (mark, style) = [("+ ", GOOD), ("- ", BAD), ("~ ", WARY), ("", Style::new())][line.mark as usize];
                writeln!(f, "  {style}{mark}{style:#}{}", line.text)?;
                line.details.iter().try_for_each(|detail| writeln!(f, "      {detail}"))?;
                line.cited().try_for_each(|source| writeln!(f, "      {DIM}{source}{DIM:#}"))?;
            }
        }
        Ok(())
    }
}

fn access(AccessChange { grant, workloads, sources }: &AccessChange) -> Line<'_> {
    let Grant { change, callers, entrances, conditions } = grant;
    let (mark, verb) = match change {
        Shift::Gained => (Mark::More, "may now call"),
        Shift::Lost => (Mark::Less, "may no longer call"),
        Shift::Unknown => (Mark::Other, "may gain or lose access, in too many cases to list, to"),
    };
    let mut text = format!("{callers} {verb} {}", some_of(workloads));
    if !entrances.is_empty() {
        text += &format!(" on {}", some_of(entrances));
    }
    if !conditions.is_empty() {
        text += &format!(" if {}", conditions.join(" and "));
    }
    Line::new(mark, text, sources)
}

impl Display for Callers {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { named, mesh_except, without_mutual_tls } = self;
        let all = if *without_mutual_tls { "every caller" } else { "every caller in the mesh" };
        match mesh_except.as_deref() {
            Some([]) => f.write_str(all),
            Some(others) => write!(f, "{all} but {}", some_of(others)),
            None if named.is_empty() => f.write_str("callers without mutual TLS"),
            None if *without_mutual_tls => write!(f, "{}, and callers without mutual TLS,", some_of(named)),
            None => f.write_str(&some_of(named)),
        }
    }
}

fn proxies(Proxies { total, added, removed, updated, updated_if_calling, draining }: &Proxies) -> Vec<Line<'static>> {
    let mut lines = vec![format!("{updated} of {} an update", counted(*total, "proxy gets", "proxies get"))];
    if *updated_if_calling > 0 {
        lines.push(format!(
            "{} what changes",
            counted(*updated_if_calling, "more gets one if it calls", "more get one if they call")
        ));
    }
    let counts = [(added, "added"), (removed, "removed")].into_iter().filter(|(count, _)| **count > 0);
    lines.extend(counts.map(|(count, fate)| format!("{} {fate}", counted(*count, "is", "are"))));
    let mut by_listeners = BTreeMap::<_, (usize, Vec<_>)>::new();
    for it in draining {
        let (count, workloads) = by_listeners.entry(&it.listeners).or_default();
        *count += it.proxies;
        workloads.push(&it.workload);
    }
    lines.extend(by_listeners.into_iter().map(|(listeners, (count, workloads))| {
        let drain = counted(count, "Envoy drains", "Envoys drain");
        format!("{drain} connections (listeners: {}): {}", some_of(listeners), some_of(&workloads))
    }));
    lines.extend(draining.is_empty().then(|| "none drains connections".into()));
    lines.into_iter().map(|text| Line::new(Mark::Plain, text, None)).collect()
}
