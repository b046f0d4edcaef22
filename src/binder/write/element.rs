//! `SET column[subscript] = value`, as the whole new value of the column.

use sqlparser::ast::Subscript;

use crate::binder::coerce::Operand;
use crate::binder::state::Binder;
use crate::catalog::Column;
use crate::error::{Error, Result, bail};
use crate::expr::{Expr, ExprKind};
use crate::types::DataType;

const BOOLEANS: DataType = DataType::Array(&DataType::Bool);
const TEXTS: DataType = DataType::Array(&DataType::Text);

impl Binder<'_> {
    /// Assigns to one element of a column. `whole` is the column's value so far, and a value of
    /// `None` stands for DEFAULT.
    pub(super) fn with_element(
        &mut self,
        column: &Column,
        whole: Expr,
        subscripts: &[Subscript],
        value: Option<Operand>,
    ) -> Result<Expr> {
        let Some(value) = value else {
            bail!(FeatureNotSupported, "cannot set an array element to DEFAULT");
        };
        if column.ty.base() != column.ty {
            let (ty, typmod) = (column.ty.base(), column.ty.domain_typmod());
            let beneath = Column::new(&column.name, ty, typmod);
            let changed = self.with_element(&beneath, whole.cast(ty), subscripts, Some(value))?;
            return self.checked(changed, column.ty);
        }
        let Column { name, ty, typmod, .. } = column;
        let element = match *ty {
            DataType::Jsonb => *ty,
            DataType::Array(_) if matches!(subscripts, [Subscript::Slice { .. }]) => {
                return Err(Error::unsupported("assigning to a slice"));
            }
            DataType::Array(element) => *element,
            _ => bail!(
                DatatypeMismatch,
                "cannot subscript type {ty} because it does not support subscripting"
            ),
        };
        let value = self.assign(value, element, *typmod, |given| {
            format!(
                "subscripted assignment to \"{name}\" requires type {element} but expression is \
                 of type {given}"
            )
        })?;
        match subscripts {
            _ if *ty == DataType::Jsonb => {
                let is_index = |key: &Expr| Expr::boolean(key.ty == DataType::Int4);
                let keys = subscripts.iter().map(|subscript| self.jsonb_subscript(subscript));
                let keys = keys.collect::<Result<Vec<_>>>().map_err(Error::without_position)?;
                let array = |items, ty| Expr { kind: ExprKind::Array(items), ty };
                let indexes = array(keys.iter().map(is_index).collect(), BOOLEANS);
                let path = keys.into_iter().map(|key| key.cast(DataType::Text));
                Expr::call(
                    "jsonb_assign",
                    vec![whole, array(path.collect(), TEXTS), indexes, value],
                )
            }
            [Subscript::Index { index }] => {
                let index = self.array_index(index).map_err(Error::without_position)?;
                Expr::call("array_set", vec![whole, index, value])
            }
            _ => Err(Error::unsupported("a multidimensional array")),
        }
    }
}
