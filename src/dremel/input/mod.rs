//! Text to batches.

pub(crate) mod scanner;
