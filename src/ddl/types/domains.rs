//! CREATE DOMAIN and ALTER DOMAIN.

use sqlparser::ast;

use super::{new_type, stage_revision};
use crate::binder::ExpressionRole;
use crate::catalog::{Definition, DomainCheck, NamedType};
use crate::ddl::DdlContext;
use crate::ddl::column::check_collation;
use crate::ddl::names::joined;
use crate::ddl::rows::all_rows_satisfy;
use crate::error::{Error, Result, bail, sql_error};
use crate::limits::MAX_NESTED_DOMAINS;
use crate::parser::{CreateDomain, DomainChange, DomainCheckDefinition};
use crate::plan::ColumnId;
use crate::txn::holds_unless_false;
use crate::types::{Category, DataType, Datum, TypeId, TypeShape};

pub fn create_domain(ddl: &DdlContext, statement: &CreateDomain) -> Result<()> {
    let CreateDomain { name, base, collation, default, is_not_null, checks } = statement;
    let catalog = ddl.catalog();
    let (base, typmod) = ddl.binder(&catalog).bind_type(base)?;
    let innermost = base.element().unwrap_or(base).category();
    if matches!(innermost, Category::Pseudo | Category::Unknown) {
        bail!(DatatypeMismatch, "\"{base}\" is not a valid base type for a domain");
    }
    if base.user_types().count() >= MAX_NESTED_DOMAINS {
        bail!(ProgramLimitExceeded, "domains are nested more than {MAX_NESTED_DOMAINS} deep");
    }
    if collation.is_some() && innermost != Category::String {
        bail!(DatatypeMismatch, "collations are not supported by type {base}");
    }
    collation.iter().try_for_each(|collation| check_collation(collation))?;
    let mut domain = new_type(ddl, name, TypeShape::Domain { base, typmod })?;
    domain.is_not_null = *is_not_null;
    domain.default = match (default, base) {
        (Some(value), _) => define_default(ddl, &domain, value)?,
        // As in PostgreSQL, the default of an underlying domain is copied, and then goes its own
        // way.
        (None, DataType::User(user)) => {
            catalog.named_type(user.id).and_then(|it| it.default.clone())
        }
        (None, _) => None,
    };
    for check in checks {
        add_check(ddl, &mut domain, check, true)?;
    }
    ddl.stage(domain);
    Ok(())
}

pub fn alter_domain(ddl: &DdlContext, mut domain: NamedType, change: &DomainChange) -> Result<()> {
    match change {
        DomainChange::SetDefault(Some(value)) => {
            domain.default = define_default(ddl, &domain, value)?
        }
        DomainChange::SetDefault(None) => domain.default = None,
        DomainChange::SetNotNull(true) if !domain.is_not_null => {
            domain.is_not_null = true;
            return stage_validated(ddl, domain, &|value| Ok(!value.is_null()), |subject| {
                sql_error!(NotNullViolation, "{subject} contains null values")
            });
        }
        DomainChange::SetNotNull(is_not_null) => domain.is_not_null = *is_not_null,
        DomainChange::AddCheck { check, is_valid } => {
            let name = add_check(ddl, &mut domain, check, *is_valid)?;
            ddl.stage(domain.clone());
            // A condition that casts to the domain itself would never end, and fails to bind here.
            let catalog = ddl.catalog();
            let ty = catalog.data_type(domain.id().0);
            ty.map(|ty| ddl.binder(&catalog).domain_rules(ty)).transpose()?;
            return if *is_valid { validate_check(ddl, domain, &name) } else { Ok(()) };
        }
        DomainChange::ValidateCheck(name) => return validate_check(ddl, domain, name),
        DomainChange::DropCheck { name, if_exists } => match place_of(&domain, name) {
            Ok(place) => drop(domain.checks.remove(place)),
            Err(missing) => return ddl.skip_if(*if_exists, missing),
        },
        DomainChange::RenameCheck { from, to } => {
            let place = place_of(&domain, from)?;
            check_is_free(&domain, to)?;
            domain.checks[place].name.clone_from(to);
            domain.checks.sort_by(|a, b| a.name.cmp(&b.name));
        }
    }
    ddl.stage(domain);
    Ok(())
}

