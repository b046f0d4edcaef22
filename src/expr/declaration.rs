//! What CREATE FUNCTION declares besides types and a body. The catalog stores these values.

use serde::{Deserialize, Serialize};

use super::Volatility;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParameterMode {
    In,
    Out,
    InOut,
    Variadic,
    /// A column of RETURNS TABLE.
    Table,
}

impl ParameterMode {
    pub fn is_input(self) -> bool {
        matches!(self, Self::In | Self::InOut | Self::Variadic)
    }

    pub fn is_output(self) -> bool {
        matches!(self, Self::Out | Self::InOut | Self::Table)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParallelSafety {
    Safe,
    Restricted,
    Unsafe,
}

/// The planner sees a function's body, so it needs none of the promises and estimates here. They
/// are kept for the catalogs and for dumps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FunctionOptions {
    pub is_strict: bool,
    pub is_security_definer: bool,
    /// The SET clauses, each with its list of values.
    pub settings: Vec<(String, Vec<String>)>,
    pub volatility: Volatility,
    pub is_leakproof: bool,
    pub parallel: ParallelSafety,
    pub cost: f32,
    /// It counts only for a function that returns a set.
    pub rows: f32,
}

impl Default for FunctionOptions {
    fn default() -> Self {
        Self {
            is_strict: false,
            is_security_definer: false,
            settings: Vec::new(),
            volatility: Volatility::Volatile,
            is_leakproof: false,
            parallel: ParallelSafety::Unsafe,
            cost: 100.0,
            rows: 1000.0,
        }
    }
}

impl FunctionOptions {
    pub fn search_path(&self) -> Option<&[String]> {
        self.settings.iter().find(|(name, _)| name == "search_path").map(|(_, names)| &names[..])
    }
}
