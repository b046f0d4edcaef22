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

    fn write(&self, saver: &mut Saver) {
        let used = self.ones.iter().rposition(|&ones| ones != 0).map_or(0, |last| last + 1);
        self.ones[..used].iter().fold(saver.small(self.count), |to, &ones| to.small(ones));
    }

    fn read(&mut self, loader: &mut Loader) -> Result<()> {
        self.count = 0;
        self.ones.clear();
        self.add(loader)
    }

    fn add(&mut self, loader: &mut Loader) -> Result<()> {
        self.count += loader.small()?;
        let mut bit = 0;
        while !loader.is_finished() {
            self.widen(bit + 1);
            self.ones[bit] += loader.small()?;
            bit += 1;
        }
        Ok(())
    }

    #[inline]
    fn widen(&mut self, width: usize) {
        while self.ones.len() < width {
            self.ones.push(0);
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
        self.widen(width);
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
        Saver::datum(|saver| self.write(saver))
    }

    fn load(&mut self, saved: &Datum) -> Result<()> {
        self.read(&mut Loader::new(saved)?)
    }

    fn encode(&self, out: &mut Vec<u8>) {
        Saver::encode(out, |saver| self.write(saver));
    }

    fn decode(&mut self, input: &mut &[u8]) -> Result<()> {
        self.read(&mut Loader::take(input)?)
    }

    fn merge(&mut self, saved: &Datum) -> Result<()> {
        self.add(&mut Loader::new(saved)?)
    }

    fn condense(&mut self) {
        for bit in 0..self.ones.len() {
            self.ones[bit] = self.is_set(self.ones[bit]).into();
        }
        self.count = self.count.min(1);
    }
}
