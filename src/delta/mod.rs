//! The Delta protocol: from the log to scans and commits.

pub(crate) mod options;
pub(crate) mod parallel;
pub(crate) mod parquet_writer;
