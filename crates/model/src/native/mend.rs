//! Replaces the parts of a piece that this version cannot read with ones that let nothing through.
//!
//! It works on the text, one part at a time, so that a large piece never becomes a tree of JSON values.

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{
    Result,
    value::{RawValue, to_raw_value},
};

use crate::{
    Action, Discovery, Handler, Route, ServerTls, Text, Upstream,
    access::{Access, Rules},
    telemetry::{AccessLog, Metrics, Tracing},
};

type Json = Box<RawValue>;

/// The fields of a struct, or the one variant of an enum.
#[derive(Serialize)]
struct Object<'a>(BTreeMap<Text, Cow<'a, RawValue>>);

impl<'a> Object<'a> {
    fn parse(json: &'a RawValue) -> Result<Self> {
        let fields = BTreeMap::<Text, &RawValue>::deserialize(json)?;
        Ok(Self(fields.into_iter().map(|(name, value)| (name, Cow::Borrowed(value))).collect()))
    }

    /// An absent field reads as `null`.
    fn read<T: DeserializeOwned>(&self, field: &str) -> Result<T> {
        serde_json::from_str(self.0.get(field).map_or("null", |value| value.get()))
    }

    fn set(mut self, field: &str, value: &impl Serialize) -> Result<Self> {
        self.0.insert(field.into(), Cow::Owned(to_raw_value(value)?));
        Ok(self)
    }

    fn mend(mut self, field: &str, mend: impl Fn(&RawValue) -> Result<Json>) -> Result<Self> {
        if let Some(value) = self.0.get_mut(field).filter(|value| value.get() != "null") {
            *value = Cow::Owned(mend(value)?);
        }
        Ok(self)
    }
}

fn each(list: &RawValue, mend: fn(&RawValue) -> Result<Json>) -> Result<Json> {
    to_raw_value(&Vec::<&RawValue>::deserialize(list)?.into_iter().map(mend).collect::<Result<Vec<_>>>()?)
}

fn within(json: &RawValue, path: &[&str], mend: fn(&RawValue) -> Result<Json>) -> Result<Json> {
    let Some((field, rest)) = path.split_first() else { return mend(json) };
    to_raw_value(&Object::parse(json)?.mend(field, |inner| within(inner, rest, mend))?)
}

fn is_readable<T: DeserializeOwned>(json: &RawValue) -> bool {
    serde_json::from_str::<T>(json.get()).is_ok()
}

pub(super) fn piece(bytes: &[u8]) -> Result<Json> {
    let piece = Object::parse(serde_json::from_slice(bytes)?)?;
    to_raw_value(
        &piece.mend("Local", local)?.mend("Listener", listener)?.mend("Host", host)?.mend("Upstream", upstream)?,
    )
}

fn local(json: &RawValue) -> Result<Json> {
    to_raw_value(&Object::parse(json)?.mend("mesh_tls", or_null::<ServerTls>)?.mend("telemetry", telemetry)?)
}

fn or_null<T: DeserializeOwned>(json: &RawValue) -> Result<Json> {
    to_raw_value(&is_readable::<T>(json).then_some(json))
}

fn telemetry(json: &RawValue) -> Result<Json> {
    to_raw_value(&Object::parse(json)?.mend("client", reporting)?.mend("server", reporting)?)
}

fn reporting(json: &RawValue) -> Result<Json> {
    let logs = |logs: &RawValue| {
        let mut logs = Vec::<&RawValue>::deserialize(logs)?;
        logs.retain(|log| is_readable::<AccessLog>(log));
        to_raw_value(&logs)
    };
    let reporting = Object::parse(json)?.mend("metrics", or_null::<Metrics>)?.mend("tracing", or_null::<Tracing>)?;
    to_raw_value(&reporting.mend("logs", logs)?)
}

fn listener(json: &RawValue) -> Result<Json> {
    to_raw_value(&Object::parse(json)?.mend("chains", |chains| each(chains, chain))?.mend("fallback", chain)?)
}

/// It keeps its match, or its connections would go to a chain that asks less of them.
fn chain(json: &RawValue) -> Result<Json> {
    let mut chain = Object::parse(json)?.mend("handler", handler)?;
    if chain.read::<Option<Access>>("access").is_err() {
        let enforced = Rules { allow: Some(Vec::new()), ..Rules::default() };
        chain = chain.set("access", &Access { enforced, ..Access::default() })?;
    }
    if chain.read::<Option<ServerTls>>("tls").is_err() {
        chain = chain.set("tls", &())?.set("handler", &Handler::close())?;
    }
    to_raw_value(&chain)
}

fn handler(json: &RawValue) -> Result<Json> {
    let mended = within(json, &["Http", "routes", "Fixed", "host"], host);
    mended.ok().filter(|json| is_readable::<Handler>(json)).map_or_else(|| to_raw_value(&Handler::close()), Ok)
}

fn host(json: &RawValue) -> Result<Json> {
    within(json, &["routes"], |routes| each(routes, route))
}

fn route(json: &RawValue) -> Result<Json> {
    if is_readable::<Route>(json) {
        return Ok(json.to_owned());
    }
    let route = Object::parse(json)?;
    to_raw_value::<Route>(&Route {
        matches: route.read("matches").unwrap_or_default(),
        origin: route.read("origin").unwrap_or_default(),
        ..Route::new(route.read::<Text>("name").unwrap_or_default(), Action::status(500))
    })
}

fn upstream(json: &RawValue) -> Result<Json> {
    to_raw_value(&Upstream::new(Object::parse(json)?.read("id")?, Discovery::Nowhere))
}
