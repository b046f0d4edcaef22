//! `SET column[subscript] = value`, as the whole new value of the column.

use sqlparser::ast::Subscript;

use crate::binder::coerce::Operand;
use crate::binder::expression::is_slice;
use crate::binder::state::Binder;
use crate::catalog::Column;
use crate::error::{Error, Result, bail};
use crate::expr::{Expr, ExprKind};
use crate::types::DataType;

const BOOLEANS: DataType = DataType::Array(&DataType::Bool);
const TEXTS: DataType = DataType::Array(&DataType::Text);

impl Binder<'_> {
    /// Assigns to an element or a slice of a column. `whole` is the column's value so far, and a value of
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
        let subscripts: Vec<_> = subscripts.iter().collect();
        let is_slice = is_slice(&subscripts);
        let element = match *ty {
            DataType::Jsonb => *ty,
            DataType::Array(_) if is_slice => *ty,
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
        if *ty == DataType::Jsonb {
            let is_index = |key: &Expr| Expr::boolean(key.ty == DataType::Int4);
            let keys = subscripts.iter().map(|subscript| self.jsonb_subscript(subscript));
            let keys = keys.collect::<Result<Vec<_>>>().map_err(Error::without_position)?;
            let array = |items, ty| Expr { kind: ExprKind::Array(items), ty };
            let indexes = array(keys.iter().map(is_index).collect(), BOOLEANS);
            let path = keys.into_iter().map(|key| key.cast(DataType::Text));
            let args = vec![whole, array(path.collect(), TEXTS), indexes, value];
            return Expr::call("jsonb_assign", args);
        }
        let open = [i64::MIN, i64::MAX].map(|bound| Expr::literal(bound.into(), DataType::Int8));
        let bounds = self.array_subscripts(&subscripts, &open).map_err(Error::without_position)?;
        let name = if is_slice { "array_set_slice" } else { "array_set_item" };
        Expr::call(name, [whole, value].into_iter().chain(bounds).collect())
    }
}
