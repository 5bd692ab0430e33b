//! Tells the rows that commits removed from those that a compaction only moved.

use super::diff::count_own_rows;
use super::files::FileChanges;
use crate::base::budget::Budget;
use crate::delta::action::{Action, Add, StatsText};
use crate::delta::file_set::{ByFile, FileChange, Side};
use crate::delta::log::lines::visit_commit;
use crate::delta::snapshot::Snapshot;
use crate::error::Result;

/// What happened to a file. An add that changes no data only tells the number of its rows.
const COUNTED: i32 = 0;
const ADDED: i32 = 1;
const REMOVED: i32 = 2;

/// The rows that the commits after `older` removed with `dataChange`, less those that they had added with it.
///
/// `known` has the row counts that a `remove` may leave out.
pub(super) fn count_removed_as_data(
    older: &Snapshot,
    newer: &Snapshot,
    known: &FileChanges,
    budget: &Budget,
) -> Result<u64> {
    let mut events = ByFile::new(newer.root(), budget)?;
    known.visit(&mut |change| {
        for add in change.after.iter().chain(&change.before) {
            events.push((COUNTED, older.version() as i64), add)?;
        }
        Ok(())
    })?;
    for version in older.version() + 1..=newer.version() {
        visit_commit(newer.root(), version, budget, &mut |action| {
            let (event, mut add) = match action {
                Action::Add(add) if add.data_change => (ADDED, add),
                Action::Add(add) => (COUNTED, add),
                Action::Remove(remove) if remove.data_change => (REMOVED, remove.into()),
                _ => return Ok(true),
            };
            add.keep_only_count();
            events.push((event, version as i64), &add)?;
            Ok(true)
        })?;
    }
    let mut rows = 0u64;
    let mut life = Life::default();
    events.finish(&mut |event| {
        match event {
            Some(((event, version), add)) => life.follow(event, version, add.into_owned()),
            None => {
                life.end_commit();
                let net = std::mem::take(&mut life).net;
                rows = rows.saturating_add(count_own_rows(&net, Side::Before, newer, budget)?);
            }
        }
        Ok(())
    })?;
    Ok(rows)
}

/// What the commits so far did to one file.
#[derive(Default)]
struct Life {
    /// The statistics that hold its number of rows.
    count: Option<StatsText<'static>>,
    /// The latest commit that names it, and what that did. The order within a commit means nothing.
    version: i64,
    commit: FileChange<'static>,
    net: FileChange<'static>,
    has_changed: bool,
}

impl Life {
    fn follow(&mut self, event: i32, version: i64, add: Add<'static>) {
        if version != self.version {
            self.end_commit();
            self.version = version;
        }
        match event {
            ADDED => self.commit.after = Some(add),
            REMOVED => self.commit.before = Some(add),
            _ => self.count = add.stats.or(self.count.take()),
        }
    }

    fn end_commit(&mut self) {
        let FileChange { before, after } = std::mem::take(&mut self.commit);
        if let Some(mut before) = before {
            self.net.after = None;
            if !self.has_changed {
                before.stats = before.stats.or(self.count.clone());
                self.net.before = Some(before);
            }
            self.has_changed = true;
        }
        if after.is_some() {
            self.net.after = after;
            self.has_changed = true;
        }
    }
}
