//! Values to and from text.

pub(crate) mod parse;
pub(crate) mod plain;
pub(crate) mod render;
pub(crate) mod rendered;
pub(crate) mod scalar;
