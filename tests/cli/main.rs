//! The binary, run as a user runs it.

mod audit;
mod confinement;
#[path = "../common/craft.rs"]
mod craft;
mod distribute;
mod expressions;
mod hints;
mod hostile;
mod inputs;
mod metadata;
mod outcomes;
mod reading;
mod support;
mod usage;
