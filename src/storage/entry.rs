//! What a listing says of each name.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fmt, fs, io};

use crate::error::{Context, Result};
use crate::sys::clock::millis_since_1970;

/// One name in a listing of a [`Storage`](crate::Storage).
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    name: &'a str,
    kind: EntryKind<'a>,
    tag: Option<&'a str>,
}

#[derive(Clone, Copy)]
enum EntryKind<'a> {
    Directory,
    File(Details),
    /// A local file whose details are asked for only when needed, since each costs a system call.
    Local(&'a fs::DirEntry),
    LocalDirectory(&'a fs::DirEntry),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Details {
    pub size: u64,
    /// Milliseconds since 1970, as the log counts time.
    pub modified: i64,
}

impl<'a> Entry<'a> {
    /// A file, with its size in bytes and the time it was last written.
    pub fn file(name: &'a str, size: u64, modified: SystemTime) -> Self {
        Entry { name, kind: EntryKind::File(Details { size, modified: millis_since_1970(modified) }), tag: None }
    }

    /// A directory, or a prefix that keys share.
    pub fn directory(name: &'a str) -> Self {
        Entry { name, kind: EntryKind::Directory, tag: None }
    }

    /// Anything in a local directory.
    pub(super) fn local(name: &'a str, entry: &'a fs::DirEntry, is_directory: bool) -> Self {
        let kind = if is_directory { EntryKind::LocalDirectory(entry) } else { EntryKind::Local(entry) };
        Entry { name, kind, tag: None }
    }

    /// Adds the text that [`ReadAt::content_tag`](crate::ReadAt::content_tag) gives for the file's present content.
    #[must_use]
    pub fn with_content_tag(self, tag: &'a str) -> Self {
        Entry { tag: Some(tag), ..self }
    }

    /// What [`Entry::with_content_tag`] added.
    pub fn content_tag(&self) -> Option<&'a str> {
        self.tag
    }

    /// The last part of the path.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Whether this can be listed in turn. A symbolic link never counts as a directory.
    pub fn is_directory(&self) -> bool {
        matches!(self.kind, EntryKind::Directory | EntryKind::LocalDirectory(_))
    }

    /// The size in bytes. A directory has none, nor has a file that was deleted since it was listed.
    ///
    /// For a local file this asks the system, which can fail.
    pub fn size(&self) -> Result<Option<u64>> {
        Ok(self.details()?.map(|details| details.size))
    }

    /// The time of the last write, to the millisecond. It is absent or fails as [`Entry::size`] does.
    pub fn modified(&self) -> Result<Option<SystemTime>> {
        let Some(Details { modified, .. }) = self.details()? else { return Ok(None) };
        let span = Duration::from_millis(modified.unsigned_abs());
        Ok(if modified < 0 { UNIX_EPOCH.checked_sub(span) } else { UNIX_EPOCH.checked_add(span) })
    }

    /// Whether this is a symbolic link. One may stand for a directory of live files, and is then no stray file.
    pub(crate) fn is_link(&self) -> bool {
        matches!(self.kind, EntryKind::Local(entry) if entry.file_type().is_ok_and(|kind| kind.is_symlink()))
    }

    /// The directory that was listed, if the store is a file system and so can hold links.
    pub(crate) fn local_parent(&self) -> Option<PathBuf> {
        let (EntryKind::Local(entry) | EntryKind::LocalDirectory(entry)) = self.kind else { return None };
        entry.path().parent().map(PathBuf::from)
    }

    /// Nothing for a directory, or for a file that was deleted since it was listed.
    pub(crate) fn details(&self) -> Result<Option<Details>> {
        match self.kind {
            EntryKind::Directory | EntryKind::LocalDirectory(_) => Ok(None),
            EntryKind::File(details) => Ok(Some(details)),
            EntryKind::Local(entry) => match entry.metadata().and_then(|found| Ok((found.len(), found.modified()?))) {
                Ok((size, modified)) => Ok(Some(Details { size, modified: millis_since_1970(modified) })),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(error).in_file(|| self.name),
            },
        }
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Entry({:?})", self.name)
    }
}
