//! Dates, timestamps and intervals as text in any style. `output.rs` has the default styles.

use super::calendar::{DAY_NAMES, MONTH_NAMES, era_year};
use super::output::write_padded;
use super::{
    Date, DateFormat, DateStyle, FieldOrder, Interval, IntervalStyle, MICROS_PER_SECOND, TimeZone,
    Timestamp, split_clock,
};

impl Date {
    pub fn write_styled(self, style: DateStyle, out: &mut Vec<u8>) {
        if style.format == DateFormat::Iso || !self.is_finite() {
            return self.write_text(out);
        }
        self.write_numbers(style, out);
        self.write_era(out);
    }

    fn write_numbers(self, DateStyle { format, order }: DateStyle, out: &mut Vec<u8>) {
        let (year, month, day) = self.ymd();
        let is_day_first = order == FieldOrder::Dmy || format == DateFormat::German;
        for number in if is_day_first { [day, month] } else { [month, day] } {
            write_padded(number, 2, out);
            out.push(match format {
                DateFormat::Sql => b'/',
                DateFormat::German => b'.',
                DateFormat::Iso | DateFormat::Postgres => b'-',
            });
        }
        write_padded(era_year(year), 4, out);
    }

    fn write_era(self, out: &mut Vec<u8>) {
        if self.ymd().0 <= 0 {
            out.extend_from_slice(b" BC");
        }
    }
}

impl Timestamp {
    /// With a `zone`, writes the time there, and the zone's offset or abbreviation.
    pub fn write_styled(self, zone: Option<&TimeZone>, style: DateStyle, out: &mut Vec<u8>) {
        if style.format == DateFormat::Iso || !self.is_finite() {
            return self.write_text(zone, out);
        }
        let offset = zone.map_or(0, |zone| zone.offset_at(self));
        let local = Self(self.0.saturating_add(i64::from(offset) * MICROS_PER_SECOND));
        let date = local.date();
        if style.format == DateFormat::Postgres {
            let (year, month, day) = date.ymd();
            let weekday = &DAY_NAMES[date.weekday() as usize][..3];
            let month = &MONTH_NAMES[month as usize - 1][..3];
            out.extend(match style.order {
                FieldOrder::Dmy => format!("{weekday} {day:02} {month} ").into_bytes(),
                _ => format!("{weekday} {month} {day:02} ").into_bytes(),
            });
            local.time().write_text(out);
            out.push(b' ');
            write_padded(era_year(year), 4, out);
        } else {
            date.write_numbers(style, out);
            out.push(b' ');
            local.time().write_text(out);
        }
        if let Some(zone) = zone {
            out.push(b' ');
            out.extend(zone.abbreviation_at(self).into_bytes());
        }
        date.write_era(out);
    }
}

impl Interval {
    pub fn write_styled(self, style: IntervalStyle, out: &mut Vec<u8>) {
        let text = match style {
            IntervalStyle::Postgres => return self.write_text(out),
            IntervalStyle::PostgresVerbose => self.verbose(),
            IntervalStyle::SqlStandard => self.sql_standard(),
            IntervalStyle::Iso8601 => self.iso_8601(),
        };
        out.extend(text.into_bytes());
    }

    /// The years, months, days, hours and minutes, and then the microseconds that are left.
    fn fields(self) -> ([i64; 5], i64) {
        let (months, (hours, minutes, micros)) = (i64::from(self.months), split_clock(self.micros));
        ([months / 12, months % 12, self.days.into(), hours, minutes], micros)
    }

    /// If the first field is negative, all signs are reversed and the text ends in `ago`.
    fn verbose(self) -> String {
        let (counts, micros) = self.fields();
        let Some(first) = counts.into_iter().chain([micros]).find(|count| *count != 0) else {
            return "@ 0".into();
        };
        let mut text = String::from("@");
        for (count, unit) in counts.into_iter().zip(["year", "mon", "day", "hour", "min"]) {
            match count * first.signum() {
                0 => {}
                1 => text += &format!(" 1 {unit}"),
                count => text += &format!(" {count} {unit}s"),
            }
        }
        if micros != 0 {
            let plural = if micros.abs() == MICROS_PER_SECOND { "" } else { "s" };
            text += &format!(" {} sec{plural}", seconds(micros * first.signum(), 1));
        }
        text + if first < 0 { " ago" } else { "" }
    }

    /// The standard has one sign, and either months or days and a time. Any other interval is
    /// written whole, with a sign for each of its three parts.
    fn sql_standard(self) -> String {
        let (counts, micros) = self.fields();
        let [years, months, days, hours, minutes] = counts.map(i64::abs);
        let clock = format!("{hours}:{minutes:02}:{}", seconds(micros.abs(), 2));
        let signs = [self.months.into(), self.days.into(), self.micros].map(i64::signum);
        let minus = if signs.contains(&-1) { "-" } else { "" };
        match signs {
            [0, 0, 0] => "0".into(),
            [_, 0, 0] => format!("{minus}{years}-{months}"),
            [0, 0, _] => format!("{minus}{clock}"),
            [0, day, time] if day * time >= 0 => format!("{minus}{days} {clock}"),
            _ => {
                let [month, day, time] = signs.map(|sign| if sign < 0 { '-' } else { '+' });
                format!("{month}{years}-{months} {day}{days} {time}{clock}")
            }
        }
    }

    fn iso_8601(self) -> String {
        let (counts, micros) = self.fields();
        let designated = |counts: &[i64], letters: &str| {
            let given = counts.iter().zip(letters.chars()).filter(|(count, _)| **count != 0);
            given.fold(String::new(), |text, (count, letter)| format!("{text}{count}{letter}"))
        };
        let (date, mut time) = (designated(&counts[..3], "YMD"), designated(&counts[3..], "HM"));
        if micros != 0 || self == Self::default() {
            time += &format!("{}S", seconds(micros, 1));
        }
        format!("P{date}{}{time}", if time.is_empty() { "" } else { "T" })
    }
}

/// Seconds of at least `width` digits, and their fraction without trailing zeros.
fn seconds(micros: i64, width: usize) -> String {
    let (whole, fraction) = (micros.abs() / MICROS_PER_SECOND, micros.abs() % MICROS_PER_SECOND);
    let text = format!("{}{whole:0width$}.{fraction:06}", if micros < 0 { "-" } else { "" });
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
