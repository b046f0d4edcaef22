//! CREATE, ALTER and DROP DATABASE, as far as they change the catalog. The frontend deals with the
//! sessions that are in the way.

use std::sync::Arc;

use super::DdlContext;
use super::owner::new_owner;
use crate::catalog::{
    CatalogChange, Database, DatabaseId, DatabaseSetting, EntryId, RelationKind, RoleId, SchemaId,
};
use crate::error::{Error, Result, bail, refuse, sql_error};
use crate::parser::{DatabaseAction, DatabaseStatement, NamedOption, RoleName};
use crate::types::parse_bool;

/// PostgreSQL's empty databases. They do not exist here, but can be named as templates.
const TEMPLATES: [&str; 2] = ["template0", "template1"];

/// `ctype` is the server's `lc_ctype`, which all of its databases share.
pub fn create_database(
    ddl: &DdlContext,
    name: &str,
    options: &[NamedOption],
    ctype: &str,
) -> Result<()> {
    let mut database = Database::new(DatabaseId(ddl.host.new_id()?), name);
    database.access.owner = ddl.roles.current;
    let has_own = |name| options.iter().any(|it| it.name == name && it.value.is_some());
    for option in options {
        match (option.name.as_str(), option.value.as_deref()) {
            ("owner", Some(owner)) => {
                database.access.owner = new_owner(ddl, &RoleName::Named(owner.into()))?;
            }
            ("template", Some(template)) => check_template(ddl, template)?,
            ("encoding", Some(encoding)) => check_encoding(encoding)?,
            ("lc_collate", Some(locale)) => check_collation(locale)?,
            ("lc_ctype", Some(locale)) => check_ctype(locale, ctype)?,
            ("locale", Some(locale)) => {
                if !has_own("lc_collate") {
                    check_collation(locale)?;
                }
                if !has_own("lc_ctype") {
                    check_ctype(locale, ctype)?;
                }
            }
            ("locale_provider", Some(provider)) => match &*provider.to_ascii_lowercase() {
                "libc" => {}
                other => {
                    refuse(other == "icu", "the locale provider ICU")?;
                    bail!(InvalidObjectDefinition, "unrecognized locale provider: {provider}");
                }
            },
            ("tablespace", Some(space)) if space != "pg_default" => {
                bail!(UndefinedObject, "tablespace \"{space}\" does not exist")
            }
            // Both strategies give the same empty database.
            ("strategy", Some(it)) if !matches!(&*it.to_lowercase(), "wal_log" | "file_copy") => {
                bail!(InvalidParameterValue, "invalid create database strategy \"{it}\"")
            }
            (name @ ("icu_locale" | "collation_version" | "oid"), value) => {
                refuse(value.is_some(), &format!("{} for a database", name.to_uppercase()))?;
            }
            (
                "owner" | "template" | "encoding" | "lc_collate" | "lc_ctype" | "locale"
                | "locale_provider" | "tablespace" | "strategy",
                _,
            ) => {}
            _ => set_option(&mut database, option)?,
        }
    }
    check_may_create(ddl, "create")?;
    claim_database_name(ddl, name)?;
    ddl.stage(database.public_schema(SchemaId(ddl.host.new_id()?)));
    ddl.stage(database);
    Ok(())
}

/// Drops the database from which `ddl` sees the catalog, with all that is in it.
pub fn drop_current_database(ddl: &DdlContext) -> Result<()> {
    let catalog = ddl.catalog();
    let database = catalog.database();
    for entry in catalog.contents(|id| id == database.id) {
        match entry {
            // The meta coprocessor removes these with their relations, and ages the history out.
            EntryId::Job(_) | EntryId::EndedJob(_) | EntryId::Fragment(_) | EntryId::Mapping(_) => {
                continue;
            }
            EntryId::Relation(id) => {
                let relation = ddl.relation(id)?;
                if matches!(relation.kind, RelationKind::Internal(_)) {
                    continue;
                }
                ddl.lock_exclusively(&relation)?;
            }
            // A source that appeared since the caller's check still has its slot to remove.
            EntryId::Source(_) => bail!(ObjectInUse, "database \"{}\" has a source", database.name),
            _ => {}
        }
        ddl.stage(CatalogChange::Delete(entry));
    }
    ddl.stage(CatalogChange::Delete(EntryId::Database(database.id)));
    Ok(())
}

