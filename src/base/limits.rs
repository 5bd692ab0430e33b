use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use crate::error::Limit;
use crate::error::{Error, ExceededLimit, Remedy, error};

/// The deepest nesting that any type or expression can have. It keeps levels in a byte and recursion on a small stack.
pub(crate) const MAX_DEPTH: usize = 100;

/// What one operation may consume. The defaults are above what real tables need.
///
/// ```
/// let mut limits = picodelta::Limits::default();
/// limits.memory = 256 << 20;
/// limits.rows = 2_000_000;
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes held at once in buffers whose size the input decides. Default 1 GiB.
    pub memory: u64,
    /// Rows decoded, including those that a filter then drops. Default 10^12.
    pub rows: u64,
    /// Bytes decompressed and decoded in all. Default 1 PiB.
    pub decoded_bytes: u64,
    /// Bytes decoded for each stored byte that was read, which stops small files that expand without end. It applies
    /// only beyond an allowance of eight times `memory` and 4 KiB a row. Default 1,000.
    pub expansion: u64,
    /// The size of one Parquet footer. Default 256 MiB.
    pub footer_bytes: u64,
    /// The size of one Parquet page, before or after decompression. Default 2 GiB.
    pub page_bytes: u64,
    /// The length of one line of the log, or of one record of a text input. Default 64 MiB.
    pub line_bytes: u64,
    /// Levels of struct, array and map in a schema. Default 64; values above 100 count as 100.
    pub depth: u64,
    /// Leaf columns in a schema. Default 100,000.
    pub columns: u64,
    /// Files in the log directory. Default 5,000,000.
    pub log_files: u64,
    /// Bytes held at once in temporary files, for what does not fit in memory. Default 256 GiB.
    pub spill_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            memory: 1 << 30,
            rows: 1_000_000_000_000,
            decoded_bytes: 1 << 50,
            expansion: 1000,
            footer_bytes: 256 << 20,
            page_bytes: 2 << 30,
            line_bytes: 64 << 20,
            depth: 64,
            columns: 100_000,
            log_files: 5_000_000,
            spill_bytes: 256 << 30,
        }
    }
}

impl Limits {
    fn allowed(&self, limit: Limit) -> u64 {
        match limit {
            Limit::Memory => self.memory,
            Limit::Rows => self.rows,
            Limit::DecodedBytes => self.decoded_bytes,
            Limit::Expansion => self.expansion,
            Limit::FooterBytes => self.footer_bytes,
            Limit::PageBytes => self.page_bytes,
            Limit::LineBytes => self.line_bytes,
            Limit::Depth => self.depth.min(MAX_DEPTH as u64),
            Limit::Columns => self.columns,
            Limit::LogFiles => self.log_files,
            Limit::SpillBytes => self.spill_bytes,
        }
    }

    #[inline]
    pub(crate) fn check(&self, limit: Limit, needed: u64) -> Result<(), Error> {
        if needed <= self.allowed(limit) { Ok(()) } else { Err(self.exceeded(limit, needed)) }
    }

    #[cold]
    fn exceeded(&self, limit: Limit, needed: u64) -> Error {
        let allowed = self.allowed(limit);
        let name = limit.field().replace('_', " ");
        error!(LimitExceeded, "the {name} limit of {allowed} is exceeded (at least {needed} needed)")
            .with_limit(ExceededLimit { which: limit, allowed, needed })
            .suggest("raise it with", Remedy::RaiseLimit(limit))
    }
}

/// Stops running operations from another thread. Clones share one switch.
///
/// Cancelling is permanent: every later operation with the same switch fails too. To cancel one query alone, give it
/// a switch of its own with [`Snapshot::with_options`](crate::Snapshot::with_options).
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// A switch that has not been thrown.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes every operation that holds this switch end with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether the switch has been thrown. A [`Storage`](crate::Storage) of your own can ask this while it waits.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
