//! Stored values, read as a row, as a bag and as a pack. Keys are never decoded, so what is checked
//! of them is that they sort as the values do.

use std::mem::discriminant;

use crate::format::{Bytes, Layout, Pack, Packing, Projection, StateValue, bag};
use crate::plan::ColumnId;
use crate::types::{Datum, SortOrder, key, row};

pub fn run(data: &[u8]) {
    let mut rest = data;
    if let Ok(values) = row::decode(&mut rest) {
        assert_eq!(row::RowDecoder::new(data).and_then(row::RowDecoder::rest), Ok(rest));
        check_row(&values);
    }
    let columns = [3, 0, 1, 1].map(|id| (ColumnId(id), Datum::Null));
    for layout in [Layout::Row, Layout::Bag, Layout::Pack] {
        layout.count(data).ok();
        let check = |values: Vec<Datum>, _| assert_eq!(values.len(), columns.len());
        Projection::new(layout, &columns).decode(b"key", data, check).ok();
    }
    if let Ok(Packing::Packed(mut pack)) = Packing::decode(data) {
        assert_eq!(Layout::Pack.count(data), Ok(Pack::rows(data).count() as i64));
        pack.set(b"b", Some(Bytes::from_slice(b"row")));
        pack.set(b"a", None);
        let encoded = encode(&Packing::Packed(pack));
        assert!(Packing::decode(&encoded).is_ok());
    }
}

pub fn check_row(values: &[Datum]) {
    let mut bytes = Vec::new();
    row::encode(values, &mut bytes);
    assert_eq!(row::decode(&mut &bytes[..]).as_deref(), Ok(values));

    let key_of = |value| {
        let mut bytes = Vec::new();
        key::encode(value, SortOrder::default(), &mut bytes);
        bytes
    };
    let keys: Vec<_> = values.iter().map(key_of).collect();
    // A column has one type, which the items of two stored arrays or records need not share.
    if let [a, b, ..] = values
        && discriminant(a) == discriminant(b)
        && !matches!(a, Datum::Array(_) | Datum::Record(_))
    {
        assert_eq!(keys[0].cmp(&keys[1]), SortOrder::default().compare(a, b), "{a:?} {b:?}");
    }
}

fn encode(packing: &Packing) -> Vec<u8> {
    let mut encoded = Vec::new();
    packing.encode(&mut encoded);
    encoded
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = super::values::encoded_rows();
    let (first, second) = (seeds[0].clone(), seeds[seeds.len() / 2].clone());
    let mut bag = Bytes::new();
    bag::push(&mut bag, &first, 1);
    bag::push(&mut bag, &second, 300);
    let mut pack = Vec::new();
    Pack::encode([(&b"a"[..], &first[..]), (b"c", &second)], &mut pack);
    seeds.extend([bag.to_vec(), pack, encode(&Packing::Spread { rows: 1000 })]);
    seeds
}
