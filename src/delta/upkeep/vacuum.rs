//! Finds and deletes the files that no retained version needs.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use super::cutoff;
use crate::base::budget::{Budget, Charge};
use crate::delta::action::Action;
use crate::delta::log::checkpoint::Detail;
use crate::delta::log::lines::visit_commit;
use crate::delta::log::listing::Listing;
use crate::delta::log::settle::until_settled;
use crate::delta::log::{LOG_DIRECTORY, SIDECAR_DIRECTORY};
use crate::delta::properties::DELETED_FILE_RETENTION;
use crate::delta::snapshot::Snapshot;
use crate::delta::table::Table;
use crate::delta::write::directory::directory_name;
use crate::error::{Context, Remedy, Result, bail, error};
use crate::storage::LocalStorage;
use crate::storage::table_store::{Place, TableStore};
use crate::storage::url::local_path;
use crate::value::types::Field;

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
        let snapshot = self.snapshot()?;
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
        let mut needed = Needed { root, real: RealTable::of(root), paths: HashSet::new(), charge: budget.charge(0)? };
        needed.add_retained(&snapshot, cutoff, &budget)?;

        let mut found = Vacuumed { version: snapshot.version(), files: Vec::new(), bytes: 0, is_applied: how.applies };
        walk(&snapshot, &budget, &mut |path, size, modified| {
            if modified < cutoff && !needed.paths.contains(path) {
                needed.charge.grow(64 + path.len())?;
                found.files.push(path.to_owned());
                found.bytes += size;
            }
            Ok(())
        })?;
        found.files.sort_unstable();
        if how.applies {
            let delete = |path: &String| root.storage.delete(path).at(|| format!("deleting {}", root.describe(path)));
            needed.check_nothing_came_back(&snapshot, &found.files, &budget)?;
            root.workers(&budget).for_each(found.files.iter(), delete)?;
        }
        Ok(found)
    }
}

/// The files inside the table that some version refers to.
struct Needed<'a> {
    root: &'a TableStore,
    real: RealTable,
    paths: HashSet<String>,
    charge: Charge,
}

impl Needed<'_> {
    fn add_retained(&mut self, snapshot: &Snapshot, cutoff: i64, budget: &Budget) -> Result<()> {
        snapshot.visit_state(&["add", "remove"], Detail::Files, budget, &mut |action| {
            if let Action::Remove(remove) = &action
                && remove.deletion_timestamp.unwrap_or(0) < cutoff
            {
                return Ok(());
            }
            self.add(&action)
        })?;
        // Recent commits are read too: a checkpoint has no change files, and may have dropped tombstones sooner.
        let listing = Listing::read(self.root, 0, true, budget)?;
        for commit in listing.commits.iter().skip_while(|commit| commit.modified < cutoff) {
            self.add_commit(commit.version, budget)?;
        }
        Ok(())
    }

    fn add_commit(&mut self, version: u64, budget: &Budget) -> Result<()> {
        visit_commit(self.root, version, budget, &mut |action| {
            self.add(&action)?;
            Ok(true)
        })
    }

    fn add(&mut self, action: &Action) -> Result<()> {
        for uri in action.file_uris()? {
            match self.root.locate("", &uri)? {
                Place::Inside(path) => {
                    self.add_path(&path)?;
                    // The walk does not see a link in a directory that it leaves out.
                    if let Some(real) = self.real.resolve(&path) {
                        self.add_path(&real)?;
                    }
                }
                // Every tail of an outside path is kept, since a table that was moved names its own files that way.
                Place::Outside(location) => {
                    for (slash, _) in location.rmatch_indices('/').take(64) {
                        self.add_path(&location[slash + 1..])?;
                    }
                }
            }
        }
        Ok(())
    }

    fn add_path(&mut self, path: &str) -> Result<()> {
        if self.paths.insert(path.to_owned()) {
            self.charge.grow(64 + path.len())?;
        }
        Ok(())
    }

    /// Fails if a commit since the snapshot uses one of the files, as a restore during the walk can.
    fn check_nothing_came_back(&mut self, snapshot: &Snapshot, doomed: &[String], budget: &Budget) -> Result<()> {
        for version in snapshot.version() + 1..=snapshot.refresh()?.version() {
            self.add_commit(version, budget)?;
        }
        match doomed.iter().find(|path| self.paths.contains(*path)) {
            Some(path) => bail!(Conflict, "a concurrent commit uses `{path}`; nothing was deleted; run it again"),
            None => Ok(()),
        }
    }
}

