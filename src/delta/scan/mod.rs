//! From a snapshot to its files and rows.

pub(crate) mod builder;
pub(crate) mod output;
pub(crate) mod plan;
#[cfg(test)]
mod plan_tests;
pub(crate) mod planner;
pub(crate) mod project;
mod prune;
pub(crate) mod reading;
pub(crate) mod stream;
mod table_files;
mod task;
