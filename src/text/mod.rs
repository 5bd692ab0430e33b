//! CSV and JSON, to and from batches.

pub(crate) mod input;
pub(crate) mod parse;
pub(crate) mod render;
pub(crate) mod rendered;
