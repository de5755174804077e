//! Tokens to a tree.

use regex::Regex;

use crate::{
    Error, MAX_DEPTH,
    syntax::{Binary, Node, Unary},
    token::{Kind, Token},
};

/// Loosest first.
const OPERATORS: [&[(&str, Binary)]; 3] = [
    &[
        ("==", Binary::Equal),
        ("!=", Binary::Unequal),
        ("<", Binary::Less),
        ("<=", Binary::AtMost),
        (">", Binary::Greater),
        (">=", Binary::AtLeast),
        ("in", Binary::In),
    ],
    &[("+", Binary::Add), ("-", Binary::Subtract)],
    &[("*", Binary::Multiply), ("/", Binary::Divide), ("%", Binary::Remainder)],
];

const RESERVED: &str = "as break const continue else for function if import let loop namespace package return var void \
    while";
/// Envoy's limit within CEL, which cannot be raised.
const MAX_REGEX_PROGRAM_SIZE: usize = 100;

type Parsed = Result<Node, Error>;

pub(crate) fn parse(tokens: &[Token]) -> Parsed {
    let mut parser = Parser { tokens, depth: 0 };
    let root = parser.expression()?;
    parser.expect("")?;
    Ok(root)
}

struct Parser<'a> {
    tokens: &'a [Token<'a>],
    depth: usize,
}

impl<'a> Parser<'a> {
    fn error(&self, problem: impl Into<String>) -> Error {
        Error::new(self.tokens.first().map_or(0, |token| token.offset), problem)
    }

    fn take<T>(&mut self, read: impl Fn(&'a Token<'a>) -> Option<T>) -> Option<T> {
        let (token, rest) = self.tokens.split_first()?;
        read(token).inspect(|_| self.tokens = rest)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.take(|token| (token.text == symbol).then_some(())).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Result<(), Error> {
        match symbol {
            _ if self.eat(symbol) => Ok(()),
            "" => Err(self.error("an operator is missing")),
            _ => Err(self.error(format!("expected `{symbol}`"))),
        }
    }

    fn name(&mut self) -> Option<&'a str> {
        self.take(|token| matches!(token.kind, Kind::Name).then_some(token.text))
    }

    fn within_limit(&self, depth: usize) -> Result<(), Error> {
        if depth > MAX_DEPTH { Err(self.error("the expression is nested too deeply")) } else { Ok(()) }
    }

    /// Loops deepen the tree without recursion, so each of their steps comes through here.
    fn bounded(&self, node: Node) -> Parsed {
        self.within_limit(self.depth + node.depth()).map(|()| node)
    }

    fn expression(&mut self) -> Parsed {
        self.depth += 1;
        self.within_limit(self.depth)?;
        let mut node = self.disjunction()?;
        if self.eat("?") {
            let then = self.disjunction()?;
            self.expect(":")?;
            node = Node::Choice(Box::new([node, then, self.expression()?]));
        }
        self.depth -= 1;
        self.bounded(node)
    }

    fn disjunction(&mut self) -> Parsed {
        self.logic("||", true, |parser| parser.logic("&&", false, |parser| parser.binary(&OPERATORS)))
    }

    fn logic(&mut self, symbol: &str, settled_by: bool, operand: fn(&mut Self) -> Parsed) -> Parsed {
        let mut operands = vec![operand(self)?];
        while self.eat(symbol) {
            operands.push(operand(self)?);
        }
        Ok(<[_; 1]>::try_from(operands).map_or_else(|operands| Node::Logic { settled_by, operands }, |[only]| only))
    }

