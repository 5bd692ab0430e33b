//! JSON text, scanned and written without building a tree.

pub(crate) mod scanner;
pub(crate) mod walker;
