//! Which transactions a snapshot of the other server sees.

use std::str::FromStr;

use super::frames::malformed;
use crate::error::Error;

/// A transaction id as pgoutput sends it: the low 32 bits, which wrap around.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Xid(pub u32);

/// The result of `pg_current_snapshot()`.
#[derive(Clone, Debug)]
pub struct Visibility {
    /// This transaction and all later ones had not ended.
    xmax: Xid,
    in_progress: Vec<Xid>,
}

impl Visibility {
    /// Tells whether the snapshot sees a committed transaction. PostgreSQL keeps all live ids
    /// within
    /// 2^31 of each other, so the sign of their difference orders them.
    pub fn sees(&self, xid: Xid) -> bool {
        xid.0.wrapping_sub(self.xmax.0).cast_signed() < 0 && !self.in_progress.contains(&xid)
    }
}

impl FromStr for Visibility {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let xid = |digits: &str| digits.parse::<u64>().ok().map(|full| Xid(full as u32));
        let parse = || {
            let (xmax, in_progress) = text.split_once(':')?.1.split_once(':')?;
            let in_progress = in_progress.split_terminator(',').map(xid).collect::<Option<_>>()?;
            Some(Self { xmax: xid(xmax)?, in_progress })
        };
        parse().ok_or_else(|| malformed("snapshot"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_compared_across_a_wraparound() {
        let snapshot: Visibility = "4294967290:4294967301:4294967290,4294967299".parse().unwrap();
        let xids = [u32::MAX - 6, u32::MAX - 5, u32::MAX, 3, 4, 5, 6];
        let seen = xids.map(|xid| snapshot.sees(Xid(xid)));
        assert_eq!(seen, [true, false, true, false, true, false, false]);
    }
}
