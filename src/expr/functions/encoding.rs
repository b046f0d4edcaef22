//! Between text and bytes: digests, `encode` and `decode`, and character sets.

use base64::Engine;
use base64::alphabet;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use md5::{Digest, Md5};
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::bytea::bytea;
use super::string::count;
use crate::error::Error;
use crate::expr::prelude::*;
use crate::types::Encoding;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);
/// Makes a line of 76 characters.
const BASE64_LINE_BYTES: usize = 57;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("md5", &[TEXT], TEXT, |call| ok(hex::encode(Md5::digest(call.text(0)?)))).infallible(),
    scalar("md5", &[BYTEA], TEXT, |call| ok(hex::encode(Md5::digest(call.bytes(0)?)))).infallible(),
    scalar("sha224", &[BYTEA], BYTEA, |call| bytea(&Sha224::digest(call.bytes(0)?))),
    scalar("sha256", &[BYTEA], BYTEA, |call| bytea(&Sha256::digest(call.bytes(0)?))),
    scalar("sha384", &[BYTEA], BYTEA, |call| bytea(&Sha384::digest(call.bytes(0)?))),
    scalar("sha512", &[BYTEA], BYTEA, |call| bytea(&Sha512::digest(call.bytes(0)?))),
    scalar("encode", &[BYTEA, TEXT], TEXT, encode),
    scalar("decode", &[TEXT, TEXT], BYTEA, decode).partial(),
    scalar("convert_to", &[TEXT, NAME], BYTEA, |call| to_charset(call.text(0)?, call.text(1)?)),
    scalar("convert_from", &[BYTEA, NAME], TEXT, |call| ok(from_charset(call, "source ")?))
        .partial(),
    scalar("convert", &[BYTEA, NAME, NAME], BYTEA, |call| {
        to_charset(&from_charset(call, "source ")?, call.text(2)?)
    }),
    scalar("length", &[BYTEA, NAME], INT4, length),
    scalar("unistr", &[TEXT], TEXT, unistr),
];

fn unrecognized(format: &str) -> Error {
    sql_error!(InvalidParameterValue, "unrecognized encoding: \"{format}\"")
}

fn encode(call: &Call) -> Result<Datum> {
    let (bytes, format) = (call.bytes(0)?, call.text(1)?);
    let text = match &*format.to_ascii_lowercase() {
        "hex" => hex::encode(bytes),
        "base64" => bytes.chunks(BASE64_LINE_BYTES).fold(String::new(), |mut text, line| {
            BASE64.encode_string(line, &mut text);
            text.extend((line.len() == BASE64_LINE_BYTES).then_some('\n'));
            text
        }),
        "escape" => bytes.iter().fold(String::new(), |mut text, &byte| {
            match byte {
                b'\\' => text.push_str("\\\\"),
                0 | 128.. => text.push_str(&format!("\\{byte:03o}")),
                _ => text.push(byte.into()),
            }
            text
        }),
        _ => return Err(unrecognized(format)),
    };
    ok(text)
}

fn decode(call: &Call) -> Result<Datum> {
    let (text, format) = (call.text(0)?, call.text(1)?);
    let parse = |literal: &str| Datum::parse(literal, DataType::Bytea, call.zone());
    match &*format.to_ascii_lowercase() {
        "hex" => parse(&format!("\\x{text}")),
        "escape" if text.starts_with("\\x") => {
            bail!(InvalidTextRepresentation, "invalid input syntax for type bytea")
        }
        "escape" => parse(text),
        "base64" => match BASE64.decode(text.replace([' ', '\t', '\r', '\n'], "")) {
            Ok(bytes) => bytea(&bytes),
            Err(_) => bail!(InvalidParameterValue, "invalid base64 sequence"),
        },
        _ => Err(unrecognized(format)),
    }
}

/// `role` says in an error which of a function's encodings is meant.
fn charset(name: &str, role: &str) -> Result<Encoding> {
    let invalid = || sql_error!(InvalidParameterValue, "invalid {role}encoding name \"{name}\"");
    Encoding::named(name)?.ok_or_else(invalid)
}

fn to_charset(text: &str, name: &str) -> Result<Datum> {
    let mut bytes = text.as_bytes().to_vec();
    charset(name, "destination ")?.encode(&mut bytes)?;
    bytea(&bytes)
}

/// In SQL_ASCII each byte is a character.
fn length(call: &Call) -> Result<Datum> {
    match charset(call.text(1)?, "")? {
        Encoding::SQL_ASCII => count(call.bytes(0)?.len()),
        _ => count(from_charset(call, "")?.chars().count()),
    }
}

fn from_charset(call: &Call, role: &str) -> Result<String> {
    Ok(charset(call.text(1)?, role)?.decode(call.bytes(0)?, &mut String::new())?.to_owned())
}

/// Expands `\XXXX`, `\uXXXX`, `\+XXXXXX` and `\UXXXXXXXX`. Surrogates must come in pairs.
fn unistr(call: &Call) -> Result<Datum> {
    let mut units = Vec::new();
    let mut rest = call.text(0)?;
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (start, end) = match escape.as_bytes().first() {
            Some(b'\\') => {
                units.push(b'\\'.into());
                rest = &escape[1..];
                continue;
            }
            Some(b'u') => (1, 5),
            Some(b'+') => (1, 7),
            Some(b'U') => (1, 9),
            _ => (0, 4),
        };
        let digits = escape.get(start..end).filter(|digits| !digits.starts_with('+'));
        let code = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
        let code = code.ok_or_else(|| sql_error!(SyntaxError, "invalid Unicode escape"))?;
        match (u16::try_from(code), char::from_u32(code)) {
            (Ok(unit @ 1..), _) => units.push(unit),
            (Err(_), Some(letter)) => units.extend_from_slice(letter.encode_utf16(&mut [0; 2])),
            _ => bail!(InvalidParameterValue, "invalid Unicode code point: {code:04X}"),
        }
        rest = &escape[end..];
    }
    units.extend(rest.encode_utf16());
    ok(String::from_utf16(&units)
        .map_err(|_| sql_error!(SyntaxError, "invalid Unicode surrogate pair"))?)
}
