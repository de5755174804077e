//! `--set PATH=VALUE`

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use crate::tree::type_name;

/// Trees are walked by recursion.
const MAX_STEPS: usize = 32;

enum Step {
    Key(String),
    /// `[2]`
    Index(usize),
    /// `[name:a]`, the item whose `name` is `a`.
    Item(String, String),
}

pub(super) fn apply(spec: &mut Value, assignment: &str) -> Result<()> {
    let (path, text) = assignment.split_once('=').context("write it like `PATH=VALUE`")?;
    let mut steps = steps(path.strip_prefix("spec.").unwrap_or(path))?;
    ensure!(steps.len() <= MAX_STEPS, "the path is too long");
    if !matches!(steps.first(), Some(Step::Key(key)) if super::is_field(key)) {
        steps.insert(0, Step::Key("values".into()));
    }
    *steps.into_iter().try_fold(spec, enter)? = value(text);
    Ok(())
}

fn steps(path: &str) -> Result<Vec<Step>> {
    let (mut steps, mut rest) = (Vec::new(), path);
    loop {
        let is_end = |(at, c): &(usize, char)| matches!(c, '.' | '[') && !rest[..*at].ends_with('\\');
        let (key, tail) = rest.split_at(rest.char_indices().find(is_end).map_or(rest.len(), |(at, _)| at));
        ensure!(!key.is_empty(), "the path has an empty key");
        steps.push(Step::Key(key.replace(r"\.", ".")));
        rest = tail;
        while let Some(tail) = rest.strip_prefix('[') {
            let (inside, tail) = tail.split_once(']').context("a `[` is not closed")?;
            steps.push(match inside.split_once(':') {
                Some((key, value)) => Step::Item(key.into(), value.into()),
                None => Step::Index(inside.parse().ok().context("write an item like `[0]` or `[name:a]`")?),
            });
            rest = tail;
        }
        if rest.is_empty() {
            return Ok(steps);
        }
        rest = rest.strip_prefix('.').context("a `.` must come after `]`")?;
    }
}

/// Makes what is missing on the way.
fn enter(tree: &mut Value, step: Step) -> Result<&mut Value> {
    if tree.is_null() {
        *tree = if matches!(step, Step::Key(_)) { Map::new().into() } else { json!([]) };
    }
    let (items, index, new) = match (tree, step) {
        (Value::Object(map), Step::Key(key)) => return Ok(map.entry(key).or_insert(Value::Null)),
        (Value::Array(items), Step::Index(index)) => (items, index, Value::Null),
        (Value::Array(items), Step::Item(key, value)) => {
            let index = items.iter().position(|item| item[&key] == value).unwrap_or(items.len());
            (items, index, json!({key: value}))
        }
        (other, Step::Key(key)) => bail!("`{}` would be a key of {}", key.escape_debug(), type_name(other)),
        (other, _) => bail!("only a list has items, and this is {}", type_name(other)),
    };
    if index == items.len() {
        items.push(new);
    }
    let next = items.len();
    items.get_mut(index).with_context(|| format!("there is no item {index}; the next one is {next}"))
}

/// Only what can be spelt back the same is taken for a number, so that the tags `1.30` and `007` stay as they are.
fn value(text: &str) -> Value {
    let scalar = |text: &str| match text {
        "null" => Value::Null,
        "true" | "false" => (text == "true").into(),
        _ => text.parse::<i64>().ok().filter(|number| number.to_string() == text).map_or(text.into(), Value::from),
    };
    let list = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).filter(|items| !items.contains('"'));
    list.map_or_else(|| scalar(text), |items| items.split_terminator(',').map(scalar).collect())
}
