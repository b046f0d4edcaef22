//! Dates such as 03/04/2024, whose order of day and month a file may not reveal.

use crate::error::{Error, Result, sql_error};
use crate::expr::{self, ZoneEnv};
use crate::parser::DateOrder;
use crate::types::datetime::{FieldOrder, Styles};
use crate::types::{DataType, Datum, TimeZone};

pub const ORDER_HINT: &str = "Add the option DATE_ORDER 'DMY' or DATE_ORDER 'MDY'.";

/// Reads the dates of one file. Unless an option or the session's `DateStyle` tells their order, it
/// reads the month first as PostgreSQL does, but wants to have seen one date that can be read in no
/// other way.
pub struct Dates {
    env: ZoneEnv,
    is_order_known: bool,
    is_month_first: bool,
    first_doubt: Option<Error>,
}

impl Dates {
    pub fn new(stated: Option<DateOrder>, session: &TimeZone) -> Self {
        let mut zone = session.clone();
        let is_order_known = stated.is_some() || zone.styles.date != Styles::DEFAULT.date;
        zone.styles.date.order = match stated {
            Some(DateOrder::DayFirst) => FieldOrder::Dmy,
            Some(DateOrder::MonthFirst) => FieldOrder::Mdy,
            None => zone.styles.date.order,
        };
        Self { env: ZoneEnv(zone), is_order_known, is_month_first: false, first_doubt: None }
    }

    pub fn parse(&self, text: &str, ty: DataType) -> Result<Datum> {
        expr::parse_value(text, ty, &self.env)
    }

    /// Whether [`Self::watch`] must see the date.
    pub fn is_evidence(&self, text: &str) -> bool {
        !self.is_order_known && has_open_order(text)
    }

    /// Notes what a date tells of the order. `blame` adds its place in the file to an error.
    pub fn watch(&mut self, text: &str, blame: impl FnOnce(Error) -> Error) {
        let Some((first, second)) = numbers(text).filter(|_| !self.is_order_known) else { return };
        if second > 12 {
            self.is_month_first = true;
        } else if first != second && self.first_doubt.is_none() {
            let error = sql_error!(
                InvalidDatetimeFormat,
                "date \"{text}\" may have its day or its month first"
            );
            self.first_doubt = Some(blame(error.with_hint(ORDER_HINT)));
        }
    }

    /// Returns an error if the whole file has left the order of day and month in doubt.
    pub fn doubt(self) -> Option<Error> {
        self.first_doubt.filter(|_| !self.is_month_first)
    }
}

pub fn has_open_order(text: &str) -> bool {
    numbers(text).is_some()
}

/// Reads two numbers of one or two digits, each followed by the same separator.
fn numbers(text: &str) -> Option<(u8, u8)> {
    let text = text.trim_ascii_start();
    let separator = text.bytes().take(3).find(|byte| matches!(byte, b'/' | b'.' | b'-'))?;
    let mut parts = text.splitn(3, char::from(separator));
    let mut number = || parts.next().filter(|part| part.len() <= 2)?.parse().ok();
    let numbers = (number()?, number()?);
    parts.next().map(|_| numbers)
}
