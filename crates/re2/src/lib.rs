//! RE2's syntax to that of the `regex` crates. Each accepts things that the other refuses or reads differently.

mod size;

pub use size::program_size;
use std::collections::BTreeSet;

/// RE2's limit on a count, and on the product of nested counts.
const MAX_REPEAT: u32 = 1000;

const POSIX_CLASSES: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";

/// RE2 knows only these spellings. Scripts that are rare in URLs and headers are left out.
const UNICODE_CLASSES: &str = "Any C Cc Cf Co L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm \
    So Z Zl Zp Zs Arabic Armenian Bengali Bopomofo Common Cyrillic Devanagari Ethiopic Georgian Greek Gujarati \
    Gurmukhi Han Hangul Hebrew Hiragana Inherited Kannada Katakana Khmer Lao Latin Malayalam Mongolian Myanmar Oriya \
    Sinhala Syriac Tamil Telugu Thaana Thai Tibetan";

/// Rewrites an RE2 pattern so that the `regex` crates read it as RE2 does, or says why RE2 refuses it. Faults that
/// both refuse, such as an unclosed group, are left in.
pub fn translate(pattern: &str) -> Result<String, String> {
    let mut translator = Translator { rest: pattern, out: String::new(), group_names: BTreeSet::new() };
    translator.expression()?;
    Ok(translator.out)
}

