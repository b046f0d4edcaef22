//! Errors and notices as the fields of a message.

use crate::error::{Position, Report};
use crate::frontend::RESULT_TYPE_CHANGED;

/// libpq takes a longer notice for a broken connection.
const MAX_FIELD_BYTES: usize = 5_000;

/// `sql` is the text that the report's position refers to.
pub fn fields(severity: &str, report: &Report, sql: Option<&str>) -> Vec<(u8, String)> {
    let offset = report.position.zip(sql).map(|(position, sql)| offset(position, sql).to_string());
    // JDBC and asyncpg prepare a stale statement again only if the error names this routine.
    let routine = (report.message == RESULT_TYPE_CHANGED).then_some("RevalidateCachedQuery");
    let fields = [
        (b'S', Some(severity)),
        (b'V', Some(severity)),
        (b'C', Some(report.state.code())),
        (b'M', Some(&report.message)),
        (b'D', report.detail.as_deref()),
        (b'H', report.hint.as_deref()),
        (b'P', offset.as_deref()),
        (b'W', report.context.as_deref()),
        (b't', report.table.as_deref()),
        (b'c', report.column.as_deref()),
        (b'n', report.constraint.as_deref()),
        (b'R', routine),
    ];
    fields.into_iter().filter_map(|(code, text)| Some((code, clip(text?)))).collect()
}

/// In characters, from 1. A position between two tokens means the second.
fn offset(position: Position, sql: &str) -> u64 {
    let lines_before = sql.split_inclusive('\n').take(position.line.saturating_sub(1) as usize);
    let offset =
        lines_before.map(|line| line.chars().count() as u64).sum::<u64>() + position.column;
    let mut rest = sql.chars().skip(offset.saturating_sub(1) as usize);
    offset + rest.position(|character| !character.is_whitespace()).unwrap_or(0) as u64
}

fn clip(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_FIELD_BYTES)];
    let ellipsis = if kept.len() < text.len() { "..." } else { "" };
    kept.replace('\0', "\\000") + ellipsis
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_count_characters_across_lines() {
        let sql = "SELECT 'é',\r\n  nope";
        assert_eq!(offset(Position { line: 1, column: 8 }, sql), 8);
        assert_eq!(offset(Position { line: 2, column: 3 }, sql), 16);
        assert_eq!(offset(Position { line: 1, column: 12 }, sql), 16);
    }
}
