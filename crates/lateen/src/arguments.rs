//! The habits of istioctl's command line: where flags may stand, `experimental`, and the exit code for a mistake.

use std::{ffi::OsString, process::exit};

/// `EX_USAGE` in sysexits.
const USAGE_ERROR: i32 = 64;
/// istioctl keeps some commands under these. Here every command may have one before it, and none needs to.
const PREFIXES: [&str; 3] = ["x", "exp", "experimental"];
/// Each takes a value, and may stand before the command.
const SHARED_FLAGS: [&str; 11] = [
    "-c",
    "-i",
    "-n",
    "--as",
    "--as-group",
    "--as-uid",
    "--context",
    "--istio-namespace",
    "--istioNamespace",
    "--kubeconfig",
    "--namespace",
];

pub(crate) fn parse<Cli: clap::Parser>() -> Cli {
    Cli::try_parse_from(command_first(std::env::args_os())).unwrap_or_else(|error| {
        let _ = error.print();
        exit(if error.use_stderr() { USAGE_ERROR } else { 0 })
    })
}

/// Says which of the flags that were given have no effect.
pub(crate) fn warn_of_idle(flags: &[(bool, &str)], reason: &str) {
    for (_, flag) in flags.iter().filter(|(is_given, _)| *is_given) {
        eprintln!("warning: {flag} has no effect: {reason}");
    }
}

fn command_first(mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut ordered, mut flags) = (Vec::from_iter(words.next()), Vec::new());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        let has_value =
            |flag| text.strip_prefix(flag).is_some_and(|rest| rest.starts_with('=') || !text.starts_with("--"));
        if SHARED_FLAGS.contains(&&*text) {
            flags.extend([word].into_iter().chain(words.next()));
        } else if SHARED_FLAGS.into_iter().any(has_value) {
            flags.push(word);
        } else if !PREFIXES.contains(&&*text) {
            ordered.push(word);
            break;
        }
    }
    ordered.into_iter().chain(flags).chain(words).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_stands_before_the_command_is_moved() {
        for (typed, read) in [
            ("l -n x x --context=a -ib describe pod x -c k", "l describe -n x --context=a -ib pod x -c k"),
            ("l exec x -- x -n 1", "l exec x -- x -n 1"),
            ("l --contexts a ps", "l --contexts a ps"),
            ("l x -n", "l -n"),
            ("l", "l"),
        ] {
            assert_eq!(super::command_first(typed.split(' ').map(Into::into)).join(" ".as_ref()), read);
        }
    }
}
