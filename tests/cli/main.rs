//! The binary, run as a user runs it.

mod audit;
mod inputs;
mod reading;
mod support;
mod usage;
