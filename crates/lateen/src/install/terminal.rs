//! Progress and questions, on standard error.

use std::io;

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
