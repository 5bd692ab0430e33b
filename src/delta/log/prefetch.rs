//! Which files of the log a remote store fetches before they are read.

use std::ops::Range;

use super::commit_path;
use super::listing::Checkpoint;
use crate::base::budget::Budget;
use crate::error::Result;
use crate::storage::table_store::TableStore;

/// A caller may need only the newest commits, and a longer replay keeps all threads busy by itself.
const MOST_COMMITS: usize = 128;

impl TableStore {
    /// Fetches a checkpoint and the newest of some commits, which are about to be read.
    pub fn prefetch_log(&self, checkpoint: Option<&Checkpoint>, commits: Range<u64>, budget: &Budget) -> Result<()> {
        let parts = checkpoint.into_iter().flat_map(|checkpoint| checkpoint.paths.iter().cloned());
        let commits = commits.rev().take(MOST_COMMITS).map(commit_path);
        self.fetch_ahead(&mut parts.chain(commits), budget)
    }
}
