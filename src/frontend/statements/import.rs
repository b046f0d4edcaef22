//! IMPORT FOREIGN SCHEMA. Each table, view and index is created in a transaction of its own, so
//! that one which cannot be is skipped, and the rest go on.

use foldhash::HashSet;

use super::sources::{await_jobs, discard};
use crate::catalog::{JobOptions, Origin, SchemaId, SourceId};
use crate::ddl::{self, DdlContext, DdlOutcome, TypeHome};
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::frontend::definer::Definer;
use crate::parser::Import;
use crate::plan::RelationId;
use crate::source::{Listed, ListedIndex, LocalType, SourceLink, may_pass};
use crate::types::{quote_identifier, quote_literal};

struct Importer<'a> {
    /// It looks names up in the local schema alone, and starts every job in the background.
    definer: Definer<'a>,
    statement: &'a Import,
    source: SourceId,
    schema: SchemaId,
    /// The OIDs of the upstream schema's relations that have no counterpart here.
    lacking: HashSet<u32>,
    jobs: Vec<RelationId>,
}

pub fn run(definer: &Definer, statement: &Import) -> Result<()> {
    let catalog = definer.catalog();
    let source = catalog.source_named(&statement.source)?.id;
    let Some(schema) = catalog.schema_named(&statement.local_schema).map(|it| it.id) else {
        bail!(InvalidSchemaName, "schema \"{}\" does not exist", statement.local_schema);
    };
    let mut link = definer.frontend.sources.link(source, definer.wait)?;
    link.check_is_running()?;
    let listed = link.list_schema(&statement.upstream_schema)?;
    for name in
        statement.limit_to.iter().flatten().filter(|name| listed.iter().all(|it| it.name != **name))
    {
        (definer.wait.notify)(sql_error!(
            SuccessfulCompletion,
            "the upstream schema has no relation \"{name}\""
        ));
    }
    let in_schema = Definer {
        search_path: vec![SchemaId::PG_CATALOG, schema],
        creation_schema: Some(schema),
        job_options: JobOptions { is_background: true, ..definer.job_options },
        ..definer.clone()
    };
    let (lacking, jobs) = Default::default();
    let mut importer = Importer { definer: in_schema, statement, source, schema, lacking, jobs };
    let imported =
        listed.iter().try_for_each(|relation| importer.import(relation, &listed, &mut link));
    link.tidy();
    drop(link);
    imported?;
    for (job, error) in await_jobs(definer, &importer.jobs)? {
        let name = definer.catalog().ended_job(job).map(|it| it.name.clone());
        importer.skip(&format!("\"{}\"", name.unwrap_or_default()), error)?;
        discard(definer, job)?;
    }
    Ok(())
}

