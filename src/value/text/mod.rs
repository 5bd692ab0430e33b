//! Values to and from text.

pub(crate) mod java;
pub(crate) mod parse;
pub(crate) mod plain;
pub(crate) mod scalar;
