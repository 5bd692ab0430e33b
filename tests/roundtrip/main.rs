//! The library through its public API: rows to tables and back.

mod audit;
mod damage;
mod embedding;
mod errors;
mod fixtures;
mod generate;
mod pruning;
mod released;
mod stores;
mod values;
mod writing;
