//! Deletes the part of the log that no retained version needs.

use super::cutoff;
use crate::delta::define::settings::LOG_CLEANUP;
use crate::delta::log::LOG_DIRECTORY;
use crate::delta::log::checkpoint::Detail;
use crate::delta::log::listing::{Listing, LogFile};
use crate::delta::properties::LOG_RETENTION;
use crate::delta::snapshot::Snapshot;
use crate::error::{Context, Result};
use crate::format::budget::Budget;

impl Snapshot {
    pub(super) fn clean_log(&self, budget: &Budget) -> Result<()> {
        let (root, properties) = (self.root(), self.typed_properties());
        if !properties.get(&LOG_CLEANUP)? {
            return Ok(());
        }
        let (listing, cutoff) = (Listing::read(root, 0, true, budget)?, cutoff(properties.get(&LOG_RETENTION)?));
        // The last expired commit made the version that was current at the cut-off, which must stay readable.
        let expired =
            listing.commits.iter().take_while(|commit| commit.modified <= cutoff && commit.version <= self.version());
        let Some(floor) =
            expired.last().and_then(|commit| listing.checkpoint_for(commit.version)).map(|kept| kept.version)
        else {
            return Ok(());
        };
        let (mut doomed, mut names) = (Vec::new(), budget.charge(0)?);
        let listed = root.storage.list(LOG_DIRECTORY, "", &mut |entry| {
            if version_of(entry.name()).is_some_and(|version| version < floor) && !entry.is_directory() {
                names.grow(64 + entry.name().len())?;
                doomed.push(entry.name().to_owned());
            }
            Ok(())
        });
        listed.at(|| root.describe(LOG_DIRECTORY))?;
        if !doomed.is_empty() {
            // The checkpoint is about to be the only copy of all that came before it.
            let kept = Snapshot::load(root, Some(floor), None)?;
            kept.visit_state(&["add", "remove", "txn", "domainMetadata"], Detail::Full, budget, &mut |_| Ok(()))?;
        }
        // Oldest first, so that stopping midway leaves no gap.
        doomed.sort_unstable();
        doomed
            .iter()
            .map(|name| format!("{LOG_DIRECTORY}/{name}"))
            .try_for_each(|path| root.storage.delete(&path).at(|| root.describe(&path)))
    }
}

/// The first version that a commit, checkpoint, checksum or compaction file is about.
fn version_of(name: &str) -> Option<u64> {
    let is_companion = name.ends_with(".compacted.json") || name.get(20..) == Some(".crc");
    let name = if is_companion { &format!("{}.json", name.get(..20)?) } else { name };
    LogFile::parse(name).map(|(version, _)| version)
}
