//! Those of Helm's template functions that the charts use.

use std::sync::{Arc, OnceLock, Weak};

use gotmpl::{Template, TemplateError};
use serde_json::{Map, Value};

use crate::tree;

/// `None` means that the arguments do not fit.
type Function = fn(&[Value]) -> Option<Value>;

const FUNCTIONS: &[(&str, Function)] = &[
    ("contains", |it| Some(it.get(1)?.as_str()?.contains(it.first()?.as_str()?).into())),
    ("deepCopy", |it| it.first().cloned()),
    ("default", |it| it.get(1).filter(|value| to_template(value).is_truthy()).or(it.first()).cloned()),
    ("dict", |it| it.chunks(2).map(|pair| Some((pair.first()?.as_str()?, pair.get(1)?.clone()))).collect()),
    ("fromYaml", |it| tree::documents(it.first()?.as_str()?).ok()?.pop()),
    ("list", |it| Some(it.into())),
    ("max", |it| Some(it.iter().filter_map(Value::as_i64).max()?.into())),
    ("mergeOverwrite", |it| Some(merged(it))),
    ("nindent", |it| Some(indented(it.first()?.as_u64()?, it.get(1)?.as_str()?).into())),
    ("omit", |it| entries(it, false)),
    ("pick", |it| entries(it, true)),
    ("quote", |it| Some(quoted(it.first()?).into())),
    ("toPrettyJson", |it| Some(serde_json::to_string_pretty(it.first()?).ok()?.into())),
    ("toYaml", |it| Some(to_yaml(it.first()?)?.into())),
    ("trimPrefix", |it| {
        let text = it.get(1)?.as_str()?;
        Some(text.strip_prefix(it.first()?.as_str()?).unwrap_or(text).into())
    }),
];

/// Each file becomes a template of its name.
pub(super) fn engine(files: &[(&str, &str)]) -> gotmpl::Result<Arc<Template>> {
    let itself = Arc::new(OnceLock::<Weak<Template>>::new());
    let seen_by_include = itself.clone();
    let mut engine = Template::new("chart")
        .func("fail", |arguments| Err(TemplateError::Exec(arguments.iter().map(ToString::to_string).collect())))
        .func("include", move |arguments| match (seen_by_include.get().and_then(Weak::upgrade), arguments) {
            (Some(engine), [name, data]) => Ok(engine.execute_template_to_string(&name.to_string(), data)?.into()),
            _ => Err(misuse("include")),
        });
    for (name, function) in FUNCTIONS {
        engine = engine.func(name, move |arguments| {
            let result = function(&arguments.iter().map(from_template).collect::<Vec<_>>());
            result.as_ref().map(to_template).ok_or_else(|| misuse(name))
        });
    }
    for (name, text) in files {
        engine = match name.starts_with('_') {
            true => engine.parse(text)?,
            false => engine.parse(&format!("{{{{ define {name:?} }}}}{text}{{{{ end }}}}"))?,
        };
    }
    let engine = Arc::new(engine);
    itself.get_or_init(|| Arc::downgrade(&engine));
    Ok(engine)
}

fn misuse(function: &str) -> TemplateError {
    TemplateError::Exec(format!("wrong arguments for `{function}`"))
}

fn merged(maps: &[Value]) -> Value {
    let mut merged = Map::new().into();
    maps.iter().filter(|map| map.is_object()).for_each(|map| tree::merge(&mut merged, map.clone()));
    merged
}

fn indented(width: u64, text: &str) -> String {
    let line_start = format!("\n{:1$}", "", width as usize);
    format!("\n{text}").replace('\n', &line_start)
}

/// The entries of a map whose keys are, or are not, among the other arguments.
fn entries(arguments: &[Value], are_named: bool) -> Option<Value> {
    let (map, names) = arguments.split_first()?;
    let all = map.as_object().cloned().unwrap_or_default().into_iter();
    Some(all.filter(|(key, _)| names.iter().any(|name| name == key) == are_named).collect())
}

fn quoted(value: &Value) -> String {
    if value.is_string() { value.to_string() } else { format!("\"{value}\"") }
}

fn to_yaml(value: &Value) -> Option<String> {
    let text = tree::yaml(value).ok()?;
    Some(text.strip_suffix('\n').unwrap_or(&text).into())
}

pub(super) fn to_template(value: &Value) -> gotmpl::Value {
    use gotmpl::Value::*;
    match value {
        Value::Null => Nil,
        Value::Bool(value) => Bool(*value),
        Value::Number(number) => number.as_i64().map_or_else(|| Float(number.as_f64().unwrap_or_default()), Int),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => List(items.iter().map(to_template).collect()),
        Value::Object(map) => {
            Map(Arc::new(map.iter().map(|(key, it)| (key.as_str().into(), to_template(it))).collect()))
        }
    }
}

fn from_template(value: &gotmpl::Value) -> Value {
    use gotmpl::Value::*;
    match value {
        Nil | Function(_) => Value::Null,
        Bool(value) => (*value).into(),
        Int(number) => (*number).into(),
        Uint(number) => (*number).into(),
        Float(number) => (*number).into(),
        String(text) => (**text).into(),
        List(items) => items.iter().map(from_template).collect(),
        Map(map) => map.iter().map(|(key, value)| (&**key, from_template(value))).collect(),
    }
}
