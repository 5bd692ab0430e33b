//! Work shared among processes: tasks to read, and receipts for what was written.

pub(crate) mod lines;
pub(crate) mod receipt;
pub(crate) mod task;
