//! JSON text, scanned and written without building a tree.
//!
//! `scanner` cuts text into tokens. Rows of input use it directly, and the log goes through `walker`, which calls back
//! for each member. `writer` appends strings, objects and arrays to a buffer. What is written once for a commit or a
//! task is a `document`, which serde_json spells.

pub(crate) mod document;
pub(crate) mod scanner;
pub(crate) mod walker;
pub(crate) mod writer;
