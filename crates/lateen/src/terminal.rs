//! Results, on standard output.

use std::io::{self, Write};

use anyhow::Result;
pub(crate) use lateen_debug::text::table;

pub(crate) fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}
