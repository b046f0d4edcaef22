//! The messages of a script as bytes. Arguments at the end may be left out.
//!
//! ```text
//! Query sql                      Parse statement sql [type oids]
//! Describe "S"|"P" name          Bind portal statement [values] [their formats] [result formats]
//! Close "S"|"P" name             Execute portal max_rows
//! CopyData data, CopyDone        CopyFail reason
//! Sync, Flush, Terminate         Raw type body
//! ```
//!
//! A string that starts with `0x` is bytes in hexadecimal.

use serde_json::Value;

use super::link::Target;

const PROTOCOL_3_0: i32 = 3 << 16;

/// None if `name` is not that of a message.
pub fn encode(name: &str, arguments: &[Value]) -> Option<Vec<u8>> {
    let at = |index: usize| arguments.get(index).unwrap_or(&Value::Null);
    let formats = |index| list(at(index), |code| (integer(code) as i16).to_be_bytes().into());
    let (kind, parts) = match name {
        "Query" => (b'Q', vec![string(at(0))]),
        "Parse" => {
            let types = list(at(2), |oid| integer(oid).to_be_bytes().into());
            (b'P', vec![string(at(0)), string(at(1)), types])
        }
        "Bind" => {
            let values = list(at(2), parameter);
            (b'B', vec![string(at(0)), string(at(1)), formats(3), values, formats(4)])
        }
        "Describe" => (b'D', vec![bytes(at(0)), string(at(1))]),
        "Close" => (b'C', vec![bytes(at(0)), string(at(1))]),
        "Execute" => (b'E', vec![string(at(0)), integer(at(1)).to_be_bytes().into()]),
        "Sync" => (b'S', Vec::new()),
        "Flush" => (b'H', Vec::new()),
        "Terminate" => (b'X', Vec::new()),
        "CopyData" => (b'd', vec![bytes(at(0))]),
        "CopyDone" => (b'c', Vec::new()),
        "CopyFail" => (b'f', vec![string(at(0))]),
        "Raw" => (bytes(at(0))[0], vec![bytes(at(1))]),
        _ => return None,
    };
    Some([vec![kind], with_length(&parts.concat())].concat())
}

/// `parameters` is an object whose entries are added to the user and the database, or replace them.
pub fn startup(target: &Target, parameters: &Value) -> Vec<u8> {
    let mut parameters = parameters.as_object().cloned().unwrap_or_default();
    parameters.entry("user").or_insert(target.user.as_str().into());
    parameters.entry("database").or_insert(target.database.as_str().into());
    let pairs = parameters.into_iter().flat_map(|(name, value)| [name.into(), value]);
    let pairs = pairs.flat_map(|text| string(&text));
    PROTOCOL_3_0.to_be_bytes().into_iter().chain(pairs).chain([0]).collect()
}

pub fn with_length(body: &[u8]) -> Vec<u8> {
    [&(body.len() as i32 + 4).to_be_bytes(), body].concat()
}

fn integer(value: &Value) -> i32 {
    value.as_i64().unwrap_or(0) as i32
}

fn bytes(value: &Value) -> Vec<u8> {
    let text = value.as_str().unwrap_or_default();
    text.strip_prefix("0x").map_or(text.into(), |hex| hex::decode(hex.replace(' ', "")).unwrap())
}

fn string(value: &Value) -> Vec<u8> {
    [bytes(value), vec![0]].concat()
}

fn parameter(value: &Value) -> Vec<u8> {
    let bytes = bytes(value);
    let length = if value.is_null() { -1 } else { bytes.len() as i32 };
    [&length.to_be_bytes(), &bytes[..]].concat()
}

fn list(values: &Value, item: impl Fn(&Value) -> Vec<u8>) -> Vec<u8> {
    let values = values.as_array().map_or(&[][..], Vec::as_slice);
    (values.len() as u16).to_be_bytes().into_iter().chain(values.iter().flat_map(item)).collect()
}
