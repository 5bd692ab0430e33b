//! Finds and deletes the files that no retained version needs.

use std::time::Duration;

use super::cutoff;
use super::needed::Needed;
use super::walk::Walk;
use crate::base::budget::Buffer;
use crate::base::meter::Meter;
use crate::delta::log::settle::until_settled;
use crate::delta::properties::DELETED_FILE_RETENTION;
use crate::delta::table::{At, Table};
use crate::error::{Context, Remedy, Result, bail, error};

/// How [`Table::vacuum`] works. By default it only lists, with the table's own retention.
///
/// ```
/// let how = picodelta::Vacuum::new().retain(std::time::Duration::from_secs(30 * 86_400)).apply();
/// ```
#[derive(Clone, Debug, Default)]
pub struct Vacuum {
    retention: Option<Duration>,
    applies: bool,
    is_forced: bool,
}

impl Vacuum {
    /// Lists what is older than `delta.deletedFileRetentionDuration`, a week by default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps what the versions of this period need, and every file written within it.
    pub fn retain(self, retention: Duration) -> Self {
        Vacuum { retention: Some(retention), ..self }
    }

    /// Deletes the files, instead of only listing them.
    pub fn apply(self) -> Self {
        Vacuum { applies: true, ..self }
    }

    /// Allows a retention shorter than the table's, which can break running readers and writers.
    pub fn force(self) -> Self {
        Vacuum { is_forced: true, ..self }
    }
}

/// What [`Table::vacuum`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Vacuumed {
    /// The version that was the latest.
    pub version: u64,
    /// The paths, from the table's directory and in order, of the files that are not needed.
    pub files: Vec<String>,
    /// Their size.
    pub bytes: u64,
    /// Whether they were deleted.
    pub is_applied: bool,
}

impl Table {
    /// Lists, and on request deletes, the files that no version within the retention period needs: removed data,
    /// old deletion vectors and change files, and what crashed writes left.
    pub fn vacuum(&self, how: Vacuum) -> Result<Vacuumed> {
        until_settled(|| self.vacuum_once(&how))
    }

    fn vacuum_once(&self, how: &Vacuum) -> Result<Vacuumed> {
        let root = &*self.root;
        let budget = self.root.options.budget();
        // Whatever is written after this moment is kept, so the log may be read at any time after it.
        let started = cutoff(Duration::ZERO);
        let snapshot = self.load(At::Latest, &budget)?;
        snapshot.protocol().check_writable(&root.name)?;
        let own = snapshot.typed_properties().get(&DELETED_FILE_RETENTION)?;
        let retention = how.retention.unwrap_or(own);
        if retention < own && !how.is_forced {
            let hours = own.as_secs_f64() / 3600.0;
            let risk = error!(
                InvalidInput,
                "the table retains files for {hours} hours, and less can break running readers and writers"
            );
            let risk = risk.note(format_args!("use {} to insist", Remedy::ForceVacuum));
            return Err(risk.with_remedies([Remedy::ForceVacuum]));
        }
        let cutoff = cutoff(retention).min(started);
        let mut needed = Needed::read(&snapshot, cutoff, &budget)?;

        let mut unused = Buffer::new(&budget);
        let mut names = Meter::new(&budget);
        let mut walk = Walk::of(&snapshot, &budget);
        walk.run(&|path| !needed.contains(path), &mut |path, details| {
            if details.modified < cutoff {
                names.add(path.len() + 16)?;
                unused.push((Box::<str>::from(path), details.size))?;
            }
            Ok(true)
        })?;
        if !unused.is_empty() {
            needed.follow_links(walk)?;
        }
        unused.sort_unstable();
        let (mut unused, _list) = unused.into_parts();
        unused.retain(|(path, _)| !needed.contains(path));
        let bytes = unused.iter().fold(0u64, |sum, (_, size)| sum.saturating_add(*size));
        let files: Vec<String> = unused.into_iter().map(|(path, _)| path.into()).collect();
        if how.applies {
            // A restore during the walk can have brought a file back.
            needed.read_newer_commits()?;
            if let Some(path) = files.iter().find(|path| needed.contains(path)) {
                bail!(Conflict, "a concurrent commit uses `{path}`; nothing was deleted; run it again");
            }
            root.workers(&budget).for_each(files.iter(), |path| {
                budget.check_cancelled()?;
                root.storage.delete(path).at(|| format!("deleting {}", root.describe(path)))
            })?;
        }
        Ok(Vacuumed { version: snapshot.version(), files, bytes, is_applied: how.applies })
    }
}
