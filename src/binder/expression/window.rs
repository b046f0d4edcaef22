//! Window definitions, frames, and calls with OVER.

use sqlparser::ast::{self, WindowFrameBound, WindowFrameUnits};

use super::arguments::CallSyntax;
use crate::binder::clause::Clause;
use crate::binder::growth::check_targets;
use crate::binder::position::{self, Blame, fail};
use crate::binder::query::check_equality;
use crate::binder::state::Binder;
use crate::binder::variables::{Field, Source};
use crate::error::{Result, bail};
use crate::expr::{
    Expr, Frame, FrameBound, FrameExclusion, FrameUnits, FunctionKind, Resolved, SortKey,
    WindowCall, range_offset_type,
};
use crate::parser::{WindowDefinition, identifier, window_definition};
use crate::types::DataType;

#[derive(Clone, Default, PartialEq)]
pub struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    /// A call takes the frame with it.
    frame: Option<Frame>,
}

impl Binder<'_> {
    /// The WINDOW clause.
    pub fn define_windows(&mut self, definitions: &[ast::NamedWindowDefinition]) -> Result<()> {
        for ast::NamedWindowDefinition(written, definition) in definitions {
            let name = identifier(written);
            if self.level().windows.iter().any(|known| known.0 == name) {
                fail!(
                    position::of_ident(written),
                    WindowingError,
                    "window \"{name}\" is already defined"
                );
            }
            let window = match definition {
                ast::NamedWindowExpr::NamedWindow(other) => self.named_window(other)?,
                ast::NamedWindowExpr::WindowSpec(spec) => self.window(spec)?,
            };
            self.level().windows.push((name, window));
        }
        Ok(())
    }

    pub fn window_call(
        &mut self,
        call: &CallSyntax,
        over: &ast::WindowType,
        resolved: &Resolved,
        args: Vec<Expr>,
    ) -> Result<Expr> {
        let (function, ty) = (resolved.function, resolved.returns);
        if call.is_distinct {
            bail!(FeatureNotSupported, "DISTINCT is not implemented for window functions");
        }
        if !call.order_by.is_empty() {
            bail!(
                FeatureNotSupported,
                "aggregate ORDER BY is not implemented for window functions"
            );
        }
        if call.filter.is_some() && function.kind() == FunctionKind::Window {
            bail!(
                FeatureNotSupported,
                "FILTER is not implemented for non-aggregate window functions"
            );
        }
        if args.iter().any(|arg| self.reads(arg, Source::Window)) {
            bail!(WindowingError, "window function calls cannot be nested");
        }
        if args.iter().any(|arg| self.reads(arg, Source::Set)) {
            bail!(
                FeatureNotSupported,
                "window function calls cannot contain set-returning function calls"
            );
        }
        let clause = self.level().clause;
        if !clause.allows_windows() {
            bail!(WindowingError, "window functions are not allowed in {}", clause.name());
        }
        let filter = self.call_filter(call)?;
        let mut window = match over {
            ast::WindowType::NamedWindow(name) => self.named_window(name)?,
            ast::WindowType::WindowSpec(spec) => self.window(spec)?,
        };
        let frame = window.frame.take().unwrap_or_default();
        let call = WindowCall { function, args, filter, frame, ty };
        check_targets(self.level().pending.windows.len())?;
        let mut known = self.level().pending.windows.iter();
        let var = known.find(|known| known.1 == window && known.2 == call).map(|known| known.0);
        let var = var.unwrap_or_else(|| {
            let var = self.declare(Field::new("", ty), Source::Window);
            self.level().pending.windows.push((var, window, call));
            var
        });
        Ok(self.read(var))
    }

    fn named_window(&mut self, written: &ast::Ident) -> Result<Window> {
        let name = identifier(written);
        match self.level().windows.iter().find(|known| known.0 == name) {
            Some((_, window)) => Ok(window.clone()),
            None => {
                fail!(
                    position::of_ident(written),
                    UndefinedObject,
                    "window \"{name}\" does not exist"
                )
            }
        }
    }

    fn window(&mut self, spec: &ast::WindowSpec) -> Result<Window> {
        let WindowDefinition { base, partition_by, order_by, frame, exclusion } =
            window_definition(spec);
        let mut window = Window::default();
        if let Some(base) = base {
            window = self.named_window(base)?;
            let (name, at) = (identifier(base), position::back(position::of_ident(base), 1));
            if !partition_by.is_empty() {
                fail!(
                    at,
                    WindowingError,
                    "cannot override PARTITION BY clause of window \"{name}\""
                );
            }
            if !order_by.is_empty() && !window.order.is_empty() {
                fail!(at, WindowingError, "cannot override ORDER BY clause of window \"{name}\"");
            }
            if window.frame.is_some() {
                fail!(
                    at,
                    WindowingError,
                    "cannot copy window \"{name}\" because it has a frame clause"
                );
            }
        }
        self.in_clause(Clause::Window, |binder| {
            window.order.extend(binder.sort_keys(order_by)?);
            for key in partition_by {
                let value = binder.value(key)?;
                check_equality(value.ty).blame(position::of_expr(key))?;
                window.partition.push(value);
            }
            if let Some(frame) = frame {
                window.frame = Some(binder.frame(frame, exclusion, &window.order)?);
            }
            Ok(window)
        })
    }

    fn frame(
        &mut self,
        frame: &ast::WindowFrame,
        exclusion: FrameExclusion,
        order: &[SortKey],
    ) -> Result<Frame> {
        use FrameBound::*;
        let ast::WindowFrame { units, start_bound, end_bound } = frame;
        let start = self.frame_bound(start_bound, units, order)?;
        let end = end_bound.as_ref().map(|end| self.frame_bound(end, units, order)).transpose()?;
        let mistake = match (&start, &end) {
            (UnboundedFollowing, _) => Some("frame start cannot be UNBOUNDED FOLLOWING"),
            (_, Some(UnboundedPreceding)) => Some("frame end cannot be UNBOUNDED PRECEDING"),
            (CurrentRow, Some(Preceding(_))) => {
                Some("frame starting from current row cannot have preceding rows")
            }
            (Following(_), None) => {
                Some("frame starting from following row cannot end with current row")
            }
            (Following(_), Some(Preceding(_) | CurrentRow)) => {
                Some("frame starting from following row cannot have preceding rows")
            }
            _ if *units == WindowFrameUnits::Groups && order.is_empty() => {
                Some("GROUPS mode requires an ORDER BY clause")
            }
            _ => None,
        };
        if let Some(mistake) = mistake {
            bail!(WindowingError, "{mistake}");
        }
        let units = match units {
            WindowFrameUnits::Rows => FrameUnits::Rows,
            WindowFrameUnits::Range => FrameUnits::Range,
            WindowFrameUnits::Groups => FrameUnits::Groups,
        };
        Ok(Frame { units, start, end: end.unwrap_or(CurrentRow), exclusion })
    }

    fn frame_bound(
        &mut self,
        bound: &WindowFrameBound,
        units: &WindowFrameUnits,
        order: &[SortKey],
    ) -> Result<FrameBound> {
        let (offset, direction): (_, fn(Expr) -> FrameBound) = match bound {
            WindowFrameBound::CurrentRow => return Ok(FrameBound::CurrentRow),
            WindowFrameBound::Preceding(None) => return Ok(FrameBound::UnboundedPreceding),
            WindowFrameBound::Following(None) => return Ok(FrameBound::UnboundedFollowing),
            WindowFrameBound::Preceding(Some(offset)) => (offset, FrameBound::Preceding),
            WindowFrameBound::Following(Some(offset)) => (offset, FrameBound::Following),
        };
        let offset = self.operand(offset)?;
        if self.reads(&offset.expr, Source::Aggregate) {
            fail!(
                offset.at,
                GroupingError,
                "aggregate functions are not allowed in window {units}"
            );
        }
        if self.reads(&offset.expr, Source::Input) {
            fail!(
                offset.at,
                InvalidColumnReference,
                "argument of {units} must not contain variables"
            );
        }
        let ty = match (units, order) {
            (WindowFrameUnits::Range, [key]) => {
                range_offset_type(key.expr.ty, offset.expr.ty).blame(offset.at)?
            }
            (WindowFrameUnits::Range, _) => bail!(
                WindowingError,
                "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column"
            ),
            _ => DataType::Int8,
        };
        self.require(offset, ty, &units.to_string()).map(direction)
    }
}
