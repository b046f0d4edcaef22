//! The bodies of `has_table_privilege` and its kin. An unknown name is an error, and an unknown OID
//! gives NULL.

use super::object_id;
use super::pg_catalog::procedures;
use crate::binder::BindContext;
use crate::catalog::{
    Authority, Catalog, DatabaseId, FunctionId, ObjectClass, Privileges, Relation, RoleId,
    SchemaId, Securable,
};
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::PrivilegeTarget;
use crate::plan::{ColumnId, RelationId};
use crate::types::{Datum, RegKind};

/// One privilege in capitals, and whether the question is about passing it on.
type Question = (String, bool);

/// Answers for the role that `args` begins with, or for `current_role` if `args` names none.
pub fn inquire(
    binder: &BindContext,
    current_role: RoleId,
    target: PrivilegeTarget,
    args: &[Datum],
) -> Result<Option<bool>> {
    let catalog = binder.catalog;
    let subject_length = if target == PrivilegeTarget::Column { 2 } else { 1 };
    let (role, [object, column @ .., Datum::Text(list)]) =
        args.split_at(args.len().saturating_sub(subject_length + 1))
    else {
        return Err(Error::internal(format!("wrong arguments for an inquiry about a {target:?}")));
    };
    let user = catalog.authority(match role.first() {
        Some(Datum::Text(name)) if name == "public" && target != PrivilegeTarget::Role => {
            RoleId::PUBLIC
        }
        Some(role) => role_id(catalog, role)?,
        None => current_role,
    });
    let questions: Vec<_> = list.split(',').map(question).collect();
    let id = |kind| match object {
        Datum::Text(name) => object_id(binder, kind, name),
        id => Ok(oid(id)),
    };
    let on_relation = |known: fn(&Relation) -> Result<Privileges>| match catalog
        .relation(RelationId(id(RegKind::Class)?))
    {
        Some(relation) if has_column(relation, column.first())? => {
            has(&user, (&**relation).into(), known(relation)?, &questions)
        }
        _ => Ok(None),
    };
    match target {
        PrivilegeTarget::Role => has_role(&user, role_id(catalog, object)?, &questions).map(Some),
        PrivilegeTarget::Function
            if let Some(function) = catalog.function(FunctionId(id(RegKind::Procedure)?)) =>
        {
            has(&user, (&**function).into(), Privileges::EXECUTE, &questions)
        }
        PrivilegeTarget::Function => {
            let answer = is_everyones(&user, "EXECUTE", &questions)?;
            Ok(procedures::find(id(RegKind::Procedure)?).map(|_| answer))
        }
        PrivilegeTarget::Type => {
            let answer = is_everyones(&user, "USAGE", &questions)?;
            Ok(catalog.data_type(id(RegKind::Type)?).map(|_| answer))
        }
        PrivilegeTarget::Database => {
            let database = match object {
                Datum::Text(name) => Some(catalog.database_named(name)?),
                id => catalog.database_with_id(DatabaseId(oid(id))),
            };
            let known = ObjectClass::Database.privileges();
            database.map_or(Ok(None), |it| has(&user, (&**it).into(), known, &questions))
        }
        PrivilegeTarget::Schema => {
            let schema = match object {
                Datum::Text(name) => Some(catalog.schema_named(name).ok_or_else(|| {
                    sql_error!(InvalidSchemaName, "schema \"{name}\" does not exist")
                })?),
                id => catalog.schema(SchemaId(oid(id))),
            };
            let known = ObjectClass::Schema.privileges();
            schema.map_or(Ok(None), |schema| has(&user, (&**schema).into(), known, &questions))
        }
        PrivilegeTarget::Table => on_relation(|_| Ok(ObjectClass::Table.privileges())),
        PrivilegeTarget::Sequence => on_relation(sequence_privileges),
        // A column has the privileges of its table, but only these four apply to columns.
        PrivilegeTarget::Column | PrivilegeTarget::AnyColumn => on_relation(|_| {
            Ok(Privileges::SELECT
                | Privileges::INSERT
                | Privileges::UPDATE
                | Privileges::REFERENCES)
        }),
    }
}

fn oid(value: &Datum) -> u32 {
    value.as_i64().map_or(0, |oid| oid as u32)
}

fn role_id(catalog: &Catalog, role: &Datum) -> Result<RoleId> {
    let Datum::Text(name) = role else { return Ok(RoleId(oid(role))) };
    let missing = || sql_error!(UndefinedObject, "role \"{name}\" does not exist");
    catalog.role_named(name).map(|role| role.id).ok_or_else(missing)
}

fn question(text: &str) -> Question {
    let text = text.trim().to_ascii_uppercase();
    let options = [" WITH GRANT OPTION", " WITH ADMIN OPTION"];
    match options.iter().find_map(|option| text.strip_suffix(option)) {
        Some(privilege) => (privilege.to_owned(), true),
        None => (text, false),
    }
}

/// Whether any of the answers is yes. `answer` gives None for a privilege that it does not know.
fn any(questions: &[Question], answer: impl Fn(&str, bool) -> Option<bool>) -> Result<bool> {
    questions.iter().try_fold(false, |so_far, (name, passes_on)| {
        let unknown =
            || sql_error!(InvalidParameterValue, "unrecognized privilege type: \"{name}\"");
        Ok(answer(name, *passes_on).ok_or_else(unknown)? || so_far)
    })
}

fn has(
    user: &Authority,
    object: Securable,
    known: Privileges,
    questions: &[Question],
) -> Result<Option<bool>> {
    let answer = |name: &str, passes_on| {
        let wanted = Privileges::named(name).filter(|wanted| known.overlaps(*wanted))?;
        let held = if passes_on { user.grantable(object) } else { user.privileges(object) };
        Some(user.is_superuser || held.overlaps(wanted))
    };
    any(questions, answer).map(Some)
}

fn has_role(user: &Authority, role: RoleId, questions: &[Question]) -> Result<bool> {
    any(questions, |name, passes_on| match name {
        "USAGE" | "MEMBER" if passes_on => Some(user.is_admin_of(role)),
        "USAGE" => Some(user.acts_as(role)),
        "MEMBER" => Some(user.is_member_of(role)),
        _ => None,
    })
}

/// Answers for a built-in function or for a type, which everyone may use.
fn is_everyones(user: &Authority, privilege: &str, questions: &[Question]) -> Result<bool> {
    any(questions, |name, passes_on| (name == privilege).then_some(!passes_on || user.is_superuser))
}

fn sequence_privileges(relation: &Relation) -> Result<Privileges> {
    match Securable::from(relation).class {
        class @ ObjectClass::Sequence => Ok(class.privileges()),
        _ => bail!(WrongObjectType, "\"{}\" is not a sequence", relation.name),
    }
}

fn has_column(relation: &Relation, column: Option<&Datum>) -> Result<bool> {
    match column {
        Some(Datum::Text(name)) if relation.column_named(name).is_none() => {
            let relation = &relation.name;
            bail!(UndefinedColumn, "column \"{name}\" of relation \"{relation}\" does not exist")
        }
        Some(Datum::Int2(number)) => {
            let place = u16::try_from(i32::from(*number) - 1);
            Ok(place.is_ok_and(|place| relation.column(ColumnId(place)).is_some()))
        }
        _ => Ok(true),
    }
}
