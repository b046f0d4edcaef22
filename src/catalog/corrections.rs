//! Results that a release has corrected, and which older jobs may have computed them.
//!
//! Raising `JOB_LAYOUT` rebuilds every job. A correction rebuilds only those whose SQL has the words
//! that the fault needed. Its test errs towards yes, which costs one needless rebuild.

use super::{Catalog, Definition, Job, RelationKind};
use crate::types::TimeZone;

/// Each tells whether a definition may have had the fault. A new one goes last.
const CORRECTIONS: [fn(&Wording) -> bool; 3] = [
    // A zone's abbreviation has the offset of its date. The abbreviation may also come from the data.
    |it| {
        it.words.iter().any(|word| TimeZone::is_dated_abbreviation(word))
            || (it.may_read_zones && it.has_any(&["zone", "timezone", "timestamptz", "date_trunc"]))
    },
    // DISTINCT ON comes before a set-returning function.
    |it| it.words.windows(2).any(|pair| pair[0] == "distinct" && pair[1] == "on"),
    // A hypothetical row has NULL for a key that its grouping set leaves out.
    |it| it.has_any(&["within"]) && it.has_any(&["rollup", "cube", "sets"]),
];

/// What a job that is planned now stores as [`Job::corrections`].
pub const CORRECTION_COUNT: usize = CORRECTIONS.len();

struct Wording {
    words: Vec<String>,
    may_read_zones: bool,
}

impl Wording {
    fn of(definition: &Definition) -> Self {
        let words = definition.sql.split(|it: char| !it.is_alphanumeric() && it != '_');
        Self {
            words: words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect(),
            may_read_zones: definition.zone_use.is_none_or(|it| it.reads_database),
        }
    }

    fn has_any(&self, wanted: &[&str]) -> bool {
        self.words.iter().any(|word| wanted.contains(&word.as_str()))
    }
}

impl Catalog {
    /// The jobs that were planned before a correction that may concern their own SQL, or that of a
    /// plain view beneath them.
    pub(super) fn uncorrected_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs().map(|job| &**job).filter(|job| self.lacks_correction(job))
    }

    fn lacks_correction(&self, job: &Job) -> bool {
        let lacking = CORRECTIONS.get(job.corrections..).unwrap_or_default();
        let own = self.relation(job.id).filter(|_| !lacking.is_empty());
        let (mut relations, mut next) = (Vec::from_iter(own), 0);
        while let Some(&relation) = relations.get(next) {
            next += 1;
            for definition in relation.definitions() {
                let wording = Wording::of(definition);
                if lacking.iter().any(|concerns| concerns(&wording)) {
                    return true;
                }
                for input in
                    definition.resolved_names.iter().flat_map(|it| self.relation(it.relation))
                {
                    let is_new = relations.iter().all(|known| known.id != input.id);
                    if is_new && matches!(input.kind, RelationKind::View(_)) {
                        relations.push(input);
                    }
                }
            }
        }
        false
    }
}
