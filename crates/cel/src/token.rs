//! Text to tokens, and back.

use std::fmt::Write;

use crate::{Error, Value};

#[derive(Debug)]
pub(crate) struct Token<'a> {
    pub(crate) offset: usize,
    /// As it was written. That of the last token is empty.
    pub(crate) text: &'a str,
    pub(crate) kind: Kind,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Literal(Value),
    Name,
    Symbol,
}

const SYMBOLS: [&str; 24] = [
    "&&", "||", "==", "!=", "<=", ">=", "<", ">", "!", "+", "-", "*", "/", "%", "?", ":", ".", ",", "(", ")", "[", "]",
    "{", "}",
];

pub(crate) fn split(text: &str) -> Result<Vec<Token<'_>>, Error> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    loop {
        rest = rest.trim_ascii_start();
        let offset = text.len() - rest.len();
        if rest.is_empty() {
            tokens.push(Token { offset, text: rest, kind: Kind::Symbol });
            return Ok(tokens);
        }
        if rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
            continue;
        }
        let (kind, after) = first(rest).map_err(|problem| Error::new(offset, problem))?;
        tokens.push(Token { offset, text: &rest[..rest.len() - after.len()], kind });
        rest = after;
    }
}

/// A token, and what follows it.
type Scanned<'a> = Result<(Kind, &'a str), &'static str>;

fn first(text: &str) -> Scanned<'_> {
    let is_quoted = |text: &&str| text.starts_with(['"', '\'']);
    if is_quoted(&text) {
        return string(text, false);
    }
    if let Some(quoted) = text.strip_prefix(['r', 'R']).filter(is_quoted) {
        return string(quoted, true);
    }
    if text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        return number(text);
    }
    if let Some(after) = SYMBOLS.iter().find_map(|symbol| text.strip_prefix(symbol)) {
        return Ok((Kind::Symbol, after));
    }
    let after = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let kind = match &text[..text.len() - after.len()] {
        "" => return Err("unexpected character"),
        "true" => Kind::Literal(Value::Bool(true)),
        "false" => Kind::Literal(Value::Bool(false)),
        "null" => Kind::Literal(Value::Null),
        "in" => Kind::Symbol,
        _ => Kind::Name,
    };
    Ok((kind, after))
}

fn number(text: &str) -> Scanned<'_> {
    fn digits(text: &str, radix: u32) -> Option<&str> {
        Some(text.trim_start_matches(|c: char| c.is_digit(radix))).filter(|after| after.len() < text.len())
    }
    const RANGE: &str = "the number is out of range";
    let (radix, text) = text.strip_prefix("0x").map_or((10, text), |digits| (16, digits));
    let whole = digits(text, radix).unwrap_or(text);
    let fraction = whole.strip_prefix('.').and_then(|rest| digits(rest, 10)).unwrap_or(whole);
    let exponent = fraction.strip_prefix(['e', 'E']).map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
    let after = exponent.and_then(|rest| digits(rest, 10)).unwrap_or(fraction);
    let written = &text[..text.len() - after.len()];
    let (value, after) = if radix == 10 && after.len() < whole.len() {
        (written.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Double), after)
    } else if let Some(after) = after.strip_prefix(['u', 'U']) {
        (u64::from_str_radix(written, radix).ok().map(Value::Uint), after)
    } else {
        (i64::from_str_radix(written, radix).ok().map(Value::Int), after)
    };
    Ok((Kind::Literal(value.ok_or(RANGE)?), after))
}

fn string(text: &str, raw: bool) -> Scanned<'_> {
    const OPEN: &str = "the string has no end";
    let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| text.starts_with(quote)).ok_or(OPEN)?;
    let (mut content, mut letters) = (String::new(), text[quote.len()..].chars());
    loop {
        if let Some(after) = letters.as_str().strip_prefix(quote) {
            return Ok((Kind::Literal(Value::Text(content.into())), after));
        }
        content.push(match letters.next().ok_or(OPEN)? {
            '\n' | '\r' if quote.len() == 1 => return Err(OPEN),
            '\\' if !raw => escape(&mut letters).ok_or("the string has an unknown escape")?,
            letter => letter,
        });
    }
}

fn escape(letters: &mut std::str::Chars) -> Option<char> {
    let first = letters.next()?;
    let (start, count, radix) = match first {
        'x' | 'X' => (0, 2, 16),
        'u' => (0, 4, 16),
        'U' => (0, 8, 16),
        '0'..='3' => (first.to_digit(8)?, 2, 8),
        _ => return "\x07\x08\x0c\n\r\t\x0b\\\"'`?".chars().nth("abfnrtv\\\"'`?".find(first)?),
    };
    char::from_u32((0..count).try_fold(start, |code, _| Some(code * radix + letters.next()?.to_digit(radix)?))?)
}

pub(crate) fn join(tokens: &[Token]) -> String {
    let (mut text, mut previous) = (String::new(), None::<&Token>);
    for token in tokens {
        let touches = previous.is_none_or(|previous| {
            let ends_operand = !matches!(previous.kind, Kind::Symbol) || matches!(previous.text, ")" | "]" | "}");
            matches!(previous.text, "." | "(" | "[" | "{" | "!")
                || matches!(token.text, "" | "." | "," | ")" | "]" | "}")
                || ends_operand && matches!(token.text, "(" | "[")
        });
        if !touches {
            text.push(' ');
        }
        match &token.kind {
            Kind::Literal(Value::Text(content)) => quote(&mut text, content),
            _ => text.push_str(token.text),
        }
        previous = Some(token);
    }
    text
}

fn quote(text: &mut String, content: &str) {
    text.push('\'');
    for letter in content.chars() {
        match letter {
            '\'' | '\\' => text.extend(['\\', letter]),
            '%' | '\0'..' ' | '\x7f' => _ = write!(text, "\\x{:02x}", u32::from(letter)),
            _ => text.push(letter),
        }
    }
    text.push('\'');
}
