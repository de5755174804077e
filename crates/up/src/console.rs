//! What the user is told. It all goes to standard error, so that standard output is the command's alone.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, Write};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// A longer line is shown in parts.
const MAX_LINE_BYTES: u64 = 16 << 10;
const MAX_WITHHELD_LINES: usize = 20;

pub(crate) fn say(text: impl Display) {
    // With nobody reading, the mesh still runs.
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// The last lines of a process's output, if they have not been shown.
pub(crate) struct Output(VecDeque<String>);

impl Output {
    /// Shows each line after the label, unless `is_quiet`, until the output ends.
    pub(crate) async fn read(label: String, output: impl AsyncRead + Unpin, is_quiet: bool) -> Self {
        let (mut output, mut line, mut withheld) = (BufReader::new(output), Vec::new(), VecDeque::new());
        while let Ok(1..) = (&mut output).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await {
            let text = format!("{label} | {}", String::from_utf8_lossy(&line).trim_end());
            line.clear();
            if is_quiet {
                withheld.drain(..withheld.len().saturating_sub(MAX_WITHHELD_LINES - 1));
                withheld.push_back(text);
            } else {
                say(text);
            }
        }
        Self(withheld)
    }

    pub(crate) fn show(&self) {
        self.0.iter().for_each(say);
    }
}
