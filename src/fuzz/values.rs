//! The input functions of all types. The first byte picks the type.

use crate::types::{DataType, Datum, TimeZone, row, utf8};

/// A zone with daylight saving time and an offset that is no whole hour.
fn zone() -> &'static TimeZone {
    static ZONE: std::sync::LazyLock<TimeZone> =
        std::sync::LazyLock::new(|| TimeZone::parse("America/St_Johns").unwrap());
    &ZONE
}

/// The top bit asks for an array.
fn type_of(selector: u8) -> DataType {
    let ty = DataType::ALL[usize::from(selector & 0x7F) % DataType::ALL.len()];
    ty.array().filter(|_| selector >= 0x80).unwrap_or(ty)
}

pub fn text(data: &[u8]) {
    let Some((ty, data)) = data.split_first().map(|(ty, data)| (type_of(*ty), data)) else {
        return;
    };
    if let Ok(value) = utf8(data).and_then(|text| Datum::parse(text, ty, zone())) {
        check_every_form(&value, ty);
    }
}

pub fn binary(data: &[u8]) {
    let Some((ty, data)) = data.split_first().map(|(ty, data)| (type_of(*ty), data)) else {
        return;
    };
    if let Ok(value) = Datum::from_binary(data, ty) {
        check_every_form(&value, ty);
    }
}

fn check_every_form(value: &Datum, ty: DataType) {
    let printed = value.to_text(zone());
    assert_eq!(Datum::parse(&printed, ty, zone()).as_ref(), Ok(value), "{ty} {printed:?}");
    let mut bytes = Vec::new();
    value.write_binary(ty, &mut bytes);
    assert_eq!(Datum::from_binary(&bytes, ty).as_ref(), Ok(value), "{ty} {printed:?} in binary");
    super::stored::check_row(std::slice::from_ref(value));
}

/// Each line of the file is a type's name, a space and a value.
fn samples() -> impl Iterator<Item = (u8, &'static str)> {
    include_str!("../../fuzz/seeds/values.txt").lines().map(|line| {
        let (name, text) = line.split_once(' ').expect(line);
        let ty = DataType::from_name(name).expect(line);
        ((0..=u8::MAX).find(|selector| type_of(*selector) == ty).expect(line), text)
    })
}

fn values() -> impl Iterator<Item = (u8, Datum)> {
    samples().map(|(ty, text)| (ty, Datum::parse(text, type_of(ty), zone()).expect(text)))
}

pub fn text_seeds() -> Vec<Vec<u8>> {
    samples().map(|(ty, text)| [&[ty], text.as_bytes()].concat()).collect()
}

pub fn binary_seeds() -> Vec<Vec<u8>> {
    let seed = |(ty, value): (u8, Datum)| {
        let mut bytes = vec![ty];
        value.write_binary(type_of(ty), &mut bytes);
        bytes
    };
    values().map(seed).collect()
}

pub fn encoded_rows() -> Vec<Vec<u8>> {
    let values: Vec<_> = values().map(|(_, value)| value).collect();
    let encode = |values| {
        let mut bytes = Vec::new();
        row::encode(values, &mut bytes);
        bytes
    };
    values.chunks(2).map(encode).collect()
}