    fn binary(&mut self, levels: &[&[(&str, Binary)]]) -> Parsed {
        let Some((operators, tighter)) = levels.split_first() else { return self.unary() };
        let mut left = self.binary(tighter)?;
        while let Some((_, operator)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) {
            let right = self.binary(tighter)?;
            left = self.bounded(Node::binary(*operator, left, right))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        for (symbol, operator) in [("!", Unary::Not), ("-", Unary::Negate)] {
            let count = std::iter::from_fn(|| self.eat(symbol).then_some(())).count();
            if count > 0 {
                let operand = self.member()?;
                return (0..count).try_fold(operand, |node, _| self.bounded(Node::Unary(operator, Box::new(node))));
            }
        }
        self.member()
    }

    fn member(&mut self) -> Parsed {
        let mut node = self.primary()?;
        loop {
            node = if self.eat("[") {
                let key = self.expression()?;
                self.expect("]")?;
                index(node, key)
            } else if self.eat(".") {
                let name = self.name().ok_or_else(|| self.error("expected a name"))?;
                if self.eat("(") { self.method(node, name)? } else { index(node, Node::Literal(name.into())) }
            } else {
                return Ok(node);
            };
            node = self.bounded(node)?;
        }
    }

    fn primary(&mut self) -> Parsed {
        if let Some(value) = self.take(|token| if let Kind::Literal(value) = &token.kind { Some(value) } else { None })
        {
            Ok(Node::Literal(value.clone()))
        } else if self.eat("(") {
            let inner = self.expression()?;
            self.expect(")").map(|()| inner)
        } else if self.eat("[") {
            self.items("]", Self::expression).map(Node::List)
        } else if self.eat("{") {
            let entry =
                |parser: &mut Self| Ok([parser.expression()?, parser.expect(":").and_then(|()| parser.expression())?]);
            self.items("}", entry).map(Node::Map)
        } else {
            match self.name().ok_or_else(|| self.error("expected a value"))? {
                name if RESERVED.split(' ').any(|word| word == name) => {
                    Err(self.error(format!("`{name}` is reserved")))
                }
                name if self.eat("(") => self.function(name),
                name => Ok(Node::Attribute(name.into(), Vec::new())),
            }
        }
    }

    fn items<T>(&mut self, end: &str, item: fn(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
            if !self.eat(",") {
                self.expect(end)?;
                break;
            }
        }
        Ok(items)
    }

    fn function(&mut self, name: &str) -> Parsed {
        let operator = match name {
            "has" => return self.presence(),
            "size" => Unary::Size,
            "int" => Unary::Int,
            "uint" => Unary::Uint,
            "double" => Unary::Double,
            "string" => Unary::Text,
            "duration" => Unary::Duration,
            _ => return Err(self.error(format!("the function `{name}` is not supported"))),
        };
        let argument = self.expression()?;
        self.expect(")").map(|()| Node::Unary(operator, Box::new(argument)))
    }

    fn presence(&mut self) -> Parsed {
        let start = self.tokens;
        let argument = self.expression()?;
        let is_field = matches!(&start[..start.len() - self.tokens.len()], [.., dot, _] if dot.text == ".");
        let parts = match argument {
            Node::Attribute(name, mut keys) if is_field => keys.pop().map(|key| (key, Node::Attribute(name, keys))),
            _ => None,
        };
        let (key, holder) = parts.ok_or_else(|| self.error("`has` takes a field, as in `has(response.code)`"))?;
        self.expect(")").map(|()| Node::binary(Binary::In, key, holder))
    }

    fn method(&mut self, receiver: Node, name: &str) -> Parsed {
        let node = match name {
            "size" => Node::Unary(Unary::Size, Box::new(receiver)),
            "contains" => Node::binary(Binary::Contains, receiver, self.expression()?),
            "startsWith" => Node::binary(Binary::StartsWith, receiver, self.expression()?),
            "endsWith" => Node::binary(Binary::EndsWith, receiver, self.expression()?),
            "matches" => {
                let pattern = self.expression()?;
                let pattern = pattern.as_text().ok_or_else(|| self.error("`matches` takes a literal string"))?;
                Node::Matches(Box::new(receiver), regex(pattern).map_err(|problem| self.error(problem))?)
            }
            _ => return Err(self.error(format!("the method `{name}` is not supported"))),
        };
        self.expect(")").map(|()| node)
    }
}

fn index(holder: Node, key: Node) -> Node {
    match holder {
        Node::Attribute(name, mut keys) => {
            keys.push(key);
            Node::Attribute(name, keys)
        }
        holder => Node::binary(Binary::Index, holder, key),
    }
}

fn regex(pattern: &str) -> Result<Regex, String> {
    let pattern = lateen_re2::translate(pattern)?;
    let hir = regex_syntax::parse(&pattern).map_err(|_| "the pattern is invalid")?;
    if lateen_re2::program_size(&hir) > MAX_REGEX_PROGRAM_SIZE {
        return Err(format!("the pattern may compile to more than {MAX_REGEX_PROGRAM_SIZE} instructions"));
    }
    Regex::new(&pattern).map_err(|error| error.to_string())
}
