//! The templates for numbers.

use super::{Case, take_keyword, take_literal};
use crate::expr::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Item {
    /// `9`, or with `is_zero` a `0`, which is shown even where it adds nothing.
    Digit {
        is_zero: bool,
    },
    Point,
    Comma,
    Currency,
    /// `MI`, `PL` and `SG`: a place of its own for a minus sign, a plus sign, or either.
    Sign {
        shows_minus: bool,
        shows_plus: bool,
    },
    Roman(Case),
    Ordinal(Case),
    Literal(char),
}

/// How a sign that has no place of its own is attached to the digits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Attached {
    /// A minus sign or a space, before them.
    #[default]
    Minus,
    /// `S`
    Before,
    After,
    /// `PR`
    Brackets,
}

#[derive(Debug, Default)]
pub(super) struct Template {
    pub items: Vec<Item>,
    pub whole_digits: usize,
    pub fraction_digits: usize,
    /// `V`: the digits after it, by which the value is shifted.
    pub shift: Option<usize>,
    pub has_point: bool,
    pub attached: Attached,
    /// `FM`: no padding.
    pub is_compact: bool,
    /// `EEEE`
    pub is_scientific: bool,
}

const KEYWORDS: [&str; 20] = [
    "9", "0", ".", ",", "D", "G", "L", "FM", "MI", "PL", "SG", "SP", "S", "PR", "RN", "TH", "V",
    "EEEE", "B", "C",
];

impl Template {
    pub(super) fn parse(mut rest: &str) -> Result<Self> {
        let mut template = Self::default();
        // `S` is a leading sign if whole digits follow it.
        let mut digits_before_sign = None;
        while !rest.is_empty() {
            match KEYWORDS.iter().find_map(|word| Some((*word, take_keyword(&mut rest, word)?))) {
                Some((keyword, case)) => {
                    template
                        .check(keyword)
                        .map_err(|message| sql_error!(SyntaxError, "{message}"))?;
                    template.add(keyword, case);
                    if keyword == "S" {
                        digits_before_sign = Some(template.whole_digits);
                    }
                }
                None => take_literal(&mut rest, |c| template.items.push(Item::Literal(c))),
            }
        }
        if digits_before_sign.is_some_and(|digits| digits < template.whole_digits) {
            template.attached = Attached::Before;
        }
        Ok(template)
    }

    pub(super) fn has_sign_place(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Sign { .. }))
    }

    pub(super) fn is_roman(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Roman(_)))
    }

    /// Refuses a keyword that contradicts those before it.
    fn check(&self, keyword: &str) -> Result<(), String> {
        let (has_s, has_pr) =
            (self.attached == Attached::After, self.attached == Attached::Brackets);
        let has_sign = || has_s || has_pr || self.has_sign_place();
        Err(match keyword {
            "EEEE" if self.is_scientific => "cannot use \"EEEE\" twice".into(),
            _ if self.is_scientific => "\"EEEE\" must be the last pattern used".into(),
            "9" | "0" if has_pr => format!("\"{keyword}\" must be ahead of \"PR\""),
            "." | "D" if self.has_point => "multiple decimal points".into(),
            "." | "D" if self.shift.is_some() => {
                "cannot use \"V\" and decimal point together".into()
            }
            "V" if self.has_point => "cannot use \"V\" and decimal point together".into(),
            "S" if has_s => "cannot use \"S\" twice".into(),
            "S" if has_sign() => "cannot use \"S\" and \"PL\"/\"MI\"/\"SG\"/\"PR\" together".into(),
            "MI" | "PL" | "SG" if has_s => format!("cannot use \"S\" and \"{keyword}\" together"),
            "PR" if has_s || self.has_sign_place() => {
                "cannot use \"PR\" and \"S\"/\"PL\"/\"MI\"/\"SG\" together".into()
            }
            "EEEE" if has_sign() || self.is_compact || self.shift.is_some() || self.is_roman() => {
                "\"EEEE\" is incompatible with other formats".into()
            }
            _ => return Ok(()),
        })
    }

    fn add(&mut self, keyword: &str, case: Case) {
        match keyword {
            "9" | "0" => {
                self.items.push(Item::Digit { is_zero: keyword == "0" });
                match &mut self.shift {
                    Some(shift) => *shift += 1,
                    None if self.has_point => self.fraction_digits += 1,
                    None => self.whole_digits += 1,
                }
            }
            "." | "D" => {
                self.items.push(Item::Point);
                self.has_point = true;
            }
            "," | "G" => self.items.push(Item::Comma),
            "L" => self.items.push(Item::Currency),
            "MI" | "PL" | "SG" => self
                .items
                .push(Item::Sign { shows_minus: keyword != "PL", shows_plus: keyword != "MI" }),
            "RN" => self.items.push(Item::Roman(case)),
            "TH" => self.items.push(Item::Ordinal(case)),
            "S" => self.attached = Attached::After,
            "PR" => self.attached = Attached::Brackets,
            "V" => self.shift = self.shift.or(Some(0)),
            "FM" => self.is_compact = true,
            "EEEE" => self.is_scientific = true,
            // PostgreSQL accepts `B`, `C` and `SP`, and does nothing with them.
            _ => {}
        }
    }
}
