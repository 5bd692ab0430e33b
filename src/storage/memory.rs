//! A store that keeps its files in memory.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;
use std::{fmt, io};

use super::{Entry, NewFile, Storage};
use crate::base::source::ReadAt;
use crate::error::{Result, bail};
use crate::sys::clock;

/// A table's files in memory. Clones share the files.
///
/// ```
/// use picodelta::{MemoryStorage, Storage};
///
/// let storage = MemoryStorage::new();
/// storage.put_if_absent("a/b.txt", b"first")?;
/// assert!(storage.put_if_absent("a/b.txt", b"second").is_err());
/// assert_eq!(storage.open("a/b.txt")?.size(), 5);
/// # Ok::<(), picodelta::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct MemoryStorage(Arc<Mutex<BTreeMap<String, Stored>>>);

struct Stored {
    bytes: Arc<Vec<u8>>,
    modified: SystemTime,
}

impl MemoryStorage {
    /// A store with no files.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts a file in place of any that is there, with the time that listings will give for it.
    pub fn insert(&self, path: impl Into<String>, bytes: impl Into<Vec<u8>>, modified: SystemTime) {
        self.files().insert(path.into(), Stored { bytes: Arc::new(bytes.into()), modified });
    }

    fn insert_new(&self, path: &str, bytes: Vec<u8>) -> Result<()> {
        let mut files = self.files();
        if files.contains_key(path) {
            bail!(AlreadyExists, "the file exists already");
        }
        files.insert(path.to_owned(), Stored { bytes: Arc::new(bytes), modified: clock::now() });
        Ok(())
    }

    fn files(&self) -> MutexGuard<'_, BTreeMap<String, Stored>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Storage for MemoryStorage {
    fn location(&self) -> &str {
        "memory:///table"
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        match self.files().get(path) {
            Some(file) => Ok(file.bytes.clone()),
            None => bail!(NotFound, "no such file"),
        }
    }

    fn list(&self, directory: &str, after: &str, visit: &mut dyn FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
        // Copied out, so that `visit` may use the store.
        let mut found: Vec<(String, Option<(u64, SystemTime)>)> = Vec::new();
        for (path, file) in self.files().range(format!("{prefix}{after}")..) {
            let Some(rest) = path.strip_prefix(&prefix) else { break };
            let (name, details) = match rest.split_once('/') {
                Some((name, _)) => (name, None),
                None => (rest, Some((file.bytes.len() as u64, file.modified))),
            };
            if name > after && found.last().is_none_or(|last| last.0 != name || last.1 != details) {
                found.push((name.to_owned(), details));
            }
        }
        for (name, details) in &found {
            match *details {
                Some((size, modified)) => visit(Entry::file(name, size, modified))?,
                None => visit(Entry::directory(name))?,
            }
        }
        Ok(())
    }

    fn create(&self, path: &str) -> Result<Box<dyn NewFile>> {
        Ok(Box::new(Draft { storage: self.clone(), path: path.to_owned(), bytes: Vec::new() }))
    }

    fn put_if_absent(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.insert_new(path, bytes.to_vec())
    }

    fn create_if_absent(&self, path: &str) -> Result<Option<Box<dyn NewFile>>> {
        self.create(path).map(Some)
    }

    fn replace(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.insert(path, bytes, clock::now());
        Ok(())
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.files().remove(path);
        Ok(())
    }
}

impl fmt::Debug for MemoryStorage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set().entries(self.files().keys()).finish()
    }
}

struct Draft {
    storage: MemoryStorage,
    path: String,
    bytes: Vec<u8>,
}

impl io::Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for Draft {
    fn finish(self: Box<Self>) -> Result<()> {
        self.storage.insert_new(&self.path, self.bytes)
    }
}
