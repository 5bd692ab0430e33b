//! The files that a transaction has written and no commit refers to yet.

use std::collections::HashSet;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::{Context, ErrorKind, Result};
use crate::storage::NewFile;
use crate::storage::table_store::TableStore;

/// Dropping it deletes the files, unless they were kept.
pub(crate) struct Staging {
    pub root: Arc<TableStore>,
    /// Nothing reaches the store.
    is_dry_run: AtomicBool,
    paths: Mutex<Vec<String>>,
    /// The URIs of files that others wrote and no current version refers to. They are never deleted.
    borrowed: Mutex<Vec<String>>,
}

/// A file being written.
pub(crate) struct StagedFile {
    pub path: String,
    place: String,
    file: Option<Box<dyn NewFile>>,
}

impl Staging {
    pub fn new(root: Arc<TableStore>) -> Self {
        Staging { root, is_dry_run: AtomicBool::new(false), paths: Mutex::default(), borrowed: Mutex::default() }
    }

    pub fn create(&self, path: String) -> Result<StagedFile> {
        let place = format!("writing {}", self.root.describe(&path));
        if self.is_dry_run() {
            return Ok(StagedFile { path, place, file: None });
        }
        let file = self.root.storage.create(&path).at(|| &place)?;
        // The path is noted now, since finishing can fail after the file has appeared.
        self.paths().push(path.clone());
        Ok(StagedFile { path, place, file: Some(file) })
    }

    pub fn start_dry_run(&self) {
        self.is_dry_run.store(true, Relaxed);
    }

    pub fn is_dry_run(&self) -> bool {
        self.is_dry_run.load(Relaxed)
    }

    fn paths(&self) -> MutexGuard<'_, Vec<String>> {
        self.paths.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The paths of the files that this transaction wrote.
    pub fn written(&self) -> HashSet<String> {
        self.paths().iter().cloned().collect()
    }

    /// Notes a file that the commit will refer to, and that must still be there then.
    pub fn borrow(&self, uri: String) {
        self.borrowed.lock().unwrap_or_else(PoisonError::into_inner).push(uri);
    }

    /// Fails if a staged file is gone. A vacuum can take one for a leftover, and a commit without it would lose rows.
    pub fn check_present(&self) -> Result<()> {
        let opened = self.root.request_each(&self.paths(), |path| self.root.check_present(path));
        let borrowed = self.borrowed.lock().unwrap_or_else(PoisonError::into_inner);
        let opened =
            opened.and_then(|()| self.root.request_each(&borrowed, |uri| self.root.open_uri("", uri).map(drop)));
        opened.map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                error.with_kind(ErrorKind::Conflict).note("a vacuum may have deleted it before it was committed")
            }
            _ => error,
        })
    }

    /// Keeps the files from being deleted, because a commit does, or may, refer to them.
    pub fn keep(&self) {
        self.paths().clear();
    }

    pub fn discard(&self) {
        // What cannot be deleted now is harmless, and `vacuum` finds it.
        let paths = std::mem::take(&mut *self.paths());
        drop(self.root.request_each(&paths, |path| self.root.storage.delete(path).or(Ok(()))));
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.discard();
    }
}

impl StagedFile {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        file.write_all(bytes).at(|| &self.place)
    }

    /// Makes the file durable.
    pub fn finish(self) -> Result<()> {
        let Some(file) = self.file else { return Ok(()) };
        file.finish().at(|| &self.place)
    }
}
