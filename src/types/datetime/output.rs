//! Dates, times and intervals as text.

use super::calendar::era_year;
use super::{Date, Interval, MICROS_PER_SECOND, Time, TimeZone, Timestamp, split_clock};

impl Date {
    pub fn write_text(self, out: &mut Vec<u8>) {
        self.write_around(out, |_| ());
    }

    /// Writes the date, then what `time` writes, then the era.
    fn write_around(self, out: &mut Vec<u8>, time: impl FnOnce(&mut Vec<u8>)) {
        if !self.is_finite() {
            return out.extend_from_slice(if self.0 < 0 { b"-infinity" } else { b"infinity" });
        }
        let (year, month, day) = self.ymd();
        write_padded(era_year(year), 4, out);
        write_pair(b'-', month, out);
        write_pair(b'-', day, out);
        time(out);
        if year <= 0 {
            out.extend_from_slice(b" BC");
        }
    }
}

impl Time {
    pub fn write_text(self, out: &mut Vec<u8>) {
        write_clock(self.0, out);
    }
}

impl Timestamp {
    /// With a `zone`, writes the time there and its offset.
    pub fn write_text(self, zone: Option<&TimeZone>, out: &mut Vec<u8>) {
        let offset = zone.filter(|_| self.is_finite()).map(|zone| zone.offset_at(self));
        let local = Self(self.0.saturating_add(i64::from(offset.unwrap_or(0)) * MICROS_PER_SECOND));
        local.date().write_around(out, |out| {
            out.push(b' ');
            local.time().write_text(out);
            if let Some(offset) = offset {
                write_offset(offset, out);
            }
        });
    }
}

impl Interval {
    pub fn write_text(self, out: &mut Vec<u8>) {
        let mut previous = None;
        let mut start_part = |count: i64, out: &mut Vec<u8>| match previous.replace(count) {
            None => {}
            Some(..0) if count > 0 => out.extend_from_slice(b" +"),
            Some(_) => out.push(b' '),
        };
        let parts = [(self.months / 12, " year"), (self.months % 12, " mon"), (self.days, " day")];
        for (count, unit) in parts.into_iter().filter(|(count, _)| *count != 0) {
            start_part(count.into(), out);
            out.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
            out.extend_from_slice(unit.as_bytes());
            out.extend((count != 1).then_some(b's'));
        }
        if self.micros != 0 || self == Self::default() {
            start_part(self.micros, out);
            out.extend((self.micros < 0).then_some(b'-'));
            write_clock(self.micros, out);
        }
    }
}

/// Seconds east of UTC as `+05`, `+05:30` or `-04:56:02`.
pub fn write_offset(seconds: i32, out: &mut Vec<u8>) {
    out.push(if seconds < 0 { b'-' } else { b'+' });
    let seconds = i64::from(seconds).abs();
    write_padded(seconds / 3600, 2, out);
    if seconds % 3600 != 0 {
        write_pair(b':', seconds / 60 % 60, out);
    }
    if seconds % 60 != 0 {
        write_pair(b':', seconds % 60, out);
    }
}

/// The magnitude of `value`, with leading zeros up to `width`.
pub fn write_padded(value: i64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs());
    out.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits.len())));
    out.extend_from_slice(digits.as_bytes());
}

fn write_pair(separator: u8, value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(&[separator, b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]);
}

/// Leaves out the sign.
fn write_clock(micros: i64, out: &mut Vec<u8>) {
    let (hours, minutes, micros) = split_clock(micros);
    write_padded(hours, 2, out);
    write_pair(b':', minutes.abs(), out);
    write_pair(b':', micros.abs() / MICROS_PER_SECOND, out);
    if micros % MICROS_PER_SECOND != 0 {
        out.push(b'.');
        write_padded(micros % MICROS_PER_SECOND, 6, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}
