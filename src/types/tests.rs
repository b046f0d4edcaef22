use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;

fn integer() -> impl Strategy<Value = i64> {
    (any::<i64>(), 0..64u32).prop_map(|(value, shift)| value >> shift)
}

fn float() -> impl Strategy<Value = f64> {
    let special = vec![0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    prop_oneof![any::<u64>().prop_map(f64::from_bits), select(special)]
}

fn finite_numeric() -> impl Strategy<Value = Numeric> {
    prop_oneof![
        (-200..200i128, 0..4u32).prop_map(|(coefficient, scale)| Numeric::new(coefficient, scale)),
        (integer(), any::<i128>(), 0..60u32)
            .prop_map(|(a, b, scale)| Numeric::from_big(num_bigint::BigInt::from(a) * b, scale)),
    ]
}

fn string() -> impl Strategy<Value = String> {
    vec(select(vec!['\u{1}', ' ', 'a', 'b', 'é', '"', '\\', ',']), 0..4).prop_map(String::from_iter)
}

fn jsonb() -> impl Strategy<Value = Jsonb> {
    let scalar = prop_oneof![
        Just(Jsonb::Null),
        any::<bool>().prop_map(Jsonb::Bool),
        finite_numeric().prop_map(Jsonb::Number),
        string().prop_map(|text| Jsonb::String(text.into())),
    ];
    scalar.prop_recursive(2, 8, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Jsonb::Array),
            vec((string().prop_map_into(), inner), 0..3).prop_map(Jsonb::object),
        ]
    })
}

fn values_of(ty: DataType) -> BoxedStrategy<Datum> {
    let timestamp =
        || integer().prop_filter_map("range", |n| Timestamp::from_micros(n.into()).ok());
    let special = select(vec![Numeric::NAN, Numeric::INFINITY, Numeric::NEG_INFINITY]);
    let values = match ty {
        DataType::Bool => any::<bool>().prop_map_into().boxed(),
        DataType::Int4 => integer().prop_map(|n| Datum::Int4(n as i32)).boxed(),
        DataType::Int8 => integer().prop_map_into().boxed(),
        DataType::Float4 => any::<u32>().prop_map(|bits| f32::from_bits(bits).into()).boxed(),
        DataType::Float8 => float().prop_map_into().boxed(),
        DataType::Numeric => {
            prop_oneof![8 => finite_numeric(), 1 => special].prop_map_into().boxed()
        }
        DataType::Text => string().prop_map_into().boxed(),
        DataType::Bpchar => string().prop_map(|text| Datum::Bpchar(text.into())).boxed(),
        DataType::Bytea => vec(select(vec![0u8, 1, 2, 255]), 0..4)
            .prop_map(|bytes| Datum::Bytea(bytes.into()))
            .boxed(),
        DataType::Date => timestamp().prop_map(|timestamp| timestamp.date().into()).boxed(),
        DataType::Time => timestamp().prop_map(|timestamp| timestamp.time().into()).boxed(),
        DataType::Timestamptz => timestamp().prop_map(Datum::Timestamptz).boxed(),
        DataType::Interval => (-14..14, -31..31, integer())
            .prop_map(|(months, days, micros)| Interval { months, days, micros }.into())
            .boxed(),
        DataType::Uuid => any::<[u8; 16]>().prop_map(Datum::Uuid).boxed(),
        DataType::Timetz => (timestamp(), -3..3)
            .prop_map(|(at, hours)| Timetz { time: at.time(), offset: hours * 3600 }.into())
            .boxed(),
        DataType::Inet => (select(vec!["0.0.0.0", "::"]), any::<u128>(), 0..128u32, 0..33u8)
            .prop_map(|(family, bits, shift, prefix)| {
                let model = Inet { address: family.parse().unwrap(), prefix, is_cidr: false };
                Datum::Inet(model.with_bits(bits >> shift))
            })
            .boxed(),
        DataType::Macaddr => any::<[u8; 6]>().prop_map(|bytes| Datum::Mac(Mac::Six(bytes))).boxed(),
        DataType::Multirange(kind) => vec((-4..4i128, -4..4i128, any::<[bool; 2]>()), 0..3)
            .prop_map(move |bounds| {
                let value = |n: i128| Datum::from((n > -4).then(|| Numeric::new(n, 0)));
                let spans = bounds.into_iter().filter_map(|(low, high, [a, b])| {
                    Span::checked(Cut::lower(value(low), a), Cut::upper(value(high), b)).ok()?
                });
                Datum::from(RangeValue::multi(kind, spans).unwrap())
            })
            .boxed(),
        DataType::Jsonb => jsonb().prop_map(|document| Datum::Jsonb(document.into())).boxed(),
        DataType::Array(element) => (vec(values_of(*element), 8), vec((0..2, 0..3_usize), 0..4))
            .prop_map(|(mut items, sides)| {
                let dimension = |(lower, length)| Dimension { lower, length };
                let dimensions: Vec<_> = sides.into_iter().map(dimension).collect();
                items.truncate(Dimension::item_count(&dimensions).unwrap());
                Array::new(items, &dimensions).unwrap().into()
            })
            .boxed(),
        _ => (values_of(DataType::Bool), values_of(DataType::Text), any::<bool>())
            .prop_map(|(a, b, is_named)| {
                let names = is_named.then(|| ["a".into(), "b".into()].into());
                Datum::Record(Arc::new(RecordValue { fields: vec![a, b], names }))
            })
            .boxed(),
    };
    prop_oneof![1 => Just(Datum::Null), 9 => values].boxed()
}

