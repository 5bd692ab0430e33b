//! The Delta protocol: from the log to scans and commits.

pub(crate) mod action;
pub(crate) mod audit;
pub(crate) mod define;
pub(crate) mod deletion;
pub(crate) mod features;
pub(crate) mod handoff;
pub(crate) mod history;
pub(crate) mod log;
pub(crate) mod ops;
pub(crate) mod partition;
pub(crate) mod properties;
pub(crate) mod scan;
pub(crate) mod schema_json;
pub(crate) mod snapshot;
pub(crate) mod stats;
pub(crate) mod summary;
pub(crate) mod table;
pub(crate) mod txn;
pub(crate) mod upkeep;
pub(crate) mod write;
