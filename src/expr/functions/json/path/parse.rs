//! From the text of a path to its tree, by recursive descent.

use std::cmp::Ordering;

use smol_str::SmolStr;

use super::tree::{Arithmetic, Comparison, LAST_LEVEL, Path, PathStep, Start, Test};
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::regex::{Options, Regex};
use crate::limits::MAX_JSON_PATH_PARTS;
use crate::types::{Jsonb, Numeric, json};

const PUNCTUATION: &str = "?%$.[]{}()|&!=<>@#,*:-+/\\\"";

const SUMS: &[Arithmetic] = &[("+", Numeric::add), ("-", Numeric::sub)];
const PRODUCTS: &[Arithmetic] = &[("*", Numeric::mul), ("/", Numeric::div), ("%", Numeric::rem)];
const COMPARISONS: &[Comparison] = &[
    ("==", Ordering::is_eq),
    ("!=", Ordering::is_ne),
    ("<>", Ordering::is_ne),
    ("<=", Ordering::is_le),
    (">=", Ordering::is_ge),
    ("<", Ordering::is_lt),
    (">", Ordering::is_gt),
];

/// Parses a JSON path, and also gives whether it is in lax mode.
pub fn parse(text: &str) -> Result<(bool, Path)> {
    if text.trim_ascii().is_empty() {
        bail!(InvalidTextRepresentation, "invalid input syntax for type jsonpath: \"{text}\"");
    }
    let rest = text.trim_ascii_start();
    let mut parser = Parser { rest, parts: 0, open_filters: 0, open_subscripts: 0 };
    let is_lax = parser.eat_word("lax") || !parser.eat_word("strict");
    let path = parser.disjunction()?;
    if parser.rest.is_empty() { Ok((is_lax, path)) } else { Err(parser.unexpected()) }
}

struct Parser<'a> {
    /// Never begins with white space.
    rest: &'a str,
    parts: usize,
    open_filters: usize,
    open_subscripts: usize,
}

impl<'a> Parser<'a> {
    fn disjunction(&mut self) -> Result<Path> {
        let mut left = self.conjunction()?;
        while self.eat("||") {
            let right = self.conjunction()?;
            left = Test::Or(Box::new([self.test(left)?, self.test(right)?])).into();
        }
        Ok(left)
    }

    fn conjunction(&mut self) -> Result<Path> {
        let mut left = self.comparison()?;
        while self.eat("&&") {
            let right = self.comparison()?;
            left = Test::And(Box::new([self.test(left)?, self.test(right)?])).into();
        }
        Ok(left)
    }

    fn comparison(&mut self) -> Result<Path> {
        let left = self.sum()?;
        let test = if let Some(comparison) = COMPARISONS.iter().find(|it| self.eat(it.0)) {
            let right = self.sum()?;
            Test::Compare(*comparison, [self.value(left)?, self.value(right)?])
        } else if self.eat_word("starts") {
            self.expect_word("with")?;
            let prefix = match self.eat_variable()? {
                Some(variable) => variable,
                None => Start::Literal(Jsonb::String(self.string()?)),
            };
            Test::StartsWith([self.value(left)?, prefix.into()])
        } else if self.eat_word("like_regex") {
            let pattern = self.string()?;
            let flags = if self.eat_word("flag") { self.string()? } else { SmolStr::default() };
            Test::Like(self.value(left)?, Regex::cached(&pattern, regex_options(&flags)?)?)
        } else {
            return Ok(left);
        };
        Ok(test.into())
    }

    fn sum(&mut self) -> Result<Path> {
        self.chain(SUMS, |parser| parser.chain(PRODUCTS, Self::operand))
    }

