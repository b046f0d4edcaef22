//! Restating a view's query.
//!
//! Renaming, adding or moving a column can change what a star, a USING or a bare name means, and only the
//! binder knows whether it did. So the plainest wording is tried first, and kept if it binds to
//! the view's own plan.

use sqlparser::ast;
use sqlparser::tokenizer::Span;

use super::mentions::{Edits, Mentions, RelationMention};
use crate::binder::{BindContext, Bound};
use crate::catalog::{Definition, Relation, ResolvedName, SqlFunction};
use crate::error::{Error, Result};
use crate::parser::{self, identifier};
use crate::plan::{ColumnId, Facts, optimize};
use crate::system::names::{Names, qualified_name};
use crate::types::quote_identifier;

/// How to speak of a relation whose columns have changed.
#[derive(Clone, Copy, PartialEq)]
enum Wording {
    /// `SELECT new AS old FROM t`
    NewNames,
    /// `SELECT old FROM t AS t (old)`, which keeps what GROUP BY knows of the primary key.
    AliasList,
    /// `SELECT * FROM (SELECT new AS old FROM t) AS t`, which also hides added columns.
    Subquery,
}

pub fn view(
    binder: &BindContext,
    facts: &dyn Facts,
    view: &Relation,
    definition: &Definition,
) -> Result<String> {
    let binder = &BindContext { zone: &definition.zone, evaluates: &|id| id == view.id, ..*binder };
    let bind = |sql: &str| Ok::<_, Error>(binder.define_view(&parser::parse_query(sql)?, sql)?.0);
    let mentions = Mentions::of(&parser::parse_query(&definition.sql)?);
    let restater = Restater { names: Names::of(binder), definition, mentions };

    let mut text = restater.text(Wording::Subquery);
    if definition.resolved_names.iter().any(|resolved| restater.has_changed(resolved)) {
        // Optimizing drops the added columns that nothing reads.
        let plan = |from: String| {
            let query = bind(&format!("SELECT * FROM {from} v"))?.query;
            Ok::<_, Error>(optimize(query.clone(), facts, &definition.zone).unwrap_or(query))
        };
        let own = plan(qualified_name(binder.catalog, view))?;
        let mut plainer =
            [Wording::NewNames, Wording::AliasList].into_iter().map(|it| restater.text(it));
        text = plainer
            .find(|text| plan(format!("({text})")).is_ok_and(|it| it == own))
            .unwrap_or(text);
    }

    let Bound { columns: outputs, .. } = bind(&text)?;
    let labels = view.columns.iter().map(|column| &column.name);
    if outputs.iter().flatten().map(|output| &output.name).eq(labels.clone()) {
        return Ok(text);
    }
    let labels: Vec<_> = labels.map(|label| quote_identifier(label)).collect();
    Ok(format!(
        "SELECT * FROM ({text}) AS {} ({})",
        quote_identifier(&view.name),
        labels.join(", ")
    ))
}

/// Restates the query of a standard body. `qualifier` is the name that the function was created with.
pub fn function_body(
    names: &Names,
    function: &SqlFunction,
    definition: &Definition,
    qualifier: &str,
) -> Result<String> {
    let mentions = Mentions::of(&parser::parse_query(&definition.sql)?);
    let names = Names { catalog: names.catalog, search_path: names.search_path.clone() };
    let restater = Restater { names, definition, mentions };
    let mut edits = restater.edits(Wording::Subquery);
    for parts in restater.mentions.columns.iter().filter(|_| function.name != qualifier) {
        if let [first, second, ..] = &parts[..]
            && identifier(first) == qualifier
            && function.inputs().any(|it| it.name == Some(identifier(second)))
        {
            edits.replace(first.span, quote_identifier(&function.name));
        }
    }
    Ok(edits.apply())
}

struct Restater<'a> {
    names: Names<'a>,
    definition: &'a Definition,
    mentions: Mentions,
}

fn name_as_resolved(resolved: &ResolvedName, column: ColumnId) -> Option<&str> {
    resolved.columns.iter().find(|(_, id)| *id == column).map(|(name, _)| name.as_str())
}

