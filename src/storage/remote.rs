//! Keeps several requests in flight when a table is in S3, where each takes tens of milliseconds.
//!
//! For any other store, and in a build without S3, each of these does the plain thing.

use std::ops::Range;

use super::table_store::TableStore;
use crate::base::budget::Budget;
#[cfg(feature = "s3")]
use crate::base::source::Sealed;
use crate::delta::log::listing::Checkpoint;
use crate::error::Result;

/// Opens the file of a number.
pub(crate) type Opener<'a, T> = Box<dyn Fn(usize) -> Result<T> + Send + Sync + 'a>;

#[cfg(not(feature = "s3"))]
impl TableStore {
    pub fn beside_hint(&self, request: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
        request()
    }

    pub fn prefetch_log(&self, _: Option<&Checkpoint>, _: Range<u64>, _: &Budget) -> Result<()> {
        Ok(())
    }

    pub fn request_each(&self, paths: &[String], request: impl Fn(&str) -> Result<()> + Sync) -> Result<()> {
        paths.iter().try_for_each(|path| request(path))
    }

    pub fn open_ahead<'a, T: Send + 'a>(&self, _: usize, open: Opener<'a, T>, _: &Budget) -> Opener<'a, T> {
        open
    }
}

#[cfg(feature = "s3")]
impl TableStore {
    fn concurrency(&self) -> usize {
        self.storage.as_s3(Sealed).map_or(1, |store| store.concurrency())
    }

    /// Makes a request, and meanwhile fetches `_last_checkpoint` for the first snapshot.
    pub fn beside_hint(&self, request: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
        let Some(store) = self.storage.as_s3(Sealed) else { return request() };
        side_by_side(2, store.concurrency(), &|at| {
            if at == 0 {
                return request();
            }
            store.prefetch_hint();
            Ok(())
        })
    }

    /// Fetches a checkpoint and the newest of some commits, which are about to be read.
    pub fn prefetch_log(&self, checkpoint: Option<&Checkpoint>, commits: Range<u64>, budget: &Budget) -> Result<()> {
        /// A caller may need only the newest, and a longer replay keeps all threads busy by itself.
        const MOST_COMMITS: usize = 128;
        let Some(store) = self.storage.as_s3(Sealed) else { return Ok(()) };
        let parts = checkpoint.into_iter().flat_map(|checkpoint| checkpoint.paths.clone());
        let commits = commits.rev().take(MOST_COMMITS);
        let paths: Vec<_> = parts.chain(commits.map(crate::delta::log::commit_path)).collect();
        self.request_each(&paths, |path| {
            budget.check_cancelled()?;
            match store.prefetch(path) {
                // Whoever needs the file knows what its absence means.
                Err(error) if error.kind() != crate::ErrorKind::NotFound => Err(error.at(self.describe(path))),
                _ => Ok(()),
            }
        })
    }

    /// Makes one request for each path, in any order, until one fails.
    pub fn request_each(&self, paths: &[String], request: impl Fn(&str) -> Result<()> + Sync) -> Result<()> {
        side_by_side(paths.len(), self.concurrency(), &|at| request(&paths[at]))
    }

    /// For files that are asked for in order: opening one also opens those that come next.
    pub fn open_ahead<'a, T: Send + 'a>(&self, count: usize, open: Opener<'a, T>, budget: &Budget) -> Opener<'a, T> {
        use std::collections::BTreeMap;
        use std::sync::{Mutex, PoisonError};

        let most = self.concurrency();
        let budget = budget.clone();
        let ready = Mutex::new(BTreeMap::new());
        if most == 1 {
            return open;
        }
        Box::new(move |first| {
            let ready = || ready.lock().unwrap_or_else(PoisonError::into_inner);
            let has_room = || budget.held() < budget.limits().memory / 4;
            if !ready().contains_key(&first) {
                side_by_side((count - first).min(2 * most), most, &|ahead| {
                    let at = first + ahead;
                    if has_room() && !ready().contains_key(&at) {
                        let opened = open(at);
                        ready().insert(at, opened);
                    }
                    Ok(())
                })?;
            }
            let opened = ready().remove(&first);
            // Alone, a file may fit in the memory that it did not get beside the others.
            let is_final = |error: &crate::Error| error.kind() != crate::ErrorKind::LimitExceeded;
            opened.filter(|opened| opened.as_ref().err().is_none_or(is_final)).unwrap_or_else(|| open(first))
        })
    }
}

/// The caller's memory is not the measure here: the work waits on the network, and leaves no results to queue.
#[cfg(feature = "s3")]
fn side_by_side(count: usize, most: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    crate::sys::parallel::Workers::new(count.min(most), &Budget::default()).for_each(0..count, work)
}
