//! The data files that came, went, or got another deletion vector.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::base::budget::Budget;
use crate::base::meter::Meter;
use crate::base::row_set::RowSet;
use crate::delta::action::{Action, Add, DeletionVector, Remove, TextMap};
use crate::delta::log::checkpoint::Detail;
use crate::delta::log::replay::file_key;
use crate::delta::snapshot::Snapshot;
use crate::delta::stats::{NameTree, count_records};
use crate::error::{Context, Error, ErrorKind, Result, bail};
use crate::query::reading::{DataFile, Visible};
use crate::storage::table_store::TableStore;
use crate::value::owned::Row;

/// What a version says of one of its files.
#[derive(Clone)]
pub(super) struct FileState {
    pub uri: String,
    /// A `remove` need not have them.
    pub partition_values: Option<TextMap<'static>>,
    pub size: u64,
    /// The number of rows in the file, deleted ones included.
    pub records: Option<u64>,
    pub vector: Option<DeletionVector>,
}

impl From<Add<'_>> for FileState {
    fn from(add: Add<'_>) -> Self {
        FileState {
            uri: add.path.into_owned(),
            partition_values: Some(add.partition_values.into_owned()),
            size: add.size.unsigned_abs(),
            records: add.stats.as_ref().and_then(count_records),
            vector: add.deletion_vector,
        }
    }
}

impl From<Remove<'_>> for FileState {
    fn from(remove: Remove<'_>) -> Self {
        FileState {
            uri: remove.path.into_owned(),
            partition_values: remove.partition_values.map(TextMap::into_owned),
            size: remove.size.unwrap_or(0).unsigned_abs(),
            records: remove.stats.as_ref().and_then(count_records),
            vector: remove.deletion_vector,
        }
    }
}

impl FileState {
    /// About the bytes that it takes, with its place in a list and an index.
    pub fn heap_bytes(&self) -> usize {
        let values = self.partition_values.iter().flat_map(TextMap::iter);
        let values: usize = values.map(|(key, value)| 80 + key.len() + value.map_or(0, str::len)).sum();
        let vector = self.vector.as_ref().map_or(0, |vector| vector.path_or_inline.len());
        4 * size_of::<FileState>() + 2 * self.uri.len() + values + vector
    }

    pub fn partition(&self, snapshot: &Snapshot) -> Result<Row> {
        snapshot
            .partitioning()
            .parse(self.partition_values.as_ref().unwrap_or(&TextMap::default()))
            .in_file(|| &self.uri)
    }

    /// Opens the rows that this state has and `other`, a state of the same file, has not.
    pub fn open(&self, other: Option<&FileState>, snapshot: &Snapshot, budget: &Budget) -> Result<DataFile> {
        let partition = self.partition(snapshot)?;
        let vector = other.map_or(&self.vector, |other| &other.vector);
        let file = snapshot.open_described(&self.uri, self.size, partition.values(), vector.as_ref(), budget)?;
        let visible = match (other, file.visible) {
            (None, visible) => visible,
            (Some(_), Visible::Except(hidden)) => Visible::Only(Arc::new(self.among(&hidden, snapshot, budget)?)),
            (Some(_), _) => Visible::Only(Arc::new(RowSet::new(budget))),
        };
        Ok(DataFile { visible, ..file })
    }

    /// Those of `rows` that this state has not deleted.
    pub fn among(&self, rows: &RowSet, snapshot: &Snapshot, budget: &Budget) -> Result<RowSet> {
        let deleted = self.vector.as_ref().map(|vector| snapshot.load_vector(vector, budget)).transpose();
        let deleted = deleted.in_file(|| &self.uri)?;
        let mut live = RowSet::new(budget);
        for row in rows.iter_from(0) {
            let is_deleted = deleted.as_ref().is_some_and(|deleted| deleted.contains(row));
            if !is_deleted {
                live.insert(row)?;
            }
        }
        Ok(live)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Before,
    After,
}

impl Side {
    /// The `_change_type` of rows that only this side has.
    pub fn change_type(self) -> &'static str {
        if self == Side::Before { "delete" } else { "insert" }
    }
}

/// One physical file, before and after.
#[derive(Default)]
pub(super) struct FileChange {
    pub before: Option<FileState>,
    pub after: Option<FileState>,
}

impl FileChange {
    /// The state on a side and the one opposite.
    pub fn states(&self, side: Side) -> (Option<&FileState>, Option<&FileState>) {
        let before = self.before.as_ref();
        let after = self.after.as_ref();
        if side == Side::Before { (before, after) } else { (after, before) }
    }

