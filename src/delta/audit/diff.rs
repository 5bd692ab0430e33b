//! What differs between two versions, from the log.

use std::collections::BTreeMap;

use super::columns::{DefinitionChange, DefinitionChangeKind, Identity, compare};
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
use crate::value::types::{Field, QuotedName, Schema};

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
        diff(Some(self), to)
    }

    /// Like [`Snapshot::diff`] from the version before this one. Version 0 is compared with an empty table.
    pub fn commit_diff(&self) -> Result<Diff> {
        diff(self.previous()?.as_ref(), self)
    }

    pub(super) fn previous(&self) -> Result<Option<Snapshot>> {
        let Some(version) = self.version().checked_sub(1) else { return Ok(None) };
        Snapshot::load(self.root(), Some(version), None).map(Some)
    }
}

fn diff(from: Option<&Snapshot>, to: &Snapshot) -> Result<Diff> {
    let budget = to.options().budget();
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
    let changes = definition_changes(from, to, &mut meter)?;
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

fn definition_changes(from: Option<&Snapshot>, to: &Snapshot, meter: &mut Meter) -> Result<Vec<DefinitionChange>> {
    let mut changes = Vec::new();
    let no_columns = Schema::default();
    let old_schema = from.map_or(&no_columns, Snapshot::schema);
    // Each change is charged, since the name of a nested field repeats all the names above it.
    let mut charged = Ok(());
    compare(old_schema, to.schema(), &mut |change, _| {
        if charged.is_ok() {
            let text = change.name.len() + change.from.iter().chain(&change.to).map(String::len).sum::<usize>();
            charged = meter.add(2 * size_of::<DefinitionChange>() + TEXT_COPIES * text);
            changes.push(change);
        }
    });
    charged?;
    let mut note = |kind, name: &str, from: Option<String>, to: Option<String>| {
        changes.push(DefinitionChange { kind, name: name.to_owned(), from, to });
    };
    let old = from.map_or(&[][..], Snapshot::partition_columns);
    let new = to.partition_columns();
    if !Identity::between(old_schema, to.schema()).is_same_list(old, new) {
        let list = |fields: &[Field]| {
            let names: Vec<String> = fields.iter().map(|field| QuotedName(&field.name).to_string()).collect();
            if names.is_empty() { None } else { Some(names.join(", ")) }
        };
        note(DefinitionChangeKind::Partitioning, "partition columns", list(old), list(new));
    }
    let properties: fn(&Snapshot) -> _ = |own| own.typed_properties().0.clone();
    for (kind, facts) in [
        (DefinitionChangeKind::Protocol, protocol_facts as fn(&Snapshot) -> _),
        (DefinitionChangeKind::Property, properties),
    ] {
        let old = from.map(facts).unwrap_or_default();
        let new = facts(to);
        let mut names: Vec<&String> = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))).collect();
        names.sort_unstable();
        for name in names.into_iter().filter(|name| old.get(*name) != new.get(*name)) {
            note(kind, name, old.get(name).cloned(), new.get(name).cloned());
        }
    }
    Ok(changes)
}

/// The two versions, and who must know each feature.
fn protocol_facts(snapshot: &Snapshot) -> BTreeMap<String, String> {
    let mut facts = BTreeMap::new();
    facts.insert("minReaderVersion".to_owned(), snapshot.reader_version().to_string());
    facts.insert("minWriterVersion".to_owned(), snapshot.writer_version().to_string());
    for feature in snapshot.writer_features() {
        facts.insert(feature.to_owned(), "writers".to_owned());
    }
    for feature in snapshot.reader_features() {
        facts.insert(feature.to_owned(), "readers and writers".to_owned());
    }
    facts
}
