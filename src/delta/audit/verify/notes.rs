//! What is worth knowing about a table and is no fault.

use std::collections::BTreeMap;

use super::{counted, oldest};
use crate::base::budget::Budget;
use crate::base::meter::Meter;
use crate::delta::action::Action;
use crate::delta::define::Definition;
use crate::delta::log::checkpoint::Detail;
use crate::delta::log::lines::visit_commit;
use crate::delta::log::listing::Listing;
use crate::delta::log::settle::until_settled;
use crate::delta::snapshot::Snapshot;
use crate::delta::upkeep::vacuum::walk;
use crate::error::{ErrorKind, Printable, Result};
use crate::storage::table_store::{Place, TableStore};

/// How many of the unreferenced files a note names.
const EXAMPLES: usize = 3;

pub(super) fn add(snapshot: &Snapshot, notes: &mut Vec<String>, budget: &Budget) -> Result<()> {
    // A log that cannot be read is a finding already.
    let ignored = snapshot.summary().map(|summary| summary.ignored_actions).unwrap_or_default();
    if !ignored.is_empty() {
        notes.push(format!("the log has unknown actions, which are ignored: {}", Printable(&ignored.join(", "))));
    }
    notes.extend(Definition::of(snapshot).caveats(None, false));
    match until_settled(|| survey(snapshot, notes, budget)) {
        Err(error) if error.kind() != ErrorKind::Cancelled => {
            notes.push(format!("unused files and the oldest version were not looked for: {error}"));
            Ok(())
        }
        outcome => outcome,
    }
}

/// Notes the oldest readable version, and the files that no version in the log refers to, later ones included.
fn survey(snapshot: &Snapshot, notes: &mut Vec<String>, budget: &Budget) -> Result<()> {
    let root = &**snapshot.root();
    let mut meter = Meter::new(budget);
    let mut directory = Directory { root, files: BTreeMap::new() };
    walk(snapshot, budget, &mut |path, size, _| {
        directory.files.insert(path.to_owned(), (size, false));
        meter.add(path.len() + 96)
    })?;
    let latest = snapshot.refresh().unwrap_or_else(|_| snapshot.clone());
    latest.visit_state(&["add", "remove"], Detail::Files, budget, &mut |action| directory.mark(&action))?;
    let listing = Listing::read(root, 0, false, budget)?;
    for commit in listing.commits.iter() {
        visit_commit(root, commit.version, budget, &mut |action| {
            directory.mark(&action)?;
            Ok(true)
        })?;
    }
    let readable = oldest::find(snapshot.root(), &listing, &|action| directory.lacks(action), budget)?;
    notes.extend(readable.describe());
    notes.extend(directory.describe_unused());
    Ok(())
}

struct Directory<'a> {
    root: &'a TableStore,
    /// The size of each, and whether the log refers to it.
    files: BTreeMap<String, (u64, bool)>,
}

impl Directory<'_> {
    /// The files inside the table that an action names.
    fn paths(&self, action: &Action<'_>) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for uri in action.file_uris()? {
            if let Ok(Place::Inside(path)) = self.root.locate("", &uri) {
                paths.push(path.into_owned());
            }
        }
        Ok(paths)
    }

    fn mark(&mut self, action: &Action<'_>) -> Result<()> {
        for path in self.paths(action)? {
            self.files.entry(path).and_modify(|(_, is_used)| *is_used = true);
        }
        Ok(())
    }

    /// Whether a file that the action names is gone. The store is asked too, since the walk skips hidden directories.
    fn lacks(&self, action: &Action<'_>) -> Result<bool> {
        let is_gone = |path: &String| self.root.open(path).is_err_and(|error| error.kind() == ErrorKind::NotFound);
        Ok(self.paths(action)?.iter().any(|path| !self.files.contains_key(path) && is_gone(path)))
    }

    fn describe_unused(&self) -> Option<String> {
        let unused = || self.files.iter().filter(|(_, (_, is_used))| !is_used);
        let count = unused().count();
        if count == 0 {
            return None;
        }
        let bytes = unused().fold(0u64, |sum, (_, (size, _))| sum.saturating_add(*size));
        let names: Vec<&str> = unused().take(EXAMPLES).map(|(path, _)| path.as_str()).collect();
        let files = counted(count as u64, "file");
        let more = if count > EXAMPLES { ", ..." } else { "" };
        Some(format!("nothing refers to {files} of {bytes} bytes: {}{more}", Printable(&names.join(", "))))
    }
}
