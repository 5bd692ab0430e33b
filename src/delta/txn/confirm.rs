//! Checks that an entry which was put is part of the table.
//!
//! A put succeeds wherever the name is free, and log clean-up frees names. So a writer that stalls just before its put
//! can take a version that others have long made, checkpointed and cleaned, and no reader would see its entry.

use std::collections::HashSet;
use std::time::Duration;

use super::Transaction;
use crate::delta::define::Definition;
use crate::delta::deletion::file_uris;
use crate::delta::log::checkpoint::Detail;
use crate::delta::log::commit_path;
use crate::delta::log::listing::Listing;
use crate::delta::log::settle::until_settled;
use crate::delta::properties::{DELETED_FILE_RETENTION, LOG_RETENTION};
use crate::delta::snapshot::Snapshot;
use crate::delta::upkeep::cutoff;
use crate::error::{Error, ErrorKind, Result, error};

/// How far the clocks of two writers are taken to differ at most.
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

/// What the table shows of a commit.
enum Fate {
    Landed,
    Lost,
    Unknown,
}

impl Transaction {
    /// Succeeds if the entry just put is the table's `version`. `started` is a time at which that was still to be made.
    pub(super) fn confirm(&self, version: u64, started: i64) -> Result<()> {
        match self.is_undisturbed(version).or_else(|_| self.is_undisturbed(version)) {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            // A store that fails now cannot undo the put, and no entry of that version has had the time to expire.
            Err(_) if self.definition.properties.get(&LOG_RETENTION).is_ok_and(|kept| is_within(kept, started)) => {
                return Ok(());
            }
            Err(error) => return Err(self.unknown_outcome(version, error)),
        }
        let judged = until_settled(|| {
            let latest = self.load_after_put(None)?;
            let fate = self.fate_in(&latest, started)?;
            let own = self.load_own(version)?;
            if let Some(own) = &own
                && self.is_spared(own)?
            {
                // Where the log and the files disagree, neither is believed.
                return Ok(if matches!(fate, Fate::Lost) { Fate::Unknown } else { Fate::Landed });
            }
            // An entry that no reader uses is deleted: it is either a stray, or the next that clean-up would delete.
            let is_read = own.is_some() && !matches!(fate, Fate::Lost);
            if !is_read && latest.segment().commits().start > version + 1 {
                drop(self.root().storage.delete(&commit_path(version)));
            }
            Ok(fate)
        });
        self.outcome_of(version, judged)
    }

    /// Whether the commit landed, after a put that met an entry which was gone before it could be read.
    ///
    /// That entry may have come from the store's own first request. False means that the version is still free.
    pub(super) fn landed_unseen(&self, version: u64, started: i64) -> Result<bool> {
        let judged = until_settled(|| match self.latest()? {
            Some(latest) if latest.segment().commits().start > version => self.fate_in(&latest, started).map(Some),
            _ => Ok(None),
        });
        match judged.transpose() {
            Some(judged) => {
                self.outcome_of(version, judged)?;
                Ok(true)
            }
            None => Ok(false),
        }
    }

    fn outcome_of(&self, version: u64, judged: Result<Fate>) -> Result<()> {
        let name = &self.root().name;
        match judged {
            Ok(Fate::Landed) => Ok(()),
            Ok(Fate::Lost) if self.base.is_none() => Err(self.created_by_another()),
            Ok(Fate::Lost) => Err(self.left_behind(version)),
            Ok(Fate::Unknown) => Err(error!(
                CommitUnknown,
                "it is unknown whether commit {} became version {version} of `{name}`, since the log was cleaned past \
                 that version meanwhile; look for the change in the table before running it again",
                self.id
            )
            .with_version(version)),
            Err(error) => Err(self.unknown_outcome(version, error)),
        }
    }

    pub(super) fn created_by_another(&self) -> Error {
        error!(AlreadyExists, "another writer created a table at `{}` first", self.root().name)
    }

    pub(super) fn left_behind(&self, version: u64) -> Error {
        error!(Conflict, "`{}` has moved on so far that version {version} is no longer in its log", self.root().name)
            .with_version(version)
    }

