//! The publication, which says whose changes the slot sends.
//!
//! It lists tables one by one, and is never FOR ALL TABLES. Once a table without a replica identity
//! is published, the upstream refuses every UPDATE and DELETE on it.

use super::Description;
use super::describe::oid_array;
use super::handle::Handle;
use super::options::Config;
use super::server::Server;
use crate::error::{Error, Result, SqlState, sql_error};
use crate::remote::Connection;
use crate::types::{quote_identifier, quote_literal};

pub async fn exists(connection: &mut Connection, config: &Config) -> Result<bool> {
    let sql = format!(
        "SELECT FROM pg_publication WHERE pubname = {}",
        quote_literal(&config.publication)
    );
    Ok(!connection.query(&sql).await?.is_empty())
}

/// This must precede the slot, which looks the publication up as of each change that it decodes.
pub async fn create(connection: &mut Connection, config: &Config, server: &Server) -> Result<()> {
    let generated = match server.can_publish_generated_columns() {
        true => ", publish_generated_columns = stored",
        false => "",
    };
    let name = quote_identifier(&config.publication);
    let sql =
        format!("CREATE PUBLICATION {name} WITH (publish_via_partition_root = true{generated})");
    if !config.may_publish {
        let error =
            sql_error!(UndefinedObject, "publication {name} does not exist on the upstream");
        return Err(error.with_hint(format!("Run {sql} there, and add the tables to it.")));
    }
    let (role, database) =
        (quote_identifier(&config.address.user), quote_identifier(config.address.database()));
    let remedy = format!(
        "Run GRANT CREATE ON DATABASE {database} TO {role} on the upstream, or create a \
         publication there and give it as publication.name."
    );
    connection.query(&sql).await.map(drop).map_err(|error| if_denied(error, remedy))
}

pub async fn remove(connection: &mut Connection, config: &Config) -> Result<()> {
    let sql = format!("DROP PUBLICATION IF EXISTS {}", quote_identifier(&config.publication));
    connection.query(&sql).await.map(drop)
}

/// Adds a table that has been checked.
pub async fn add(connection: &mut Connection, config: &Config, table: &Description) -> Result<()> {
    let (publication, name) = (quote_identifier(&config.publication), table.shape.sql_name());
    let sql = format!("ALTER PUBLICATION {publication} ADD TABLE ONLY {name}");
    let remedy = format!(
        "Only a role that owns both the table and the publication can add the one to the other. \
         Make {} a member of the owner's role, or have the owner run {sql}.",
        table.role
    );
    match connection.query(&sql).await {
        Err(error) if error.state != SqlState::DuplicateObject => Err(if_denied(error, remedy)),
        _ => Ok(()),
    }
}

/// Removes the tables that Freshet has published and no longer follows. One of them may have
/// stopped because it lost its replica identity, and then cannot be updated while it is published.
/// The caller holds [`Handle::statement_lock`].
pub async fn tidy(connection: &mut Connection, config: &Config, handle: &Handle) -> Result<()> {
    let source = handle.source()?;
    let catalog = handle.services.catalog();
    let followed = catalog.tables_of(handle.id).filter(|(_, origin)| origin.stop().is_none());
    let sql = format!(
        "SELECT prrelid::regclass
         FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
         WHERE p.pubname = {} AND prrelid <> ALL ({}) AND ({} OR prrelid = ANY ({}))",
        quote_literal(&config.publication),
        oid_array(followed.map(|(_, origin)| origin.shape.oid)),
        source.owns_publication,
        oid_array(source.added_tables.iter().copied())
    );
    for table in connection.query_texts(&sql).await? {
        let publication = quote_identifier(&config.publication);
        connection
            .query(&format!("ALTER PUBLICATION {publication} DROP TABLE ONLY {table}"))
            .await?;
    }
    Ok(())
}

/// Like [`tidy`], for a source's own tasks. It leaves the work for later if a statement is running.
pub async fn tidy_when_free(connection: &mut Connection, config: &Config, handle: &Handle) {
    if let Ok(_lock) = handle.statement_lock.try_lock()
        && let Err(error) = tidy(connection, config, handle).await
    {
        tracing::warn!("cannot remove tables from publication \"{}\": {error}", config.publication);
    }
}

fn if_denied(error: Error, remedy: String) -> Error {
    if error.state == SqlState::InsufficientPrivilege { error.with_hint(remedy) } else { error }
}
