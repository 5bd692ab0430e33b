//! What differs between two versions, from the log.

use std::collections::BTreeMap;

use super::columns::DefinitionChange;
use super::definition::definition_changes;
use super::files::{FileChanges, explain_missing};
use super::moved::count_removed_as_data;
use crate::base::budget::Budget;
use crate::base::meter::Meter;
use crate::delta::action::Add;
use crate::delta::file_set::{FileChange, Side};
use crate::delta::snapshot::Snapshot;
use crate::dremel::file::FileReader;
use crate::error::{Context, ErrorKind, Result};
use crate::value::owned::{Row, Value};

/// The text in a [`Diff`] is charged this often, which leaves room for a caller to print it.
const TEXT_COPIES: usize = 4;

/// What [`Snapshot::diff`] found.
///
/// Rows are counted by the file: if one row is deleted by writing its file of 100 again, 100 are removed and 99 added.
/// Rows that a compaction moved do not count, and a deletion vector counts for just its rows.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Diff {
    /// The files that only the second version has. A file with another deletion vector is both added and removed.
    pub files_added: u64,
    /// The files that only the first version has.
    pub files_removed: u64,
    /// The rows that came with the added files.
    pub rows_added: u64,
    /// The rows that went with the removed files.
    pub rows_removed: u64,
    /// The size of the data files that only the second version has.
    pub bytes_added: u64,
    /// The size of the data files that only the first version has.
    pub bytes_removed: u64,
    /// The values of each partition that has an added or removed file.
    pub partitions: Vec<Row>,
    /// The changes of columns, then of partitioning, protocol and properties.
    pub changes: Vec<DefinitionChange>,
}

impl Snapshot {
    /// What differs from this version to another of the same table, which may be the older.
    ///
    /// It reads the log and the deletion vectors that differ, and a data file's footer only if the log lacks its count.
    ///
    /// ```
    /// use picodelta::{At, DefinitionChangeKind, Table};
    ///
    /// let table = Table::open("fixtures/sales")?;
    /// let diff = table.snapshot_at(At::Version(0))?.diff(&table.snapshot_at(At::Version(1))?)?;
    /// assert_eq!(diff.rows_removed, 0);
    /// assert!(diff.changes.iter().all(|change| change.kind != DefinitionChangeKind::DropColumn));
    /// # Ok::<(), picodelta::Error>(())
    /// ```
    pub fn diff(&self, to: &Snapshot) -> Result<Diff> {
        let budget = to.budget()?;
        self.hold(&budget)?.keep();
        diff(Some(self), to, budget)
    }

    /// Like [`Snapshot::diff`] from the version before this one. Version 0 is compared with an empty table.
    pub fn commit_diff(&self) -> Result<Diff> {
        let budget = self.budget()?;
        diff(self.previous(&budget)?.as_ref(), self, budget)
    }

    pub(super) fn previous(&self, budget: &Budget) -> Result<Option<Snapshot>> {
        let Some(version) = self.version().checked_sub(1) else { return Ok(None) };
        self.other_version(Some(version), None, budget).map(Some)
    }
}

fn diff(from: Option<&Snapshot>, to: &Snapshot, budget: Budget) -> Result<Diff> {
    let changes = FileChanges::between(from, to, &budget)?;
    let mut diff = Diff::default();
    let mut partitions = BTreeMap::new();
    let mut meter = Meter::new(&budget);
    let sides = [
        (Side::Before, from, [&mut diff.files_removed, &mut diff.rows_removed, &mut diff.bytes_removed]),
        (Side::After, Some(to), [&mut diff.files_added, &mut diff.rows_added, &mut diff.bytes_added]),
    ];
    for (side, snapshot, [files, rows, bytes]) in sides {
        let Some(snapshot) = snapshot else { continue };
        changes.visit(&mut |change| {
            let (Some(own), other) = change.states(side) else { return Ok(()) };
            *files += 1;
            *rows = rows.saturating_add(count_own_rows(&change, side, snapshot, &budget)?);
            if other.is_none() {
                *bytes = bytes.saturating_add(own.size.unsigned_abs());
            }
            let values = own.partition(snapshot)?;
            if values.values().is_empty() {
                return Ok(());
            }
            // A partition is charged in full: its row has every partition column, even if the action has few.
            let key = values.to_string();
            let heap_bytes =
                128 + TEXT_COPIES * key.len() + values.values().iter().map(Value::heap_bytes).sum::<usize>();
            if partitions.insert(key, values).is_none() {
                meter.add(heap_bytes)?;
            }
            Ok(())
        })?;
    }
    // Rows that a compaction only moved count as neither added nor removed.
    if let Some(from) = from
        && diff.rows_added > 0
        && diff.rows_removed > 0
    {
        let (older, newer, gone) =
            if from.version() < to.version() { (from, to, diff.rows_removed) } else { (to, from, diff.rows_added) };
        let removed_as_data = match count_removed_as_data(older, newer, &changes, &budget) {
            // Without the commits, nothing shows that rows only moved.
            Err(error) if error.kind() == ErrorKind::NotFound => gone,
            counted => counted?,
        };
        let moved = gone.saturating_sub(removed_as_data).min(diff.rows_added).min(diff.rows_removed);
        diff.rows_added -= moved;
        diff.rows_removed -= moved;
    }
    let changes = definition_changes(from, to, &budget)?;
    Ok(Diff { partitions: partitions.into_values().collect(), changes, ..diff })
}

/// The rows of a file that only one side has.
pub(super) fn count_own_rows(change: &FileChange<'_>, side: Side, snapshot: &Snapshot, budget: &Budget) -> Result<u64> {
    let Some((own, other)) = change.own_rows(side) else { return Ok(0) };
    let deleted =
        |state: &Add<'_>| state.deletion_vector.as_ref().map_or(0, |vector| vector.cardinality.unsigned_abs());
    let Some(other) = other else {
        if let Some(records) = own.records()
            && !snapshot.options().ignore_statistics
        {
            return Ok(records.saturating_sub(deleted(own)));
        }
        let footer =
            snapshot.open_file(&own.path).and_then(|file| FileReader::open(file, budget).in_file(|| &own.path));
        let footer = footer.map_err(|error| explain_missing(error, snapshot.version()))?;
        return Ok(footer.rows().saturating_sub(deleted(own)));
    };
    let (Some(_), Some(vector)) = (&own.deletion_vector, &other.deletion_vector) else { return Ok(deleted(other)) };
    match snapshot.load_vector(vector, budget).and_then(|hidden| own.among(&hidden, snapshot, budget)) {
        // Once the older vector is vacuumed, the newer is taken to include it, as it does unless rows were restored.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(deleted(other).saturating_sub(deleted(own))),
        rows => Ok(rows?.len()),
    }
}
