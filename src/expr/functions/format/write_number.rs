//! `to_char` of a number.
//!
//! The value is rounded and laid out in cells, one for each digit and for the point of the
//! template. The sign is attached to the first and last cells in use, and then the cells are
//! interleaved with the template's commas and text.

use super::number_template::{Attached, Item, Template};
use super::{ordinal_suffix, roman_numeral};
use crate::expr::prelude::*;
use crate::types::Numeric;

/// The width of the longest Roman numeral, MMMDCCCLXXXVIII.
const ROMAN_WIDTH: usize = 15;
/// `Numeric` has no more digits than this after the point.
const MAX_DIGITS: usize = 16_383;

pub(super) fn to_char(call: &Call) -> Result<Datum> {
    let (value, template) = (call.arg(0), Template::parse(call.template(1)?)?);
    if template.fraction_digits.max(template.shift.unwrap_or(0)) > MAX_DIGITS {
        bail!(ProgramLimitExceeded, "a number format has more than {MAX_DIGITS} decimal places");
    }
    if template.is_scientific {
        return ok(scientific(value, &template)?);
    }
    let text = decimal(value, &template)?;
    let (is_negative, digits) = (text.starts_with('-'), text.trim_start_matches('-'));
    let mut cells = lay_out(digits, &template);
    let first_used = cells.iter().position(|cell| *cell != Cell::Padding);
    let (before, after) = attached_signs(is_negative, &template);
    let blank = if template.is_compact { "" } else { " " };
    if template.is_roman() {
        cells.clear();
    }
    let (mut out, mut index, mut follows_digit) = (String::new(), 0, false);
    for item in &template.items {
        match *item {
            Item::Digit { .. } | Item::Point => {
                let Some(cell) = cells.get(index) else { continue };
                out += if first_used == Some(index) { before } else { "" };
                match cell {
                    Cell::Shown(c) => out.push(*c),
                    Cell::Padding => out += blank,
                    Cell::Dropped => {}
                }
                follows_digit = matches!(cell, Cell::Shown(c) if *c != '.');
                index += 1;
                out += if index == cells.len() { after } else { "" };
            }
            Item::Comma => out += if follows_digit { "," } else { blank },
            Item::Currency => out.push(' '),
            Item::Sign { shows_minus: true, .. } if is_negative => out.push('-'),
            Item::Sign { shows_plus: true, .. } if !is_negative => out.push('+'),
            Item::Sign { .. } => out += blank,
            Item::Roman(case) => out += &case.apply(&roman(&text, &template)),
            Item::Ordinal(case) => {
                if !is_negative && !template.has_point && cells.last().is_some_and(Cell::is_digit) {
                    out += &ordinal_suffix(digits, case);
                }
            }
            Item::Literal(c) => out.push(c),
        }
    }
    ok(out)
}

#[derive(Clone, Copy, PartialEq)]
enum Cell {
    /// To the left of the number.
    Padding,
    Shown(char),
    /// To the right of it.
    Dropped,
}

impl Cell {
    fn is_digit(&self) -> bool {
        matches!(self, Self::Shown('0'..='9'))
    }
}

fn exact(value: &Datum) -> Numeric {
    match value {
        Datum::Numeric(number) => number.clone(),
        _ => value.as_i64().map_or(Numeric::NAN, Numeric::from),
    }
}

/// The value, shifted and rounded as the template asks.
fn decimal(value: &Datum, template: &Template) -> Result<String> {
    let (shift, scale) = match template.is_roman() {
        true => (0, 0),
        false => (template.shift.unwrap_or(0), template.fraction_digits),
    };
    let number = match value.as_f64().map(|float| float * 10f64.powi(shift as i32)) {
        // A float shows no more digits than it is sure of.
        Some(float) if float.is_finite() => {
            let sure = if matches!(value, Datum::Float4(_)) { f32::DIGITS } else { f64::DIGITS };
            let whole_digits = format!("{:.0}", float.abs()).len();
            return Ok(format!(
                "{float:.*}",
                scale.min((sure as usize).saturating_sub(whole_digits))
            ));
        }
        Some(float) => Numeric::from_f64(float),
        None if shift == 0 => exact(value),
        None => exact(value).mul(&Numeric::parse(&format!("1e{shift}"))?)?,
    };
    Ok(number.round(scale as i32).to_string())
}