enum Atom {
    Char(char),
    Class(String),
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    group_names: BTreeSet<&'a str>,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken)
    }

    fn emit(&mut self, atom: Atom) {
        match atom {
            Atom::Char(c) => regex_syntax::escape_into(c.encode_utf8(&mut [0; 4]), &mut self.out),
            Atom::Class(class) => self.out.push_str(&class),
        }
    }

    fn expression(&mut self) -> Result<(), String> {
        // The largest product of nested counts: in the last atom, in the open group, and in those around it.
        let (mut in_atom, mut in_group, mut outer) = (1, 1, Vec::new());
        let mut after_repeat = false;
        while !self.rest.is_empty() {
            if let Some(count) = self.repeat() {
                in_atom = count.max(1).saturating_mul(in_atom);
                if after_repeat {
                    return Err("a repetition cannot be repeated, or be possessive".into());
                } else if in_atom > MAX_REPEAT {
                    return Err(format!("it repeats something more than {MAX_REPEAT} times"));
                }
                in_group = in_atom.max(in_group);
                after_repeat = true;
                continue;
            }
            (in_atom, after_repeat) = (1, false);
            match self.next() {
                Some('(') => {
                    if self.group()? {
                        outer.push(std::mem::replace(&mut in_group, 1));
                    }
                }
                Some(')') => {
                    in_atom = in_group;
                    in_group = in_group.max(outer.pop().unwrap_or(1));
                    self.out.push(')');
                }
                Some('[') => self.class()?,
                Some('\\') => self.escape_outside_class()?,
                Some(c @ ('.' | '^' | '$' | '|')) => self.out.push(c),
                Some(c) => self.emit(Atom::Char(c)),
                None => break,
            }
        }
        Ok(())
    }

    /// Copies a repetition operator, and returns its count. A `{` that starts no valid count is a literal.
    fn repeat(&mut self) -> Option<u32> {
        let number = |digits: &str| digits.parse::<u32>().ok().filter(|number| number.to_string() == digits);
        let (length, count) = if self.rest.starts_with(['*', '+', '?']) {
            (1, 1)
        } else {
            let (counts, _) = self.rest.strip_prefix('{')?.split_once('}')?;
            let (min, max) = counts.split_once(',').unwrap_or((counts, ""));
            (counts.len() + 2, number(min)?.max(if max.is_empty() { 0 } else { number(max)? }))
        };
        let (operator, rest) = self.rest.split_at(length + usize::from(self.rest[length..].starts_with('?')));
        self.out.push_str(operator);
        self.rest = rest;
        Some(count)
    }

    /// Follows a `(`. Returns whether that opened a group, and did not only set flags.
    fn group(&mut self) -> Result<bool, String> {
        self.out.push('(');
        if ["?=", "?!", "?<=", "?<!"].iter().any(|start| self.rest.starts_with(start)) {
            return Err("look-ahead and look-behind are not supported".into());
        }
        if self.eat("?P<") || self.eat("?<") {
            let name = self.until(">").unwrap_or_default();
            let is_word = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if !is_word || !self.group_names.insert(name) {
                return Err("a group's name is invalid, or used twice".into());
            }
        } else if self.eat("?") {
            self.out.push('?');
            loop {
                let flag = self.next().filter(|c| "imsU-:)".contains(*c)).ok_or("unknown kind of group or flag")?;
                self.out.push(flag);
                if matches!(flag, ':' | ')') {
                    return Ok(flag == ':');
                }
            }
        }
        Ok(true)
    }

    fn class(&mut self) -> Result<(), String> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        loop {
            let atom = self.class_atom()?;
            let starts_range = matches!(atom, Atom::Char(_)) && !self.rest.starts_with("-]") && self.eat("-");
            self.emit(atom);
            if starts_range {
                let end @ Atom::Char(_) = self.class_atom()? else { return Err("a range ends in a class".into()) };
                self.out.push('-');
                self.emit(end);
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn class_atom(&mut self) -> Result<Atom, String> {
        if self.rest.strip_prefix("[:").is_some_and(|rest| rest.contains(":]")) && self.eat("[:") {
            let name = self.until(":]").unwrap_or_default();
            let is_known = POSIX_CLASSES.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name));
            return if is_known { Ok(Atom::Class(format!("[:{name}:]"))) } else { Err("unknown named class".into()) };
        }
        match self.next().ok_or("unclosed character class")? {
            '\\' => self.escape(),
            c => Ok(Atom::Char(c)),
        }
    }

    fn escape_outside_class(&mut self) -> Result<(), String> {
        if self.eat("Q") {
            let quoted = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            regex_syntax::escape_into(quoted, &mut self.out);
        } else if let Some(assertion) = ["A", "z", "b", "B"].into_iter().find(|letter| self.eat(letter)) {
            self.out.push_str(&format!(r"(?-u:\{assertion})"));
        } else {
            let atom = self.escape()?;
            self.emit(atom);
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<Atom, String> {
        let letter = self.next().ok_or("it ends in a `\\`")?;
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        let is_octal = |c: char| c.is_digit(8);
        let code = match letter {
            'd' | 'D' => return Ok(Atom::Class(format!("[{negation}0-9]"))),
            'w' | 'W' => return Ok(Atom::Class(format!("[{negation}0-9A-Za-z_]"))),
            's' | 'S' => return Ok(Atom::Class(format!(r"[{negation}\t\n\f\r ]"))),
            'p' | 'P' => return self.unicode_class(letter == 'P'),
            '0'..='7' if letter == '0' || self.rest.starts_with(is_octal) => {
                let length = self.rest.chars().take(2).take_while(|c| is_octal(*c)).count();
                let (digits, rest) = self.rest.split_at(length);
                self.rest = rest;
                u32::from_str_radix(&format!("{letter}{digits}"), 8).ok()
            }
            '1'..='9' => return Err("back-references are not supported".into()),
            'x' => self.braced_or(2).filter(|d| !d.starts_with('+')).and_then(|d| u32::from_str_radix(d, 16).ok()),
            'a' => Some(7),
            't' => Some(9),
            'n' => Some(10),
            'v' => Some(11),
            'f' => Some(12),
            'r' => Some(13),
            _ => (letter.is_ascii() && !letter.is_ascii_alphanumeric()).then_some(letter as u32),
        };
        code.and_then(char::from_u32).map(Atom::Char).ok_or(format!("invalid escape `\\{}`", letter.escape_debug()))
    }

    /// What is between braces, or without them the next `length` bytes.
    fn braced_or(&mut self, length: usize) -> Option<&'a str> {
        if self.eat("{") {
            return self.until("}");
        }
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    fn unicode_class(&mut self, negated: bool) -> Result<Atom, String> {
        let name = self.braced_or(1).unwrap_or_default();
        let (name, negated) = name.strip_prefix('^').map_or((name, negated), |name| (name, !negated));
        if !UNICODE_CLASSES.split(' ').any(|known| known == name) {
            return Err("unknown Unicode class".into());
        }
        Ok(Atom::Class(format!(r"\{}{{{name}}}", if negated { 'P' } else { 'p' })))
    }
}
