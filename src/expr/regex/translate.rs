//! From the syntax of PostgreSQL's "advanced" regular expressions to that of the engines.

use super::bracket::Member;
use super::{Options, classes, invalid, too_complex};
use crate::error::{Error, Result};
use crate::limits::{MAX_COMPILED_REGEX_BYTES, MAX_REGEX_DEPTH, MAX_REGEX_REPETITIONS};
use crate::types::Locale;

/// Each constraint, for the automaton and for the backtracking engine, which lacks ASCII's `\b`.
const CONSTRAINTS: &[(&[&str], &str, &str)] = &[
    (&[r"\A"], r"\A", r"\A"),
    (&[r"\Z"], r"\z", r"\z"),
    (&[r"\m", "[[:<:]]"], r"\b{start}", "(?<![[:word:]])(?=[[:word:]])"),
    (&[r"\M", "[[:>:]]"], r"\b{end}", "(?<=[[:word:]])(?![[:word:]])"),
    (&[r"\y"], r"\b", "(?:(?<![[:word:]])(?=[[:word:]])|(?<=[[:word:]])(?![[:word:]]))"),
    (&[r"\Y"], r"\B", "(?:(?<=[[:word:]])(?=[[:word:]])|(?<![[:word:]])(?![[:word:]]))"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Automaton,
    Backtracking,
}

/// Which of the matches that start at one place a pattern wants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Preference {
    Longest,
    Shortest,
}

pub(super) struct Translation {
    pub source: String,
    /// `None` if the engines' own choice will do.
    pub preference: Option<Preference>,
    pub needs_backtracking: bool,
}

pub(super) fn translate(
    pattern: &str,
    mut options: Options,
    dialect: Dialect,
) -> Result<Translation> {
    let rest = options.take_embedded(pattern)?;
    let mut translator = Translator {
        rest,
        options,
        dialect,
        depth: 0,
        is_in_lookaround: false,
        closed_groups: Vec::new(),
        has_choices: false,
        needs_backtracking: false,
    };
    let whole = translator.alternatives()?;
    if !translator.rest.is_empty() {
        return Err(unbalanced());
    }
    Ok(Translation {
        source: whole.source,
        preference: whole.preference.filter(|_| translator.has_choices),
        needs_backtracking: translator.needs_backtracking,
    })
}

pub(super) struct Translator<'a> {
    pub rest: &'a str,
    pub options: Options,
    dialect: Dialect,
    depth: usize,
    is_in_lookaround: bool,
    /// For each capturing group so far, whether it has ended.
    closed_groups: Vec<bool>,
    /// There is an alternative, a lazy quantifier or a repeated group.
    has_choices: bool,
    needs_backtracking: bool,
}

#[derive(Default)]
struct Piece {
    source: String,
    preference: Option<Preference>,
}

impl From<String> for Piece {
    fn from(source: String) -> Self {
        Self { source, preference: None }
    }
}

impl<'a> Translator<'a> {
    fn alternatives(&mut self) -> Result<Piece> {
        let mut whole = Piece::default();
        loop {
            self.skip_comments();
            if self.rest.is_empty() || (self.rest.starts_with(')') && !self.options.is_literal) {
                return Ok(whole);
            }
            if self.options.is_literal {
                let letters = std::mem::take(&mut self.rest).chars();
                whole.source.extend(letters.map(|letter| self.lone(Member::Letter(letter))));
            } else if self.take("|") {
                whole.source.push('|');
                whole.preference = Some(Preference::Longest);
                self.has_choices = true;
            } else if let Some(constraint) = self.constraint()? {
                whole.source += &constraint;
            } else {
                let piece = self.quantified_atom()?;
                whole.source += &piece.source;
                whole.preference = whole.preference.or(piece.preference);
            }
            check_length(&whole.source)?;
        }
    }

    /// What matches a place and no text. It takes no quantifier.
    fn constraint(&mut self) -> Result<Option<String>> {
        for (spellings, automaton, backtracking) in CONSTRAINTS {
            if spellings.iter().any(|spelling| self.take(spelling)) {
                let word = classes::members("word").unwrap_or_default();
                return Ok(Some(match (self.dialect, Locale::current()) {
                    (Dialect::Automaton, Locale::C) => format!("(?-u:{automaton})"),
                    (Dialect::Automaton, Locale::Unicode) => format!("(?:{automaton})"),
                    (Dialect::Backtracking, _) => backtracking.replace("[:word:]", &word),
                }));
            }
        }
        if let Some(anchor) = self.take_one_of(&["^", "$"]) {
            let flag = if self.options.anchors_at_newline { "m" } else { "" };
            return Ok(Some(format!("(?{flag}:{anchor})")));
        }
        let Some(opening) = self.take_one_of(&["(?=", "(?!", "(?<=", "(?<!"]) else {
            return Ok(None);
        };
        self.needs_backtracking = true;
        let was_in_lookaround = std::mem::replace(&mut self.is_in_lookaround, true);
        let lookaround = self.parenthesized(opening)?;
        self.is_in_lookaround = was_in_lookaround;
        Ok(Some(lookaround.source))
    }

