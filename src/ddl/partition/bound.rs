//! Giving a table its place among the partitions of another.

use sqlparser::ast;

use crate::catalog::{PartitionStrategy, Relation};
use crate::ddl::DdlContext;
use crate::ddl::rows::all_rows_satisfy;
use crate::error::{Result, bail};
use crate::expr::Expr;
use crate::limits::{MAX_PARTITION_DEPTH, MAX_PARTITIONS};
use crate::parser::{BoundDefinition, identifier};
use crate::plan::{PartitionBound, RangeEdge, RelationId, as_column};
use crate::types::Datum;

/// Makes a table a partition, if its rows lie within the bound and no other partition's do. The
/// caller has locked both tables, and has checked that their columns agree.
pub fn link(
    ddl: &DdlContext,
    parent: &Relation,
    id: RelationId,
    written: &BoundDefinition,
) -> Result<()> {
    let table = ddl.relation(id)?;
    if ddl.is_temporary(&table) != ddl.is_temporary(parent) {
        let kind = |table| if ddl.is_temporary(table) { "temporary" } else { "permanent" };
        let (own, theirs, parent) = (kind(&table), kind(parent), &parent.name);
        bail!(
            WrongObjectType,
            "a {own} relation cannot be a partition of {theirs} relation \"{parent}\""
        );
    }
    let bound = evaluate(ddl, parent, written)?;
    check_is_free(ddl, parent, &table.name, &bound)?;
    let own = Some(bound.clone());
    ddl.edit(id, |it| (it.partitioning.parent, it.partitioning.bound) = (Some(parent.id), own))?;

    let catalog = ddl.catalog();
    let (binder, mut tables) = (ddl.binder(&catalog), catalog.with_descendants(id).into_iter());
    if tables.any(|it| catalog.with_ancestors(it.id).count() > MAX_PARTITION_DEPTH + 1) {
        bail!(ProgramLimitExceeded, "partitions can be at most {MAX_PARTITION_DEPTH} levels deep");
    }
    let all_satisfy = |leaf: &Relation, test: &Expr| {
        all_rows_satisfy(ddl, leaf, |row| test.holds(row, &*ddl.env))
    };
    let default = catalog.partitions_of(parent.id).find(|it| it.is_default_partition());
    for leaf in default.filter(|it| it.id != id).into_iter().flat_map(|it| catalog.leaves(it.id)) {
        if !all_satisfy(leaf, &bound.test(&binder.partition_keys(parent, leaf)?, &[])?.negated())? {
            bail!(
                CheckViolation,
                "updated partition constraint for default partition \"{}\" would be violated by \
                 some row",
                leaf.name
            );
        }
    }
    for leaf in catalog.leaves(id) {
        if let Some(test) = binder.partition_constraint(leaf)?
            && !all_satisfy(leaf, &test)?
        {
            let name = &leaf.name;
            bail!(
                CheckViolation,
                "partition constraint of relation \"{name}\" is violated by some row"
            );
        }
    }
    Ok(())
}

fn evaluate(
    ddl: &DdlContext,
    parent: &Relation,
    written: &BoundDefinition,
) -> Result<PartitionBound> {
    use PartitionStrategy::*;

    let Some(strategy) = parent.partitioning.key.as_ref().map(|key| key.strategy) else {
        bail!(InvalidObjectDefinition, "table \"{}\" is not partitioned", parent.name);
    };
    let keys = ddl.binder(&ddl.catalog()).partition_keys(parent, parent)?;
    Ok(match (strategy, written) {
        (Hash, BoundDefinition::Default) => {
            bail!(
                InvalidTableDefinition,
                "a hash-partitioned table may not have a default partition"
            )
        }
        (_, BoundDefinition::Default) => PartitionBound::Default,
        (List, BoundDefinition::List(exprs)) => {
            let values = exprs.iter().map(|expr| value_of(ddl, parent, &keys[0], expr));
            let mut values: Vec<_> = values.collect::<Result<_>>()?;
            let mut seen = std::collections::HashSet::new();
            values.retain(|value| seen.insert(value.clone()));
            PartitionBound::List(values)
        }
        (Range, BoundDefinition::Range { from, to }) => PartitionBound::Range {
            from: edges(ddl, parent, &keys, ("FROM", from))?,
            to: edges(ddl, parent, &keys, ("TO", to))?,
        },
        (Hash, BoundDefinition::Hash { modulus: 0, .. }) => bail!(
            InvalidTableDefinition,
            "modulus for hash partition must be an integer value greater than zero"
        ),
        (Hash, &BoundDefinition::Hash { modulus, remainder }) => {
            if remainder >= modulus {
                bail!(
                    InvalidTableDefinition,
                    "remainder for hash partition must be less than modulus"
                );
            }
            PartitionBound::Hash { modulus: modulus as u32, remainder: remainder as u32 }
        }
        _ => bail!(
            InvalidTableDefinition,
            "invalid bound specification for a {} partition",
            strategy.name()
        ),
    })
}