pub fn alter_database(ddl: &DdlContext, statement: &DatabaseStatement) -> Result<()> {
    let DatabaseStatement { name, action } = statement;
    let catalog = ddl.catalog();
    let mut database = match catalog.database_named(name) {
        Ok(database) => Database::clone(database),
        // A dump may have a comment on the database that it was taken from.
        Err(missing) if matches!(action, DatabaseAction::Comment(_)) => {
            ddl.notice(sql_error!(Warning, "{missing}"));
            return Ok(());
        }
        Err(missing) => return Err(missing),
    };
    ddl.with_authority(|user| user.owned_database(name))?;
    let is_current = database.id == catalog.database().id;
    match action {
        DatabaseAction::Rename(name) => {
            check_may_create(ddl, "rename")?;
            claim_database_name(ddl, name)?;
            if is_current {
                bail!(FeatureNotSupported, "current database cannot be renamed");
            }
            database.name.clone_from(name);
        }
        DatabaseAction::OwnerTo(role) => {
            let owner = new_owner(ddl, role)?;
            if owner != database.access.owner {
                check_may_create(ddl, "change owner of")?;
                database.access.set_owner(owner);
            }
        }
        DatabaseAction::Options(options) => {
            options.iter().try_for_each(|option| set_option(&mut database, option))?;
            if is_current && !database.allows_connections {
                bail!(InvalidParameterValue, "cannot disallow connections for current database");
            }
        }
        DatabaseAction::Set { name, values } => {
            return change_setting(ddl, &statement.name, None, Some((name, values)));
        }
        DatabaseAction::ResetAll => return change_setting(ddl, name, None, None),
        DatabaseAction::Comment(text) => database.comment.clone_from(text),
        DatabaseAction::Create(_) | DatabaseAction::Drop { .. } => {
            return Err(Error::internal("this statement needs a transaction of its own"));
        }
    }
    ddl.stage(database);
    Ok(())
}

/// Changes what the sessions of one role, or of all, start with in a database. Without an
/// assignment it resets all of those settings.
pub fn change_setting(
    ddl: &DdlContext,
    database: &str,
    role: Option<RoleId>,
    assignment: Option<(&String, &Vec<String>)>,
) -> Result<()> {
    let mut database = Arc::unwrap_or_clone(ddl.catalog().database_named(database)?.clone());
    let is_superuser = ddl.with_authority(|user| user.is_superuser);
    let is_locked = |name: &str| !is_superuser && ddl.host.is_privileged_setting(name);
    match assignment {
        Some((name, _)) if is_locked(name) => {
            bail!(InsufficientPrivilege, "permission denied to set parameter \"{name}\"");
        }
        Some((name, values)) => {
            let (name, text) = ddl.host.role_setting(name, values)?;
            database.settings.retain(|held| held.role != role || held.name != name);
            database.settings.extend(text.map(|text| DatabaseSetting { role, name, text }));
        }
        None => database.settings.retain(|held| held.role != role || is_locked(&held.name)),
    }
    ddl.stage(database);
    Ok(())
}

/// Applies one of the options that CREATE and ALTER share.
fn set_option(database: &mut Database, NamedOption { name, value }: &NamedOption) -> Result<()> {
    let switch = |default| {
        let is_on = value.as_deref().map_or(Some(default), parse_bool);
        is_on.ok_or_else(|| sql_error!(SyntaxError, "{name} requires a Boolean value"))
    };
    match name.as_str() {
        "is_template" => database.is_template = switch(false)?,
        "allow_connections" => database.allows_connections = switch(true)?,
        "connection_limit" => match value.as_deref().map_or(Ok(-1), str::parse::<i32>) {
            Ok(limit @ -1..) => database.connection_limit = u32::try_from(limit).ok(),
            Ok(limit) => bail!(InvalidParameterValue, "invalid connection limit: {limit}"),
            Err(_) => bail!(SyntaxError, "{name} requires an integer value"),
        },
        _ => bail!(SyntaxError, "option \"{name}\" not recognized"),
    }
    Ok(())
}

fn check_may_create(ddl: &DdlContext, action: &str) -> Result<()> {
    if !ddl.with_authority(|user| user.creates_databases()) {
        bail!(InsufficientPrivilege, "permission denied to {action} database");
    }
    Ok(())
}

fn claim_database_name(ddl: &DdlContext, name: &str) -> Result<()> {
    let is_taken = TEMPLATES.contains(&name) || ddl.catalog().database_named(name).is_ok();
    if is_taken { Err(Database::duplicate(name)) } else { Ok(()) }
}

fn check_template(ddl: &DdlContext, template: &str) -> Result<()> {
    if TEMPLATES.contains(&template) {
        return Ok(());
    }
    if ddl.catalog().database_named(template).is_err() {
        bail!(InvalidCatalogName, "template database \"{template}\" does not exist");
    }
    let error = Error::unsupported("a TEMPLATE other than template0 and template1");
    Err(error.with_hint("Create an empty database, and restore a dump into it."))
}

/// The names of encodings and locales are compared without their case and punctuation.
fn plain(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase()
}

fn check_encoding(encoding: &str) -> Result<()> {
    let is_utf8 = matches!(&*plain(encoding), "utf8" | "unicode" | "6");
    refuse(!is_utf8, &format!("a database encoding other than UTF8, such as \"{encoding}\","))
}

/// These locales all order text by its bytes.
fn check_collation(locale: &str) -> Result<()> {
    if matches!(&*plain(locale), "c" | "posix" | "cutf8") {
        return Ok(());
    }
    let error = Error::unsupported(format!("the collation \"{locale}\""));
    Err(error.with_hint("Leave the locale out. Text is ordered as in \"C\"."))
}

fn check_ctype(locale: &str, own: &str) -> Result<()> {
    if plain(locale).replace("posix", "c") == plain(own) {
        return Ok(());
    }
    let error = Error::unsupported(format!("a database with its own LC_CTYPE, \"{locale}\","));
    Err(error
        .with_hint(format!("Leave the locale out. All databases have the server's, \"{own}\".")))
}
