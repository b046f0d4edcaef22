//! CREATE SOURCE. It checks the upstream, stores the source as provisional, and only then creates
//! anything there, so that whatever goes wrong can be undone.

use futures::FutureExt;

use super::handle::Handle;
use super::options::{self, Config, Options, PUBLICATION, SLOT};
use super::server::{Identity, Server};
use super::slot::Slot;
use super::{Sources, publication, teardown};
use crate::catalog::{Catalog, DatabaseId, Source, SourceId, SourceState};
use crate::epoch::Commit;
use crate::error::{Interrupt, Result, sql_error};
use crate::maintain::Wait;
use crate::parser::SourceOption;
use crate::remote::Purpose;

impl Sources {
    pub fn create(
        &self,
        database: DatabaseId,
        name: &str,
        given: &[SourceOption],
        wait: Wait,
    ) -> Result<()> {
        let (catalog, mut options) = (self.services.catalog().seen_from(database), Options::new());
        options::merge(&mut options, given, &catalog)?;
        options::add_default_names(&mut options, name);
        let config = Config::new(&options, &catalog)?;
        let id = SourceId(self.services.meta.new_id()?);
        let link = self.link(id, wait)?;
        let (system_id, timeline) = (String::new(), self.services.timeline);
        let state = SourceState::Provisional { owns_slot: false };
        let source = Source {
            id,
            database,
            name: name.into(),
            options,
            owns_publication: false,
            added_tables: Default::default(),
            system_id,
            timeline,
            state,
        };
        let outcome = self.establish(&link.handle, source, &config, wait);
        match outcome {
            Ok(()) => self.start(&link.handle),
            Err(error) => teardown::remove(self, &link.handle, wait).and(Err(error)),
        }
    }

    fn establish(
        &self,
        handle: &Handle,
        mut source: Source,
        config: &Config,
        wait: Wait,
    ) -> Result<()> {
        let (mut connection, mut walsender, server, slot) =
            self.block_on(wait.interrupt, async {
                let mut connection = handle.connect(config, Purpose::Queries).await?;
                let server = Server::check(&mut connection).await?;
                let mut walsender = handle.connect(config, Purpose::Replication).await?;
                source.system_id = Identity::read(&mut walsender).await?.system_id;
                source.owns_publication = !publication::exists(&mut connection, config).await?;
                let slot = Slot::find(&mut connection, config).await?;
                Ok((connection, walsender, server, slot))
            })?;
        check_slot_is_available(&source, slot.as_ref(), config, &self.services.catalog())?;
        source.state = SourceState::Provisional { owns_slot: slot.is_none() };
        self.services
            .commit_with(&Commit::default(), wait.interrupt, |_| Some(source.clone().into()))?;
        if source.owns_publication {
            // This is not interrupted, or the publication could appear after the clean-up.
            self.block_on(
                &Interrupt::default(),
                publication::create(&mut connection, config, &server),
            )?;
        }
        let position = match slot.and_then(|slot| slot.confirmed) {
            Some(position) => position,
            None => self.block_on(
                wait.interrupt,
                Slot::create(&mut walsender, &mut connection, config, wait),
            )?,
        };
        handle
            .edit(Some(position), wait.interrupt, |source| source.state = SourceState::Running)?;
        if let Some(warning) = server.locale_warning() {
            (wait.notify)(warning);
        }
        if !server.limits_slots {
            let notice = sql_error!(
                SuccessfulCompletion,
                "the upstream keeps all its WAL while this source is paused or down"
            );
            (wait.notify)(
                notice.with_hint("Set max_slot_wal_keep_size there, so that its disk cannot fill."),
            );
        }
        let close = futures::future::join(connection.close(), walsender.close());
        self.block_on(&Interrupt::default(), close.map(|_| Ok(())))
    }
}

fn check_slot_is_available(
    source: &Source,
    slot: Option<&Slot>,
    config: &Config,
    catalog: &Catalog,
) -> Result<()> {
    // A paused source's slot looks free, and a source tidies the publication that it owns.
    for other in catalog.sources().filter(|other| other.system_id == source.system_id) {
        let is_shared = |option: &&str| other.options.get(*option) == source.options.get(*option);
        let options = if other.owns_publication { &[SLOT, PUBLICATION][..] } else { &[SLOT] };
        if let Some(option) = options.iter().copied().find(is_shared) {
            let error =
                sql_error!(ObjectInUse, "the {option} is in use by source \"{}\"", other.name);
            return Err(error.with_hint(format!("Give the source another {option}, or none.")));
        }
    }
    let Some(slot) = slot else { return Ok(()) };
    slot.check_is_free(config)?;
    if source.owns_publication {
        let error = sql_error!(
            ObjectNotInPrerequisiteState,
            "replication slot \"{}\" exists, but publication \"{}\" does not",
            config.slot,
            config.publication
        );
        return Err(error.with_hint(
            "A slot must be newer than its publication. Drop the slot, or name an older \
             publication.",
        ));
    }
    Ok(())
}
