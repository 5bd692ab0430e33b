//! Turns what is staged into the next entry of the log.

use std::time::Duration;

use super::Transaction;
use super::conflict::Rebased;
use super::report::Report;
use super::state::ROW_TRACKING_DOMAIN;
use crate::base::budget::Buffer;
use crate::base::limits::Limit;
use crate::delta::action::{Action, Domain, Protocol};
use crate::delta::define::Definition;
use crate::delta::define::settings::{IN_COMMIT_TIMESTAMPS_SINCE, ROW_TRACKING, ROW_TRACKING_SUSPENDED};
use crate::delta::log::commit_path;
use crate::delta::log::listing::Listing;
use crate::delta::properties::{CHECKPOINT_INTERVAL, IN_COMMIT_TIMESTAMPS, IN_COMMIT_TIMESTAMPS_FROM};
use crate::delta::snapshot::Snapshot;
use crate::delta::stats::count_records;
use crate::error::{Error, ErrorKind, Remedy, Result, bail, error};
use crate::json::document::Document;
use crate::sys::clock::{now_millis, sleep};
use crate::sys::random::random_bytes;

/// How often a commit is tried. Each lost attempt is another writer's success, so only a flood of commits uses them up.
const MOST_ATTEMPTS: u32 = 500;
const LONGEST_PAUSE_MICROS: u64 = 200_000;

impl Transaction {
    /// Makes the changes the table's next version, atomically and durably. If nothing changed, no version is made.
    ///
    /// Commits that came first are checked for conflicts. After any error but
    /// [`CommitUnknown`](ErrorKind::CommitUnknown) the table is as it was; after that one, look for
    /// [`commit_id`](Transaction::commit_id) in the history.
    pub fn commit(mut self) -> Result<Report> {
        self.check_usable()?;
        if self.definition.schema.fields().is_empty() {
            bail!(InvalidInput, "the new table has no schema, since no rows with columns were appended");
        }
        let before = self.base.as_ref().map(Definition::of);
        let is_redefined = before.as_ref() != Some(&self.definition);
        let has_changes = is_redefined || self.has_staged_files() || !self.staged.domains.is_empty();
        if self.is_repeat() || !(has_changes || self.records_apps_alone()) {
            return self.unchanged();
        }
        if is_redefined {
            self.read_back(self.next_version(), before.as_ref())?;
        }
        self.describe_changes(before.as_ref())?;
        if self.staging.is_dry_run() {
            return Ok(Report { version: self.next_version(), ..self.report });
        }
        let version = match self.put_next_version() {
            Ok(Some(version)) => version,
            Ok(None) => return self.unchanged(),
            Err(error) if error.kind() == ErrorKind::CommitUnknown => {
                self.staging.keep();
                return Err(error);
            }
            Err(error) => return Err(error.outdated_as_conflict().note("nothing was written")),
        };
        self.staging.keep();
        if let Err(error) = self.checkpoint_if_due(version) {
            self.report.note(format!(
                "version {version} is committed, but its checkpoint or the log's clean-up failed: {error}"
            ));
        }
        Ok(Report { version, commit_id: Some(self.id), ..self.report })
    }

    fn unchanged(mut self) -> Result<Report> {
        self.check_repeat_is_whole()?;
        self.note_repeats();
        Ok(Report { version: self.next_version().saturating_sub(1), notes: self.report.notes, ..Report::default() })
    }

    pub(crate) fn next_version(&self) -> u64 {
        self.base.as_ref().map_or(0, |base| base.version() + 1)
    }

    fn describe_changes(&mut self, before: Option<&Definition>) -> Result<()> {
        let lowest = Protocol { min_reader_version: 1, min_writer_version: 2, ..Protocol::default() };
        let old = before.map_or(&lowest, |before| &before.protocol);
        let new = &self.definition.protocol;
        self.report.protocol_change = if old == new { None } else { Some(new.describe_since(old)) };
        self.report.has_changes = true;
        self.report.files_added = (self.staged.adds.len() - self.staged.restated) as u64;
        self.report.files_removed = self.staged.removes.len() as u64;
        for note in self.definition.caveats(before, self.has_staged_files()) {
            self.report.note(note);
        }
        Ok(())
    }

    /// The table as it is now, if there is one.
    pub(crate) fn latest(&self) -> Result<Option<Snapshot>> {
        if self.base.is_none() && Listing::read_for(self.root(), None, &self.budget)?.latest().is_none() {
            return Ok(None);
        }
        Snapshot::load(self.root(), None, None).map(Some)
    }

