//! The binary, run as a user runs it.

mod audit;
mod distribute;
mod inputs;
#[path = "../common/craft.rs"]
mod craft;
mod hostile;
mod reading;
mod support;
mod usage;
