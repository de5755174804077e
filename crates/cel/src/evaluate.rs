//! A tree to its value. `None` is an error, which only `&&` and `||` can absorb.

use std::cmp::Ordering;

use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use crate::{
    Attributes, MAX_TEXT, Value,
    syntax::{Binary, Node, Unary},
};

pub(crate) fn evaluate(node: &Node, attributes: &dyn Attributes) -> Option<Value> {
    let value = |node| evaluate(node, attributes);
    let text = |node| if let Value::Text(text) = value(node)? { Some(text) } else { None };
    let truth = |node| if let Value::Bool(flag) = value(node)? { Some(flag) } else { None };
    let read = |name: &str, keys: &[SmolStr]| {
        attributes.get(&[name].into_iter().chain(keys.iter().map(SmolStr::as_str)).collect::<Vec<_>>())
    };
    match node {
        Node::Literal(literal) => Some(literal.clone()),
        Node::Attribute(name, keys) => read(name, &keys.iter().map(text).collect::<Option<Vec<_>>>()?),
        Node::List(items) => items.iter().map(value).collect::<Option<_>>().map(Value::List),
        Node::Map(entries) => {
            entries.iter().map(|[key, entry]| value(key).zip(value(entry))).collect::<Option<_>>().map(Value::Map)
        }
        Node::Logic { settled_by, operands } => {
            let mut outcome = Some(Value::Bool(!settled_by));
            for operand in operands {
                match truth(operand) {
                    Some(flag) if flag == *settled_by => return Some(Value::Bool(flag)),
                    Some(_) => {}
                    None => outcome = None,
                }
            }
            outcome
        }
        Node::Choice(parts) => value(if truth(&parts[0])? { &parts[1] } else { &parts[2] }),
        Node::Matches(subject, pattern) => Some(Value::Bool(pattern.is_match(&text(subject)?))),
        Node::Unary(operator, operand) => unary(*operator, value(operand)?),
        Node::Binary(operator, operands) => match (operator, &**operands) {
            (Binary::In, [key, Node::Attribute(name, keys)]) => {
                let keys = keys.iter().chain([key]).map(text).collect::<Option<Vec<_>>>()?;
                Some(Value::Bool(read(name, &keys).is_some()))
            }
            (_, [left, right]) => binary(*operator, value(left)?, value(right)?),
        },
    }
}

fn unary(operator: Unary, operand: Value) -> Option<Value> {
    let whole = |value: &Value| match value {
        Value::Text(text) => text.parse::<i128>().ok(),
        Value::Double(number) => number.is_finite().then_some(*number as i128),
        other => other.integer(),
    };
    Some(match (operator, operand) {
        (Unary::Not, Value::Bool(flag)) => Value::Bool(!flag),
        (Unary::Negate, Value::Int(number)) => Value::Int(number.checked_neg()?),
        (Unary::Negate, Value::Double(number)) => Value::Double(-number),
        (Unary::Size, Value::Text(text)) => Value::Int(text.chars().count().try_into().ok()?),
        (Unary::Size, Value::List(items)) => Value::Int(items.len().try_into().ok()?),
        (Unary::Size, Value::Map(entries)) => Value::Int(entries.len().try_into().ok()?),
        (Unary::Int, value) => Value::Int(whole(&value)?.try_into().ok()?),
        (Unary::Uint, value) => Value::Uint(whole(&value)?.try_into().ok()?),
        (Unary::Double, Value::Text(text)) => Value::Double(text.parse().ok()?),
        (Unary::Double, value) => Value::Double(value.double()?),
        (Unary::Text, Value::Null | Value::List(_) | Value::Map(_)) => return None,
        (Unary::Text, value) => Value::Text(value.to_smolstr()),
        (Unary::Duration, Value::Text(text)) => Value::parse_duration(&text)?,
        (Unary::Duration, duration @ Value::Duration(_)) => duration,
        _ => return None,
    })
}

fn binary(operator: Binary, left: Value, right: Value) -> Option<Value> {
    let ordered = |holds: fn(Ordering) -> bool| left.compare(&right).map(holds);
    let truth = match (operator, &left, &right) {
        (Binary::Equal, ..) => left == right,
        (Binary::Unequal, ..) => left != right,
        (Binary::Less, ..) => ordered(Ordering::is_lt)?,
        (Binary::AtMost, ..) => ordered(Ordering::is_le)?,
        (Binary::Greater, ..) => ordered(Ordering::is_gt)?,
        (Binary::AtLeast, ..) => ordered(Ordering::is_ge)?,
        (Binary::In, _, Value::List(items)) => items.contains(&left),
        (Binary::In, _, Value::Map(entries)) => entries.iter().any(|(key, _)| *key == left),
        (Binary::Contains, Value::Text(text), Value::Text(part)) => text.contains(part.as_str()),
        (Binary::StartsWith, Value::Text(text), Value::Text(part)) => text.starts_with(part.as_str()),
        (Binary::EndsWith, Value::Text(text), Value::Text(part)) => text.ends_with(part.as_str()),
        (Binary::Index, Value::List(items), _) => return items.get(usize::try_from(right.integer()?).ok()?).cloned(),
        (Binary::Index, Value::Map(entries), _) => {
            return entries.iter().find(|(key, _)| *key == right).map(|(_, entry)| entry.clone());
        }
        _ => return arithmetic(operator, left, right),
    };
    Some(Value::Bool(truth))
}

fn arithmetic(operator: Binary, left: Value, right: Value) -> Option<Value> {
    let exact = |left: i128, right: i128| match operator {
        Binary::Add => left.checked_add(right),
        Binary::Subtract => left.checked_sub(right),
        Binary::Multiply => left.checked_mul(right),
        Binary::Divide => left.checked_div(right),
        Binary::Remainder => left.checked_rem(right),
        _ => None,
    };
    Some(match (operator, left, right) {
        (_, Value::Int(left), Value::Int(right)) => Value::Int(exact(left.into(), right.into())?.try_into().ok()?),
        (_, Value::Uint(left), Value::Uint(right)) => Value::Uint(exact(left.into(), right.into())?.try_into().ok()?),
        (Binary::Add | Binary::Subtract, Value::Duration(left), Value::Duration(right)) => {
            Value::Duration(exact(left.into(), right.into())?.try_into().ok()?)
        }
        (Binary::Add, Value::Double(left), Value::Double(right)) => Value::Double(left + right),
        (Binary::Subtract, Value::Double(left), Value::Double(right)) => Value::Double(left - right),
        (Binary::Multiply, Value::Double(left), Value::Double(right)) => Value::Double(left * right),
        (Binary::Divide, Value::Double(left), Value::Double(right)) => Value::Double(left / right),
        (Binary::Add, Value::Text(left), Value::Text(right)) if left.len() + right.len() <= MAX_TEXT => {
            Value::Text(format_smolstr!("{left}{right}"))
        }
        _ => return None,
    })
}
