//! The templates for dates and times.

use std::cell::RefCell;
use std::ops::Range;

use super::{Case, take_keyword, take_literal};
use crate::error::Result;
use crate::expr::Expr;
use crate::types::Datum;
use crate::types::datetime::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Field {
    /// The year, and how many of its last digits are shown.
    Year(usize),
    IsoYear(usize),
    YearWithComma,
    Century,
    Era {
        has_dots: bool,
    },
    Quarter,
    Month,
    MonthName {
        is_short: bool,
    },
    RomanMonth,
    Week,
    IsoWeek,
    WeekOfMonth,
    Day,
    DayName {
        is_short: bool,
    },
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoDayOfYear,
    JulianDay,
    Hour12,
    Hour24,
    Meridiem {
        has_dots: bool,
    },
    Minute,
    Second,
    SecondOfDay,
    Millisecond,
    Microsecond,
    /// So many digits of the fraction of the second.
    Fraction(usize),
    ZoneName,
    Offset,
    OffsetHour,
    OffsetMinute,
    /// From here on, input must match the template character for character.
    Exact,
}

/// A keyword comes before those that it starts with.
const KEYWORDS: &[(&str, Field)] = &[
    ("YYYY", Field::Year(4)),
    ("YYY", Field::Year(3)),
    ("YY", Field::Year(2)),
    ("Y,YYY", Field::YearWithComma),
    ("Y", Field::Year(1)),
    ("MM", Field::Month),
    ("MI", Field::Minute),
    ("MS", Field::Millisecond),
    ("Month", Field::MonthName { is_short: false }),
    ("Mon", Field::MonthName { is_short: true }),
    ("DDD", Field::DayOfYear),
    ("DD", Field::Day),
    ("Day", Field::DayName { is_short: false }),
    ("Dy", Field::DayName { is_short: true }),
    ("D", Field::DayOfWeek),
    ("HH24", Field::Hour24),
    ("HH12", Field::Hour12),
    ("HH", Field::Hour12),
    ("SSSSS", Field::SecondOfDay),
    ("SSSS", Field::SecondOfDay),
    ("SS", Field::Second),
    ("US", Field::Microsecond),
    ("FF1", Field::Fraction(1)),
    ("FF2", Field::Fraction(2)),
    ("FF3", Field::Fraction(3)),
    ("FF4", Field::Fraction(4)),
    ("FF5", Field::Fraction(5)),
    ("FF6", Field::Fraction(6)),
    ("AM", Field::Meridiem { has_dots: false }),
    ("PM", Field::Meridiem { has_dots: false }),
    ("A.M.", Field::Meridiem { has_dots: true }),
    ("P.M.", Field::Meridiem { has_dots: true }),
    ("AD", Field::Era { has_dots: false }),
    ("BC", Field::Era { has_dots: false }),
    ("A.D.", Field::Era { has_dots: true }),
    ("B.C.", Field::Era { has_dots: true }),
    ("IYYY", Field::IsoYear(4)),
    ("IYY", Field::IsoYear(3)),
    ("IY", Field::IsoYear(2)),
    ("IDDD", Field::IsoDayOfYear),
    ("ID", Field::IsoDayOfWeek),
    ("IW", Field::IsoWeek),
    ("I", Field::IsoYear(1)),
    ("WW", Field::Week),
    ("W", Field::WeekOfMonth),
    ("CC", Field::Century),
    ("J", Field::JulianDay),
    ("Q", Field::Quarter),
    ("RM", Field::RomanMonth),
    ("TZH", Field::OffsetHour),
    ("TZM", Field::OffsetMinute),
    ("TZ", Field::ZoneName),
    ("OF", Field::Offset),
    ("FX", Field::Exact),
];

/// A keyword with its modifiers, such as `FMDDth`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern<'a> {
    pub field: Field,
    pub spelling: &'a str,
    pub case: Case,
    /// `FM`: no padding.
    pub is_compact: bool,
    /// `TM`: names in the locale's language, which are not padded either.
    pub is_translated: bool,
    pub ordinal: Option<Case>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Item<'a> {
    Pattern(Pattern<'a>),
    /// A space or punctuation outside quotes.
    Separator(char),
    Literal(char),
}

pub(super) fn is_separator(c: char) -> bool {
    c.is_ascii_whitespace() || c.is_ascii_punctuation()
}

