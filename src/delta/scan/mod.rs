//! From a snapshot to its files and rows.

pub(crate) mod builder;
pub(crate) mod plan;
#[cfg(test)]
mod plan_tests;
pub(crate) mod planner;
mod table_files;
