//! The SQL that would create a relation, an index or a constraint again.

use super::names::{Names, qualified_name};
use super::options::with_clause;
use super::pg_catalog::constraints::{Constraint, Rule};
use super::{partitions, restate};
use crate::binder::BindContext;
use crate::catalog::{
    Catalog, CheckTiming, Column, Definition, ForeignKey, Identity, Index, IndexKey, KeyConstraint,
    MaterializedView, ReferentialAction, Relation, RelationKind, Sequence,
};
use crate::catalog::{IndexForm, OperatorClass};
use crate::error::Result;
use crate::plan::ColumnId;
use crate::types::{quote_identifier, quote_literal};

/// Returns `None` for a relation that no statement creates. A view's query reads as it was written.
pub fn create_statement(catalog: &Catalog, relation: &Relation) -> Result<Option<String>> {
    let names = &Names { catalog, search_path: vec![relation.schema] };
    let name = quote_identifier(&relation.name);
    let options = with_clause(catalog, relation);
    Ok(Some(match &relation.kind {
        RelationKind::Table(_) => {
            let columns =
                relation.live_columns().map(|(_, it)| column_definition(names, relation, it));
            let constraints = Constraint::all_of(catalog, relation).map(|constraint| {
                let body = constraint_definition(names, &constraint, true)?;
                Ok(format!("CONSTRAINT {} {body}", quote_identifier(constraint.name)))
            });
            let elements = columns.chain(constraints).collect::<Result<Vec<_>>>()?;
            let from = relation.origin().and_then(|origin| {
                let source = quote_identifier(&catalog.source(origin.source)?.name);
                Some(format!(" FROM {source} TABLE {}", quote_literal(&origin.shape.sql_name())))
            });
            let key = partitions::key_definition(names, relation)?;
            let key = key.map(|key| format!(" PARTITION BY {key}"));
            format!(
                "CREATE TABLE {name} ({}){}",
                elements.join(", "),
                from.or(key).unwrap_or(options)
            )
        }
        RelationKind::View(definition)
        | RelationKind::MaterializedView(MaterializedView { definition, .. }) => {
            let (kind, list) =
                (relation.noun().to_uppercase(), column_list(catalog, relation, definition));
            format!("CREATE {kind} {name}{list}{options} AS {}", definition.sql)
        }
        RelationKind::Index(_) => return index_definition(names, relation, 0, false),
        RelationKind::Sequence(Sequence { ty, start, increment, min, max, cycles, .. }) => format!(
            "CREATE SEQUENCE {name} AS {ty} START {start} INCREMENT {increment} MINVALUE {min} \
             MAXVALUE {max}{}",
            if *cycles { " CYCLE" } else { "" }
        ),
        RelationKind::Internal(_) | RelationKind::System => return Ok(None),
    }))
}

/// Returns a default or a check of `on` under the current names and labels.
pub fn expression_text(binder: &BindContext, on: &Relation, stored: &Definition) -> Result<String> {
    Ok(restate::expression(&Names::of(binder), on, stored)?.text)
}

/// Returns a view's list of column names, which is empty if its query gives the same names.
fn column_list(catalog: &Catalog, view: &Relation, definition: &Definition) -> String {
    let zone = &definition.zone;
    let binder = BindContext { catalog, search_path: &[], zone, evaluates: &|_| false };
    let outputs = binder.bind_view(definition).ok().and_then(|bound| bound.columns);
    let names = view.columns.iter().map(|column| &column.name);
    if outputs.iter().flatten().map(|output| &output.name).eq(names.clone()) {
        return String::new();
    }
    format!(" ({})", names.map(|name| quote_identifier(name)).collect::<Vec<_>>().join(", "))
}

/// Returns the CREATE INDEX statement, or only the key numbered `key` if that is not 0. A pretty
/// definition omits the schema where the search path implies it.
pub(super) fn index_definition(
    names: &Names,
    relation: &Relation,
    key: usize,
    is_pretty: bool,
) -> Result<Option<String>> {
    let catalog = names.catalog;
    let Some(index) = relation.as_index() else { return Ok(None) };
    let Some(on) = catalog.relation(index.on) else { return Ok(None) };
    if let Some(place) = key.checked_sub(1) {
        let text = index.keys.get(place).map(|(key, _)| index_key(names, on, key, is_pretty));
        return Ok(Some(text.transpose()?.unwrap_or_default()));
    }
    let unique = if index.is_unique { "UNIQUE " } else { "" };
    let table = if is_pretty { names.shortest(on) } else { qualified_name(catalog, on) };
    // pg_dump creates the partitions' indexes itself, and psql shows the same text.
    let table = if on.is_partitioned() { format!("ONLY {table}") } else { table };
    let (name, keys) = (quote_identifier(&relation.name), keys(names, on, index, is_pretty)?);
    let method = index.form.method.name();
    let mut text = format!("CREATE {unique}INDEX {name} ON {table} USING {method} ({keys})");
    text.push_str(nulls_clause(index));
    if !relation.heap_parameters.is_empty() {
        text += &format!(" WITH ({})", parameter_list(&relation.heap_parameters));
    }
    if let Some(predicate) = &index.predicate {
        let predicate = restate::expression(names, on, predicate)?;
        text += " WHERE ";
        text += &if is_pretty { predicate.text } else { predicate.enclosed() };
    }
    Ok(Some(text))
}