    /// Like `states`, unless the log shows that the side has no rows of its own.
    pub fn own_rows(&self, side: Side) -> Option<(&FileState, Option<&FileState>)> {
        let (Some(own), other) = self.states(side) else { return None };
        if let Some(other) = other
            && (other.vector.is_none() || other.vector == own.vector)
        {
            return None;
        }
        Some((own, other))
    }
}

/// The files that changed, in the order in which they were first met.
pub(super) struct FileChanges {
    pub files: Vec<FileChange>,
    places: HashMap<Box<str>, usize>,
    meter: Meter,
}

impl FileChanges {
    pub fn new(budget: &Budget) -> Self {
        FileChanges { files: Vec::new(), places: HashMap::new(), meter: Meter::new(budget) }
    }

    pub fn get(&mut self, root: &TableStore, uri: &str) -> Option<&mut FileChange> {
        self.files.get_mut(*self.places.get(&*file_key(root, uri, None))?)
    }

    pub fn set(&mut self, root: &TableStore, side: Side, state: FileState) -> Result<()> {
        self.meter.add(state.heap_bytes())?;
        let place = *self.places.entry(file_key(root, &state.uri, None).into()).or_insert(self.files.len());
        if place == self.files.len() {
            self.files.push(FileChange::default());
        }
        let change = &mut self.files[place];
        match side {
            Side::Before => change.before = Some(state),
            Side::After => change.after = Some(state),
        }
        Ok(())
    }

    /// The files that two versions do not share. With no `from`, that is all of `to`.
    pub fn between(from: Option<&Snapshot>, to: &Snapshot, budget: &Budget) -> Result<FileChanges> {
        let root = to.root();
        let mut changes = FileChanges::new(budget);
        if let Some(from) = from {
            check_same_table(from, to)?;
        }
        let visit = |snapshot: Option<&Snapshot>, detail, visit: &mut dyn FnMut(Box<str>, Add<'_>) -> Result<()>| {
            let Some(snapshot) = snapshot else { return Ok(()) };
            snapshot.visit_state(&["add"], detail, budget, &mut |action| match action {
                Action::Add(add) => visit(file_key(root, &add.path, add.deletion_vector.as_ref()).into(), add),
                _ => Ok(()),
            })
        };
        // Most files are shared, so only keys are held, and the older version is read again for the rest.
        let mut unmatched = HashSet::new();
        let mut meter = Meter::new(budget);
        let no_columns = NameTree::default();
        visit(from, Detail::Files, &mut |key, _| {
            meter.add(key.len() + 64)?;
            unmatched.insert(key);
            Ok(())
        })?;
        visit(Some(to), Detail::Stats(&no_columns), &mut |key, add| {
            if !unmatched.remove(&key) {
                changes.set(root, Side::After, add.into())?;
            }
            Ok(())
        })?;
        if unmatched.is_empty() {
            return Ok(changes);
        }
        visit(from, Detail::Stats(&no_columns), &mut |key, add| {
            if unmatched.contains(&key) {
                changes.set(root, Side::Before, add.into())?;
            }
            Ok(())
        })?;
        Ok(changes)
    }

    /// Every file of both versions, as if they shared none.
    pub fn apart(from: &Snapshot, to: &Snapshot, budget: &Budget) -> Result<FileChanges> {
        check_same_table(from, to)?;
        let mut changes = FileChanges::between(None, to, budget)?;
        for before in FileChanges::between(None, from, budget)?.files.into_iter().filter_map(|file| file.after) {
            changes.meter.add(before.heap_bytes())?;
            changes.files.push(FileChange { before: Some(before), after: None });
        }
        Ok(changes)
    }
}

fn check_same_table(from: &Snapshot, to: &Snapshot) -> Result<()> {
    let from = from.root();
    let to = to.root();
    if from.storage.location() != to.storage.location() {
        bail!(InvalidInput, "`{}` and `{}` are not versions of one table", from.name, to.name);
    }
    Ok(())
}

/// Adds to a `NotFound` error that a vacuum may have deleted the file.
pub(super) fn explain_missing(error: Error, version: u64) -> Error {
    if error.kind() != ErrorKind::NotFound {
        return error;
    }
    error.note(format_args!("version {version} needs it, and a vacuum may have deleted it")).with_version(version)
}
