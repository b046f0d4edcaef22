//! The data folder's locale. It is a record of the table store, so that backups have it.

use super::{Batch, Direction, Store};
use crate::error::{Result, bail};
use crate::format::{from_json, json_write, keys};
use crate::types::Locale;

impl Store {
    /// Returns the folder's locale, which becomes `wanted` if nothing has been stored yet. A folder
    /// without the record has the locale C.
    pub fn settle_locale(&self, wanted: Option<Locale>) -> Result<Locale> {
        let snapshot = self.snapshot();
        let stored: Locale = snapshot.read(&keys::locale(), from_json)?.unwrap_or_default();
        let Some(wanted) = wanted.filter(|wanted| *wanted != stored) else { return Ok(stored) };
        if snapshot.cursor(&keys::everything(), Direction::Forward).next()?.is_some() {
            bail!(
                InvalidParameterValue,
                "the data folder {} has the locale {}, and cannot change to {}: leave out \
                 --locale, or restore a dump into a new folder",
                self.folder().display(),
                stored.name(),
                wanted.name()
            );
        }
        let write = [json_write(keys::locale(), &wanted)?];
        let mut batch = Batch::default();
        batch.extend(&write);
        self.write(batch)?;
        self.sync().map(|()| wanted)
    }
}
