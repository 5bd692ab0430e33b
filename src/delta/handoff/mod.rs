//! Work shared among processes: tasks to read, and receipts for what was written.

mod accept;
mod admit;
pub(crate) mod lines;
pub(crate) mod receipt;
pub(crate) mod task;