impl Restater<'_> {
    fn resolve_name(&self, parts: &[ast::Ident]) -> Option<&ResolvedName> {
        let written: Vec<_> = parts.iter().map(identifier).collect();
        self.definition.resolved_names.iter().find(|resolved| resolved.written == written)
    }

    fn has_changed(&self, resolved: &ResolvedName) -> bool {
        let relation = self.names.catalog.relation(resolved.relation);
        let mut columns = relation.into_iter().flat_map(|relation| relation.live_columns());
        !resolved.columns.is_empty()
            && (!resolved.columns.is_sorted_by_key(|(_, id)| *id)
                || columns.any(|(id, column)| name_as_resolved(resolved, id) != Some(&column.name)))
    }

    fn text(&self, wording: Wording) -> String {
        self.edits(wording).apply()
    }

    fn edits(&self, wording: Wording) -> Edits<'_> {
        let mut edits = Edits::new(&self.definition.sql);
        self.mentions.restate_literals(&self.names, self.definition, &mut edits);
        for mention in &self.mentions.relations {
            self.restate_relation(mention, wording, &mut edits);
        }
        for parts in &self.mentions.columns {
            // The schema in `schema.table.column` may have been renamed.
            if let [first, .., table, _] = &parts[..]
                && self.resolve_name(&parts[..parts.len() - 1]).is_some()
            {
                edits.replace(first.span.union(&table.span), table.to_string());
            }
            if let Some(last) = parts.last().filter(|_| wording == Wording::NewNames) {
                self.rename_column(last, &mut edits);
            }
        }
        edits
    }

    fn rename_column(&self, written: &ast::Ident, edits: &mut Edits) {
        let old = identifier(written);
        let new = self.definition.resolved_names.iter().find_map(|resolved| {
            let (_, id) = resolved
                .columns
                .iter()
                .find(|(name, id)| *name == old && resolved.used.contains(id))?;
            let column = self.names.catalog.relation(resolved.relation)?.column(*id)?;
            (column.name != old).then(|| quote_identifier(&column.name))
        });
        match new {
            Some(new) if self.mentions.bare_items.contains(&written.span) => {
                edits.replace(written.span, format!("{new} AS {written}"));
            }
            Some(new) => edits.replace(written.span, new),
            None => {}
        }
    }

    /// Gives a call of TUMBLE or HOP the name that its relation had. The call's own arguments cannot
    /// see that alias, so their columns lose the qualifier.
    fn alias_window(&self, relation: &ast::Ident, alias: &str, edits: &mut Edits) {
        let Some(closing) = edits.end_of_list(relation.span) else { return };
        edits.replace(closing, format!("){alias}"));
        for parts in &self.mentions.columns {
            if let [.., qualifier, column] = &parts[..]
                && (relation.span.end..closing.start).contains(&qualifier.span.start)
                && identifier(qualifier) == identifier(relation)
            {
                edits.replace(Span::new(parts[0].span.start, column.span.start), "");
            }
        }
    }

    fn restate_relation(&self, mention: &RelationMention, wording: Wording, edits: &mut Edits) {
        let (Some(resolved), Some(last)) =
            (self.resolve_name(&mention.parts), mention.parts.last())
        else {
            return;
        };
        let Some(relation) = self.names.catalog.relation(resolved.relation) else { return };
        let name = match self.mentions.with_names.contains(&relation.name) {
            true => qualified_name(self.names.catalog, relation),
            false => self.names.shortest(relation),
        };
        let mut span = mention.parts[0].span.union(&last.span);
        let alias = mention.alias.as_ref();
        let own_alias = if alias.is_some() { String::new() } else { format!(" AS {last}") };
        let subquery = || {
            let items = resolved.columns.iter().filter_map(|(old, id)| {
                let (new, old) =
                    (quote_identifier(&relation.column(*id)?.name), quote_identifier(old));
                Some(if new == old { new.into() } else { format!("{new} AS {old}") })
            });
            format!("(SELECT {} FROM {name})", items.collect::<Vec<_>>().join(", "))
        };
        if mention.is_argument {
            let is_hidden = wording != Wording::NewNames && self.has_changed(resolved);
            if is_hidden || relation.name != identifier(last) {
                self.alias_window(last, &own_alias, edits);
            }
            return edits.replace(span, if is_hidden { subquery() } else { name });
        }
        let text = match wording {
            Wording::Subquery if self.has_changed(resolved) => subquery() + &own_alias,
            Wording::AliasList
                if self.has_changed(resolved) && alias.is_none_or(|it| it.columns.is_empty()) =>
            {
                let alias = alias.map_or(last, |alias| &alias.name);
                span = span.union(&alias.span);
                let labels =
                    relation.live_columns().map(|(id, _)| match name_as_resolved(resolved, id) {
                        Some(old) => quote_identifier(old).into(),
                        None => format!("added_column_{}", id.0 + 1),
                    });
                format!("{name} AS {alias} ({})", labels.collect::<Vec<_>>().join(", "))
            }
            _ if relation.name == identifier(last) => return edits.replace(span, name),
            _ => format!("{name}{own_alias}"),
        };
        edits.replace_preceding(span, "table", "SELECT * FROM");
        edits.replace(span, text);
    }
}