    fn chain(
        &mut self,
        operators: &[Arithmetic],
        operand: fn(&mut Self) -> Result<Path>,
    ) -> Result<Path> {
        let mut left = operand(self)?;
        while let Some(operator) = operators.iter().find(|it| self.eat(it.0)) {
            let right = operand(self)?;
            let operands = Box::new([self.value(left)?, self.value(right)?]);
            left = Start::Arithmetic(*operator, operands).into();
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Path> {
        self.count_part()?;
        if let Some(sign) = ["-", "+"].into_iter().find(|sign| self.eat(sign)) {
            let operand = Box::new(self.operand().and_then(|operand| self.value(operand))?);
            return Ok(Start::Signed { is_minus: sign == "-", operand }.into());
        }
        if self.eat("!") {
            let test = self.operand().and_then(|operand| self.test(operand))?;
            return Ok(Test::Not(Box::new(test)).into());
        }
        if self.eat_word("exists") {
            return Ok(Test::Exists(self.enclosed().and_then(|path| self.value(path))?).into());
        }
        let mut path =
            if self.rest.starts_with('(') { self.enclosed()? } else { self.start()?.into() };
        if self.eat_word("is") {
            self.expect_word("unknown")?;
            return Ok(Test::IsUnknown(Box::new(self.test(path)?)).into());
        }
        while let Some(step) = self.step()? {
            path.steps.push(step);
        }
        Ok(path)
    }

    fn enclosed(&mut self) -> Result<Path> {
        self.expect("(")?;
        let path = self.disjunction()?;
        self.expect(")").map(|()| path)
    }

    fn start(&mut self) -> Result<Start> {
        if let Some(variable) = self.eat_variable()? {
            return Ok(variable);
        }
        if self.eat("$") {
            return Ok(Start::Root);
        }
        if self.eat("@") {
            if self.open_filters == 0 {
                bail!(SyntaxError, "@ is not allowed in root expressions");
            }
            return Ok(Start::Current);
        }
        if self.eat_word("last") {
            if self.open_subscripts == 0 {
                bail!(SyntaxError, "LAST is allowed only in array subscripts");
            }
            return Ok(Start::LastIndex);
        }
        Ok(Start::Literal(match self.next_word() {
            word @ ("true" | "false" | "null") => Jsonb::parse(self.take(word.len()))?,
            _ if self.rest.starts_with('"') => Jsonb::String(self.string()?),
            _ => Jsonb::Number(self.number()?),
        }))
    }

    fn step(&mut self) -> Result<Option<PathStep>> {
        let Some(opening) = [".", "[", "?"].into_iter().find(|it| self.eat(it)) else {
            return Ok(None);
        };
        self.count_part()?;
        Ok(Some(match opening {
            "?" => {
                self.open_filters += 1;
                let test = self.enclosed().and_then(|path| self.test(path))?;
                self.open_filters -= 1;
                PathStep::Filter(test)
            }
            "[" if self.eat("*") => self.expect("]").map(|()| PathStep::Elements)?,
            "[" => self.subscripts()?,
            _ if self.eat("**") => self.levels()?,
            _ if self.eat("*") => PathStep::Values,
            _ if self.rest.starts_with('"') => PathStep::Key(self.string()?),
            _ => self.key_or_method()?,
        }))
    }

    fn subscripts(&mut self) -> Result<PathStep> {
        self.open_subscripts += 1;
        let index = |parser: &mut Self| parser.sum().and_then(|path| parser.value(path));
        let mut subscripts = Vec::new();
        while subscripts.is_empty() || self.eat(",") {
            subscripts.push((index(self)?, self.eat_word("to").then(|| index(self)).transpose()?));
        }
        self.open_subscripts -= 1;
        self.expect("]").map(|()| PathStep::Subscripts(subscripts))
    }

    fn levels(&mut self) -> Result<PathStep> {
        if !self.eat("{") {
            return Ok(PathStep::Descendants { first: 0, last: LAST_LEVEL });
        }
        let level = |parser: &mut Self| match parser.eat_word("last") {
            true => Ok(LAST_LEVEL),
            false => parser.take(parser.next_word().len()).parse().map_err(|_| parser.unexpected()),
        };
        let first = level(self)?;
        let last = if self.eat_word("to") { level(self)? } else { first };
        self.expect("}").map(|()| PathStep::Descendants { first, last })
    }

    fn key_or_method(&mut self) -> Result<PathStep> {
        let word = self.next_word();
        if word.is_empty() || word.starts_with(|first: char| first.is_ascii_digit()) {
            return Err(self.unexpected());
        }
        self.take(word.len());
        if !self.eat("(") {
            return Ok(PathStep::Key(word.into()));
        }
        let method = match word.to_ascii_lowercase().as_str() {
            "type" => PathStep::Type,
            "size" => PathStep::Size,
            "double" => PathStep::Double,
            "abs" => PathStep::Numeric("abs", Numeric::abs),
            "floor" => PathStep::Numeric("floor", Numeric::floor),
            "ceiling" => PathStep::Numeric("ceiling", Numeric::ceil),
            name @ ("datetime" | "keyvalue") => {
                return Err(Error::unsupported(format!("the jsonpath method .{name}()")));
            }
            _ => return Err(self.unexpected()),
        };
        self.expect(")").map(|()| method)
    }

    fn eat_variable(&mut self) -> Result<Option<Start>> {
        let is_name = |rest: &&str| rest.starts_with(|first| first == '"' || is_in_word(first));
        let Some(rest) = self.rest.strip_prefix('$').filter(is_name) else { return Ok(None) };
        self.rest = rest;
        Ok(Some(Start::Variable(match self.next_word() {
            "" => self.string()?,
            word => self.take(word.len()).into(),
        })))
    }

    fn string(&mut self) -> Result<SmolStr> {
        let mut is_escaped = false;
        let end = self.rest.strip_prefix('"').and_then(|body| {
            body.bytes().position(|byte| {
                let is_end = byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                is_end
            })
        });
        let quoted = self.take(end.ok_or_else(|| self.unexpected())? + 2);
        json::unquote(&as_json(quoted)?).map_err(|_| self.unexpected())
    }

    fn number(&mut self) -> Result<Numeric> {
        let bytes = self.rest.as_bytes();
        let digits =
            |at: usize| at + bytes[at..].iter().take_while(|it| it.is_ascii_digit()).count();
        let mut end = digits(0);
        if bytes.get(end) == Some(&b'.') {
            end = digits(end + 1);
        }
        if matches!(bytes.get(end), Some(b'e' | b'E')) {
            end = digits(end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))));
        }
        let (number, after) = self.rest.split_at(end);
        let number = Numeric::parse(number).ok().filter(|_| !after.starts_with(is_in_word));
        let number = number.ok_or_else(|| self.unexpected())?;
        self.take(end);
        Ok(number)
    }

    fn test(&self, path: Path) -> Result<Test> {
        match path.start {
            Start::Test(test) if path.steps.is_empty() => Ok(*test),
            _ => Err(self.unexpected()),
        }
    }

    fn value(&self, path: Path) -> Result<Path> {
        let is_test = matches!(path.start, Start::Test(_)) && path.steps.is_empty();
        if is_test { Err(self.unexpected()) } else { Ok(path) }
    }

    fn count_part(&mut self) -> Result<()> {
        self.parts += 1;
        if self.parts > MAX_JSON_PATH_PARTS {
            bail!(StatementTooComplex, "a jsonpath may have at most {MAX_JSON_PATH_PARTS} parts");
        }
        Ok(())
    }

    fn next_word(&self) -> &'a str {
        self.rest.split(|letter| !is_in_word(letter)).next().unwrap_or_default()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_ascii_start();
        taken
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.starts_with(symbol).then(|| self.take(symbol.len())).is_some()
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.next_word().eq_ignore_ascii_case(word).then(|| self.take(word.len())).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> Error {
        match self.rest.split_ascii_whitespace().next() {
            Some(near) => {
                sql_error!(SyntaxError, "syntax error at or near \"{near}\" of jsonpath input")
            }
            None => sql_error!(SyntaxError, "syntax error at end of jsonpath input"),
        }
    }
}

