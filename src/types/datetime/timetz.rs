//! A time of day with an offset from UTC: the type `time with time zone`.

use super::{MICROS_PER_SECOND, Time, TimeZone, Timestamp, out_of_range, write_offset};
use crate::error::{Result, bail};
use crate::types::binary::{exactly, take};

/// Input takes offsets of less than this many seconds.
const OFFSET_LIMIT: u32 = 16 * 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Timetz {
    pub time: Time,
    /// Seconds east of UTC.
    pub offset: i32,
}

impl Timetz {
    /// What the wall clock of `zone` shows at a finite instant.
    pub fn at(instant: Timestamp, zone: &TimeZone) -> Result<Self> {
        Ok(Self { time: zone.to_local(instant)?.time(), offset: zone.offset_at(instant) })
    }

    /// Gives `time` the offset that `zone` has at that time of the day on which `now` falls there.
    pub fn today(time: Time, zone: &TimeZone, now: Timestamp) -> Result<Self> {
        let local = Timestamp::from_parts(zone.to_local(now)?.date(), time.0)?;
        Ok(Self { time, offset: zone.offset_for(local) })
    }

    /// Microseconds since midnight in UTC. It does not wrap around, so it may be negative.
    pub fn utc_micros(self) -> i64 {
        self.time.0 - i64::from(self.offset) * MICROS_PER_SECOND
    }

    /// The same moment on a clock with another offset.
    pub fn with_offset(self, offset: i32) -> Self {
        let micros = self.utc_micros() + i64::from(offset) * MICROS_PER_SECOND;
        Self { time: Time(0).add_micros(micros), offset }
    }

    /// Values sort by this. Of two that show the same moment, the one further east comes first.
    pub(in crate::types) fn rank(self) -> [i64; 2] {
        [self.utc_micros(), -i64::from(self.offset)]
    }

    pub(in crate::types) fn write_text(self, out: &mut Vec<u8>) {
        self.time.write_text(out);
        write_offset(self.offset, out);
    }

    pub(in crate::types) fn from_binary(mut input: &[u8]) -> Result<Self> {
        let time = Time::from_micros(i64::from_be_bytes(take(&mut input)?));
        let time = time.ok_or_else(|| out_of_range("time"))?;
        let west = i32::from_be_bytes(exactly(input)?);
        if west.unsigned_abs() >= OFFSET_LIMIT {
            bail!(InvalidTimeZoneDisplacementValue, "time zone displacement out of range");
        }
        Ok(Self { time, offset: -west })
    }

    pub(in crate::types) fn write_binary(self, out: &mut Vec<u8>) {
        out.extend(self.time.0.to_be_bytes());
        out.extend(self.offset.wrapping_neg().to_be_bytes());
    }
}
