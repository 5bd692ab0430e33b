//! Finds the protocol and metadata of a version without parsing its files.

use std::sync::Arc;

use memchr::memmem::Finder;

use super::checkpoint::{Detail, Piece, Pieces, Wanted, open_commits, open_part};
use super::commit_path;
use super::lines::JsonFile;
use super::segment::Segment;
use crate::base::BoxedIter;
use crate::base::budget::Budget;
use crate::delta::action::{Action, Metadata, Part, Protocol};
use crate::error::{Result, error};
use crate::storage::table_store::TableStore;

/// A version with its protocol and metadata.
#[derive(Clone, Debug)]
pub(crate) struct Head {
    pub version: u64,
    pub protocol: Arc<Protocol>,
    pub metadata: Arc<Metadata<'static>>,
    /// A checksum of the end of this version's commit, if it was read. It tells the table from one made in its place.
    fingerprint: Option<u32>,
}

/// The newest protocol and metadata that a search has met so far.
#[derive(Default)]
struct Found {
    protocol: Option<Arc<Protocol>>,
    metadata: Option<Arc<Metadata<'static>>>,
    fingerprint: Option<u32>,
}

impl Head {
    /// A head that did not come from the log.
    pub fn given(version: u64, protocol: Protocol, metadata: Metadata<'static>) -> Head {
        Head { version, protocol: Arc::new(protocol), metadata: Arc::new(metadata), fingerprint: None }
    }

    pub fn heap_bytes(&self) -> usize {
        self.protocol.heap_bytes() + self.metadata.heap_bytes()
    }

    /// Takes the other's protocol and metadata in place of equal ones. Returns whether they were equal.
    pub fn share_with(&mut self, other: &Head) -> bool {
        let is_same = self.protocol == other.protocol && self.metadata == other.metadata;
        if is_same {
            self.protocol = other.protocol.clone();
            self.metadata = other.metadata.clone();
        }
        is_same
    }

    /// Searches the segment, newest first. With an `older` head, the commits up to its version need not be read.
    pub fn read(root: &TableStore, segment: &Segment, older: Option<&Head>, budget: &Budget) -> Result<Head> {
        let mut commits = segment.commits();
        let older = older.filter(|older| commits.contains(&older.version) && older.is_still_in(root, budget));
        let mut found = Found::default();
        commits.start = older.map_or(commits.start, |older| older.version + 1);
        let needed_checkpoint = if older.is_some() { None } else { segment.checkpoint.as_ref() };
        root.prefetch_log(needed_checkpoint, commits.clone(), budget)?;
        let has_commits = !commits.is_empty();
        found.search(root, open_commits(root, commits, budget), budget)?;
        let fingerprint = if has_commits { found.fingerprint } else { older.and_then(|older| older.fingerprint) };
        if let Some(older) = older {
            found.protocol.get_or_insert_with(|| older.protocol.clone());
            found.metadata.get_or_insert_with(|| older.metadata.clone());
        }
        if let Some(checkpoint) = &segment.checkpoint
            && !found.is_complete()
        {
            let wanted = Wanted { keys: &["protocol", "metaData"], detail: Detail::Files };
            let parts = checkpoint.paths.iter().map(|path| open_part(root, path, wanted, budget));
            found.search(root, Box::new(parts), budget)?;
        }
        let version = segment.version;
        match (found.protocol, found.metadata) {
            (Some(protocol), Some(metadata)) => Ok(Head { version, protocol, metadata, fingerprint }),
            (protocol, _) => {
                let missing = if protocol.is_none() { "protocol" } else { "metaData" };
                let name = &root.name;
                let lack = error!(Corrupt, "the log of `{name}` has no `{missing}` action for version {version}");
                Err(lack.with_version(version))
            }
        }
    }

    fn is_still_in(&self, root: &TableStore, budget: &Budget) -> bool {
        self.fingerprint.is_some() && fingerprint(root, self.version, budget) == self.fingerprint
    }
}

/// A hash of the end of a commit, which tells it from another table's commit of that version.
pub(crate) fn fingerprint(root: &TableStore, version: u64, budget: &Budget) -> Option<u32> {
    let end = JsonFile::open(root, &commit_path(version), budget).ok()?.pieces_backwards().next()?.ok()?;
    Some(crc32fast::hash(end.bytes()))
}

impl Found {
    fn is_complete(&self) -> bool {
        self.protocol.is_some() && self.metadata.is_some()
    }

    fn search<'a>(
        &mut self,
        root: &TableStore,
        files: BoxedIter<'_, Result<Pieces<'a>>>,
        budget: &Budget,
    ) -> Result<()> {
        // Only lines with one of these signs are parsed: a key is either spelled out or has an escaped letter.
        let signs = ["protocol", "metaData", r"\u00"].map(Finder::new);
        let may_hold = |text: &[u8]| signs.iter().any(|sign| sign.find(text).is_some());
        let search_piece = |piece: Piece| {
            let mut found = Found::default();
            match &piece {
                Piece::Lines(all) => {
                    found.fingerprint = all.first().map(|lines| crc32fast::hash(lines.bytes()));
                    for lines in all {
                        if !found.is_complete() && may_hold(lines.bytes()) {
                            lines.visit_backwards(&may_hold, &mut |action| found.note(action))?;
                        }
                    }
                }
                Piece::Rows(..) => piece.visit(&mut |action| found.note(action))?,
            }
            let bytes = found.protocol.as_deref().map_or(0, Part::heap_bytes)
                + found.metadata.as_deref().map_or(0, Part::heap_bytes);
            Ok((found, bytes))
        };
        root.workers(budget).map_streams(files, search_piece, |older| {
            self.protocol = self.protocol.take().or(older.protocol);
            self.metadata = self.metadata.take().or(older.metadata);
            self.fingerprint = self.fingerprint.or(older.fingerprint);
            Ok(!self.is_complete())
        })
    }

    fn note(&mut self, action: Action<'_>) -> Result<()> {
        match action {
            Action::Protocol(protocol) if self.protocol.is_none() => self.protocol = Some(Arc::new(protocol)),
            Action::Metadata(metadata) if self.metadata.is_none() => {
                self.metadata = Some(Arc::new(metadata.into_owned()))
            }
            _ => {}
        }
        Ok(())
    }
}
