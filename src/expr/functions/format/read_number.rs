//! `to_number`. Each digit of the template takes one character, and keeps it if it is a digit.

use super::number_template::{Attached, Item, Template};
use crate::expr::prelude::*;
use crate::types::{Numeric, Typmod};

pub(super) fn to_number(call: &Call) -> Result<Datum> {
    if call.template(1)?.is_empty() {
        return Ok(Datum::Null);
    }
    let template = Template::parse(call.template(1)?)?;
    if template.is_scientific || template.is_roman() {
        let pattern = if template.is_scientific { "EEEE" } else { "RN" };
        bail!(FeatureNotSupported, "\"{pattern}\" not supported for input");
    }
    let mut reader = NumberReader {
        template: &template,
        rest: call.text(0)?,
        sign: None,
        digits: String::new(),
        scale: None,
    };
    template.items.iter().for_each(|item| reader.read(*item));
    let number = Numeric::parse(&format!("{}{}", reader.sign.unwrap_or(' '), reader.digits))?;
    if let Some(shift) = template.shift {
        return ok(number.mul(&Numeric::from(10).pow(&Numeric::from(shift as u64).neg())?)?);
    }
    let scale = reader.scale.unwrap_or(0) as i64;
    let precision = (template.whole_digits as i64 + scale).max(1);
    Typmod::new(DataType::Numeric, &[precision, scale])?.apply(number.into(), true)
}

struct NumberReader<'a> {
    template: &'a Template,
    rest: &'a str,
    sign: Option<char>,
    digits: String,
    /// The digits read since the point.
    scale: Option<usize>,
}

impl NumberReader<'_> {
    fn take_if(&mut self, accepts: impl Fn(char) -> bool) -> Option<char> {
        let next = self.rest.chars().next().filter(|c| accepts(*c))?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    /// Skips a character unless it could be part of a number.
    fn skip_decoration(&mut self) {
        self.take_if(|c| !c.is_ascii_digit() && !".,+-".contains(c));
    }

    fn read(&mut self, item: Item) {
        match item {
            Item::Digit { .. } | Item::Point => self.read_place(item),
            Item::Comma if !self.template.is_compact => _ = self.take_if(|c| c == ','),
            Item::Currency => self.skip_decoration(),
            Item::Sign { shows_minus, shows_plus } => {
                match self.take_if(|c| (c == '-' && shows_minus) || (c == '+' && shows_plus)) {
                    Some(sign) => self.sign = Some(sign),
                    None => self.skip_decoration(),
                }
            }
            Item::Ordinal(_) if !self.template.has_point => {
                (0..2).for_each(|_| self.skip_decoration())
            }
            Item::Literal(_) => _ = self.take_if(|_| true),
            Item::Comma | Item::Ordinal(_) | Item::Roman(_) => {}
        }
    }

    fn read_place(&mut self, place: Item) {
        let (template, is_sign) = (self.template, |c| c == '-' || c == '+');
        self.take_if(|c| c == ' ');
        if self.sign.is_none() && place != Item::Point && !self.has_digits() {
            let opens = |c| c == '<' && template.attached == Attached::Brackets;
            self.sign = self.take_if(is_sign).or_else(|| self.take_if(opens).and(Some('-')));
        }
        let Some(next) = self.take_if(|_| true) else { return };
        let is_kept = match (next, &mut self.scale) {
            ('0'..='9', Some(scale)) if *scale == template.fraction_digits => return,
            ('0'..='9', Some(scale)) => {
                *scale += 1;
                true
            }
            ('0'..='9', None) => true,
            ('.', None) if template.has_point => self.scale.replace(0).is_none(),
            _ => false,
        };
        self.digits.extend(is_kept.then_some(next));
        if self.sign.is_none() && self.has_digits() {
            self.sign = match template.attached {
                Attached::Before | Attached::After if is_kept => self.take_if(is_sign),
                _ => (is_sign(next) && template.has_sign_place()).then_some(next),
            };
        }
    }

    fn has_digits(&self) -> bool {
        !matches!(self.digits.as_str(), "" | ".")
    }
}