fn lay_out(digits: &str, template: &Template) -> Vec<Cell> {
    let places: Vec<_> = template
        .items
        .iter()
        .filter(|item| matches!(item, Item::Digit { .. } | Item::Point))
        .collect();
    let is_zero = |place: &&Item| matches!(place, Item::Digit { is_zero: true });
    let width = template.whole_digits + template.shift.unwrap_or(0);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.len() > width {
        let overflow = |place: &&Item| Cell::Shown(if **place == Item::Point { '.' } else { '#' });
        return places.iter().map(overflow).collect();
    }
    let zeros_from = places[..width].iter().position(is_zero);
    let last_zero = places[width..].iter().rposition(is_zero).unwrap_or(0);
    let fraction = match template.is_compact {
        true => {
            &fraction[..fraction.trim_end_matches('0').len().max(last_zero).min(fraction.len())]
        }
        false => fraction,
    };
    // Less than one is `.5`, but nothing at all is `0.`.
    let whole =
        if whole == "0" && zeros_from.is_none() && !fraction.is_empty() { "" } else { whole };
    let padding = (0..width - whole.len()).map(|index| match zeros_from {
        Some(first) if index >= first => Cell::Shown('0'),
        _ => Cell::Padding,
    });
    let point = digits.contains('.').then_some('.');
    let shown = whole.chars().chain(point).chain(fraction.chars()).map(Cell::Shown);
    padding.chain(shown).chain(std::iter::repeat(Cell::Dropped)).take(places.len()).collect()
}

/// What comes just before the number, and just after it.
fn attached_signs(is_negative: bool, template: &Template) -> (&'static str, &'static str) {
    let sign = if is_negative { "-" } else { "+" };
    let blank = if template.is_compact { "" } else { " " };
    let places_minus = |item: &Item| matches!(item, Item::Sign { shows_minus: true, .. });
    match template.attached {
        _ if template.items.iter().any(places_minus) => ("", ""),
        Attached::Minus => (if is_negative { "-" } else { blank }, ""),
        Attached::Before => (sign, ""),
        Attached::After => ("", sign),
        Attached::Brackets if is_negative => ("<", ">"),
        Attached::Brackets => (blank, blank),
    }
}

fn roman(text: &str, template: &Template) -> String {
    match text.parse() {
        Ok(value @ 1..=3999) if template.is_compact => roman_numeral(value),
        Ok(value @ 1..=3999) => format!("{:>ROMAN_WIDTH$}", roman_numeral(value)),
        _ => "#".repeat(ROMAN_WIDTH),
    }
}

fn scientific(value: &Datum, template: &Template) -> Result<String> {
    let (scale, number) = (template.fraction_digits, exact(value));
    let (mantissa, exponent) = if let Some(float) = value.as_f64().filter(|float| float.is_finite())
    {
        let text = format!("{float:.scale$e}");
        let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
        (mantissa.to_owned(), exponent.parse().unwrap_or(0))
    } else if number.is_finite() {
        let unit = Numeric::parse(&format!("1e{}", number.exponent()))?;
        (number.div_to_scale(&unit, scale as u32)?.to_string(), number.exponent())
    } else {
        return Ok(format!(" {}.{}", "#".repeat(template.whole_digits), "#".repeat(scale + 4)));
    };
    let sign = if mantissa.starts_with('-') { "" } else { " " };
    Ok(format!("{sign}{mantissa}e{exponent:+03}"))
}
