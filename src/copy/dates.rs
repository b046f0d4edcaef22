//! Dates such as 03/04/2024, whose order of day and month a file may not reveal.

use std::borrow::Cow;

use crate::error::{Error, sql_error};
use crate::parser::DateOrder;

pub const ORDER_HINT: &str = "Add the option DATE_ORDER 'DMY' or DATE_ORDER 'MDY'.";

/// Watches the dates of one file. Unless it is told their order, it reads the month first as
/// PostgreSQL does, but wants to have seen one date that can be read in no other way.
pub struct Dates {
    stated: Option<DateOrder>,
    is_month_first: bool,
    first_doubt: Option<Error>,
}

/// Two numbers of one or two digits, each followed by the same separator.
struct Numbers<'a> {
    first: u8,
    second: u8,
    rest: &'a str,
}

impl Dates {
    pub fn new(stated: Option<DateOrder>) -> Self {
        Self { stated, is_month_first: false, first_doubt: None }
    }

    /// Returns the date with its month first. `blame` adds the date's place in the file to an
    /// error.
    pub fn read<'a>(&mut self, text: &'a str, blame: impl FnOnce(Error) -> Error) -> Cow<'a, str> {
        let Some(Numbers { first, second, rest }) = numbers(text) else { return text.into() };
        match self.stated {
            Some(DateOrder::DayFirst) => return format!("{second}/{first}/{rest}").into(),
            Some(DateOrder::MonthFirst) => {}
            None if second > 12 => self.is_month_first = true,
            None if first != second && self.first_doubt.is_none() => {
                let error = sql_error!(
                    InvalidDatetimeFormat,
                    "date \"{text}\" may have its day or its month first"
                );
                self.first_doubt = Some(blame(error.with_hint(ORDER_HINT)));
            }
            None => {}
        }
        text.into()
    }

    /// Returns an error if the whole file has left the order of day and month in doubt.
    pub fn doubt(self) -> Option<Error> {
        self.first_doubt.filter(|_| !self.is_month_first)
    }
}

pub fn has_open_order(text: &str) -> bool {
    numbers(text).is_some()
}

fn numbers(text: &str) -> Option<Numbers<'_>> {
    let text = text.trim_ascii_start();
    let separator = text.bytes().take(3).find(|byte| matches!(byte, b'/' | b'.' | b'-'))?;
    let mut parts = text.splitn(3, char::from(separator));
    let mut number = || parts.next().filter(|part| part.len() <= 2)?.parse().ok();
    Some(Numbers { first: number()?, second: number()?, rest: parts.next()? })
}
