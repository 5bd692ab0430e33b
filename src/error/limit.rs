//! The limits by name, as an error reports them.

/// Names one field of [`Limits`](crate::Limits).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// [`Limits::memory`](crate::Limits::memory)
    Memory,
    /// [`Limits::rows`](crate::Limits::rows)
    Rows,
    /// [`Limits::decoded_bytes`](crate::Limits::decoded_bytes)
    DecodedBytes,
    /// [`Limits::expansion`](crate::Limits::expansion)
    Expansion,
    /// [`Limits::footer_bytes`](crate::Limits::footer_bytes)
    FooterBytes,
    /// [`Limits::page_bytes`](crate::Limits::page_bytes)
    PageBytes,
    /// [`Limits::line_bytes`](crate::Limits::line_bytes)
    LineBytes,
    /// [`Limits::depth`](crate::Limits::depth)
    Depth,
    /// [`Limits::columns`](crate::Limits::columns)
    Columns,
    /// [`Limits::log_files`](crate::Limits::log_files)
    LogFiles,
    /// [`Limits::spill_bytes`](crate::Limits::spill_bytes)
    SpillBytes,
}

impl Limit {
    pub(crate) fn field(self) -> &'static str {
        match self {
            Limit::Memory => "memory",
            Limit::Rows => "rows",
            Limit::DecodedBytes => "decoded_bytes",
            Limit::Expansion => "expansion",
            Limit::FooterBytes => "footer_bytes",
            Limit::PageBytes => "page_bytes",
            Limit::LineBytes => "line_bytes",
            Limit::Depth => "depth",
            Limit::Columns => "columns",
            Limit::LogFiles => "log_files",
            Limit::SpillBytes => "spill_bytes",
        }
    }
}

/// The limit that stopped an operation, from [`Error::limit`](crate::Error::limit).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExceededLimit {
    /// Which limit it was.
    pub which: Limit,
    /// What it was set to.
    pub allowed: u64,
    /// What was needed when the operation stopped. Finishing may take more.
    pub needed: u64,
}