    /// Commits, retrying after each lost race. Returns the version, or `None` if another writer has done the same work.
    fn put_next_version(&mut self) -> Result<Option<u64>> {
        let read_version = self.base.as_ref().map(Snapshot::version);
        self.staging.check_present()?;
        let mut started = now_millis();
        for attempt in 0..MOST_ATTEMPTS {
            let previous_start = std::mem::replace(&mut started, now_millis());
            self.budget.check_cancelled()?;
            // The log is read before each attempt: the version after a stale base may be free because it was cleaned up.
            match self.latest()?.map(|latest| self.rebase(latest)).transpose()? {
                Some(Rebased::LandedAt(version)) => {
                    self.confirm(version, previous_start)?;
                    return Ok(Some(version));
                }
                Some(Rebased::DoneByAnother) => return Ok(None),
                None | Some(Rebased::Proceed) => {}
            }
            let version = self.next_version();
            if version > i64::MAX as u64 {
                bail!(Unsupported, "`{}` is at the last version that the protocol can name", self.root().name);
            }
            let path = commit_path(version);
            let entry = self.entry(version, read_version)?;
            match self.root().storage.put_if_absent(&path, &entry) {
                Ok(()) => {
                    self.confirm(version, started)?;
                    return Ok(Some(version));
                }
                Err(error) if error.kind() == ErrorKind::CommitUnknown && self.is_taken_by_another(&path, &entry) => {}
                Err(error) if error.kind() == ErrorKind::CommitUnknown => {
                    return Err(self.unknown_outcome(version, error));
                }
                // A store that retried by itself may have collided with its own first request.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => match self.holds(&path, &entry) {
                    Ok(true) => {
                        self.confirm(version, started)?;
                        return Ok(Some(version));
                    }
                    Ok(false) => {}
                    Err(error) if error.kind() == ErrorKind::NotFound => {
                        if self.landed_unseen(version, started)? {
                            return Ok(Some(version));
                        }
                    }
                    Err(error) => return Err(self.unknown_outcome(version, error)),
                },
                Err(error) => return Err(error.in_file(self.root().describe(&path))),
            }
            let longest = (2000 << attempt.min(16)).min(LONGEST_PAUSE_MICROS);
            sleep(Duration::from_micros(u64::from_le_bytes(random_bytes()?) % longest));
        }
        bail!(Conflict, "other writers to `{}` won {MOST_ATTEMPTS} races in a row; run it again", self.root().name)
    }

    /// Whether the file at `path` is this entry.
    fn holds(&self, path: &str, entry: &[u8]) -> Result<bool> {
        let file = self.root().open_immutable(path)?;
        if file.size() != entry.len() as u64 {
            return Ok(false);
        }
        // The first line is enough, since it has the commit's id.
        let first_line = entry.split(|byte| *byte == b'\n').next().unwrap_or_default();
        let mut found = vec![0; first_line.len()];
        file.read_at(0, &mut found)?;
        Ok(found == first_line)
    }

    fn is_taken_by_another(&self, path: &str, entry: &[u8]) -> bool {
        matches!(self.holds(path, entry), Ok(false))
    }

    pub(crate) fn unknown_outcome(&self, version: u64, cause: Error) -> Error {
        let name = &self.root().name;
        let id = &self.id;
        let remedy = Remedy::FindCommit { table: name.clone(), id: id.clone() };
        error!(CommitUnknown, "it is unknown whether commit {id} became version {version} of `{name}` ({cause})")
            .note(format_args!("{remedy} tells"))
            .with_version(version)
            .with_remedies(cause.remedies().to_vec())
            .with_remedies([remedy])
            .with_source(cause)
    }

    /// The entry for one attempt. Times and row ids depend on the version before, so each attempt has its own.
    fn entry(&mut self, version: u64, read_version: Option<u64>) -> Result<Buffer<u8>> {
        let before = self.base.as_ref().map(Definition::of);
        let timestamp = self.stamp(version, before.as_ref())?;
        let mut last_row_id = self.last_row_id()?;
        let first_mark = last_row_id;

        let mut entry = Buffer::new(&self.budget);
        let mut line = Vec::new();
        let mut write = |action: Action| {
            line.clear();
            action.write_line(&mut line);
            self.budget.check(Limit::LineBytes, line.len() as u64)?;
            entry.extend_from_slice(&line)
        };
        write(Action::CommitInfo(self.commit_info(timestamp, read_version)?.into()))?;
        if before.as_ref().is_none_or(|before| before.protocol != self.definition.protocol) {
            write(Action::Protocol(self.definition.protocol.clone()))?;
        }
        if before.as_ref().is_none_or(|before| before.metadata() != self.definition.metadata()) {
            write(Action::Metadata(self.definition.metadata()))?;
        }
        for app in &self.staged.apps {
            write(Action::Txn(app.action.clone()))?;
        }
        for domain in &self.staged.domains {
            write(Action::Domain(domain.clone()))?;
        }
        for remove in &self.staged.removes {
            write(Action::Remove(remove.clone()))?;
        }
        for mut add in self.staged.adds.iter().cloned() {
            if let Some(last) = &mut last_row_id
                && add.base_row_id.is_none()
            {
                let rows = add.stats.as_ref().and_then(count_records).and_then(|rows| i64::try_from(rows).ok());
                let end = rows.and_then(|rows| last.checked_add(rows)).filter(|end| *end < i64::MAX);
                let end = end.ok_or_else(|| error!(Corrupt, "the rows of `{}` cannot be given ids", add.path))?;
                add.base_row_id = Some(*last + 1);
                *last = end;
                add.default_row_commit_version = Some(version as i64);
            }
            write(Action::Add(add))?;
        }
        if let Some(mark) = last_row_id
            && last_row_id != first_mark
        {
            let configuration = Document::from_iter([("rowIdHighWaterMark", mark)]).to_string();
            write(Action::Domain(Domain { domain: ROW_TRACKING_DOMAIN.to_owned(), configuration, removed: false }))?;
        }
        for change in &self.staged.changes {
            write(Action::Cdc(change.clone()))?;
        }
        Ok(entry)
    }

    /// The highest row id so far, or `None` if rows get no ids.
    fn last_row_id(&mut self) -> Result<Option<i64>> {
        let is_tracked = self.definition.protocol.supports("rowTracking")
            && !self.definition.properties.get(&ROW_TRACKING_SUSPENDED)?;
        if !is_tracked {
            return Ok(None);
        }
        self.side_state()?.last_row_id().map(Some)
    }

    /// The in-commit timestamp, where the table has them. The commit that turns them on records when that was.
    fn stamp(&mut self, version: u64, before: Option<&Definition>) -> Result<Option<i64>> {
        let is_on = |definition: &Definition| definition.is_active("inCommitTimestamp", &IN_COMMIT_TIMESTAMPS);
        if !is_on(&self.definition)? {
            if before.map(is_on).transpose()? == Some(true) {
                self.definition.properties.0.remove(IN_COMMIT_TIMESTAMPS_FROM.key);
                self.definition.properties.0.remove(IN_COMMIT_TIMESTAMPS_SINCE);
            }
            return Ok(None);
        }
        let base_micros = match &self.base {
            Some(base) => base.timestamp()?,
            None => None,
        };
        let previous = base_micros.map_or(0, |micros| micros.div_euclid(1000));
        let timestamp = now_millis().max(previous + 1);
        if before.map(is_on).transpose()? == Some(false) {
            let properties = &mut self.definition.properties.0;
            properties.insert(IN_COMMIT_TIMESTAMPS_FROM.key.to_owned(), version.to_string());
            properties.insert(IN_COMMIT_TIMESTAMPS_SINCE.to_owned(), timestamp.to_string());
        }
        Ok(Some(timestamp))
    }

    fn commit_info(&self, in_commit_timestamp: Option<i64>, read_version: Option<u64>) -> Result<String> {
        let mut info = Document::default();
        if let Some(millis) = in_commit_timestamp {
            info.add("inCommitTimestamp", millis);
        }
        info.add("timestamp", in_commit_timestamp.unwrap_or_else(now_millis));
        let unnamed = if self.base.is_none() { "CREATE TABLE" } else { "SET TRANSACTION" };
        info.add("operation", self.operation.as_ref().map_or(unnamed, |operation| operation.name));
        let parameters = self.operation.iter().flat_map(|operation| operation.parameters.clone());
        info.add_object("operationParameters", parameters.collect());
        if let Some(version) = read_version {
            info.add("readVersion", version);
        }
        info.add("isolationLevel", "Serializable");
        info.add("isBlindAppend", self.reads.is_blind() && !self.staged.adds.is_empty());
        let metrics = self.metrics().into_iter().map(|(key, count)| (key, count.to_string()));
        info.add_object("operationMetrics", metrics.collect());
        if self.definition.is_active("rowTracking", &ROW_TRACKING)? {
            info.add_object("tags", Document::from_iter([("delta.rowTracking.preserved", "true")]));
        }
        info.add("engineInfo", concat!("picodelta/", env!("CARGO_PKG_VERSION")));
        info.add("txnId", self.id.as_str());
        Ok(info.to_string())
    }

    fn checkpoint_if_due(&self, version: u64) -> Result<()> {
        if version == 0 || version.checked_rem(self.definition.properties.get(&CHECKPOINT_INTERVAL)?) != Some(0) {
            return Ok(());
        }
        // The version is gone only if a later checkpoint has taken the place of this one.
        match Snapshot::load(self.root(), Some(version), None) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            loaded => match loaded?.checkpoint() {
                Err(error) if error.is_outdated() => Ok(()),
                written => written.map(drop),
            },
        }
    }
}
