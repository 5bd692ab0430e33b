//! The Delta protocol: from the log to scans and commits.

pub(crate) mod action;
pub(crate) mod deletion;
pub(crate) mod expr;
pub(crate) mod features;
pub(crate) mod history;
pub(crate) mod json;
pub(crate) mod log;
pub(crate) mod options;
pub(crate) mod parallel;
pub(crate) mod parquet_writer;
pub(crate) mod partition;
pub(crate) mod path;
pub(crate) mod properties;
pub(crate) mod scan;
pub(crate) mod schema_json;
pub(crate) mod snapshot;
pub(crate) mod stats;
pub(crate) mod storage;
pub(crate) mod summary;
pub(crate) mod table;