/// DEFAULT NULL is the same as no default.
fn define_default(
    ddl: &DdlContext,
    domain: &NamedType,
    value: &ast::Expr,
) -> Result<Option<Definition>> {
    let (catalog, role) = (ddl.catalog(), ExpressionRole::Default(ColumnId(0)));
    let on = catalog.value_relation(domain);
    let (bound, default) = ddl.binder(&catalog).define_expression(value, &on, role)?;
    Ok((bound.as_literal() != Some(&Datum::Null)).then_some(default))
}

/// Returns the name that the check was given.
fn add_check(
    ddl: &DdlContext,
    domain: &mut NamedType,
    check: &DomainCheckDefinition,
    is_valid: bool,
) -> Result<String> {
    let catalog = ddl.catalog();
    let (on, role) = (catalog.value_relation(domain), ExpressionRole::Check);
    let (_, condition) = ddl.binder(&catalog).define_expression(&check.condition, &on, role)?;
    let name = check.name.clone().unwrap_or_else(|| {
        let (mut name, mut number) = (joined(domain.name(), "", "check"), 0);
        while place_of(domain, &name).is_ok() {
            number += 1;
            name = joined(domain.name(), "", &format!("check{number}"));
        }
        name
    });
    check_is_free(domain, &name)?;
    domain.checks.push(DomainCheck { name: name.clone(), condition, is_valid, comment: None });
    domain.checks.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(name)
}

fn validate_check(ddl: &DdlContext, mut domain: NamedType, name: &str) -> Result<()> {
    let (catalog, place) = (ddl.catalog(), place_of(&domain, name)?);
    let (on, check) = (catalog.value_relation(&domain), &mut domain.checks[place]);
    check.is_valid = true;
    let condition =
        ddl.binder(&catalog).bind_expression(&check.condition, &on, ExpressionRole::Check)?;
    let test =
        |value: &Datum| holds_unless_false(&condition, std::slice::from_ref(value), &*ddl.env);
    stage_validated(ddl, domain, &test, |subject| {
        sql_error!(CheckViolation, "{subject} contains values that violate the new constraint")
    })
}

/// Stages a domain that has a new constraint, and applies `test` to all its stored values.
/// `violation` makes the error from the description of a column.
fn stage_validated(
    ddl: &DdlContext,
    domain: NamedType,
    test: &dyn Fn(&Datum) -> Result<bool>,
    violation: fn(String) -> Error,
) -> Result<()> {
    let id = domain.id();
    for table in stage_revision(ddl, domain)? {
        for (place, column) in table.columns.iter().enumerate().filter(|(_, it)| it.holds(id)) {
            if !all_rows_satisfy(ddl, &table, |row| passes(&row[place], column.ty, id, test))? {
                let subject = format!("column \"{}\" of table \"{}\"", column.name, table.name);
                return Err(violation(subject).with_column(&table.name, &column.name));
            }
        }
    }
    Ok(())
}

/// Applies `test` to each value of `domain` within a value of type `ty`.
fn passes(
    value: &Datum,
    ty: DataType,
    domain: TypeId,
    test: &dyn Fn(&Datum) -> Result<bool>,
) -> Result<bool> {
    match (ty, value) {
        (DataType::User(user), _) if user.id == domain => test(value),
        (DataType::User(user), _) if let Some((base, _)) = user.over() => {
            passes(value, base, domain, test)
        }
        (DataType::Array(element), Datum::Array(array)) => {
            let mut items = array.items.iter();
            items.try_fold(true, |all, item| Ok(all && passes(item, *element, domain, test)?))
        }
        _ => Ok(true),
    }
}

fn place_of(domain: &NamedType, name: &str) -> Result<usize> {
    domain.checks.iter().position(|check| check.name == name).ok_or_else(|| {
        let domain = domain.name();
        sql_error!(UndefinedObject, "constraint \"{name}\" of domain \"{domain}\" does not exist")
    })
}

fn check_is_free(domain: &NamedType, name: &str) -> Result<()> {
    if place_of(domain, name).is_ok() {
        let domain = domain.name();
        bail!(DuplicateObject, "constraint \"{name}\" for domain \"{domain}\" already exists");
    }
    Ok(())
}
