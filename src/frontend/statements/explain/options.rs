//! The options of EXPLAIN.

use crate::error::{Error, Result, bail, sql_error};
use crate::parser::NamedOption;
use crate::types::parse_bool;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Xml,
    Yaml,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub format: Format,
    pub analyzes: bool,
    pub is_verbose: bool,
    pub shows_costs: bool,
    pub shows_timing: bool,
    pub shows_summary: bool,
}

impl Options {
    /// BUFFERS, WAL and SETTINGS add nothing, because a node here has no buffers and writes no WAL,
    /// and no setting steers the planner.
    pub fn read(options: &[NamedOption]) -> Result<Self> {
        let mut format = Format::Text;
        let [mut analyze, mut verbose, mut costs, mut timing, mut summary, mut wal, mut inert] =
            [None; 7];
        for NamedOption { name, value } in options {
            let switch = match &**name {
                "analyze" | "analyse" => &mut analyze,
                "verbose" => &mut verbose,
                "costs" => &mut costs,
                "timing" => &mut timing,
                "summary" => &mut summary,
                "wal" => &mut wal,
                "buffers" | "settings" => &mut inert,
                "format" => {
                    format = Format::named(value.as_deref())?;
                    continue;
                }
                _ => bail!(SyntaxError, "unrecognized EXPLAIN option \"{name}\""),
            };
            let is_on = value.as_deref().map_or(Some(true), parse_bool);
            *switch = Some(
                is_on.ok_or_else(|| sql_error!(SyntaxError, "{name} requires a Boolean value"))?,
            );
        }
        let analyzes = analyze == Some(true);
        for (name, switch) in [("WAL", wal), ("TIMING", timing)] {
            if switch == Some(true) && !analyzes {
                bail!(InvalidParameterValue, "EXPLAIN option {name} requires ANALYZE");
            }
        }
        Ok(Self {
            format,
            analyzes,
            is_verbose: verbose == Some(true),
            shows_costs: costs != Some(false),
            shows_timing: timing.unwrap_or(analyzes),
            shows_summary: summary.unwrap_or(analyzes),
        })
    }

    /// Refuses the other formats for a `subject` whose plan is made of fragments.
    pub fn require_text(self, subject: &str) -> Result<()> {
        if self.format == Format::Text {
            return Ok(());
        }
        let format = format!("{:?}", self.format).to_uppercase();
        Err(Error::unsupported(format_args!("EXPLAIN (FORMAT {format}) of {subject}")))
    }
}

impl Format {
    fn named(name: Option<&str>) -> Result<Self> {
        let Some(name) = name else { bail!(SyntaxError, "format requires a parameter") };
        Ok(match &*name.to_ascii_lowercase() {
            "text" => Self::Text,
            "json" => Self::Json,
            "xml" => Self::Xml,
            "yaml" => Self::Yaml,
            _ => bail!(
                InvalidParameterValue,
                "unrecognized value for EXPLAIN option \"format\": \"{name}\""
            ),
        })
    }
}
