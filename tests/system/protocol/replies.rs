//! The server's messages as lines of a script.

use bytes::Buf;
use serde_json::Value;

pub fn show(kind: u8, mut body: &[u8]) -> String {
    let body = &mut body;
    let (name, fields) = match kind {
        b'1' => ("ParseComplete", Vec::new()),
        b'2' => ("BindComplete", Vec::new()),
        b'3' => ("CloseComplete", Vec::new()),
        b'n' => ("NoData", Vec::new()),
        b's' => ("PortalSuspended", Vec::new()),
        b'I' => ("EmptyQueryResponse", Vec::new()),
        b'c' => ("CopyDone", Vec::new()),
        b'Z' => ("ReadyForQuery", vec![char::from(body.get_u8()).into()]),
        b'C' => ("CommandComplete", vec![string(body)]),
        b'S' => ("ParameterStatus", vec![string(body), quoted(string(body).as_bytes())]),
        b't' => ("ParameterDescription", list(body, |body| body.get_u32().to_string())),
        b'T' => ("RowDescription", list(body, column)),
        b'D' => ("DataRow", list(body, value)),
        b'd' => ("CopyData", vec![quoted(body)]),
        b'G' => ("CopyInResponse", copy_formats(body)),
        b'H' => ("CopyOutResponse", copy_formats(body)),
        b'E' => ("ErrorResponse", report(body)),
        b'N' => ("NoticeResponse", report(body)),
        _ => ("Other", vec![char::from(kind).into(), quoted(body)]),
    };
    [vec![name.into()], fields].concat().join(" ")
}

fn list(body: &mut &[u8], item: fn(&mut &[u8]) -> String) -> Vec<String> {
    (0..body.get_u16()).map(|_| item(body)).collect()
}

fn string(body: &mut &[u8]) -> String {
    let end = body.iter().position(|byte| *byte == 0).unwrap();
    let bytes = &body.copy_to_bytes(end + 1)[..end];
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), String::from)
}

fn quoted(bytes: &[u8]) -> String {
    let is_printable = |text: &&str| !text.contains(|c: char| c.is_control() && !c.is_whitespace());
    let text = str::from_utf8(bytes).ok().filter(is_printable);
    Value::from(text.map_or_else(|| format!("0x{}", hex::encode(bytes)), String::from)).to_string()
}

/// `name(place in its table, type, length, typmod, format)`. The table's OID is the server's own.
fn column(body: &mut &[u8]) -> String {
    let (name, _table, place) = (string(body), body.get_u32(), body.get_i16());
    let (ty, length, typmod) = (body.get_u32(), body.get_i16(), body.get_i32());
    format!("{name}({place},{ty},{length},{typmod},{})", body.get_i16())
}

fn value(body: &mut &[u8]) -> String {
    match usize::try_from(body.get_i32()) {
        Ok(length) => quoted(&body.copy_to_bytes(length)),
        Err(_) => "null".into(),
    }
}

fn copy_formats(body: &mut &[u8]) -> Vec<String> {
    let overall = body.get_u8().to_string();
    vec![overall, format!("[{}]", list(body, |body| body.get_i16().to_string()).join(","))]
}

/// The severity, the SQLSTATE and the message.
fn report(body: &mut &[u8]) -> Vec<String> {
    let mut fields = Vec::new();
    while let code @ 1.. = body.get_u8() {
        let text = string(body);
        fields.extend(b"VCM".contains(&code).then_some(text));
    }
    fields
}
