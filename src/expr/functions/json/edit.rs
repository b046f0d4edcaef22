//! Changed copies of a `jsonb` document.

use std::slice;

use smol_str::SmolStr;

use super::{document, parse_index, position};
use crate::expr::functions::array::wrong_subscript_count;
use crate::expr::prelude::*;
use crate::types::Jsonb;

pub static FUNCTIONS: &[Function] = &[
    scalar("||", &[JSONB, JSONB], JSONB, concatenate),
    scalar("jsonb_concat", &[JSONB, JSONB], JSONB, concatenate),
    scalar("-", &[JSONB, TEXT], JSONB, |call| delete_keys(call, slice::from_ref(call.arg(1)))),
    scalar("-", &[JSONB, TEXT_ARRAY], JSONB, |call| delete_keys(call, keys(call)?)),
    scalar("-", &[JSONB, INT4], JSONB, delete_element),
    scalar("#-", &[JSONB, TEXT_ARRAY], JSONB, |call| Edit::Delete.apply(call)),
    scalar("jsonb_set", &[JSONB, TEXT_ARRAY, JSONB, BOOL], JSONB, |call| {
        set_to(call.jsonb(2)?, call)
    })
    .named(&[("create_if_missing", "true")]),
    scalar("jsonb_set_lax", &[JSONB, TEXT_ARRAY, JSONB, BOOL, TEXT], JSONB, set_lax)
        .named(&[("create_if_missing", "true"), ("null_value_treatment", "use_json_null")])
        .takes_nulls(),
    scalar("jsonb_insert", &[JSONB, TEXT_ARRAY, JSONB, BOOL], JSONB, |call| {
        let is_after = call.arg(3).as_bool().unwrap_or(false);
        Edit::Insert { value: call.jsonb(2)?, is_after }.apply(call)
    })
    .named(&[("insert_after", "false")]),
];

/// The keys or the path in the second argument.
fn keys<'a>(call: &Call<'a>) -> Result<&'a [Datum]> {
    let array = call.array(1)?;
    if array.is_multidimensional() { Err(wrong_subscript_count()) } else { Ok(&array.items) }
}

/// Two objects merge. Anything else is joined as an array.
fn concatenate(call: &Call) -> Result<Datum> {
    fn items(value: &Jsonb) -> &[Jsonb] {
        if let Jsonb::Array(items) = value { items } else { slice::from_ref(value) }
    }
    document(match (call.jsonb(0)?, call.jsonb(1)?) {
        (Jsonb::Object(left), Jsonb::Object(right)) => Jsonb::object([&left[..], right].concat()),
        (left, right) => Jsonb::Array([items(left), items(right)].concat()),
    })
}

fn delete_keys(call: &Call, keys: &[Datum]) -> Result<Datum> {
    let mut keys: Vec<_> = keys.iter().filter_map(Datum::as_str).collect();
    keys.sort_unstable();
    let is_named = |name: &str| keys.binary_search(&name).is_ok();
    let mut value = call.jsonb(0)?.clone();
    match &mut value {
        Jsonb::Object(members) => members.retain(|(key, _)| !is_named(key)),
        Jsonb::Array(items) => {
            items.retain(|item| !matches!(item, Jsonb::String(text) if is_named(text)))
        }
        _ => bail!(InvalidParameterValue, "cannot delete from scalar"),
    }
    document(value)
}

fn delete_element(call: &Call) -> Result<Datum> {
    let mut value = call.jsonb(0)?.clone();
    match &mut value {
        Jsonb::Array(items) => Edit::Delete.in_array(items, call.int4(1)?),
        Jsonb::Object(_) => {
            bail!(InvalidParameterValue, "cannot delete from object using integer index")
        }
        _ => bail!(InvalidParameterValue, "cannot delete from scalar"),
    }
    document(value)
}

fn set_to(value: &Jsonb, call: &Call) -> Result<Datum> {
    Edit::Set { value, creates: call.arg(3).as_bool().unwrap_or(true) }.apply(call)
}

