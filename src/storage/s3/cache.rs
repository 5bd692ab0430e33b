//! The log files that have been fetched, since one command reads each of them several times.
//!
//! They never change, but a table can be deleted and made again. Every snapshot starts with a listing of the log, and
//! only the files whose tags it confirms are kept.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::object::Object;
use crate::base::source::RemoteFile;
use crate::delta::log::LOG_DIRECTORY;
use crate::delta::log::listing::LogFile;

/// What an entry costs beyond its bytes.
const OVERHEAD: u64 = 512;

pub(super) struct LogCache {
    pub capacity: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By name in the log directory.
    files: HashMap<String, Object>,
    bytes: u64,
}

/// The name of a commit or checkpoint.
pub(super) fn log_name(path: &str) -> Option<&str> {
    path.strip_prefix(LOG_DIRECTORY)?.strip_prefix('/').filter(|name| LogFile::parse(name).is_some())
}

fn heap_bytes(object: &Object) -> u64 {
    object.held_bytes() as u64 + OVERHEAD
}

impl LogCache {
    pub fn new(capacity: u64) -> Self {
        LogCache { capacity, state: Mutex::default() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, name: &str) -> Option<Object> {
        self.lock().files.get(name).cloned()
    }

    pub fn is_half_empty(&self) -> bool {
        self.lock().bytes < self.capacity / 2
    }

    /// A full cache keeps what it has: every pass over the log goes in the same order, so eviction would leave no hits.
    pub fn offer(&self, name: &str, object: &Object) {
        let mut state = self.lock();
        if state.bytes + heap_bytes(object) <= self.capacity && !state.files.contains_key(name) {
            state.bytes += heap_bytes(object);
            state.files.insert(name.to_owned(), object.clone());
        }
    }

    pub fn forget(&self, path: &str) {
        let mut state = self.lock();
        let gone = log_name(path).and_then(|name| state.files.remove(name));
        state.bytes -= gone.as_ref().map_or(0, heap_bytes);
    }

    pub fn holds(&self, name: &str, tag: &str) -> bool {
        let state = self.lock();
        let own = state.files.get(name).and_then(|object| object.tag.as_deref());
        own.is_some_and(|own| own.trim_matches('"') == tag.trim_matches('"'))
    }

    pub fn keep_only(&self, names: &HashSet<String>) {
        let mut state = self.lock();
        state.files.retain(|name, _| names.contains(name));
        state.bytes = state.files.values().map(heap_bytes).sum();
    }
}