    /// Whether one listing shows that clean-up cannot have freed the version: it follows its predecessor, and no
    /// checkpoint covers it. This is the usual case.
    fn is_undisturbed(&self, version: u64) -> Result<bool> {
        // A remote store keeps the fetched log files that a listing shows, and a checkpoint may be about to need them.
        let first = self.base.as_ref().map_or(0, |base| base.segment().commits().start.saturating_sub(1));
        let listing = Listing::read(self.root(), first, false, &self.budget)?;
        let newest_checkpoint = listing.checkpoints.last().map(|checkpoint| checkpoint.version);
        let has_predecessor = version
            .checked_sub(1)
            .is_none_or(|previous| listing.position(previous).is_some() || newest_checkpoint == Some(previous));
        Ok(has_predecessor && newest_checkpoint < Some(version))
    }

    /// It gets the limits afresh, since running short here would leave the commit's outcome unknown.
    fn load_after_put(&self, wanted: Option<u64>) -> Result<Snapshot> {
        let budget = self.root().options.budget();
        match &self.base {
            Some(base) => base.other_version(wanted, None, &budget),
            None => Snapshot::load(self.root(), wanted, None, &budget),
        }
    }

    /// A version of this table, if the log can still give it.
    fn load_own(&self, version: u64) -> Result<Option<Snapshot>> {
        match self.load_after_put(Some(version)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            loaded => Ok(Some(loaded?).filter(|own| own.id() == self.definition.id())),
        }
    }

    /// Whether clean-up, which goes oldest first and stops at a checkpoint, has yet to pass the version of `own`.
    fn is_spared(&self, own: &Snapshot) -> Result<bool> {
        if own.segment().commits().is_empty() {
            let stored = Definition::of(own);
            return Ok(stored.protocol == self.definition.protocol && stored.has_same_content(&self.definition));
        }
        // A protected checkpoint can outlive the commits after it, so only a commit counts here.
        let listing = Listing::read(self.root(), own.version().saturating_sub(1), false, &self.budget)?;
        Ok(own.version().checked_sub(1).is_some_and(|previous| listing.position(previous).is_some()))
    }

    /// Looks for what only this commit can have put there: a new table's id, or files with random names.
    fn fate_in(&self, latest: &Snapshot, started: i64) -> Result<Fate> {
        if latest.id() != self.definition.id() {
            return Ok(Fate::Lost);
        }
        if self.base.is_none() {
            return Ok(Fate::Landed);
        }
        let own = self.new_files()?;
        if own.is_empty() {
            return Ok(Fate::Unknown);
        }
        let mut found = HashSet::new();
        latest.visit_state(&["add", "remove"], Detail::Files, &self.budget, &mut |action| {
            let places = self.places(action.file_uris()?);
            found.extend(places.iter().filter_map(|place| own.get(place)));
            Ok(())
        })?;
        // Another writer can commit some of the same receipts.
        let is_proved = found.len() == own.len() || found.iter().any(|place| !self.reads.shared_adds.contains(*place));
        if is_proved {
            return Ok(Fate::Landed);
        }
        // A file that was added and removed again shows only for as long as checkpoints keep its tombstone.
        let would_show = is_within(latest.typed_properties().get(&DELETED_FILE_RETENTION)?, started);
        Ok(if would_show { Fate::Lost } else { Fate::Unknown })
    }

    /// The data and vector files that the entry names and no earlier version has.
    fn new_files(&self) -> Result<HashSet<String>> {
        let written = self.staging.written();
        let mut own = HashSet::new();
        self.staged.adds.visit(&mut |add| {
            let places = self.places(file_uris(&add.path, add.deletion_vector.as_ref())?).into_iter();
            own.extend(places.filter(|place| written.contains(place) || self.reads.shared_adds.contains(place)));
            Ok(())
        })?;
        Ok(own)
    }

    fn places(&self, uris: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
        uris.filter_map(|uri| Some(self.root().locate("", uri.as_ref()).ok()?.as_str().to_owned())).collect()
    }
}

/// Whether a retention period reaches back to a time, by any writer's clock.
fn is_within(retention: Duration, time: i64) -> bool {
    retention.checked_sub(CLOCK_SKEW).is_some_and(|sure| cutoff(sure) < time)
}