fn set_lax(call: &Call) -> Result<Datum> {
    if [0, 1, 3].iter().any(|&at| call.args.get(at).is_some_and(|arg| arg.is_null())) {
        return Ok(Datum::Null);
    }
    match (call.arg(2), call.args.get(4).map_or(Some("use_json_null"), |arg| arg.as_str())) {
        (Datum::Jsonb(value), Some(_)) => set_to(value, call),
        (_, Some("use_json_null")) => set_to(&Jsonb::Null, call),
        (_, Some("delete_key")) => Edit::Delete.apply(call),
        (_, Some("return_target")) => Ok(call.arg(0).clone()),
        (_, Some("raise_exception")) => bail!(NullValueNotAllowed, "JSON value must not be null"),
        _ => bail!(
            InvalidParameterValue,
            r#"null_value_treatment must be "delete_key", "return_target", "use_json_null", or "raise_exception""#
        ),
    }
}

/// What is done at the end of a path.
#[derive(Clone, Copy)]
enum Edit<'a> {
    Delete,
    Set { value: &'a Jsonb, creates: bool },
    Insert { value: &'a Jsonb, is_after: bool },
}

impl<'a> Edit<'a> {
    /// The document and the path are the first two arguments.
    fn apply(self, call: &Call) -> Result<Datum> {
        let (mut root, path) = (call.jsonb(0)?.clone(), keys(call)?);
        let is_empty = match (&root, self) {
            (Jsonb::Array(items), _) => items.is_empty(),
            (Jsonb::Object(members), _) => members.is_empty(),
            (_, Self::Delete) => bail!(InvalidParameterValue, "cannot delete path in scalar"),
            _ => bail!(InvalidParameterValue, "cannot set path in scalar"),
        };
        // With nothing to do, a bad path goes unremarked.
        if !is_empty || self.addition().is_some() {
            self.follow(&mut root, path)?;
        }
        document(root)
    }

    /// Only the last step may name something that is missing.
    fn follow(self, mut node: &mut Jsonb, path: &[Datum]) -> Result<()> {
        for (number, step) in (1..).zip(path) {
            let Some(step) = step.as_str() else {
                bail!(NullValueNotAllowed, "path element at position {number} is null");
            };
            let is_last = number == path.len();
            let next = match node {
                Jsonb::Object(members) if is_last => return self.in_object(members, step),
                Jsonb::Object(members) => {
                    Jsonb::search(members, step).ok().map(|at| &mut members[at].1)
                }
                Jsonb::Array(items) => {
                    let Some(index) = parse_index(step) else {
                        bail!(
                            InvalidTextRepresentation,
                            "path element at position {number} is not an integer: \"{step}\""
                        );
                    };
                    if is_last {
                        self.in_array(items, index);
                        break;
                    }
                    position(index, items.len()).map(|at| &mut items[at])
                }
                _ => None,
            };
            let Some(next) = next else { break };
            node = next;
        }
        Ok(())
    }

    /// What is put where the path finds nothing.
    fn addition(self) -> Option<&'a Jsonb> {
        match self {
            Self::Set { value, creates: true } | Self::Insert { value, .. } => Some(value),
            Self::Set { .. } | Self::Delete => None,
        }
    }

    fn in_object(self, members: &mut Vec<(SmolStr, Jsonb)>, key: &str) -> Result<()> {
        match (Jsonb::search(members, key), self) {
            (Ok(at), Self::Delete) => drop(members.remove(at)),
            (Ok(at), Self::Set { value, .. }) => members[at].1 = value.clone(),
            (Ok(_), Self::Insert { .. }) => {
                return Err(sql_error!(InvalidParameterValue, "cannot replace existing key")
                    .with_hint("Try using the function jsonb_set to replace key value."));
            }
            (Err(at), _) if let Some(value) = self.addition() => {
                members.insert(at, (key.into(), value.clone()));
            }
            (Err(_), _) => {}
        }
        Ok(())
    }

    /// An index beyond either end adds at that end.
    fn in_array(self, items: &mut Vec<Jsonb>, index: i32) {
        match (position(index, items.len()), self) {
            (Some(at), Self::Delete) => drop(items.remove(at)),
            (Some(at), Self::Set { value, .. }) => items[at] = value.clone(),
            (Some(at), Self::Insert { value, is_after }) => {
                items.insert(at + usize::from(is_after), value.clone());
            }
            (None, _) if let Some(value) = self.addition() => {
                items.insert(if index < 0 { 0 } else { items.len() }, value.clone());
            }
            (None, _) => {}
        }
    }
}
