//! Helm's records of its releases. One that outlives its objects keeps its name from being installed again.

use std::collections::BTreeSet;
use std::io::{BufReader, Read};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;
use serde_json::Value;

use super::{Event, Installer};
use crate::chart::CHARTS;
use crate::object::{Object, Type};

const MAX_RECORD_BYTES: u64 = 64 << 20;

impl Installer {
    /// Those of the releases that made these objects, unless our chart is only a part of a release.
    pub(super) async fn helm_records(&self, objects: &[Object]) -> Result<Vec<Object>> {
        let releases = objects.iter().filter_map(|it| Some((it.helm_release()?, it.helm_namespace()?)));
        let mut found = Vec::new();
        for (release, namespace) in releases.collect::<BTreeSet<_>>() {
            let mut records = self.list(Type::Secret, &format!("owner=helm,name={release}")).await?;
            records.retain(|record| record.namespace() == Some(namespace));
            if records.iter().all(|record| chart_of(record).is_some_and(|name| CHARTS.iter().any(|it| name == it.name)))
            {
                found.extend(records);
            } else {
                (self.tell)(Event::Note(format!("The Helm release `{release}` stays, since its chart is another")));
            }
        }
        Ok(found)
    }
}

/// The record is compressed JSON, which Helm puts in base64, and the Secret does again.
fn chart_of(record: &Object) -> Option<Value> {
    let once = BASE64_STANDARD.decode(record.body.data["data"]["release"].as_str()?).ok()?;
    let compressed = BASE64_STANDARD.decode(once).ok()?;
    let json = BufReader::new(GzDecoder::new(&compressed[..]).take(MAX_RECORD_BYTES));
    crate::tree::take(&mut serde_json::from_reader(json).ok()?, "chart.metadata.name")
}
