//! STUB until merge.
use super::DdlContext;
use crate::catalog::{BaseType, SchemaId};
use crate::error::Result;
use crate::source::{LocalType, NamedType};
use crate::types::{DataType, Typmod};

#[derive(Clone, Copy)]
pub struct TypeHome<'a> {
    pub upstream: &'a str,
    pub local: SchemaId,
}
pub fn local_type(
    _ddl: &DdlContext,
    base: &BaseType,
    home: TypeHome,
    _subject: &str,
) -> Result<(DataType, Typmod)> {
    let _ = (home.upstream, home.local);
    Ok(match LocalType::of(base) {
        LocalType::BuiltIn(ty, typmod) => (ty, typmod),
        _ => (DataType::Text, Typmod::NONE),
    })
}
pub fn relabel(
    _ddl: &DdlContext,
    _ty: DataType,
    _old: Option<&BaseType>,
    _new: &BaseType,
) -> Result<()> {
    Ok(())
}
pub fn import_type(_ddl: &DdlContext, _ty: &NamedType, _home: TypeHome) -> Result<()> {
    Ok(())
}
