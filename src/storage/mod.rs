//! Where a table's files are kept.

mod draft;
mod local;
mod memory;
pub(crate) mod remote;
#[cfg(feature = "s3")]
pub(crate) mod s3;
pub(crate) mod table_store;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fmt, fs, io};

pub(crate) use local::LocalStorage;
pub use local::local_storage;
pub use memory::MemoryStorage;

use crate::base::source::{ReadAt, Sealed};
use crate::error::{Context, Result, bail};

/// The files of one table.
///
/// A path is relative to the table, has `/` between its parts and is not percent-encoded. No part is empty, `.` or
/// `..`. Directories come into being with the first file in them. The caller adds the path to error messages.
///
/// Methods that later releases add will have defaults, so an implementation keeps compiling.
///
/// A store that wraps an `S3Storage` loses the overlap of requests: the log is not fetched ahead, and each thread opens
/// one file at a time. The hidden methods behind that cannot be called or overridden:
///
/// ```compile_fail
/// use picodelta::{MemoryStorage, Storage};
///
/// MemoryStorage::new().as_s3(picodelta::Sealed);
/// ```
pub trait Storage: Send + Sync {
    /// The table's address as `scheme://authority/path`, not percent-encoded.
    ///
    /// It names the table in messages, and decides which absolute paths in the log lie inside the table.
    fn location(&self) -> &str;

    /// Opens a file for reading, or fails with [`NotFound`](crate::ErrorKind::NotFound).
    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>>;

    /// Opens a file outside the table, given in the form of [`Storage::location`].
    ///
    /// This is called only under [`Options::allow_external_paths`](crate::Options::allow_external_paths), and only
    /// with the table's own scheme and authority.
    fn open_external(&self, location: &str) -> Result<Arc<dyn ReadAt>> {
        let _ = location;
        bail!(Unsupported, "this store cannot open files outside the table")
    }

    /// Visits, in any order, what lies directly in `directory` and has a name that sorts after `after` as bytes.
    ///
    /// The table's own directory is `""`. A directory that does not exist is empty. An `Err` from `visit` stops the
    /// listing, and must be returned as it is.
    fn list(&self, directory: &str, after: &str, visit: &mut dyn FnMut(Entry<'_>) -> Result<()>) -> Result<()>;

    /// Starts a file that appears, whole, only at [`NewFile::finish`].
    fn create(&self, path: &str) -> Result<Box<dyn NewFile>>;

    /// Writes a whole file atomically and durably, unless the path is taken. Commits rest on this call.
    ///
    /// | Outcome | Meaning |
    /// |---|---|
    /// | `Ok` | The file is there to stay. |
    /// | [`AlreadyExists`](crate::ErrorKind::AlreadyExists) | A file was there, and is unchanged. |
    /// | [`CommitUnknown`](crate::ErrorKind::CommitUnknown) | The file may be there, or may yet appear. |
    /// | Any other error | The file was not written and never will be. |
    fn put_if_absent(&self, path: &str, bytes: &[u8]) -> Result<()>;

    /// Writes a whole file atomically, in place of any that is there.
    fn replace(&self, path: &str, bytes: &[u8]) -> Result<()>;

    /// Deletes a file. One that is not there is no error.
    fn delete(&self, path: &str) -> Result<()>;

    /// Not part of the API.
    #[doc(hidden)]
    fn as_local(&self, _: Sealed) -> Option<&LocalStorage> {
        None
    }

    /// Not part of the API.
    #[cfg(feature = "s3")]
    #[doc(hidden)]
    fn as_s3(&self, _: Sealed) -> Option<&s3::S3Storage> {
        None
    }
}

/// A file being written to a [`Storage`]. Dropping it unfinished leaves nothing behind.
pub trait NewFile: io::Write + Send {
    /// Makes the file durable and visible, or fails with [`AlreadyExists`](crate::ErrorKind::AlreadyExists) if its
    /// path is taken.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// One name in a listing of a [`Storage`].
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    name: &'a str,
    kind: EntryKind<'a>,
}

#[derive(Clone, Copy)]
enum EntryKind<'a> {
    Directory,
    File(Details),
    /// Its details cost a system call, and most listings need few of them.
    Local(&'a fs::DirEntry),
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
        Entry { name, kind: EntryKind::File(Details { size, modified: millis_since_1970(modified) }) }
    }

    /// A directory, or a prefix that keys share.
    pub fn directory(name: &'a str) -> Self {
        Entry { name, kind: EntryKind::Directory }
    }

    /// The last part of the path.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Whether this can be listed in turn. A symbolic link never counts as a directory.
    pub fn is_directory(&self) -> bool {
        matches!(self.kind, EntryKind::Directory)
    }

    /// The size in bytes. A directory has none, nor has a file that was deleted since it was listed.
    ///
    /// For a local file this asks the system, which can fail.
    pub fn size(&self) -> Result<Option<u64>> {
        Ok(self.details()?.map(|details| details.size))
    }

    /// The time of the last write, to the millisecond. It is absent or fails as [`Entry::size`] does.
    pub fn modified(&self) -> Result<Option<SystemTime>> {
        Ok(self.details()?.and_then(|Details { modified, .. }| {
            let span = Duration::from_millis(modified.unsigned_abs());
            if modified < 0 { UNIX_EPOCH.checked_sub(span) } else { UNIX_EPOCH.checked_add(span) }
        }))
    }

    /// A link may stand for a directory of live files, so it must not be taken for a stray file.
    pub(crate) fn is_link(&self) -> bool {
        matches!(self.kind, EntryKind::Local(entry) if entry.file_type().is_ok_and(|kind| kind.is_symlink()))
    }

    /// Nothing for a directory, or for a file that was deleted since it was listed.
    pub(crate) fn details(&self) -> Result<Option<Details>> {
        match self.kind {
            EntryKind::Directory => Ok(None),
            EntryKind::File(details) => Ok(Some(details)),
            EntryKind::Local(entry) => match entry.metadata().and_then(|found| Ok((found.len(), found.modified()?))) {
                Ok((size, modified)) => Ok(Some(Details { size, modified: millis_since_1970(modified) })),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(error).at(|| self.name),
            },
        }
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Entry({:?})", self.name)
    }
}

pub(crate) fn now_millis() -> i64 {
    millis_since_1970(SystemTime::now())
}

pub(crate) fn millis_since_1970(time: SystemTime) -> i64 {
    let millis = |span: Duration| i64::try_from(span.as_millis()).unwrap_or(i64::MAX);
    time.duration_since(UNIX_EPOCH).map_or_else(|before| -millis(before.duration()), millis)
}
