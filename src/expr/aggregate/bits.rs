//! AND, OR and XOR, over integers and over booleans, which are integers of one bit.
//!
//! These operations have no inverse, but each follows from how many inputs have a bit set.

use smallvec::SmallVec;

use super::Retractable;
use super::saved::{Loader, Saver};
use crate::error::Result;
use crate::types::{DataType, Datum};

#[derive(Clone, Copy)]
pub enum BitOperation {
    And,
    Or,
    Xor,
}

pub struct Bits {
    operation: BitOperation,
    ty: DataType,
    count: i64,
    /// For each bit, up to the highest one seen, the number of inputs that have it set.
    ones: SmallVec<[i64; 2]>,
}

impl Bits {
    pub fn start(operation: BitOperation, ty: DataType) -> Box<dyn Retractable> {
        Box::new(Self { operation, ty, count: 0, ones: SmallVec::new() })
    }

    /// Whether the result has a bit that so many of the inputs have.
    fn is_set(&self, ones: i64) -> bool {
        match self.operation {
            BitOperation::And => ones == self.count,
            BitOperation::Or => ones != 0,
            BitOperation::Xor => ones % 2 != 0,
        }
    }
}

impl Retractable for Bits {
    fn update(&mut self, args: &[Datum], count: i64) {
        let bits = match args[0] {
            Datum::Bool(value) => u64::from(value),
            Datum::Int2(value) => value.cast_unsigned().into(),
            Datum::Int4(value) => value.cast_unsigned().into(),
            Datum::Int8(value) => value.cast_unsigned(),
            _ => return,
        };
        self.count += count;
        let width = (u64::BITS - bits.leading_zeros()) as usize;
        self.ones.resize(width.max(self.ones.len()), 0);
        for (bit, ones) in self.ones.iter_mut().enumerate() {
            *ones += (bits >> bit & 1) as i64 * count;
        }
    }

    fn value(&self) -> Result<Datum> {
        let bits =
            self.ones.iter().rfold(0, |bits, &ones| bits << 1 | i64::from(self.is_set(ones)));
        Ok(match self.ty {
            _ if self.count == 0 => Datum::Null,
            DataType::Bool => Datum::Bool(bits != 0),
            DataType::Int2 => Datum::Int2(bits as i16),
            DataType::Int4 => Datum::Int4(bits as i32),
            _ => Datum::Int8(bits),
        })
    }

    fn save(&self) -> Datum {
        let used = self.ones.iter().rposition(|&ones| ones != 0).map_or(0, |last| last + 1);
        let mut saver = Saver::default();
        self.ones[..used].iter().fold(saver.small(self.count), |to, &ones| to.small(ones)).finish()
    }

    fn load(&mut self, saved: &Datum) -> Result<()> {
        self.count = 0;
        self.ones.clear();
        self.merge(saved)
    }

    fn merge(&mut self, saved: &Datum) -> Result<()> {
        let (mut loader, mut bit) = (Loader::new(saved)?, 0);
        self.count += loader.small()?;
        while !loader.is_finished() {
            self.ones.resize(self.ones.len().max(bit + 1), 0);
            self.ones[bit] += loader.small()?;
            bit += 1;
        }
        Ok(())
    }

    fn condense(&mut self) {
        self.ones = self.ones.iter().map(|&ones| self.is_set(ones).into()).collect();
        self.count = self.count.min(1);
    }
}