pub(super) fn parse(mut rest: &str) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    while !rest.is_empty() {
        let is_compact = take_keyword(&mut rest, "FM").is_some();
        let is_translated = !is_compact && take_keyword(&mut rest, "TM").is_some();
        let start = rest;
        let initial = rest.bytes().next().map(|byte| byte.to_ascii_uppercase());
        let keyword = KEYWORDS
            .iter()
            .filter(|(word, _)| word.bytes().next() == initial)
            .find_map(|(word, field)| Some((*field, take_keyword(&mut rest, word)?)));
        if let Some((field, case)) = keyword {
            let spelling = &start[..start.len() - rest.len()];
            let ordinal = take_keyword(&mut rest, "TH");
            rest = rest.strip_prefix("SP").filter(|_| ordinal.is_none()).unwrap_or(rest);
            let pattern = Pattern { field, spelling, case, is_compact, is_translated, ordinal };
            items.push(Item::Pattern(pattern));
        } else {
            let is_quoted = rest.starts_with('"');
            take_literal(&mut rest, |c| {
                let separates = !is_quoted && is_separator(c);
                items.push(if separates { Item::Separator(c) } else { Item::Literal(c) });
            });
        }
    }
    items
}

/// Passes the template's items to `write`. They lack their spelling, which only errors in input
/// quote. Parsing costs more than writing, so each thread keeps its last few short templates.
pub(super) fn with_items<T>(template: &str, write: impl FnOnce(&[Item<'_>], &mut Memo) -> T) -> T {
    const CACHED_TEMPLATES: usize = 8;
    const MAX_CACHED_BYTES: usize = 64;
    type Cached = (String, Vec<Item<'static>>, Memo);
    thread_local! {
        static CACHE: RefCell<Vec<Cached>> = const { RefCell::new(Vec::new()) };
    }
    if template.len() > MAX_CACHED_BYTES {
        return write(&parse(template), &mut Memo::default());
    }
    CACHE.with_borrow_mut(|cache| {
        if let Some((_, items, memo)) = cache.iter_mut().find(|(known, ..)| known == template) {
            return write(items, memo);
        }
        let items: Vec<_> = parse(template).into_iter().map(unspelled).collect();
        let names_zone =
            |item: &Item| matches!(item, Item::Pattern(Pattern { field: Field::ZoneName, .. }));
        let grain = grain_of(&items).filter(|grain| *grain > 1 && !items.iter().any(names_zone));
        cache.truncate(CACHED_TEMPLATES - 1);
        cache.insert(0, (template.into(), items, Memo { grain, last: None }));
        let (_, items, memo) = &mut cache[0];
        write(items, memo)
    })
}

/// The text that a template has last given. Neighbouring rows often have the same day or minute.
#[derive(Default)]
pub(super) struct Memo {
    /// For how many microseconds of local time the text stays the same, or None if it is not kept.
    grain: Option<i64>,
    /// The local times that have the text, their offset from UTC, and the text.
    last: Option<(Range<i64>, Option<i64>, Datum)>,
}

impl Memo {
    pub fn text_at(
        &mut self,
        local: i64,
        offset: Option<i64>,
        write: impl FnOnce() -> Result<Datum>,
    ) -> Result<Datum> {
        let Some(grain) = self.grain else { return write() };
        if let Some((times, known_offset, text)) = &self.last
            && times.contains(&local)
            && *known_offset == offset
        {
            return Ok(text.clone());
        }
        let (start, text) = (local - local.rem_euclid(grain), write()?);
        self.last = Some((start..start.saturating_add(grain), offset, text.clone()));
        Ok(text)
    }
}

fn unspelled(item: Item<'_>) -> Item<'static> {
    match item {
        Item::Pattern(Pattern { field, case, is_compact, is_translated, ordinal, .. }) => {
            Item::Pattern(Pattern { field, spelling: "", case, is_compact, is_translated, ordinal })
        }
        Item::Separator(c) => Item::Separator(c),
        Item::Literal(c) => Item::Literal(c),
    }
}

/// For how many microseconds `to_char` of a running time keeps its text, going by its template.
pub(super) fn grain(args: &[Expr]) -> Option<i64> {
    grain_of(&parse(args[1].as_literal()?.as_str()?))
}

fn grain_of(items: &[Item<'_>]) -> Option<i64> {
    use Field::*;
    let grain = |item: &Item| match item {
        Item::Pattern(Pattern { field, .. }) => match field {
            Second | SecondOfDay | Millisecond | Microsecond | Fraction(_) => 1,
            Minute => MICROS_PER_MINUTE,
            Hour12 | Hour24 | Meridiem { .. } => MICROS_PER_HOUR,
            _ => MICROS_PER_DAY,
        },
        Item::Separator(_) | Item::Literal(_) => MICROS_PER_DAY,
    };
    items.iter().map(grain).min()
}
