//! CREATE, ALTER, DROP and COMMENT ON EXTENSION.

use super::DdlContext;
use super::authorize::require_on_schema;
use super::drop::{Removal, remove_relations};
use super::names::{existing_schema, is_built_in};
use super::types::place_citext;
use crate::catalog::{Extension, ExtensionId, InstalledExtension, Privileges, SchemaId};
use crate::error::{Error, Result, bail, sql_error};
use crate::parser::ExtensionStatement;
use crate::system::OWN_EXTENSION;

pub fn execute(ddl: &DdlContext, statement: &ExtensionStatement) -> Result<()> {
    match statement {
        ExtensionStatement::Create { name, if_not_exists, schema, version } => {
            if name == OWN_EXTENSION || find(ddl, name).is_some() {
                let taken = format!("extension \"{name}\" already exists");
                if !if_not_exists {
                    bail!(DuplicateObject, "{taken}");
                }
                ddl.notice(sql_error!(DuplicateObject, "{taken}, skipping"));
                return Ok(());
            }
            create(ddl, available(name)?, schema.as_deref(), version.as_deref())
        }
        ExtensionStatement::SetSchema { name, schema } => {
            let installed = owned(ddl, name)?;
            let schema = existing_schema(ddl, schema)?.id;
            require_on_schema(ddl, schema, Privileges::CREATE)?;
            if schema != installed.schema && !installed.extension.is_relocatable() {
                bail!(FeatureNotSupported, "extension \"{name}\" does not support SET SCHEMA");
            }
            check_home(ddl, installed.extension, schema)?;
            place_types(ddl, installed.extension, schema)?;
            ddl.stage(InstalledExtension { schema, ..installed });
            Ok(())
        }
        ExtensionStatement::Update { name, version } => {
            update(ddl, owned(ddl, name)?, version.as_deref())
        }
        ExtensionStatement::Drop { names, if_exists, cascade } => {
            let mut removal = Removal::default();
            for name in names {
                if name != OWN_EXTENSION && find(ddl, name).is_none() {
                    ddl.skip_if(*if_exists, no_extension(name))?;
                    continue;
                }
                removal.types.extensions.push((owned(ddl, name)?.extension, None));
                removal.subjects.push(format!("extension {name}"));
            }
            remove_relations(ddl, removal, *cascade)
        }
        ExtensionStatement::Comment { name, text } => {
            ddl.stage(InstalledExtension { comment: text.clone(), ..owned(ddl, name)? });
            Ok(())
        }
    }
}

fn create(
    ddl: &DdlContext,
    extension: Extension,
    schema: Option<&str>,
    version: Option<&str>,
) -> Result<()> {
    let (name, version) = (extension.name(), version.unwrap_or(extension.default_version()));
    if !extension.versions().contains(&version) {
        bail!(
            InvalidParameterValue,
            "extension \"{name}\" has no installation script nor update path for version \
             \"{version}\""
        );
    }
    let schema = match (schema, ddl.creation_schema) {
        (Some(schema), _) => existing_schema(ddl, schema)?.id,
        (None, _) if !extension.is_relocatable() => SchemaId::PG_CATALOG,
        (None, Some(schema)) => schema,
        (None, None) => bail!(InvalidSchemaName, "no schema has been selected to create in"),
    };
    check_home(ddl, extension, schema)?;
    let is_allowed = ddl.with_authority(|user| match extension.is_trusted() {
        true => user.require(user.catalog.database(), Privileges::CREATE).is_ok(),
        false => user.is_superuser,
    });
    if !is_allowed {
        let error =
            sql_error!(InsufficientPrivilege, "permission denied to create extension \"{name}\"");
        return Err(error.with_hint(match extension.is_trusted() {
            true => "You need the CREATE privilege on the database.",
            false => "You need to be a superuser.",
        }));
    }
    ddl.stage(InstalledExtension {
        database: ddl.database(),
        id: ExtensionId(ddl.host.new_id()?),
        extension,
        schema,
        owner: ddl.roles.current,
        version: version.to_owned(),
        comment: Some(extension.summary().to_owned()),
    });
    place_types(ddl, extension, schema)
}

fn place_types(ddl: &DdlContext, extension: Extension, schema: SchemaId) -> Result<()> {
    if extension == Extension::Citext { place_citext(ddl, schema) } else { Ok(()) }
}

fn update(ddl: &DdlContext, installed: InstalledExtension, version: Option<&str>) -> Result<()> {
    let (extension, old) = (installed.extension, installed.version.as_str());
    let (name, new) = (extension.name(), version.unwrap_or(extension.default_version()));
    if new == old {
        ddl.notice(sql_error!(
            SuccessfulCompletion,
            "version \"{new}\" of extension \"{name}\" is already installed"
        ));
        return Ok(());
    }
    if !extension.versions().iter().skip_while(|it| **it != old).any(|it| *it == new) {
        bail!(
            InvalidParameterValue,
            "extension \"{name}\" has no update path from version \"{old}\" to version \"{new}\""
        );
    }
    ddl.stage(InstalledExtension { version: new.to_owned(), ..installed });
    Ok(())
}

/// Checks that a schema can hold the extension.
fn check_home(ddl: &DdlContext, extension: Extension, schema: SchemaId) -> Result<()> {
    let name = extension.name();
    if schema == SchemaId::PG_CATALOG {
        Ok(())
    } else if !extension.is_relocatable() {
        bail!(
            FeatureNotSupported,
            "extension \"{name}\" must be installed in schema \"pg_catalog\""
        )
    } else if is_built_in(schema) || ddl.catalog().is_temporary(schema) {
        Err(Error::unsupported("an extension in a system schema or a temporary one"))
    } else {
        Ok(())
    }
}

fn available(name: &str) -> Result<Extension> {
    Extension::named(name).ok_or_else(|| {
        let all = Extension::ALL.map(Extension::name).join(", ");
        sql_error!(FeatureNotSupported, "extension \"{name}\" is not available")
            .with_hint(format!("Freshet has these extensions: {all}."))
    })
}

fn find(ddl: &DdlContext, name: &str) -> Option<InstalledExtension> {
    ddl.catalog().extension(Extension::named(name)?).map(|it| InstalledExtension::clone(it))
}

fn owned(ddl: &DdlContext, name: &str) -> Result<InstalledExtension> {
    if name == OWN_EXTENSION {
        bail!(InsufficientPrivilege, "permission denied: \"{name}\" is a system extension");
    }
    let installed = find(ddl, name).ok_or_else(|| no_extension(name))?;
    if !ddl.with_authority(|user| user.acts_as(installed.owner)) {
        bail!(InsufficientPrivilege, "must be owner of extension {name}");
    }
    Ok(installed)
}

fn no_extension(name: &str) -> Error {
    sql_error!(UndefinedObject, "extension \"{name}\" does not exist")
}
