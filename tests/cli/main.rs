//! The binary, run as a user runs it.

mod reading;
mod support;
mod usage;