/// Visits the path, size and time of every file that is the table's to delete if no version needs it.
pub(crate) fn walk(
    snapshot: &Snapshot,
    budget: &Budget,
    visit: &mut dyn FnMut(&str, u64, i64) -> Result<()>,
) -> Result<()> {
    let partition_names: Vec<&str> = snapshot.partition_columns().iter().map(Field::stored_name).collect();
    walk_while(snapshot.root(), &partition_names, budget, &mut |path, size, modified| {
        visit(path, size, modified)?;
        Ok(true)
    })
}

/// Like `walk`, for a table that need not exist yet. It stops when `visit` returns false.
pub(crate) fn walk_while(
    root: &TableStore,
    partition_names: &[&str],
    budget: &Budget,
    visit: &mut dyn FnMut(&str, u64, i64) -> Result<bool>,
) -> Result<()> {
    let real = RealTable::of(root);
    // Writers differ in what they escape, so each column's name counts both as it is and as we spell it.
    let stems = |name: &&str| {
        let ours = directory_name(name, Some(""));
        [format!("{name}="), ours.trim_end_matches('/').to_owned()]
    };
    let stems: Vec<String> = partition_names.iter().flat_map(stems).collect();
    let is_partition = |name: &str| stems.iter().any(|stem| name.starts_with(stem));
    let mut pending = [SIDECAR_DIRECTORY, LOG_DIRECTORY, ""].map(str::to_owned).to_vec();
    let mut charge = budget.charge(0)?;
    while let Some(directory) = pending.pop() {
        let mut files = Vec::new();
        let mut below = Vec::new();
        let mut is_another_table = false;
        let listed = root.storage.list(&directory, "", &mut |entry| {
            let name = entry.name();
            let path = if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") };
            let is_hidden = name.starts_with(['_', '.'])
                || path == "metadata"
                || [LOG_DIRECTORY, SIDECAR_DIRECTORY].contains(&&*directory);
            is_another_table |= name == LOG_DIRECTORY && !directory.is_empty();
            charge.grow(64 + path.len())?;
            if entry.is_link() && real.resolve(&path).is_some() {
                bail!(Unsupported, "`{path}` is a symbolic link within the table, so a live file could look unused");
            }
            if entry.is_directory() && (!is_hidden || path == "_change_data" || is_partition(name)) {
                below.push(path);
            } else if !entry.is_link() && (!is_hidden || LocalStorage::is_draft(name)) {
                files.extend(entry.details()?.map(|details| (path, details)));
            }
            budget.check_cancelled()
        });
        listed.in_file(|| root.describe(&directory))?;
        if !is_another_table {
            pending.append(&mut below);
            for (path, details) in &files {
                if !visit(path, details.size, details.modified)? {
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

/// The table's directory with its links resolved, if the table is local.
struct RealTable(Option<PathBuf>);

impl RealTable {
    fn of(root: &TableStore) -> Self {
        RealTable(root.storage.location().strip_prefix("file://").and_then(|path| local_path(path).canonicalize().ok()))
    }

    /// The path with its links resolved, if that stays inside the table.
    fn resolve(&self, path: &str) -> Option<String> {
        let table = self.0.as_ref()?;
        let real = table.join(path).canonicalize().ok()?;
        Some(real.strip_prefix(table).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/"))
    }
}
