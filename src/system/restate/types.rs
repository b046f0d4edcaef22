//! Restating the names of enums and domains, and the labels in literals.

use sqlparser::ast;
use sqlparser::tokenizer::Span;

use super::mentions::Edits;
use crate::binder::strings_in;
use crate::catalog::Definition;
use crate::parser::name_parts;
use crate::system::names::Names;
use crate::types::{Typmod, quote_literal};

/// Where a text may name a user's type, and where it has strings.
#[derive(Default)]
pub struct TypePlaces {
    names: Vec<(Vec<String>, Span)>,
    strings: Vec<(String, Span)>,
}

impl TypePlaces {
    pub fn of_strings(node: &impl ast::Visit) -> Self {
        Self { names: Vec::new(), strings: strings_in(node) }
    }

    pub fn note(&mut self, written: &ast::DataType) {
        use ast::ArrayElemTypeDef::{Qualified, SquareBracket};
        match written {
            ast::DataType::Array(SquareBracket(element, _) | Qualified(element, _)) => {
                self.note(element);
            }
            ast::DataType::Custom(name, _) => {
                let spans = name.0.iter().filter_map(|part| Some(part.as_ident()?.span));
                self.names.extend(name_parts(name).ok().zip(spans.reduce(|a, b| a.union(&b))));
            }
            _ => {}
        }
    }

    pub fn restate(&self, names: &Names, definition: &Definition, edits: &mut Edits) {
        for (written, span) in &self.names {
            let resolved = definition.resolved_types.iter().find(|it| it.written == *written);
            let ty = resolved.and_then(|resolved| {
                let ty = names.catalog.data_type(resolved.id.0)?;
                if resolved.is_array { ty.array() } else { Some(ty) }
            });
            ty.into_iter().for_each(|ty| edits.replace(*span, names.of_type(ty, Typmod::NONE)));
        }
        for literal in &definition.resolved_literals {
            let Some(ty) = names.catalog.data_type(literal.of_enum.0) else { continue };
            let value = ty.relabel(&literal.value);
            if value == literal.value {
                continue;
            }
            for (ordinal, (text, span)) in self.strings.iter().enumerate() {
                if *text == literal.written && literal.ordinal.is_none_or(|it| it == ordinal) {
                    edits.replace(*span, quote_literal(&value.to_text(&definition.zone)));
                }
            }
        }
    }
}
