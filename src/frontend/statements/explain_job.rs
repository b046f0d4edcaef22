//! EXPLAIN of a materialized view or an index that exists. ANALYZE runs nothing: it adds what the
//! fragments have counted.

use super::jobs::relation_of_kind;
use crate::catalog::Privileges;
use crate::error::{Result, bail};
use crate::expr::pretty_size;
use crate::frontend::context::TransactionContext;
use crate::frontend::profile::FragmentProfile;
use crate::parser::{Name, ObjectKind};
use crate::system::Sizes;
use crate::types::Numeric;

pub fn run(
    context: &TransactionContext,
    kind: ObjectKind,
    name: &Name,
    analyzes: bool,
) -> Result<Vec<String>> {
    let relation = relation_of_kind(context, kind, name)?;
    let (catalog, reader) = (context.transaction.catalog(), context.transaction.reader());
    let shown = relation.parent().and_then(|on| catalog.relation(on)).unwrap_or(&relation);
    context.access().require(shown, Privileges::SELECT)?;
    let Some(job) = catalog.job(relation.id) else {
        bail!(ObjectNotInPrerequisiteState, "\"{}\" has no running job", relation.name);
    };
    let maintainer = &context.shared.frontend.maintainer;
    if analyzes {
        maintainer.freshen(Some(job.id), context.transaction.wait());
    }
    let sizes = Sizes { catalog: &catalog, snapshot: &reader.snapshot, maintainer };
    let fragments = context.shared.frontend.profile(job.id, &sizes)?;
    let busy_seconds: f64 = fragments.iter().map(|fragment| fragment.busy_seconds).sum();
    let mut lines = Vec::new();
    for (number, fragment) in fragments.iter().enumerate() {
        let mut own = fragment.text.lines(number);
        if analyzes {
            annotate(&mut own, fragment, busy_seconds)?;
        }
        lines.extend(own);
    }
    if analyzes {
        let period = fragments.first().map_or(0.0, |fragment| fragment.period_seconds);
        let (rows, bytes) = (sizes.row_count(job.id), sizes.own_bytes(&relation)?);
        let phase = if job.is_unfinished() { ", with its backfill" } else { "" };
        lines.push(format!("Stored: {rows} rows, {}", size(bytes)?));
        lines.push(format!("Time: {:.3} ms in the last {period:.1} s{phase}", busy_seconds * 1e3));
    }
    Ok(lines)
}

/// `lines` has the title, the head, the steps and then the outputs.
fn annotate(lines: &mut Vec<String>, fragment: &FragmentProfile, total_seconds: f64) -> Result<()> {
    let FragmentProfile { turns, busy_seconds, received, produced, sent, .. } = fragment;
    let percent = 100.0 * busy_seconds / total_seconds.max(f64::MIN_POSITIVE);
    lines[0] += &format!("  (time={:.3} ms, {percent:.0}%, turns={turns})", busy_seconds * 1e3);
    let received = received.map(|rows| format!("in={rows} ")).unwrap_or_default();
    lines[1] += &format!("  (rows {received}out={produced})");
    if let transforms @ 1.. = fragment.text.transforms.len() {
        lines[1 + transforms] += &format!("  (rows out={sent})");
    }
    for (table, bytes) in &fragment.state {
        lines.push(format!("  State: {table}  ({})", size(*bytes)?));
    }
    Ok(())
}

fn size(bytes: u64) -> Result<String> {
    pretty_size(&Numeric::new(bytes.into(), 0))
}
