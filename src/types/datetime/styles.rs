//! The settings `DateStyle` and `IntervalStyle`: how dates and intervals are written, and how
//! ambiguous ones are read.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, sql_error};
use crate::types::split_names;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Styles {
    pub date: DateStyle,
    pub interval: IntervalStyle,
}

impl Styles {
    pub const DEFAULT: Self = Self {
        date: DateStyle { format: DateFormat::Iso, order: FieldOrder::Mdy },
        interval: IntervalStyle::Postgres,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DateStyle {
    pub format: DateFormat,
    pub order: FieldOrder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateFormat {
    /// `2024-02-29`
    Iso,
    /// `02/29/2024`
    Sql,
    /// `02-29-2024`, and `Thu Feb 29 12:00:00 2024` for a timestamp
    Postgres,
    /// `29.02.2024`
    German,
}

/// The order of the year, the month and the day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FieldOrder {
    Mdy,
    Dmy,
    Ymd,
}

impl DateStyle {
    /// Applies a setting, which may give only the format or only the order.
    pub fn with(self, setting: &str) -> Result<Self> {
        let invalid = |detail: &str| invalid_value("DateStyle", setting).with_detail(detail);
        let (mut format, mut order, mut unstated) = (None, None, self);
        for word in split_names(setting, ',').ok_or_else(|| invalid("List syntax is invalid."))? {
            let conflicts = match &*word.to_ascii_lowercase() {
                "iso" => restates(&mut format, DateFormat::Iso),
                "sql" => restates(&mut format, DateFormat::Sql),
                "german" => restates(&mut format, DateFormat::German),
                word if word.starts_with("postgres") => restates(&mut format, DateFormat::Postgres),
                "ymd" => restates(&mut order, FieldOrder::Ymd),
                word if word == "dmy" || word.starts_with("euro") => {
                    restates(&mut order, FieldOrder::Dmy)
                }
                word if matches!(word, "mdy" | "us") || word.starts_with("noneuro") => {
                    restates(&mut order, FieldOrder::Mdy)
                }
                "default" => {
                    unstated = Styles::DEFAULT.date;
                    false
                }
                _ => return Err(invalid(&format!("Unrecognized key word: \"{word}\"."))),
            };
            if conflicts {
                return Err(invalid("Conflicting \"datestyle\" specifications."));
            }
        }
        if format == Some(DateFormat::German) {
            unstated.order = FieldOrder::Dmy;
        }
        Ok(Self {
            format: format.unwrap_or(unstated.format),
            order: order.unwrap_or(unstated.order),
        })
    }

    /// The setting as SHOW gives it.
    pub fn name(self) -> String {
        let format = match self.format {
            DateFormat::Iso => "ISO",
            DateFormat::Sql => "SQL",
            DateFormat::Postgres => "Postgres",
            DateFormat::German => "German",
        };
        let order = match self.order {
            FieldOrder::Mdy => "MDY",
            FieldOrder::Dmy => "DMY",
            FieldOrder::Ymd => "YMD",
        };
        format!("{format}, {order}")
    }
}

/// Stores a choice, and tells whether another had been made.
fn restates<T: Copy + PartialEq>(choice: &mut Option<T>, value: T) -> bool {
    choice.replace(value).is_some_and(|earlier| earlier != value)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum IntervalStyle {
    /// `1 day 02:00:00`
    Postgres,
    /// `@ 1 day 2 hours`
    PostgresVerbose,
    /// `1 2:00:00`. On input, a leading minus that is the only sign applies to every field.
    SqlStandard,
    /// `P1DT2H`
    Iso8601,
}

impl IntervalStyle {
    const ALL: [Self; 4] =
        [Self::Postgres, Self::PostgresVerbose, Self::SqlStandard, Self::Iso8601];

    pub fn named(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|style| style.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            let hint = format!("Available values: {}.", Self::ALL.map(Self::name).join(", "));
            invalid_value("IntervalStyle", name).with_hint(hint)
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::PostgresVerbose => "postgres_verbose",
            Self::SqlStandard => "sql_standard",
            Self::Iso8601 => "iso_8601",
        }
    }
}

fn invalid_value(setting: &str, text: &str) -> Error {
    sql_error!(InvalidParameterValue, "invalid value for parameter \"{setting}\": \"{text}\"")
}
