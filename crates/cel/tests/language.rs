#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

use std::time::Duration;

use lateen_cel::{MAX_LENGTH, MAX_TEXT, Program, Value};

fn request(path: &[&str]) -> Option<Value> {
    match path {
        ["response", "code"] => Some(Value::Int(404)),
        ["request", "duration"] => Some(Duration::from_millis(1500).into()),
        ["request", "url_path"] => Some("/v1/items/7".into()),
        ["request", "headers", "x-name"] => Some("x-tier".into()),
        ["request", "headers", "x-tier"] => Some("gold".into()),
        ["request", "headers", "long"] => Some("a".repeat(MAX_TEXT).as_str().into()),
        ["upstream_peer", "namespace"] => Some("shop".into()),
        _ => None,
    }
}

/// Also checks that the plain text means the same.
fn outcome(text: &str) -> String {
    let program = Program::parse(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    let again = Program::parse(program.text()).unwrap();
    assert_eq!((again.text(), again.evaluate(&request)), (program.text(), program.evaluate(&request)));
    program.evaluate(&request).map_or("error".into(), |value| value.to_string())
}

#[test]
fn expressions_have_the_values_that_the_language_gives_them() {
    for (text, expected) in [
        ("response.code >= 400 && response.code < 5e2", "true"),
        ("1 + 2 * 3 - -4 % 3", "8"),
        ("0x10u / 3u == 5", "true"),
        ("string(response.code / 100) + 'xx'", "4xx"),
        ("request.duration > duration('1s250ms')", "true"),
        ("request.headers[request.headers['x-name']]", "gold"),
        ("'x-tier' in request.headers && !has(request.id)", "true"),
        ("response.code in [401, 404,] ? upstream_peer.namespace : 'other'", "shop"),
        ("{'gold': 1, 'iron': 2}[request.headers['x-tier']]", "1"),
        (r#"request.url_path.matches(r"items/\d+$") && request.url_path.startsWith("/v1")"#, "true"),
        ("size('né') + [1, 2].size() + int('3') + int(2.9)", "9"),
        (r"'\x41\u00e9\101\'' // a comment", "AéA'"),
        ("'''a'b'''", "a'b"),
        ("1 == 'a'", "false"),
    ] {
        assert_eq!(outcome(text), expected, "{text}");
    }
}

#[test]
fn an_error_spreads_unless_logic_does_not_need_it() {
    assert_eq!(outcome("request.id == 'a' || true"), "true");
    assert_eq!(outcome("request.id == 'a' && false"), "false");
    for text in [
        "request.id == 'a' || false",
        "request.id != 'a'",
        "1 / 0",
        "9223372036854775807 + 1",
        "0u - 1u",
        "1 + 1u",
        "1 < 'a'",
        "[1][1]",
        "duration('1 s')",
        "request.headers['long'] + 'a'",
    ] {
        assert_eq!(outcome(text), "error", "{text}");
    }
}

#[test]
fn what_cannot_be_evaluated_everywhere_is_refused() {
    for (text, expected) in [
        ("response.code >=", "expected a value, at byte 16"),
        ("response.code = 4", "unexpected character, at byte 14"),
        ("a b", "an operator is missing, at byte 2"),
        ("'a", "the string has no end, at byte 0"),
        ("9223372036854775808", "the number is out of range, at byte 0"),
        ("[1].all(x, x > 0)", "the method `all` is not supported, at byte 8"),
        ("has(a['b'])", "`has` takes a field, as in `has(response.code)`, at byte 10"),
        ("namespace", "`namespace` is reserved, at byte 9"),
    ] {
        assert_eq!(Program::parse(text).unwrap_err().to_string(), expected);
    }
    for pattern in ["'('", "'a{200}'", "b"] {
        assert!(Program::parse(&format!("a.matches({pattern})")).is_err(), "{pattern}");
    }
}

#[test]
fn size_and_nesting_are_limited() {
    for piece in ["(", "[", "!", "a+", "a.", "a?b:", "a[", "size("] {
        let error = Program::parse(&(piece.repeat(500) + "a")).unwrap_err();
        assert_eq!(error.problem, "the expression is nested too deeply", "{piece}");
    }
    assert_eq!(Program::parse(&"1".repeat(MAX_LENGTH + 1)).unwrap_err().problem, "the expression is too long");
    assert_eq!(outcome(&("false || ".repeat(300) + "true")), "true");
}

#[test]
fn the_plain_text_fits_in_a_format() {
    let program = Program::parse("(a . b)%2 == 0 // even\n ? \"1)%\\n\" : c [ d.e ]").unwrap();
    assert_eq!(program.text(), r"(a.b) % 2 == 0 ? '1)\x25\x0a' : c[d.e]");
    assert_eq!(program.attributes(), [vec!["a", "b"], vec!["c"], vec!["d", "e"]]);
}
