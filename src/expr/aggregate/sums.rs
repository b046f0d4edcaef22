//! Counts, and the sums and averages of integers and intervals.
//!
//! Totals are 128 bits wide, and only the result has to fit its type.

use super::saved::{Loader, Saver, damaged};
use super::{Dependence, Retractable};
use crate::error::{Result, sql_error};
use crate::types::{Datum, Interval, Numeric, row};

#[derive(Default)]
pub struct Count(i64);

impl Retractable for Count {
    #[inline]
    fn update(&mut self, args: &[Datum], count: i64) {
        if !args.iter().any(Datum::is_null) {
            self.0 += count;
        }
    }

    fn value(&self) -> Result<Datum> {
        Ok(self.0.into())
    }

    fn save(&self) -> Datum {
        self.0.into()
    }

    fn load(&mut self, saved: &Datum) -> Result<()> {
        self.0 = 0;
        self.merge(saved)
    }

    fn encode(&self, out: &mut Vec<u8>) {
        row::put_int8(self.0, out);
    }

    fn dependence(&self) -> Dependence {
        Dependence::Count
    }

    fn merge(&mut self, saved: &Datum) -> Result<()> {
        self.0 += saved.as_i64().ok_or_else(damaged)?;
        Ok(())
    }
}

/// Makes a result from a total and a count that is not zero.
type Finish<Total> = fn(Total, i64) -> Result<Datum>;

pub struct IntegerSum {
    count: i64,
    total: i128,
    finish: Finish<i128>,
    is_average: bool,
}

impl IntegerSum {
    pub fn as_bigint() -> Box<dyn Retractable> {
        Self::start(false, |total, _| {
            let total = total.try_into().map(Datum::Int8);
            total.map_err(|_| sql_error!(NumericValueOutOfRange, "bigint out of range"))
        })
    }

    pub fn as_numeric() -> Box<dyn Retractable> {
        Self::start(false, |total, _| Ok(Numeric::new(total, 0).into()))
    }

    pub fn average() -> Box<dyn Retractable> {
        Self::start(true, |total, count| Ok(Numeric::new(total, 0).div(&count.into())?.into()))
    }

    fn start(is_average: bool, finish: Finish<i128>) -> Box<dyn Retractable> {
        Box::new(Self { count: 0, total: 0, finish, is_average })
    }

    fn write(&self, saver: &mut Saver) {
        saver.small(self.count).wide(self.total);
    }

    fn read(&mut self, loader: &mut Loader) -> Result<()> {
        (self.count, self.total) = (loader.small()?, loader.wide()?);
        Ok(())
    }
}

impl Retractable for IntegerSum {
    fn update(&mut self, args: &[Datum], count: i64) {
        if let Some(value) = args[0].as_i64() {
            self.count += count;
            self.total += i128::from(value) * i128::from(count);
        }
    }

    fn value(&self) -> Result<Datum> {
        if self.count == 0 { Ok(Datum::Null) } else { (self.finish)(self.total, self.count) }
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

    fn dependence(&self) -> Dependence {
        Dependence::CountAndSum
    }

    fn merge(&mut self, saved: &Datum) -> Result<()> {
        let mut loader = Loader::new(saved)?;
        self.count += loader.small()?;
        self.total += loader.wide()?;
        Ok(())
    }

    fn condense(&mut self) {
        if !self.is_average {
            self.count = self.count.min(1);
        }
    }
}

pub struct IntervalSum {
    count: i64,
    /// Months, days and microseconds.
    totals: [i128; 3],
    finish: Finish<Interval>,
}

impl IntervalSum {
    pub fn sum() -> Box<dyn Retractable> {
        Self::start(|total, _| Ok(Datum::Interval(total)))
    }

    pub fn average() -> Box<dyn Retractable> {
        Self::start(|total, count| total.div(count as f64).map(Datum::Interval))
    }

    fn start(finish: Finish<Interval>) -> Box<dyn Retractable> {
        Box::new(Self { count: 0, totals: [0; 3], finish })
    }
}

impl Retractable for IntervalSum {
    fn update(&mut self, args: &[Datum], count: i64) {
        if let Datum::Interval(value) = &args[0] {
            self.count += count;
            let fields = [value.months.into(), value.days.into(), i128::from(value.micros)];
            for (total, field) in self.totals.iter_mut().zip(fields) {
                *total += field * i128::from(count);
            }
        }
    }

    fn value(&self) -> Result<Datum> {
        if self.count == 0 {
            return Ok(Datum::Null);
        }
        let [months, days, micros] = self.totals;
        match (months.try_into(), days.try_into(), micros.try_into()) {
            (Ok(months), Ok(days), Ok(micros)) => {
                (self.finish)(Interval { months, days, micros }, self.count)
            }
            _ => Err(sql_error!(DatetimeFieldOverflow, "interval out of range")),
        }
    }

    fn save(&self) -> Datum {
        let [months, days, micros] = self.totals;
        Saver::datum(|saver| _ = saver.small(self.count).wide(months).wide(days).wide(micros))
    }

    fn load(&mut self, saved: &Datum) -> Result<()> {
        (self.count, self.totals) = (0, [0; 3]);
        self.merge(saved)
    }

    fn merge(&mut self, saved: &Datum) -> Result<()> {
        let mut loader = Loader::new(saved)?;
        self.count += loader.small()?;
        for total in &mut self.totals {
            *total += loader.wide()?;
        }
        Ok(())
    }
}
