//! A parsed path.

use std::cmp::Ordering;
use std::rc::Rc;

use smol_str::SmolStr;

use crate::error::Result;
use crate::expr::regex::Regex;
use crate::types::{Jsonb, Numeric};

/// Stands for `last` among the levels of `.**`.
pub const LAST_LEVEL: u32 = u32::MAX;

pub type Arithmetic = (&'static str, fn(&Numeric, &Numeric) -> Result<Numeric>);
pub type Comparison = (&'static str, fn(Ordering) -> bool);

/// Each item that `start` gives goes through the steps.
pub struct Path {
    pub start: Start,
    pub steps: Vec<PathStep>,
}

pub enum Start {
    Root,
    Current,
    LastIndex,
    Variable(SmolStr),
    Literal(Jsonb),
    Signed { is_minus: bool, operand: Box<Path> },
    Arithmetic(Arithmetic, Box<[Path; 2]>),
    Test(Box<Test>),
}

pub enum PathStep {
    Key(SmolStr),
    Values,
    Elements,
    /// Each is one index, or the two ends of a run.
    Subscripts(Vec<(Path, Option<Path>)>),
    Descendants {
        first: u32,
        last: u32,
    },
    Filter(Test),
    Type,
    Size,
    Double,
    Numeric(&'static str, fn(&Numeric) -> Numeric),
}

pub enum Test {
    And(Box<[Test; 2]>),
    Or(Box<[Test; 2]>),
    Not(Box<Test>),
    IsUnknown(Box<Test>),
    Exists(Path),
    Compare(Comparison, [Path; 2]),
    StartsWith([Path; 2]),
    Like(Path, Rc<Regex>),
}

impl From<Start> for Path {
    fn from(start: Start) -> Self {
        Self { start, steps: Vec::new() }
    }
}

impl From<Test> for Path {
    fn from(test: Test) -> Self {
        Start::Test(Box::new(test)).into()
    }
}