fn edges(
    ddl: &DdlContext,
    parent: &Relation,
    keys: &[Expr],
    (clause, exprs): (&str, &[ast::Expr]),
) -> Result<Vec<RangeEdge>> {
    if exprs.len() != keys.len() {
        bail!(
            InvalidTableDefinition,
            "{clause} must specify exactly one value per partitioning column"
        );
    }
    let mut edges = Vec::new();
    for (key, expr) in keys.iter().zip(exprs) {
        let edge = match expr {
            ast::Expr::Identifier(name) if identifier(name) == "minvalue" => RangeEdge::Min,
            ast::Expr::Identifier(name) if identifier(name) == "maxvalue" => RangeEdge::Max,
            _ => RangeEdge::Value(value_of(ddl, parent, key, expr)?),
        };
        if edge == RangeEdge::Value(Datum::Null) {
            bail!(InvalidObjectDefinition, "cannot specify NULL in range bound");
        }
        if let Some(last @ (RangeEdge::Min | RangeEdge::Max)) = edges.last()
            && *last != edge
        {
            let word = if *last == RangeEdge::Min { "MINVALUE" } else { "MAXVALUE" };
            bail!(DatatypeMismatch, "every bound following {word} must also be {word}");
        }
        edges.push(edge);
    }
    Ok(edges)
}

fn value_of(ddl: &DdlContext, parent: &Relation, key: &Expr, expr: &ast::Expr) -> Result<Datum> {
    if let ast::Expr::Identifier(_) = expr {
        bail!(FeatureNotSupported, "cannot use column reference in partition bound expression");
    }
    let value = ddl.binder(&ddl.catalog()).bind_constant(expr, key.ty)?.eval(&[], &*ddl.env)?;
    match as_column(key).filter(|_| !value.is_null()) {
        Some(place) => parent.columns[place].typmod.apply(value, false),
        None => Ok(value),
    }
}

fn check_is_free(
    ddl: &DdlContext,
    parent: &Relation,
    name: &str,
    bound: &PartitionBound,
) -> Result<()> {
    if let PartitionBound::Range { from, to } = bound
        && RangeEdge::compare_rows(from, to).is_ge()
    {
        bail!(InvalidObjectDefinition, "empty range bound specified for partition \"{name}\"");
    }
    let catalog = ddl.catalog();
    for (count, sibling) in (1..).zip(catalog.partitions_of(parent.id)) {
        let (Some(taken), other) = (&sibling.partitioning.bound, &sibling.name) else { continue };
        if count == MAX_PARTITIONS {
            bail!(ProgramLimitExceeded, "tables can have at most {MAX_PARTITIONS} partitions");
        }
        match (bound, taken) {
            (PartitionBound::Hash { modulus: a, .. }, PartitionBound::Hash { modulus: b, .. })
                if !a.max(b).is_multiple_of(*a.min(b)) =>
            {
                bail!(
                    InvalidObjectDefinition,
                    "every hash partition modulus must be a factor of the next larger modulus"
                )
            }
            (PartitionBound::Default, PartitionBound::Default) => bail!(
                InvalidObjectDefinition,
                "partition \"{name}\" conflicts with existing default partition \"{other}\""
            ),
            _ if bound.overlaps(taken) => bail!(
                InvalidObjectDefinition,
                "partition \"{name}\" would overlap partition \"{other}\""
            ),
            _ => {}
        }
    }
    Ok(())
}
