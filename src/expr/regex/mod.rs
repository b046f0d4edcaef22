//! PostgreSQL's regular expressions, run by other engines.
//!
//! A pattern is first [translated](translate), since the syntaxes differ. So does the choice among
//! matches that start at one place: the engines take the first alternative that works, whereas
//! PostgreSQL takes the longest match, or the shortest if the pattern's first quantifier is lazy.
//! Where that can matter, a second automaton finds the match's end again.
//!
//! Back references and lookaround need a backtracking engine, which keeps its own choice.

mod bracket;
mod classes;
mod options;
mod translate;

use std::cell::RefCell;
use std::iter;
use std::ops::Range;
use std::rc::Rc;

use regex_automata::{Anchored, Input, MatchKind, meta};
use smallvec::SmallVec;

pub use options::Options;
use translate::{Dialect, Preference, translate};

use crate::error::{Error, Result, sql_error};
use crate::limits::{
    MAX_COMPILED_REGEX_BYTES, MAX_COMPILED_UNICODE_REGEX_BYTES, MAX_PATTERN_BYTES,
};
use crate::types::Locale;

const CACHED_PATTERNS: usize = 32;
const SMALL_REGEX_BYTES: usize = 2 << 20;

thread_local! {
    /// The most recently used first.
    static CACHE: RefCell<Vec<(String, Options, Rc<Regex>)>> = const { RefCell::new(Vec::new()) };
}

pub enum Regex {
    Automaton { first: meta::Regex, remeasure: Option<(meta::Regex, Preference)> },
    Backtracking(fancy_regex::Regex),
}

/// Offsets are in bytes.
pub struct Match {
    pub whole: Range<usize>,
    /// `None` for a group that took no part.
    pub groups: SmallVec<[Option<Range<usize>>; 4]>,
}

impl Match {
    /// Group 0 is the whole match. A pattern without groups counts as its own group 1.
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        if number == 0 || (number == 1 && self.groups.is_empty()) {
            return Some(self.whole.clone());
        }
        self.groups.get(number - 1)?.clone()
    }

    fn new(mut spans: impl Iterator<Item = Option<Range<usize>>>) -> Option<Self> {
        Some(Self { whole: spans.next()??, groups: spans.collect() })
    }
}

impl Regex {
    pub fn cached(pattern: &str, options: Options) -> Result<Rc<Self>> {
        CACHE.with_borrow_mut(|cache| {
            match cache.iter().position(|entry| entry.0 == pattern && entry.1 == options) {
                Some(index) => cache[..=index].rotate_right(1),
                None => {
                    let regex = Rc::new(Self::compile(pattern, options)?);
                    cache.retain(|entry| entry.2.is_small() || regex.is_small());
                    cache.truncate(CACHED_PATTERNS - 1);
                    cache.insert(0, (pattern.to_owned(), options, regex));
                }
            }
            Ok(Rc::clone(&cache[0].2))
        })
    }

    /// Each thread's cache holds at most one regex that is not small.
    fn is_small(&self) -> bool {
        !matches!(self, Self::Automaton { first, .. } if first.memory_usage() > SMALL_REGEX_BYTES)
    }

    fn compile(pattern: &str, options: Options) -> Result<Self> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(too_complex());
        }
        let translation = translate(pattern, options, Dialect::Automaton)?;
        if translation.needs_backtracking {
            let source = translate(pattern, options, Dialect::Backtracking)?.source;
            let regex = fancy_regex::Regex::new(&source);
            return regex.map(Self::Backtracking).map_err(|error| invalid(&error.to_string()));
        }
        let limit = match Locale::current() {
            Locale::C => MAX_COMPILED_REGEX_BYTES,
            Locale::Unicode => MAX_COMPILED_UNICODE_REGEX_BYTES,
        };
        let build = |kind| {
            let config = meta::Config::new().match_kind(kind).nfa_size_limit(Some(limit));
            let regex = meta::Builder::new().configure(config).build(&translation.source);
            regex.map_err(|_| too_complex())
        };
        let remeasure = match translation.preference {
            Some(preference) => Some((build(MatchKind::All)?, preference)),
            None => None,
        };
        Ok(Self::Automaton { first: build(MatchKind::LeftmostFirst)?, remeasure })
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self {
            Self::Automaton { first, .. } => Ok(first.is_match(text)),
            Self::Backtracking(regex) => regex.is_match(text).map_err(|_| too_complex()),
        }
    }

    /// The matches from `start` on. An empty one may follow right after another that is not.
    pub fn matches(&self, text: &str, start: usize) -> impl Iterator<Item = Result<Match>> {
        let mut next_start = Some(start);
        iter::from_fn(move || {
            let found = self.find(text, next_start.take()?).transpose()?;
            if let Ok(Match { whole, .. }) = &found {
                next_start = match text[whole.end..].chars().next() {
                    _ if !whole.is_empty() => Some(whole.end),
                    following => following.map(|letter| whole.end + letter.len_utf8()),
                };
            }
            Some(found)
        })
    }

    fn find(&self, text: &str, start: usize) -> Result<Option<Match>> {
        let input = Input::new(text).range(start..);
        match self {
            Self::Automaton { first, remeasure: None } => Ok(capture(first, &input)),
            Self::Automaton { first, remeasure: Some((longest, preference)) } => {
                let Some(found) = first.search(&input) else { return Ok(None) };
                let mut input = input.range(found.start()..).anchored(Anchored::Yes);
                if *preference == Preference::Shortest
                    && let Some(end) = longest.search_half(&input.clone().earliest(true))
                {
                    input.set_end(end.offset());
                }
                Ok(capture(longest, &input))
            }
            Self::Backtracking(regex) => {
                let found = regex.captures_from_pos(text, start).map_err(|_| too_complex())?;
                Ok(found
                    .and_then(|found| Match::new(found.iter().map(|group| Some(group?.range())))))
            }
        }
    }
}

fn capture(regex: &meta::Regex, input: &Input) -> Option<Match> {
    let mut captures = regex.create_captures();
    regex.search_captures(input, &mut captures);
    Match::new(captures.iter().map(|span| Some(span?.range())))
}

fn invalid(problem: &str) -> Error {
    sql_error!(InvalidRegularExpression, "invalid regular expression: {problem}")
}

fn too_complex() -> Error {
    invalid("regular expression is too complex")
}
