use std::fmt;
use std::panic::RefUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use super::limits::{Cancel, Limits};

/// How a table or file is opened. Each operation on it gets the whole of the limits afresh.
///
/// ```
/// let options = picodelta::Options::new().threads(1).allow_external_paths(true);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) limits: Limits,
    pub(crate) allow_external_paths: bool,
    pub(crate) ignore_statistics: bool,
    pub(crate) threads: usize,
    pub(crate) cancel: Cancel,
    pub(crate) temp_dir: Option<PathBuf>,
    /// Set on opening a table or file for which each read is a slow request.
    pub(crate) waits_on_requests: bool,
    pub(crate) is_anonymous: bool,
    pub(crate) progress: Option<Progress>,
}

/// Takes the number of rows that an operation has read.
#[derive(Clone)]
pub(crate) struct Progress(pub Arc<dyn Fn(u64) + Send + Sync + RefUnwindSafe>);

impl fmt::Debug for Progress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Progress")
    }
}

impl Options {
    /// The default limits, every core, and no file outside the table.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what one operation may consume.
    pub fn limits(self, limits: Limits) -> Self {
        Options { limits, ..self }
    }

    /// Sets how many threads work on one call. 1 starts none; 0 means one for each core. Fewer work when memory is short.
    ///
    /// Unless it is 1, the caller's thread takes their results, and a large file that is being written has one more
    /// thread, which waits for the disk.
    /// For a remote table, 0 means at least the store's [`concurrency`](crate::Storage::concurrency), which is 16 for S3,
    /// and a thread may start a few more to wait on requests.
    pub fn threads(self, threads: usize) -> Self {
        Options { threads, ..self }
    }

    /// Sets the directory for temporary files, in place of the system's. [`Limits::spill_bytes`] bounds them.
    pub fn temp_dir(self, directory: impl Into<PathBuf>) -> Self {
        Options { temp_dir: Some(directory.into()), ..self }
    }

    /// Lets the log name files outside the table's directory, as that of a shallow clone does.
    pub fn allow_external_paths(self, allow_external_paths: bool) -> Self {
        Options { allow_external_paths, ..self }
    }

    /// Believes no statistics: not those in the log, in a footer or in a page index. Only partition values then skip data,
    /// and rows are counted in the files. [`Snapshot::verify`](crate::Snapshot::verify) checks them all the same.
    pub fn ignore_statistics(self, ignore_statistics: bool) -> Self {
        Options { ignore_statistics, ..self }
    }

    /// Reaches an `s3://` URL without credentials, as a public bucket allows.
    pub fn anonymous(self, is_anonymous: bool) -> Self {
        Options { is_anonymous, ..self }
    }

    /// Lets another thread stop operations that use these options. Once cancelled, they stay so.
    pub fn cancel_with(self, cancel: Cancel) -> Self {
        Options { cancel, ..self }
    }

    /// Calls `report`, from any thread, with the number of rows that an operation has read so far.
    pub fn on_progress(self, report: impl Fn(u64) + Send + Sync + RefUnwindSafe + 'static) -> Self {
        Options { progress: Some(Progress(Arc::new(report))), ..self }
    }

    /// What [`Options::allow_external_paths`] set, for [`Storage::for_options`](crate::Storage::for_options).
    pub fn allows_external_paths(&self) -> bool {
        self.allow_external_paths
    }

    /// What [`Options::anonymous`] set.
    pub fn is_anonymous(&self) -> bool {
        self.is_anonymous
    }

    /// What [`Options::cancel_with`] set, or else a `Cancel` of these options and their clones.
    pub fn cancellation(&self) -> &Cancel {
        &self.cancel
    }

    /// How far the statistics in data files are believed.
    pub(crate) fn trust(&self) -> Trust {
        if self.ignore_statistics { Trust::Nothing } else { Trust::Seeking }
    }
}

/// How far a reader goes by the statistics and the page index. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trust {
    Nothing,
    /// To rule rows out. A lie can hide a row, but not change one.
    Skipping,
    /// Also to find a row in a column of lists, where a lie could pair it with another row's list.
    Seeking,
}