    fn quantified_atom(&mut self) -> Result<Piece> {
        let is_group = self.rest.starts_with('(');
        let atom = self.atom()?;
        self.skip_comments();
        let Some(quantifier) = self.quantifier()? else { return Ok(atom) };
        let is_lazy = self.take("?");
        self.has_choices |= is_lazy || is_group;
        let wanted = if is_lazy { Preference::Shortest } else { Preference::Longest };
        let is_fixed = quantifier.starts_with('{') && !quantifier.contains(',');
        let source = match atom.preference {
            // SIMILAR TO's way to make the quantifiers within take as little as they can.
            Some(Preference::Longest) if is_lazy && quantifier == "{1,1}" => {
                format!("(?U:{})", atom.source)
            }
            _ => format!("{}{quantifier}{}", atom.source, if is_lazy { "?" } else { "" }),
        };
        Ok(Piece { source, preference: if is_fixed { atom.preference } else { Some(wanted) } })
    }

    fn quantifier(&mut self) -> Result<Option<String>> {
        if let Some(symbol) = self.take_one_of(&["*", "+", "?"]) {
            return Ok(Some(symbol.to_owned()));
        }
        let is_digit = |letter: char| letter.is_ascii_digit();
        let Some(bound) = self.rest.strip_prefix('{').filter(|rest| rest.starts_with(is_digit))
        else {
            return Ok(None);
        };
        let (bound, rest) =
            bound.split_once('}').ok_or_else(|| invalid("braces {} not balanced"))?;
        self.rest = rest;
        let count = |digits: &str| {
            digits.parse::<u32>().ok().filter(|&count| count <= MAX_REGEX_REPETITIONS)
        };
        let is_valid = match bound.split_once(',') {
            None => count(bound).is_some(),
            Some((least, "")) => count(least).is_some(),
            Some((least, most)) => count(least).is_some() && count(least) <= count(most),
        };
        if is_valid {
            Ok(Some(format!("{{{bound}}}")))
        } else {
            Err(invalid("invalid repetition count(s)"))
        }
    }

    fn atom(&mut self) -> Result<Piece> {
        if self.quantifier()?.is_some() {
            return Err(invalid("quantifier operand invalid"));
        }
        let source = match self.next_letter().ok_or_else(unbalanced)? {
            '(' => return self.group(),
            '[' => self.bracket()?,
            '.' if self.options.stops_at_newline => ".".to_owned(),
            '.' => "(?s:.)".to_owned(),
            '\\' => match self.back_reference()? {
                Some(reference) => reference,
                None => self.escaped_member().map(|member| self.lone(member))?,
            },
            letter => self.lone(Member::Letter(letter)),
        };
        Ok(source.into())
    }

    fn group(&mut self) -> Result<Piece> {
        if self.take("?:") || self.is_in_lookaround {
            return self.parenthesized("(?:");
        }
        let index = self.closed_groups.len();
        self.closed_groups.push(false);
        let group = self.parenthesized("(")?;
        self.closed_groups[index] = true;
        Ok(group)
    }

    fn parenthesized(&mut self, opening: &str) -> Result<Piece> {
        if self.depth == MAX_REGEX_DEPTH {
            return Err(too_complex());
        }
        self.depth += 1;
        let inner = self.alternatives()?;
        self.depth -= 1;
        if !self.take(")") {
            return Err(unbalanced());
        }
        Ok(Piece { source: format!("{opening}{})", inner.source), ..inner })
    }

    /// Several digits that are not the number of a group are an octal character instead.
    fn back_reference(&mut self) -> Result<Option<String>> {
        let before = self.rest;
        let digits = self.digits(10, usize::MAX);
        let is_reference =
            |&number: &usize| digits.len() == 1 || number <= self.closed_groups.len();
        let number = digits.parse().ok().filter(is_reference).filter(|_| !digits.starts_with('0'));
        let Some(number) = number else {
            self.rest = before;
            return Ok(None);
        };
        if self.is_in_lookaround || self.closed_groups.get(number - 1) != Some(&true) {
            return Err(invalid("invalid backreference number"));
        }
        self.needs_backtracking = true;
        Ok(Some(format!("(?{}:\\{number})", if self.options.is_caseless { "i" } else { "" })))
    }

    fn skip_comments(&mut self) {
        let is_expanded = self.options.is_expanded;
        while !self.options.is_literal {
            if is_expanded {
                self.rest = self.rest.trim_ascii_start();
            }
            let closing = match self.take_one_of(if is_expanded { &["(?#", "#"] } else { &["(?#"] })
            {
                Some("#") => '\n',
                Some(_) => ')',
                None => return,
            };
            self.rest = self.rest.split_once(closing).map_or("", |(_, rest)| rest);
        }
    }

    pub(super) fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_one_of(&mut self, prefixes: &[&'static str]) -> Option<&'static str> {
        prefixes.iter().copied().find(|prefix| self.take(prefix))
    }

    pub(super) fn next_letter(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    pub(super) fn digits(&mut self, radix: u32, most: usize) -> &'a str {
        let count = self.rest.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        digits
    }
}

/// A caseless range of Unicode may grow a thousandfold in translation.
pub(super) fn check_length(source: &str) -> Result<()> {
    if source.len() > MAX_COMPILED_REGEX_BYTES { Err(too_complex()) } else { Ok(()) }
}

fn unbalanced() -> Error {
    invalid("parentheses () not balanced")
}
