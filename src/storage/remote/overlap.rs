//! Keeps several requests in flight, since each takes tens of milliseconds.
//!
//! For a store whose reads are fast, each of these does the plain thing.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use crate::base::budget::Budget;
use crate::base::share;
use crate::error::{ErrorKind, Result};
use crate::storage::OpenHints;
use crate::storage::hints::Purpose;
use crate::storage::table_store::TableStore;
use crate::sys::parallel::side_by_side;

/// Opens the file of a number.
pub(crate) type Opener<'a, T> = Box<dyn Fn(usize) -> Result<T> + Send + Sync + 'a>;

impl TableStore {
    fn concurrency(&self) -> usize {
        self.storage.concurrency().unwrap_or(1)
    }

    /// Makes a request, and meanwhile fetches the file at `path` for whoever opens it next.
    pub fn fetch_beside(&self, path: &str, request: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
        if self.cache.is_none() {
            return request();
        }
        side_by_side(2, self.concurrency(), &|at| match at {
            0 => request(),
            _ => self.storage.open_with(path, &OpenHints::for_purpose(Purpose::Early)).map(drop),
        })
    }

    /// Fetches files that never change and are about to be read, as far as they can be kept until then.
    pub fn fetch_ahead(&self, paths: &mut dyn Iterator<Item = String>, budget: &Budget) -> Result<()> {
        let Some(cache) = &self.cache else { return Ok(()) };
        let paths: Vec<String> = paths.collect();
        self.request_each(&paths, |path| {
            budget.check_cancelled()?;
            if !cache.is_half_empty() {
                return Ok(());
            }
            match self.open_immutable(path) {
                // Whoever needs the file knows what its absence means.
                Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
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
        let most = self.concurrency();
        if most == 1 {
            return open;
        }
        let budget = budget.clone();
        let ready = Mutex::new(HashMap::new());
        Box::new(move |first| {
            let ready = || ready.lock().unwrap_or_else(PoisonError::into_inner);
            let has_room = || budget.held() < budget.share(share::WORK_AHEAD) as u64;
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
            match opened {
                // Alone, a file may fit in the memory that it did not get beside the others.
                Some(Err(error)) if error.kind() == ErrorKind::LimitExceeded => open(first),
                Some(opened) => opened,
                None => open(first),
            }
        })
    }
}
