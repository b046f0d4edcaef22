//! The Gregorian calendar, extended backward. Year 0 is 1 BC.
//!
//! The conversions count years from March, which puts the leap day last and gives the months
//! lengths that repeat every 153 days.

use super::Date;

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const DAY_NAMES: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The calendar, weekdays included, repeats every 400 years.
pub const DAYS_PER_CYCLE: i64 = 146_097;
/// From 2000-01-01 to 2000-03-01, where a cycle starts.
const DAYS_TO_MARCH: i64 = 60;

/// `month` is from 1 to 12.
pub fn days_in_month(year: i64, month: i64) -> i64 {
    match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// Days since 2000-01-01. `day` may lie outside the month.
pub fn day_number(year: i64, month: i64, day: i64) -> i64 {
    let years = year - 2000 - i64::from(month <= 2);
    let leap_days = years.div_euclid(4) - years.div_euclid(100) + years.div_euclid(400);
    let months = (month + 9) % 12;
    DAYS_TO_MARCH + years * 365 + leap_days + (153 * months + 2) / 5 + day - 1
}

/// The day number of the Monday that starts an ISO year: that of the week with January 4.
pub fn iso_year_start(year: i64) -> i64 {
    let january_4 = day_number(year, 1, 4);
    january_4 - (january_4 + 5).rem_euclid(7)
}

/// The year as people count it, where -1 is 1 BC and there is no 0.
pub fn era_year(year: i64) -> i64 {
    if year > 0 { year } else { year - 1 }
}

impl Date {
    pub fn from_ymd(year: i64, month: i64, day: i64) -> Option<Self> {
        let exists = i32::try_from(year).is_ok()
            && (1..=12).contains(&month)
            && (1..=days_in_month(year, month)).contains(&day);
        exists.then(|| day_number(year, month, day)).and_then(Self::from_days)
    }

    pub fn ymd(self) -> (i64, i64, i64) {
        let days = i64::from(self.0) - DAYS_TO_MARCH;
        let (cycle, days) = (days.div_euclid(DAYS_PER_CYCLE), days.rem_euclid(DAYS_PER_CYCLE));
        let centuries = (days / 36_524).min(3);
        let quarter_days = (days - centuries * 36_524) * 4 + 3;
        let (years, days) = (quarter_days / 1461, quarter_days % 1461 / 4);
        let months = (5 * days + 2) / 153;
        let month = (months + 2) % 12 + 1;
        let year = 2000 + cycle * 400 + centuries * 100 + years + i64::from(month <= 2);
        (year, month, days - (153 * months + 2) / 5 + 1)
    }

    /// 0 for Sunday.
    pub fn weekday(self) -> i64 {
        (i64::from(self.0) + 6).rem_euclid(7)
    }

    /// 1 for Monday, 7 for Sunday.
    pub fn iso_weekday(self) -> i64 {
        (self.weekday() + 6) % 7 + 1
    }

    /// 1 for January 1.
    pub fn day_of_year(self) -> i64 {
        i64::from(self.0) - day_number(self.ymd().0, 1, 0)
    }

    /// The ISO year and week. A week belongs to the year of its Thursday.
    pub fn iso_week(self) -> (i64, i64) {
        let thursday = Self(self.0.saturating_add(4 - self.iso_weekday() as i32));
        (thursday.ymd().0, (thursday.day_of_year() + 6) / 7)
    }

    pub fn julian_day(self) -> i64 {
        i64::from(self.0) - i64::from(Self::JULIAN_EPOCH.0)
    }
}