/// A type, and two of its values.
fn pair() -> impl Strategy<Value = (DataType, Datum, Datum)> {
    let names = "bool int4 int8 float4 float8 numeric text bpchar bytea date time timestamptz \
                 interval timetz inet macaddr nummultirange uuid jsonb _text _numeric record";
    let types: Vec<_> = names.split(' ').map(|name| DataType::from_name(name).unwrap()).collect();
    select(types).prop_flat_map(|ty| (Just(ty), values_of(ty), values_of(ty)))
}

fn key_of(value: &Datum, order: SortOrder) -> Vec<u8> {
    let mut bytes = Vec::new();
    key::encode(value, order, &mut bytes);
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn keys_sort_as_values_and_none_starts_another(
        (_, a, b) in pair(), descending: bool, nulls_first: bool,
    ) {
        let order = SortOrder { descending, nulls_first };
        let (a_key, b_key) = (key_of(&a, order), key_of(&b, order));
        prop_assert_eq!(a_key.cmp(&b_key), order.compare(&a, &b));
        prop_assert!(a_key == b_key || !(a_key.starts_with(&b_key) || b_key.starts_with(&a_key)));
    }

    #[test]
    fn rows_read_back_and_cut_rows_are_refused((_, a, b) in pair(), cut: prop::sample::Index) {
        let (values, mut bytes) = (vec![a, b], Vec::new());
        row::encode(&values, &mut bytes);
        prop_assert!(row::decode(&mut &bytes[..cut.index(bytes.len())]).is_err());
        bytes.push(7);
        prop_assert_eq!(row::RowDecoder::new(&bytes)?.rest()?, &[7]);
        prop_assert_eq!(row::decode(&mut &bytes[..])?, values);
    }

    #[test]
    fn text_and_binary_forms_read_back((ty, value, _) in pair()) {
        if !value.is_null() && ty != DataType::Record {
            let (zone, mut bytes) = (TimeZone::parse("America/St_Johns")?, Vec::new());
            value.write_binary(ty, &mut bytes);
            prop_assert_eq!(&Datum::from_binary(&bytes, ty)?, &value);
            prop_assert_eq!(&Datum::parse(&value.to_text(&zone), ty, &zone)?, &value);
        }
    }
}

#[test]
fn equal_values_share_a_key() {
    let zone = TimeZone::utc();
    for (ty, a, b) in [
        (DataType::Numeric, "1.0", "1.000"),
        (DataType::Float8, "0", "-0"),
        (DataType::Interval, "1 mon", "29 days 24:00"),
        (DataType::Bpchar, "a", "a  "),
        (DataType::Jsonb, "[1.50]", "[1.5]"),
    ] {
        let [a, b] = [a, b].map(|text| Datum::parse(text, ty, &zone).unwrap());
        assert_ne!(a, b);
        assert_eq!(key_of(&a, SortOrder::default()), key_of(&b, SortOrder::default()), "{a:?}");
    }
}

#[test]
fn stored_formats_do_not_change() {
    let values =
        [Datum::Null, 7i16.into(), (-300i64).into(), "a".into(), Numeric::new(150, 2).into()];
    let keys: Vec<u8> =
        values.iter().flat_map(|value| key_of(value, SortOrder::default())).collect();
    assert_eq!(hex::encode(keys), "ff1007fed4016100040a1000");
    let mut bytes = Vec::new();
    row::encode(&values, &mut bytes);
    assert_eq!(hex::encode(bytes), "0500200e22d70480016142ac02");
}