pub fn index_keys(catalog: &Catalog, on: &Relation, index: &Index) -> Result<String> {
    keys(&Names { catalog, search_path: vec![on.schema] }, on, index, true)
}

fn keys(names: &Names, on: &Relation, index: &Index, is_pretty: bool) -> Result<String> {
    let keys = index.keys.iter().enumerate().map(|(place, (key, order))| {
        let order = match (order.descending, order.nulls_first) {
            (false, false) => "",
            (false, true) => " NULLS FIRST",
            (true, true) => " DESC",
            (true, false) => " DESC NULLS LAST",
        };
        Ok(index_key(names, on, key, is_pretty)? + &class_clause(names, &index.form, place) + order)
    });
    Ok(keys.collect::<Result<Vec<_>>>()?.join(", "))
}

pub(super) fn index_key(
    names: &Names,
    on: &Relation,
    key: &IndexKey,
    is_pretty: bool,
) -> Result<String> {
    Ok(match key {
        IndexKey::Column(id) => quote_identifier(on.column(*id).map_or("", |it| &it.name)).into(),
        IndexKey::Expression(definition) => match restate::expression(names, on, definition)? {
            call if call.is_call => call.text,
            other => format!("({})", if is_pretty { other.text } else { other.enclosed() }),
        },
    })
}

/// Returns a key's operator class with a space before it, or nothing for the default class.
fn class_clause(names: &Names, form: &IndexForm, place: usize) -> String {
    let Some(name) = form.class_name(place) else { return String::new() };
    let extension = OperatorClass::named(form.method, name).and_then(|class| class.extension);
    let name = extension.map_or_else(|| name.to_owned(), |it| names.of_member(it, name));
    match &form.classes[place].options[..] {
        [] => format!(" {name}"),
        options => format!(" {name} ({})", parameter_list(options)),
    }
}

/// As in PostgreSQL, a value is quoted unless it could be a name.
fn parameter_list(parameters: &[(String, String)]) -> String {
    let items = parameters.iter().map(|(name, value)| match quote_identifier(value) == **value {
        true => format!("{name}={value}"),
        false => format!("{name}={}", quote_literal(value)),
    });
    items.collect::<Vec<_>>().join(", ")
}

fn nulls_clause(index: &Index) -> &'static str {
    if index.nulls_collide { " NULLS NOT DISTINCT" } else { "" }
}

pub(super) fn constraint_definition(
    names: &Names,
    constraint: &Constraint,
    is_pretty: bool,
) -> Result<String> {
    let table = constraint.table;
    Ok(match constraint.rule {
        Rule::Key(KeyConstraint::PrimaryKey, index) => {
            format!("PRIMARY KEY ({})", keys(names, table, index, is_pretty)?)
        }
        Rule::Key(KeyConstraint::Unique, index) => {
            format!("UNIQUE{} ({})", nulls_clause(index), keys(names, table, index, is_pretty)?)
        }
        Rule::Foreign(key) => foreign_key(names, table, key),
        Rule::Check(check) => {
            let condition = restate::expression(names, table, &check.condition)?;
            let condition = if is_pretty { condition.text } else { condition.enclosed() };
            format!("CHECK ({condition}){}", if check.is_unvalidated { " NOT VALID" } else { "" })
        }
    })
}

fn foreign_key(names: &Names, child: &Relation, key: &ForeignKey) -> String {
    let list = |table: &Relation, columns: &[ColumnId]| {
        let names =
            columns.iter().filter_map(|id| Some(quote_identifier(&table.column(*id)?.name)));
        names.collect::<Vec<_>>().join(", ")
    };
    let mut text = format!("FOREIGN KEY ({})", list(child, &key.columns));
    if let Some(parent) = names.catalog.relation(key.parent) {
        text +=
            &format!(" REFERENCES {}({})", names.shortest(parent), list(parent, &key.referenced));
    }
    text += if key.is_full { " MATCH FULL" } else { "" };
    for (event, action) in [("UPDATE", key.on_update), ("DELETE", key.on_delete)] {
        if action != ReferentialAction::NoAction {
            text += &format!(" ON {event} {}", action.words());
        }
    }
    text += match key.timing {
        CheckTiming::NotDeferrable => "",
        CheckTiming::InitiallyImmediate => " DEFERRABLE",
        CheckTiming::InitiallyDeferred => " DEFERRABLE INITIALLY DEFERRED",
    };
    text + if key.is_valid { "" } else { " NOT VALID" }
}

fn column_definition(names: &Names, table: &Relation, column: &Column) -> Result<String> {
    let default = match (column.identity, &column.default) {
        (Some(Identity::Always), _) => " GENERATED ALWAYS AS IDENTITY".into(),
        (Some(Identity::ByDefault), _) => " GENERATED BY DEFAULT AS IDENTITY".into(),
        (None, Some(value)) if column.is_generated => {
            let value = restate::expression(names, table, value)?.text;
            format!(" GENERATED ALWAYS AS ({value}) STORED")
        }
        (None, Some(default)) => {
            format!(" DEFAULT {}", restate::expression(names, table, default)?.enclosed())
        }
        (None, None) => String::new(),
    };
    let not_null = if column.is_not_null { " NOT NULL" } else { "" };
    let (name, ty) = (quote_identifier(&column.name), names.of_type(column.ty, column.typmod));
    Ok(format!("{name} {ty}{default}{not_null}"))
}
