//! COPY's readers and their diagnoses without a table, for the fuzzer. The first byte picks the
//! options, and the second the size of the messages in which the data arrives.

use bytes::Bytes;

use super::binary::{self, BinaryRows};
use super::dates::Dates;
use super::diagnose::{self, Suspect};
use super::dialect::Dialect;
use super::fields::Splitter;
use super::header;
use super::input::Input;
use super::lines::Lines;
use crate::client::Format;
use crate::error::{Result, sql_error};
use crate::parser::{CopyFormat, CopyOptions, DateOrder};
use crate::types::{Encoding, TimeZone};

const NAMES: &[&str] = &["id", "day"];

pub fn run(data: &[u8]) {
    let [choices, message_bytes, data @ ..] = data else { return };
    let options = options(*choices);
    let Ok(dialect) = Dialect::new(&options, true, Encoding::UTF8) else { return };
    let [cut, whole] = [usize::from(*message_bytes) + 1, usize::MAX].map(|message_bytes| {
        let mut messages = data.chunks(message_bytes).map(Bytes::copy_from_slice);
        let input = Input::new(move || Ok(messages.next()));
        match dialect.format() {
            Format::Text => read_text(input, &dialect),
            Format::Binary => read_binary(input),
        }
    });
    assert_eq!(cut, whole, "where the data is cut makes a difference");
}

fn options(choices: u8) -> CopyOptions {
    let given = |bit: u8, text: &str| (choices & bit != 0).then(|| text.to_owned());
    let formats = [CopyFormat::Text, CopyFormat::Csv, CopyFormat::Binary, CopyFormat::Csv];
    CopyOptions {
        format: formats[usize::from(choices & 3)],
        delimiter: given(4, ";"),
        null: given(8, "NA"),
        escape: given(16, "\\"),
        encoding: given(32, "WIN1252"),
        date_order: (choices & 64 != 0).then_some(DateOrder::DayFirst),
        quote: given(128, "'"),
        ..CopyOptions::default()
    }
}

type Values = Vec<Option<Vec<u8>>>;

fn read_text(input: Input, dialect: &Dialect) -> Result<Values> {
    let mut lines = Lines::new(input, dialect)?;
    let (mut splitter, mut converted) = (Splitter::default(), String::new());
    let (mut dates, mut values) =
        (Dates::new(dialect.options.date_order, &TimeZone::utc()), Values::new());
    let mut number = 0;
    while let Some(line) = lines.next(&mut number)? {
        let text = dialect.encoding.decode(line.bytes, &mut converted)?;
        let fields = splitter.split(text, line.is_plain, dialect)?;
        diagnose::is_blank(text);
        diagnose::oddity(line.bytes, &fields, dialect);
        header::stray(&fields, NAMES, number, dialect);
        header::check(&fields, NAMES, false, dialect).ok();
        let suspect = |value| Suspect {
            dialect,
            names: NAMES,
            line: text,
            field_count: fields.count(),
            header_count: None,
            is_first: number == 1,
            value,
            is_number: number % 2 == 0,
        };
        suspect(None).explain(sql_error!(BadCopyFileFormat, "bad line"));
        suspect(None).explain(sql_error!(CharacterNotInRepertoire, "bad byte"));
        let first = fields.iter().next().map(|(field, _)| field);
        suspect(first).explain(sql_error!(InvalidTextRepresentation, "bad value"));
        suspect(first).explain(sql_error!(DatetimeFieldOverflow, "bad date"));
        for (field, is_null) in fields.iter() {
            dates.watch(field, |error| error);
            values.push((!is_null).then(|| field.as_bytes().into()));
        }
    }
    dates.doubt().map_or(Ok(values), Err)
}

fn read_binary(input: Input) -> Result<Values> {
    let (mut rows, mut values) = (BinaryRows::new(input)?, Values::new());
    while rows.begin_row(NAMES.len())? {
        for _ in NAMES {
            values.push(rows.field()?.map(Vec::from));
        }
    }
    Ok(values)
}

pub fn seeds() -> Vec<Vec<u8>> {
    let row = b"\0\x02\0\0\0\x04\0\0\0\x01\xff\xff\xff\xff";
    let seeds: [(u8, &[u8]); 7] = [
        (0, b"1\t2024-01-02\n\\N\ta\\tb\\101\\x42\\\\\n\\.\n"),
        (1, b"\xef\xbb\xbfday,id\r\n\"a\"\"b\",\"c\nd\"\r\n\r\n,\r\n"),
        (1, b"id;day\n1,5;03/04/2024\n$1,000.50|x\n"),
        (1 | 4 | 8 | 64, b"NA;31.12.2024 10:00\r2;1/2/24\r"),
        (1 | 16 | 128, b"'a\\'b','\\\\'\n"),
        (1 | 32, b"\x80\xe9,\xc3\xa9\n"),
        (2, &[&binary::header(), &row[..], &binary::TRAILER].concat()),
    ];
    seeds.map(|(choices, data)| [&[choices, 2], data].concat()).into()
}
