//! SELECT: its clauses are bound in PostgreSQL's order, then built in the order that they run.

use std::mem;

use sqlparser::ast::{self, SelectItem, SelectItemQualifiedWildcardKind};

use super::ordering::Targets;
use super::{Output, Tail, locking};
use crate::binder::clause::Clause;
use crate::binder::expression::Target;
use crate::binder::growth::check_targets;
use crate::binder::position::{self, At, fail};
use crate::binder::refuse;
use crate::binder::state::Binder;
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::parser::identifier;

impl Binder<'_> {
    pub fn select(&mut self, select: &ast::Select, tail: &Tail) -> Result<Output> {
        self.in_level(Clause::From, |binder| binder.select_clauses(select, tail))
    }

    fn select_clauses(&mut self, select: &ast::Select, tail: &Tail) -> Result<Output> {
        let ast::Select {
            select_token: _,
            // PostgreSQL treats optimizer hints as comments.
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = select;
        refuse(into.is_some(), "SELECT INTO")?;
        let is_foreign = select_modifiers.is_some()
            || top.is_some()
            || exclude.is_some()
            || prewhere.is_some()
            || qualify.is_some()
            || value_table_mode.is_some()
            || !(lateral_views.is_empty() && connect_by.is_empty() && cluster_by.is_empty())
            || !(distribute_by.is_empty() && sort_by.is_empty())
            || *flavor != ast::SelectFlavor::Standard;
        refuse(is_foreign, "this clause of SELECT")?;

        let rel = self.sources(from, &tail.locks)?;
        self.define_windows(named_window)?;
        let mut targets = self.targets(projection, Clause::Select)?;
        if let Some(cte) = tail.step_of {
            targets.extend(self.carried_targets(cte, &rel)?);
        }
        let mut targets = Targets::new(targets);
        let filter = self.predicate(selection.as_ref(), Clause::Where)?;
        let mut having = self.predicate(having.as_ref(), Clause::Having)?;
        let mut ordering = self.ordering(&mut targets, tail)?;
        let groups = self.group_by(group_by, &mut targets)?;
        self.distinct(distinct.as_ref(), &mut targets, &mut ordering)?;

        let mut pending = mem::take(&mut self.level().pending);
        let is_grouped = groups.is_some() || having.is_some() || !pending.aggregates.is_empty();
        let obstacles = [
            (ordering.is_distinct(), "DISTINCT clause"),
            (groups.is_some(), "GROUP BY clause"),
            (having.is_some(), "HAVING clause"),
            (is_grouped, "aggregate functions"),
            (!pending.windows.is_empty(), "window functions"),
            (!pending.sets.is_empty(), "set-returning functions in the target list"),
        ];
        if let Some((_, obstacle)) = obstacles.iter().find(|obstacle| obstacle.0) {
            locking::forbid(&tail.locks, obstacle)?;
        }
        let columns = targets.shown().iter().map(|target| self.output_field(target)).collect();

        let (mut rel, set_count) = (rel.filter(filter), pending.sets.len());
        if is_grouped {
            let groups = groups.unwrap_or_default();
            rel = self.group(rel, groups, &mut pending, &mut targets.all, having.as_mut())?;
        }
        let mut rel = rel.filter(having).with_windows(pending.windows);
        // Grouping has expanded the sets that it groups by, and PostgreSQL then postpones none.
        if set_count > 0 && pending.sets.len() == set_count {
            rel = self.distinct_before_sets(rel, &mut ordering, &mut targets);
        }
        let rel = rel.with_sets(pending.sets)?;
        let locks = self.locks(&tail.locks, &mut targets)?;
        Ok(Output { plan: ordering.build(rel, targets, locks), columns })
    }

    pub fn predicate(&mut self, expr: Option<&ast::Expr>, clause: Clause) -> Result<Option<Expr>> {
        let bind = |binder: &mut Self| expr.map(|expr| binder.condition(expr, clause.name()));
        self.in_clause(clause, bind).transpose()
    }

    /// A select list, or RETURNING.
    pub fn targets(&mut self, items: &[SelectItem], clause: Clause) -> Result<Vec<Target>> {
        let mut targets = Vec::new();
        for item in items {
            targets.extend(self.in_clause(clause, |binder| binder.select_item(item))?);
            check_targets(targets.len())?;
        }
        Ok(targets)
    }

    fn select_item(&mut self, item: &SelectItem) -> Result<Vec<Target>> {
        let (expr, alias) = match item {
            SelectItem::UnnamedExpr(expr) => (expr, None),
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(identifier(alias))),
            SelectItem::Wildcard(options) => {
                let at = plain_star(options)?;
                if self.level().items.is_empty() {
                    fail!(at, SyntaxError, "SELECT * with no tables specified is not valid");
                }
                let columns = self.level().columns().cloned().collect();
                return self.targets_for(columns, at);
            }
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(name),
                options,
            ) => return plain_star(options).and_then(|_| self.table_star(name)),
            other => return Err(Error::unsupported(format_args!("the select item {other}"))),
        };
        if let Some(targets) = self.star(expr)? {
            return Ok(targets);
        }
        let value = self.operand(expr)?;
        Ok(vec![Target { name: alias.unwrap_or_else(|| self.label(expr)), value }])
    }
}

fn plain_star(options: &ast::WildcardAdditionalOptions) -> Result<At> {
    let ast::WildcardAdditionalOptions {
        wildcard_token,
        opt_ilike,
        opt_exclude,
        opt_except,
        opt_replace,
        opt_rename,
        // PostgreSQL ignores it too.
        opt_alias: _,
    } = options;
    let is_filtered = opt_ilike.is_some() || opt_exclude.is_some() || opt_except.is_some();
    refuse(is_filtered || opt_replace.is_some() || opt_rename.is_some(), "an option of *")?;
    Ok(position::of_token(wildcard_token))
}