fn is_in_word(letter: char) -> bool {
    !letter.is_ascii_whitespace() && !PUNCTUATION.contains(letter)
}

/// A path's strings allow more than JSON's: control characters, and a backslash before any letter.
fn as_json(quoted: &str) -> Result<String> {
    let (mut letters, mut text) = (quoted.chars(), String::new());
    while let Some(letter) = letters.next() {
        let escaped = if letter == '\\' { letters.next() } else { None };
        match (escaped, escaped.unwrap_or(letter)) {
            (Some('x'), _) => text.push_str("\\u00"),
            (Some('v'), _) => text.push_str("\\u000b"),
            (Some('u'), _) if letters.as_str().starts_with('{') => {
                return Err(Error::unsupported("the jsonpath escape \\u{...}"));
            }
            (Some(known @ ('"' | '\\' | 'b' | 'f' | 'n' | 'r' | 't' | 'u')), _) => {
                text.extend(['\\', known]);
            }
            (_, control @ ..' ') => text.push_str(&format!("\\u{:04x}", u32::from(control))),
            (_, plain) => text.push(plain),
        }
    }
    Ok(text)
}

/// The flags are XQuery's.
fn regex_options(flags: &str) -> Result<Options> {
    if !flags.chars().all(|flag| "ismxq".contains(flag)) {
        bail!(SyntaxError, "invalid input syntax for type jsonpath");
    }
    if flags.contains('x') && !flags.contains('q') {
        return Err(Error::unsupported("the XQuery flag \"x\""));
    }
    let newlines = match (flags.contains('s'), flags.contains('m')) {
        (false, false) => 'p',
        (false, true) => 'n',
        (true, false) => 's',
        (true, true) => 'w',
    };
    let letters = flags.chars().filter(|flag| matches!(flag, 'i' | 'q')).chain([newlines]);
    Options::parse(&letters.collect::<String>())
}
