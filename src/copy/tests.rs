use bytes::Bytes;
use proptest::prelude::*;

use super::fields::{self, Splitter};
use super::input::Input;
use super::lines::Lines;
use super::*;
use crate::parser::{CopyFormat, CopyOptions};
use crate::types::Encoding;

type TextRows = Vec<Vec<Option<String>>>;

fn options(format: CopyFormat, escape: Option<&str>) -> CopyOptions {
    CopyOptions { format, escape: escape.map(String::from), ..CopyOptions::default() }
}

fn read(data: &[u8], message_bytes: usize, options: &CopyOptions) -> Result<TextRows> {
    let dialect = Dialect::new(options, true, Encoding::UTF8)?;
    let mut messages = data.chunks(message_bytes).map(Bytes::copy_from_slice);
    let mut lines = Lines::new(Input::new(|| Ok(messages.next())), &dialect)?;
    let (mut splitter, mut table) = (Splitter::default(), Vec::new());
    while let Some(line) = lines.next(&mut 0)? {
        let fields = splitter.split(crate::types::utf8(line.bytes)?, line.is_plain, &dialect)?;
        table.push(fields.iter().map(|(text, is_null)| (!is_null).then(|| text.into())).collect());
    }
    Ok(table)
}

#[test]
fn data_reads_the_same_wherever_it_is_cut() {
    use CopyFormat::{Csv, Text};
    let cases = [
        (Csv, "\u{feff}\"a\",\r\n\"\",b\"c,\"\"\n\"d", "a|NULL / |bc,\"\nd"),
        (Csv, "a,b\rc,d\r", "a|b / c|d"),
        (Csv, "a\n\\.\nignored\n", "a"),
        (Csv, "a\nb\rc\n", "unquoted carriage return found in data"),
        (Csv, "a,\"b\n", "unterminated CSV quoted field"),
        (Text, "\\N\t\\\\N\t\\101\\x42\\xz\\t\\\n\r\nend\\", "NULL|\\N|ABxz\t\n / end"),
        (Text, "\\303\t\\251\n", "invalid byte sequence for encoding \"UTF8\": 0xc3"),
        (Text, "a\\.b\n", "end-of-copy marker corrupt"),
    ];
    let show = |row: Vec<Option<String>>| {
        row.into_iter().map(|field| field.unwrap_or("NULL".into())).collect::<Vec<_>>().join("|")
    };
    for (format, data, expected) in cases {
        for message_bytes in 1..=data.len() {
            match read(data.as_bytes(), message_bytes, &options(format, None)) {
                Ok(table) => {
                    assert_eq!(
                        table.into_iter().map(show).collect::<Vec<_>>().join(" / "),
                        expected
                    );
                }
                Err(error) => assert!(error.message.starts_with(expected), "{data:?}: {error}"),
            }
        }
    }
}

proptest! {
    #[test]
    fn what_is_written_reads_back(
        table in prop::collection::vec(
            prop::collection::vec(prop::option::of("[aNé,.\"\\\\\t\r\n\x08]{0,6}"), 2..4),
            0..4,
        ),
        message_bytes in 1..9_usize,
    ) {
        let csv = CopyFormat::Csv;
        for options in [options(CopyFormat::Text, None), options(csv, None), options(csv, Some("\\"))] {
            let dialect = Dialect::new(&options, false, Encoding::UTF8).unwrap();
            let mut data = Vec::new();
            for row in &table {
                for field in row {
                    match field {
                        Some(text) => fields::write(text.as_bytes(), false, &dialect, &mut data),
                        None => data.extend(dialect.null.bytes()),
                    }
                    data.push(dialect.delimiter);
                }
                data.pop();
                data.push(b'\n');
            }
            prop_assert_eq!(&read(&data, message_bytes, &options).unwrap(), &table);
        }
    }
}
