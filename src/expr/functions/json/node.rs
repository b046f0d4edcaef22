//! A part of a document of either type.

use std::iter;
use std::sync::Arc;

use smol_str::SmolStr;

use super::position;
use crate::expr::prelude::*;
use crate::types::Jsonb;
use crate::types::json::{token_length, unquote};

#[derive(Clone, Copy)]
pub enum Node<'a> {
    /// A piece of a `json` value as it was written, with no space around it.
    Text(&'a str),
    Tree(&'a Jsonb),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Number => "number",
            Self::String => "string",
            Self::Array => "array",
            Self::Object => "object",
        }
    }
}

impl<'a> Node<'a> {
    /// The whole of a call's first argument.
    pub fn root(call: &Call<'a>) -> Result<Self> {
        match call.arg(0) {
            Datum::Json(text) => Ok(Self::Text(text.trim_ascii())),
            _ => call.jsonb(0).map(Self::Tree),
        }
    }

    pub fn type_name(self) -> &'static str {
        match self {
            Self::Text(_) => "json",
            Self::Tree(_) => "jsonb",
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Text(text) => match text.bytes().next() {
                Some(b'n') => Kind::Null,
                Some(b't' | b'f') => Kind::Boolean,
                Some(b'"') => Kind::String,
                Some(b'[') => Kind::Array,
                Some(b'{') => Kind::Object,
                _ => Kind::Number,
            },
            Self::Tree(Jsonb::Null) => Kind::Null,
            Self::Tree(Jsonb::Bool(_)) => Kind::Boolean,
            Self::Tree(Jsonb::Number(_)) => Kind::Number,
            Self::Tree(Jsonb::String(_)) => Kind::String,
            Self::Tree(Jsonb::Array(_)) => Kind::Array,
            Self::Tree(Jsonb::Object(_)) => Kind::Object,
        }
    }

    /// Empty unless this is an array.
    pub fn elements(self) -> Vec<Self> {
        match self {
            Self::Tree(Jsonb::Array(items)) => items.iter().map(Self::Tree).collect(),
            Self::Text(text) if self.kind() == Kind::Array => {
                children(text).map(Self::Text).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Empty unless this is an object. In `json` a key may come more than once.
    pub fn members(self) -> Result<Vec<(SmolStr, Self)>> {
        match self {
            Self::Tree(Jsonb::Object(members)) => {
                Ok(members.iter().map(|(key, value)| (key.clone(), Self::Tree(value))).collect())
            }
            Self::Text(text) if self.kind() == Kind::Object => {
                let mut children = children(text);
                let pairs = iter::from_fn(|| children.next().zip(children.next()));
                pairs.map(|(key, value)| Ok((unquote(key)?, Self::Text(value)))).collect()
            }
            _ => Ok(Vec::new()),
        }
    }

    pub fn element(self, index: i32) -> Option<Self> {
        if let Self::Tree(Jsonb::Array(items)) = self {
            return position(index, items.len()).map(|at| Self::Tree(&items[at]));
        }
        let elements = self.elements();
        position(index, elements.len()).map(|at| elements[at])
    }

    pub fn member(self, key: &str) -> Result<Option<Self>> {
        if let Self::Tree(Jsonb::Object(members)) = self {
            return Ok(Jsonb::search(members, key).ok().map(|at| Self::Tree(&members[at].1)));
        }
        Ok(self.members()?.into_iter().rfind(|member| member.0 == key).map(|member| member.1))
    }

    /// As a document of the type that it came from.
    pub fn to_document(self) -> Result<Datum> {
        Ok(match self {
            Self::Text(text) => Datum::Json(text.into()),
            Self::Tree(value) => Datum::Jsonb(Arc::new(value.clone())),
        })
    }

    /// As `->>` gives it: a string loses its quotes, and `null` is NULL.
    pub fn to_text(self) -> Result<Datum> {
        Ok(match (self, self.kind()) {
            (_, Kind::Null) => Datum::Null,
            (Self::Text(quoted), Kind::String) => Datum::Text(unquote(quoted)?),
            (Self::Text(text), _) => Datum::text(text),
            (Self::Tree(Jsonb::String(text)), _) => Datum::Text(text.clone()),
            (Self::Tree(value), _) => value.to_string().into(),
        })
    }
}

/// The tokens of valid JSON, each with its offset.
pub fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = text;
    iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let offset = text.len() - rest.len();
        let token;
        (token, rest) = rest.split_at(token_length(rest));
        (!token.is_empty()).then_some((offset, token))
    })
}

/// The text of an array's elements, or of an object's keys and values in turn.
fn children(container: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut start) = (0, 0);
    tokens(container).filter_map(move |(offset, token)| {
        if depth == 1 {
            start = offset;
        }
        match token {
            "[" | "{" => depth += 1,
            "]" | "}" => depth -= 1,
            _ => {}
        }
        let ends_child = depth == 1 && !matches!(token, "[" | "{" | "," | ":");
        ends_child.then(|| &container[start..offset + token.len()])
    })
}
