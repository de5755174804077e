//! The report's file. Whatever goes in is scrubbed on the way.

use std::{collections::BTreeMap, io::Write};

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use jiff::Timestamp;
use serde_json::Value;

use super::scrub;

pub struct Archive<W: Write> {
    tar: tar::Builder<GzEncoder<W>>,
    made: Timestamp,
    failures: Vec<String>,
}

impl<W: Write> Archive<W> {
    pub fn new(file: W, made: Timestamp) -> Self {
        Self { tar: tar::Builder::new(GzEncoder::new(file, Compression::fast())), made, failures: Vec::new() }
    }

    /// Content that could not be had is noted, since a report is most needed when much is broken.
    pub fn add(&mut self, path: &str, content: Result<impl AsRef<[u8]>>) -> Result<()> {
        match content.as_ref().map(|it| (it.as_ref(), path.ends_with(".json"))) {
            Ok((json, true)) => match serde_json::from_slice(json) {
                Ok(mut value) => {
                    scrub::document(&mut value);
                    return self.write(path, &serde_json::to_string_pretty(&value)?);
                }
                Err(error) => self.note(path, &error.into()),
            },
            Ok((text, false)) => return self.write(path, &scrub::text(&String::from_utf8_lossy(text))),
            Err(error) => self.note(path, error),
        }
        Ok(())
    }

    pub(super) fn note(&mut self, what: &str, failure: &anyhow::Error) {
        self.failures.push(scrub::text(&format!("{what}: {failure:#}")));
    }

    /// One file for each kind.
    pub fn add_resources(&mut self, objects: Vec<Value>, control_namespace: &str) -> Result<()> {
        let mut kinds = BTreeMap::<String, String>::new();
        for object in objects.into_iter().filter_map(|object| scrub::resource(object, control_namespace)) {
            let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
            *kinds.entry(kind).or_default() += &format!("---\n{}", serde_saphyr::to_string(&object)?);
        }
        kinds.iter().try_for_each(|(kind, text)| self.write(&format!("resources/{kind}.yaml"), text))
    }

    fn write(&mut self, path: &str, text: &str) -> Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(self.made.as_second().unsigned_abs());
        Ok(self.tar.append_data(&mut header, format!("bug-report/{path}"), text.as_bytes())?)
    }

    /// Gives what is missing from it, and why.
    pub fn finish(mut self) -> Result<Vec<String>> {
        if !self.failures.is_empty() {
            self.write("missing.txt", &(self.failures.join("\n") + "\n"))?;
        }
        self.tar.into_inner()?.finish()?.flush()?;
        Ok(self.failures)
    }
}
