//! Results go to standard output, and everything else to standard error.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use lateen_install::Event;

pub(super) fn tell(event: Event) {
    match event {
        Event::Done(text) | Event::Note(text) => eprintln!("{text}"),
        Event::Waiting(text) => eprintln!("  {text}"),
        Event::Warning(text) => eprintln!("warning: {text}"),
    }
}

pub(super) fn confirm() -> Result<()> {
    eprint!("Go on? [y/N] ");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(matches!(answer.trim(), "y" | "Y" | "yes"), "nothing was removed");
    Ok(())
}

pub(super) fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

pub(super) fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}
