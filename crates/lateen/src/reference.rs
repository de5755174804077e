//! Generates `docs/commands.md`.

use std::fmt::Write;

use clap::{Arg, Args, Command, CommandFactory};

use crate::cluster::ClusterArgs;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md");
const REGENERATE: &str = "LATEEN_BLESS=1 cargo test -p lateen --bin lateen reference";

fn visible(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help")
}

fn cell(text: impl ToString) -> String {
    text.to_string().replace('|', "\\|").replace('\n', " ")
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().filter(|_| argument.get_long().is_some()).map(|it| format!("-{it}, "));
    let mut help = vec![argument.get_help().map(ToString::to_string).unwrap_or_default()];
    let takes_values = argument.get_action().takes_values();
    let choices: Vec<_> = argument.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())).collect();
    if takes_values && !choices.is_empty() && choices != ["`true`", "`false`"] {
        help.push(format!("[{}]", choices.join(", ")));
    }
    let defaults: Vec<_> = argument.get_default_values().iter().map(|it| it.to_string_lossy()).collect();
    if takes_values && !defaults.concat().is_empty() {
        help.push(format!("[default: `{}`]", defaults.join(",")));
    }
    help.extend(argument.get_env().map(|name| format!("[env: `{}`]", name.to_string_lossy())));
    format!("| `{}{}` | {} |\n", short.unwrap_or_default(), cell(argument), cell(help.join(" ").trim()))
}

fn rows<'a>(arguments: impl Iterator<Item = &'a Arg>) -> Vec<String> {
    arguments.filter(|it| !it.is_hide_set() && it.get_id() != "help").map(row).collect()
}

fn cluster_rows() -> Vec<String> {
    let mut flags = ClusterArgs::augment_args(Command::new("cluster"));
    flags.build();
    rows(flags.get_arguments())
}

fn table(rows: &[String]) -> String {
    if rows.is_empty() { String::new() } else { format!("\n| Argument | Meaning |\n|---|---|\n{}", rows.concat()) }
}

/// A flag that a command passes down is listed once, at that command.
fn section(text: &mut String, path: &str, command: &Command, parent: &Command) {
    write!(text, "\n## {path}\n\n{}.\n", command.get_about().map(cell).unwrap_or_default().trim_end_matches('.'))
        .unwrap();
    let is_inherited = |own: &Arg| parent.get_arguments().any(|it| it.is_global_set() && it.get_id() == own.get_id());
    let (mut rows, shared) = (rows(command.get_arguments().filter(|it| !is_inherited(it))), cluster_rows());
    if shared.iter().all(|row| rows.contains(row)) {
        rows.retain(|row| !shared.contains(row));
        text.push_str("It takes the [cluster's flags](#cluster-flags).\n");
    }
    text.push_str(&table(&rows));
    visible(command).for_each(|inner| section(text, &format!("{path} {}", inner.get_name()), inner, command));
}

#[test]
fn the_reference_is_current() {
    let mut root = crate::Cli::command();
    root.build();
    let mut commands: Vec<_> = visible(&root).collect();
    commands.sort_by_key(|command| command.get_name());
    let links: Vec<_> = commands.iter().map(|it| format!("[{0}](#lateen-{0})", it.get_name())).collect();
    let mut text = format!("# Commands\n\nGenerated from the code by `{REGENERATE}`.\n\n{}\n", links.join(" · "));
    write!(text, "\n## Cluster flags\n{}", table(&cluster_rows())).unwrap();
    commands.iter().for_each(|it| section(&mut text, &format!("lateen {}", it.get_name()), it, &root));
    if std::env::var_os("LATEEN_BLESS").is_some() {
        std::fs::write(PATH, &text).unwrap();
    }
    assert!(std::fs::read_to_string(PATH).unwrap_or_default() == text, "docs/commands.md is stale; run `{REGENERATE}`");
}