impl Importer<'_> {
    fn import(&mut self, relation: &Listed, all: &[Listed], link: &mut SourceLink) -> Result<()> {
        let Import { limit_to, except, has_views, .. } = self.statement;
        let is_wanted = match limit_to {
            Some(names) => names.contains(&relation.name),
            None => !relation.is_partition && !except.contains(&relation.name),
        };
        let mut is_created = false;
        if is_wanted && (*has_views || relation.query.is_none()) {
            let created = match &relation.query {
                Some(query) => self.create_view(relation, query, all),
                None => self.create_table(relation, link),
            };
            is_created = created.is_ok();
            created.or_else(|error| {
                self.skip(&format!("{} \"{}\"", relation.noun(), relation.name), error)
            })?;
        }
        if !is_created && !self.is_here(relation) {
            self.lacking.insert(relation.oid);
        }
        for index in relation.indexes.iter().filter(|_| is_created && *has_views) {
            self.create_index(relation, index)
                .or_else(|error| self.skip(&format!("index \"{}\"", index.name), error))?;
        }
        Ok(())
    }

    /// Tells whether an earlier statement has created the relation. A local table that merely has
    /// its name does not count, because a view would then show other rows than the upstream's does.
    fn is_here(&self, relation: &Listed) -> bool {
        let catalog = self.definer.catalog();
        catalog.relation_named(self.schema, &relation.name).is_some_and(|local| {
            match local.origin() {
                Some(origin) => origin.source == self.source && origin.shape.oid == relation.oid,
                None => local.query().is_some() && relation.query.is_some(),
            }
        })
    }

    fn create_table(&mut self, table: &Listed, link: &mut SourceLink) -> Result<()> {
        let name = [table.name.clone()];
        self.definer
            .run("", |ddl| ddl::is_name_free(ddl, &name, false).map(|_| DdlOutcome::Done))?;
        let upstream = link.publish(table.oid)?;
        let text = format!(
            "CREATE TABLE {} (*) FROM {} TABLE {}",
            quote_identifier(&table.name),
            quote_identifier(&self.statement.source),
            quote_literal(&upstream.shape.sql_name())
        );
        self.definer.run(&text, |ddl| {
            ddl::create_followed_table(ddl, &name, None, (self.source, &upstream))
                .map(|_| DdlOutcome::Done)
        })?;
        self.note_job(&table.name);
        Ok(())
    }

    fn create_view(&mut self, view: &Listed, query: &str, all: &[Listed]) -> Result<()> {
        if let Some(input) =
            all.iter().find(|it| view.inputs.contains(&it.oid) && self.lacking.contains(&it.oid))
        {
            bail!(
                UndefinedTable,
                "it reads {} \"{}\", which was not imported",
                input.noun(),
                input.name
            );
        }
        let home = TypeHome { upstream: &self.statement.upstream_schema, local: self.schema };
        for ty in &view.types {
            self.definer
                .run("", |ddl| ddl::import_type(ddl, ty, home).map(|()| DdlOutcome::Done))?;
        }
        let (kind, query) = (view.noun().to_uppercase(), query.trim().trim_end_matches(';'));
        let sql = format!("CREATE {kind} {} AS {query}", quote_identifier(&view.name));
        self.definer.run(&sql, |ddl| {
            let outcome = ddl::execute_sql(ddl, &sql)?;
            self.check_inputs(ddl, view).map(|()| outcome)
        })?;
        self.note_job(&view.name);
        Ok(())
    }

    /// Checks that the names in a view that has just been staged lead to the upstream's own tables,
    /// and says where its results may differ.
    fn check_inputs(&self, ddl: &DdlContext, view: &Listed) -> Result<()> {
        let catalog = ddl.host.catalog();
        let query = catalog.relation_named(self.schema, &view.name).and_then(|it| it.query());
        for resolved in query.into_iter().flat_map(|query| &query.resolved_names) {
            let Some(input) = catalog.relation(resolved.relation).filter(|it| it.query().is_none())
            else {
                continue;
            };
            let is_the_same =
                |it: &&Origin| it.source == self.source && view.inputs.contains(&it.shape.oid);
            let Some(origin) = input.origin().filter(is_the_same) else {
                bail!(UndefinedTable, "it reads \"{}\", which is another table here", input.name);
            };
            let used = origin.columns.iter().filter(|column| resolved.used.contains(&column.local));
            let used = used.filter_map(|it| {
                let (local, column) =
                    (&input.columns[usize::from(it.local.0)], origin.shape.column(it.number)?);
                (LocalType::beneath(local, &column.base) == LocalType::Unknown).then_some(column)
            });
            for column in used {
                (ddl.notify)(sql_error!(
                    Warning,
                    "{} \"{}\" compares and sorts column \"{}\" as text, not as {}",
                    view.noun(),
                    view.name,
                    column.name,
                    column.base.name
                ));
            }
        }
        Ok(())
    }

    /// The upstream enforces uniqueness, so the index is unique here only if that comes for free.
    fn create_index(&mut self, on: &Listed, index: &ListedIndex) -> Result<()> {
        if !index.is_usable {
            bail!(
                FeatureNotSupported,
                "reads use only B-tree indexes on plain columns and over all rows"
            );
        }
        let catalog = self.definer.catalog();
        let key = catalog.relation_named(self.schema, &on.name).and_then(|table| {
            let key =
                table.origin()?.key.iter().map(|column| &table.columns[usize::from(column.0)].name);
            Some(key.cloned().collect::<Vec<_>>())
        });
        if key.as_ref() == Some(&index.columns) {
            return Ok(());
        }
        let columns: Vec<_> = index.columns.iter().map(|column| quote_identifier(column)).collect();
        let (name, on) = (quote_identifier(&index.name), quote_identifier(&on.name));
        let rest = format!("INDEX {name} ON {on} ({})", columns.join(", "));
        if index.is_unique
            && key.is_none()
            && self.define(&index.name, &format!("CREATE UNIQUE {rest}")).is_ok()
        {
            return Ok(());
        }
        self.define(&index.name, &format!("CREATE {rest}"))
    }

    fn define(&mut self, name: &str, sql: &str) -> Result<()> {
        self.definer.run(sql, |ddl| ddl::execute_sql(ddl, sql))?;
        self.note_job(name);
        Ok(())
    }

    fn note_job(&mut self, name: &str) {
        let catalog = self.definer.catalog();
        let has_job = |id: &RelationId| {
            catalog.job(*id).is_some()
                || catalog.relation(*id).is_some_and(|it| it.origin().is_some())
        };
        self.jobs.extend(catalog.relation_named(self.schema, name).map(|it| it.id).filter(has_job));
    }

    /// Turns an error into a notice, unless everything after it would fail too.
    fn skip(&self, subject: &str, error: Error) -> Result<()> {
        self.definer.wait.interrupt.check()?;
        // A lock concerns only the table that it is on.
        if may_pass(&error)
            && !matches!(error.state, SqlState::LockNotAvailable | SqlState::DeadlockDetected)
        {
            return Err(error);
        }
        let notice = sql_error!(SuccessfulCompletion, "skipping {subject}: {error}");
        (self.definer.wait.notify)(notice.with_hint_of(&error));
        Ok(())
    }
}
