//! The library through its public API: rows to tables and back.

mod audit;
mod fixtures;
mod writing;
